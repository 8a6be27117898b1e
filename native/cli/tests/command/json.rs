//! `frazil load` of JSON lines.

use frazil_base::definition::{Field, Kind, Type};

use crate::folder::{Folder, lines};

#[test]
fn objects_whose_keys_vary_can_stay_text() {
    let folder = Folder::new();
    let table = folder.table("t");
    folder.file("a", lines(0..10_500, |at| format!(r#"{{"m":{{"u{at}":1}},"v":"10.11.12"}}"#)));
    table.load("a --type m=string");
    table.assert_has(10_500, r#"'{"u7":1}', '10.11.12'"#);
}

#[test]
fn the_numbers_that_only_python_writes_are_numbers() {
    let folder = Folder::new();
    let table = folder.table("t");
    folder.file("a", "{\"x\": NaN}\n{\"x\": 1}\n{\"x\": Infinity}\n{\"x\": -Infinity}\n");
    table.load("a");
    assert_eq!(table.columns(), "x double");
    table.assert_rows(["NaN", "1.0", "inf", "-inf"]);
}

#[test]
fn what_is_past_the_sample_or_the_limits_is_named() {
    let folder = Folder::new();
    let table = folder.table("t");
    let early = lines(0..10_000, |id| format!(r#"{{"id":{id}}}"#));
    let deep = format!("{{\"id\":{}{}}}\n", "[".repeat(500_000), "]".repeat(500_000));
    let members = String::from_iter((0..20_000).map(|at| format!("\"c{at}\":1,")));
    let wide = format!("{{{members}\"id\":1}}\n");
    for (late, said) in [
        (r#"{"id":1.5}"#, "--type 'id=double'"),
        (r#"{"id":1,"new":2}"#, "--sample-size all"),
        (r#"{"id":"#, "no JSON object"),
        (&deep, "32 levels"),
    ] {
        folder.file("a", format!("{early}{late}"));
        table.refuses("a --sample-size 1kb", &["line 10001", said]);
    }
    table.refuses(folder.file("a", deep), &["line 1", "32 levels"]);
    table.refuses(folder.file("a", wide), &["line 1", "10000 columns"]);
    table.refuses(folder.file("a", "[\n {\"id\": 1}\n]"), &["JSON array"]);
    folder.file("a", early);
    folder.file("b", "id\n1\n");
    table.refuses("a b", &["one after the other"]);
}

#[test]
fn a_binary_is_base64_and_hexadecimal_digits_do_not_pass_for_that() {
    let folder = Folder::new();
    let table = folder.table("t");
    for digits in ["00ff00ff00ff00ff", "00FF00FF00FF00FF"] {
        folder.file("a", format!("{{\"b\":\"{digits}\"}}\n"));
        table.refuses("a --type b=binary", &["line 1", "looks hexadecimal"]);
    }
    folder.file("a", "{\"b\":\"AP8=\"}\n{\"b\":\"AAAAAAAAAAAAAAAB\"}\n");
    table.load("a --type b=binary");
    assert_eq!(table.rows(), ["000000000000000000000001", "00ff"]);
}

#[test]
fn a_word_for_null_is_still_a_maps_key() {
    let folder = Folder::new();
    let table = folder.table("t");
    let children = vec![Field::new("key", Kind::Int, false), Field::new("value", Kind::Int, true)];
    table.create(vec![Field::new("m", Type { children, ..Kind::Map.into() }, true)], 2);
    folder.file("a", "{\"m\":{\"-1\":5}}\n");
    table.load("a --null=-1");
    assert_eq!(table.rows(), [r#"{"-1":5}"#]);
}
