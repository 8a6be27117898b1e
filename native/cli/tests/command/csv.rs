//! `frazil load` of CSV as people save it.

use frazil_base::definition::{Field, Kind};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::folder::{
    Folder, assert_says, decimal, encoded, gzip, lines, named, named_file, nested, run, utf16,
};

const CLEAN: &str = "\
order_id,name,zip,price,day
1,Zoë €,01234,1234.5,2026-01-31
2,Renée,90210,,2026-02-03
3,,00501,-0.25,
";

const GERMAN: &str = "\
Bestellungen 2026;;;;
;;;;
Order ID;Name;ZIP;Price;Day
1;Zoë €;01234;1.234,5;31.01.2026
;;;;
2;Renée;90210;NA;03.02.2026
3;NA;00501;-0,25;NA
";

#[test]
fn every_spelling_gives_the_same_table() {
    let dated = |first, second| CLEAN.replace("2026-01-31", first).replace("2026-02-03", second);
    let priced = |first, second| CLEAN.replace("1234.5", first).replace("-0.25", second);
    let quoted = |line: &str| format!("\"{}\"\n", line.replace(',', "\",\""));
    let texts = [
        ("clean", CLEAN.into()),
        ("byte-order mark", format!("\u{feff}{CLEAN}")),
        ("CRLF", CLEAN.replace('\n', "\r\n")),
        ("CR", CLEAN.replace('\n', "\r")),
        ("no last line end", CLEAN.trim().into()),
        ("pipes", CLEAN.replace(',', "|")),
        ("Excel's delimiter line", format!("sep=;\n{}", CLEAN.replace(',', ";"))),
        ("spaces after commas", CLEAN.replace("Renée", "\"Renée\"").replace(',', ", ")),
        ("all quoted", CLEAN.lines().map(quoted).collect()),
        ("empty columns", CLEAN.replace('\n', ",,\n")),
        ("a comma after each row", CLEAN.replace('\n', ",\n").replace("day,", "day")),
        ("titles", format!("Orders, all regions\nAs of today\n\n{CLEAN}")),
        ("a title in the second column", format!(",Orders,,,\n{CLEAN}")),
        ("a preamble", format!("Orders,,,,\nBy,Finance,,,\nOn,2026-01-01,,,\n,,,,\n{CLEAN}")),
        ("a comma after the header", CLEAN.replace("day\n", "day,\n")),
        (
            "joined with marks",
            CLEAN.replace("\n3,", "\n\u{feff}\"ORDER_ID\",name,zip,price,day\n3,"),
        ),
        ("empty rows", format!("\n{}", CLEAN.replace('\n', "\n,,,,\n \n\n"))),
        ("header", CLEAN.replace("order_id,name", " Order  ID ,NAME")),
        ("joined", CLEAN.replace("\n3,", "\norder_id,name,zip,price,day\n3,")),
        ("thousands", priced("\"1,234.50\"", "(0.25)")),
        ("quoted commas", priced("\"1234,5\"", "\"-0,25\"")),
        ("nulls", CLEAN.replace(",,", ",NULL,").replace(",\n", ",#N/A\n")),
        ("day first", dated("31/01/2026", "03/02/2026")),
        ("month first", dated("1/31/26", "2/3/26")),
        ("month names", dated("31-Jan-2026", "\"February 3rd, 2026\"")),
        ("German Excel", format!("\u{feff}{}", GERMAN.replace('\n', "\r\n"))),
    ];
    let texts = texts.map(|(name, text)| (name, text.into_bytes()));
    for (name, content) in [("UTF-16", utf16(CLEAN)), ("gzip", gzip(CLEAN))].iter().chain(&texts) {
        let folder = Folder::new();
        let table = folder.table(name);
        table.load(folder.file("orders", content));
        let columns = "order_id long, name string, zip string, price double, day date";
        assert_eq!(table.columns(), columns, "{name}");
        let rows = [
            "1, 'Zoë €', '01234', 1234.5, 2026-01-31",
            "2, 'Renée', '90210', null, 2026-02-03",
            "3, null, '00501', -0.25, null",
        ];
        assert_eq!(table.rows(), rows, "{name}");
    }
}

#[test]
fn a_doubt_names_its_place_and_the_flag_that_settles_it() {
    // The file; what the message says, with `…` for any text; the flags; and a row that they give.
    #[rustfmt::skip]
    let doubts = [
        ("id,d\n1,01/02/2026\n", "line 2: column `d`: '01/02/2026' …--date-order",
            "--date-order month", "1, 2026-01-02"),
        ("id;n\n1;1.234\n", "line 2: column `n`: '1.234' …--decimal", "--decimal comma", "1, 1234"),
        ("id,n\n1,\"1,234\"\n", "line 2: column `n`: '1,234' …--decimal",
            "--decimal comma", "1, 1.234"),
        ("c,n\nNA,1\nDE,NA\n", "line 2: column `c`: 'NA' …--type", "--type c=string", "'NA', 1"),
        ("1,2\n3,4\n", "line 1 looks like data…--header-line",
            "--header-line 0 --columns a,b", "1, 2"),
        ("a,b\nx,y,z\nu,v,w\n", "line 1 has 2 cells…--header-line",
            "--header-line 2", "'u', 'v', 'w'"),
        ("a;b,c\nx;y,z\n", "delimiter may be ',' or ';'…--delimiter", "--delimiter ;", "'x', 'y,z'"),
        ("Sales, Q1\nname,n\nA,1\nB,2\n", "line 1 or line 2 may be", "--header-line 2", "'A', 1"),
        ("name,n\n\nA,tbd\nB,2\nC,3\n", "line 1 or line 3 may be", "--null tbd", "'B', 2"),
        ("tags\na|b\nc|d\n", "line 1 or line 2 may be", "--delimiter ,", "'a|b'"),
        ("id\tt\n1\t\"A\" live\n", "line 2: …--quote none", "--quote none", "1, '\"A\" live'"),
        ("d\n13/01/2026\n01/13/2026\n", "line 3: column `d`", "--type d=string", "'13/01/2026'"),
        ("a,A\n1,2\n", "line 1 names the column `a` twice…--columns", "--columns a,b", "1, 2"),
        ("t\n2026-01-02 03:04:05.123456789\n", "line 2: column `t`: …--truncate-nanos",
            "--truncate-nanos", "2026-01-02T03:04:05.123456"),
        ("t\n2026-01-02 03:00\n2026-01-02T03:00Z\n", "line 2: column `t`: …--time-zone",
            "--time-zone -01:00", "2026-01-02T04:00:00Z"),
    ];
    for (text, said, flags, row) in doubts {
        let folder = Folder::new();
        let table = folder.table("t");
        let message = table.refuses(folder.file("a.csv", text), &["a.csv"]);
        let says_it = |line: &str| {
            said.split('…').try_fold(line, |rest, part| Some(rest.split_once(part)?.1)).is_some()
        };
        assert!(message.lines().any(says_it), "{said:?} is not in {message:?}");
        table.load(&format!("a.csv {flags}"));
        assert!(table.rows().contains(&row.into()), "{text:?} gave {:?}", table.rows());
    }
}

#[test]
fn a_late_row_that_contradicts_the_sample_stops_the_load() {
    let folder = Folder::new();
    let (table, early) = (folder.table("t"), named_file(0..60_000));
    for (late, ty) in [("1.5", "double"), ("007", "string"), ("x", "string")] {
        folder.file("a.csv", format!("{early}{late},late\n{}y,z\n", named(0..60_000)));
        table.refuses(
            "a.csv --sample-size 1kb --threads 3",
            &[&format!("line 60002: column `id`: '{late}'"), &format!("--type 'id={ty}'")],
        );
    }
    let long = format!("{early}1,é\n").replace(",n", ",a name that makes the file long ");
    folder.file("a.csv", encoded(&long, "windows-1252"));
    table.refuses("a.csv", &["line 60002", "--encoding"]);
    table.load("a.csv --encoding windows-1252");
    table.assert_has(60_001, "1, 'é'");
}

#[test]
fn no_value_loses_a_digit() {
    let folder = Folder::new();
    let table = folder.table("t");
    let text = "\
account,phone,exact,country,at,version,amount,flag
12345678901234567890,+4930123456,1234567890123456.789,NA,09:30:00,1.2.10,1,TRUE
1,+4940123456,1,DE,23:59:59.5,1.10.1,2,false
2,+4950123456,2,FR,00:00:00,2.0.0,n.a.,True
";
    let notes = table.load(folder.file("a.csv", text));
    assert_says(
        &notes,
        &["`country`: NA is kept", "`amount` is text, because of 'n.a.'", "line 4"],
    );
    assert_says(&table.columns(), &["exact decimal("]);
    table.assert_has(
        3,
        "'12345678901234567890', '+4930123456', 1234567890123456.789, 'NA', 09:30:00, '1.2.10', '1', true",
    );
}

#[test]
fn a_float_is_rounded_once_in_a_load_and_in_a_condition() {
    // The nearest double to this text lies just half way between two floats.
    let text = "7.038531e-26";
    let float: f32 = text.parse().unwrap();
    assert_ne!(text.parse::<f64>().unwrap() as f32, float);
    let folder = Folder::new();
    let table = folder.table("t");
    folder.file("a.csv", format!("id,x\n1,{text}\n2,0.5\n"));
    table.load("a.csv --type x=float");
    assert_eq!(table.columns(), "id long, x float");
    table.assert_rows([format!("1, {float:?}"), "2, 0.5".into()]);
    let found = run(table.command("scan", "--format csv --where").arg(format!("x = {text}")));
    assert_eq!(found.lines(), ["id,x", &format!("1,{text}")]);
}

#[test]
fn late_values_are_held_to_what_the_sample_showed() {
    let folder = Folder::new();
    for (early, late, remedy) in [
        ("0.5", "9007199254740993", "--type"),
        ("0.5", "1e-400", "--type"),
        ("1", "1.234", "--decimal"),
        ("0.5", "1,234.5", "--decimal"),
        ("01.02.2026", "03/04/2026", "--date-order"),
        ("2026-01-01 10:00", "2026-01-01T10:00Z", "timestamptz"),
        ("", "NA", "--null"),
    ] {
        let early = lines(0..9000, |id| format!("{id};{early}"));
        folder.file("a.csv", format!("id;x\n{early}0;{late}"));
        folder.table("t").refuses("a.csv --sample-size 1kb", &["line 9002: column `x`", remedy]);
    }
}

#[test]
fn a_mark_is_not_borrowed_silently() {
    let folder = Folder::new();
    let (table, other) = (folder.table("t"), folder.table("other"));
    folder.file("a", "id;p\n1;1,5\n");
    folder.file("b", "id,p\n2,1.125\n");
    table.refuses("a b", &["different delimiters"]);
    assert_says(&table.load(folder.file("a", "n;p\n1.500;1,5\n")), &["read as thousands"]);
    assert_eq!(table.columns(), "n long, p double");
    table.assert_rows(["1500, 1.5"]);
    other.load(folder.file("a", "lat,p,code,n\n52.520,\"1,2\",12E3,99999999999999.999\n"));
    assert_says(&other.columns(), &["lat double", "n decimal("]);
    other.assert_rows(["52.52, '1,2', '12E3', 99999999999999.999"]);
}

#[test]
fn malformed_records_are_named() {
    let folder = Folder::new();
    let table = folder.table("t");
    let start = format!("id,name\n1,\"two\nlines\"\n{}", named(2..9));
    for bad in ["9", "9,a,b", "9,\"open\n10,b", "9,\"a\"b", "9,\"a\n10,\"b\""] {
        table.refuses(folder.file("a.csv", format!("{start}{bad}\n")), &["line 11:"]);
    }
    folder.file("a.csv", format!("{start}9,\"{}", "x\n".repeat(10_000)));
    table.refuses(
        "a.csv --max-record-size 4kb",
        &["line 11 has more than 4096 bytes", "--max-record-size"],
    );
    table.refuses(folder.file("a.csv", "a,".repeat(50_000) + "\n1\n"), &["more than 10000"]);
    folder.file("a.csv", format!("{start}9,\"open\n10,b\n"));
    table.refuses("a.csv -o dirty.policy=skip", &["line 11:"]);
    folder.file("a.csv", start);
    table.refuses("a.csv --header-line 99", &["nothing on line 99"]);
    table.refuses(folder.file("a.xlsx", "PK\x03\x04"), &["save it as CSV"]);
}

/// Quotes and line breaks fall on every side of the cuts between threads.
#[test]
fn any_text_comes_back() {
    const PARTS: [&str; 10] = ["\"", ",", "\n", "\r\n", " ", "é", "雪", "text", ";", "\\"];
    let mut random = StdRng::seed_from_u64(1);
    let (mut csv, mut expected) = (String::from("id,text\n"), Vec::new());
    for id in 0..40_000 {
        let length = random.random_range(0..30);
        let text: String = (0..length).map(|_| *PARTS.choose(&mut random).unwrap()).collect();
        csv += &format!("{id},\"x{}\"\n", text.replace('"', "\"\""));
        expected.push(format!("{id}, 'x{text}'"));
    }
    let folder = Folder::new();
    let table = folder.table("t");
    folder.file("a.csv", csv);
    table.load("a.csv --threads 3 --sample-size 1kb");
    table.assert_rows(expected);
}

#[test]
fn a_table_gives_its_columns_their_names_and_types() {
    let folder = Folder::new();
    let table = folder.table("t");
    let columns = vec![
        Field::new("orderId", Kind::Int, false),
        Field::new("paid", Kind::Boolean, true),
        Field::new("price", decimal(5, 2), true),
        Field::new("tags", nested(Kind::List, [Field::new("element", Kind::String, true)]), true),
        Field::new("at", Kind::Timestamptz, true),
    ];
    table.create(columns.clone(), 2);
    folder.file("a.csv", "At;Price;Order ID;Paid;Tags\n1.5;2,5;07;yes;[\"a\"]\n");
    table.load("a.csv --time-unit s");
    assert_eq!(table.definition().columns, columns);
    table.assert_rows([r#"7, true, 2.50, ["a"], 1970-01-01T00:00:01.500Z"#]);
    for bad in [",1", "1,1.005", "1,1000", "3000000000,1"] {
        table.refuses(folder.file("b.csv", format!("orderid,price\n1,0.5\n{bad}\n")), &["line 3"]);
    }
}
