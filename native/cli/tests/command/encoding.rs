//! A text file is UTF-8, or what its byte-order mark or `--encoding` says.

use crate::folder::{Folder, encoded, named_file, utf16};

#[test]
fn another_encoding_stops_with_the_line_until_it_is_named() {
    for (encoding, name) in
        [("shift_jis", "山田"), ("gbk", "张伟"), ("windows-1252", "José"), ("windows-1251", "Иван")]
    {
        let folder = Folder::new();
        let table = folder.table(encoding);
        let json = format!("{{\"id\":1,\"name\":\"a\"}}\n{{\"id\":2,\"name\":\"{name}\"}}\n");
        for (text, line) in [
            (&format!("id,{name}\n1,a\n"), "line 1:"),
            (&format!("{}0,{name}\n", named_file(0..20_000)), "line 20002:"),
            (&json, "line 2:"),
        ] {
            table.refuses(folder.file("a", encoded(text, encoding)), &[line, "--encoding"]);
        }
        folder.file("a", encoded(&json, encoding));
        table.load(&format!("a --encoding {encoding}"));
        table.assert_rows(["1, 'a'", &format!("2, '{name}'")]);
    }
}

#[test]
fn utf16_needs_a_mark_or_its_name() {
    let folder = Folder::new();
    let table = folder.table("t");
    let unmarked = Vec::from_iter("id,name\n1,é\n".encode_utf16().flat_map(u16::to_le_bytes));
    table.refuses(folder.file("a", unmarked), &["line 1", "--encoding"]);
    table.load("a --encoding utf-16le");
    folder.file("b", utf16("id,name\n2,é\n"));
    table.load("b --encoding shift_jis");
    table.assert_rows(["1, 'é'", "2, 'é'"]);
}

#[test]
fn a_file_is_not_resumed_in_another_encoding() {
    for policy in ["fail", "skip"] {
        let folder = Folder::new();
        let table = folder.table("t");
        folder.file("a", encoded("id,name\n1,éé\n", "latin1"));
        table.load("a --encoding windows-1252");
        folder.append("a", "1234,b\n");
        table.refuses(&format!("a -o dirty.policy={policy}"), &["--encoding"]);
        table.load("a --encoding windows-1252");
        table.assert_rows(["1, 'éé'", "1234, 'b'"]);
    }
}
