//! `frazil load` of Debezium's change events.

use crate::folder::{Folder, assert_says};

/// A line with a key, and an event with a schema part.
fn event(id: u8, time_type: &str, table: &str, change: &str) -> String {
    let fields = [
        r#"{"type":"int32","field":"id"}"#,
        r#"{"type":"int32","name":"io.debezium.time.Date","field":"day"}"#,
        &format!(r#"{{"type":"int64","name":"io.debezium.time.{time_type}","field":"at"}}"#),
        r#"{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"price"}"#,
    ];
    let after = format!(r#"{{"type":"struct","field":"after","fields":[{}]}}"#, fields.join(","));
    let schema = format!(r#"{{"type":"struct","fields":[{after}]}}"#);
    let payload = format!(r#"{{"source":{{"db":"shop","table":"{table}"}},{change}}}"#);
    format!("{{\"id\":{id}}}\t{{\"schema\":{schema},\"payload\":{payload}}}")
}

#[test]
fn events_with_a_schema_part_and_a_key_need_no_flags() {
    let insert = |id, time_type, table| {
        let change = format!(r#""op":"c","after":{{"id":{id},"day":1,"at":1000,"price":"AQA="}}"#);
        event(id, time_type, table, &change)
    };
    let log = [
        insert(1, "Timestamp", "orders"),
        insert(2, "MicroTimestamp", "orders"),
        insert(3, "Timestamp", "orders"),
        event(3, "Timestamp", "orders", r#""op":"d""#),
        "{\"id\":3}\tnull".into(),
        insert(4, "Timestamp", "other"),
    ]
    .join("\n");
    let folder = Folder::new();
    let table = folder.table("t");
    folder.file("a", &log);
    table.refuses("a", &["line 6", "shop.orders and shop.other", "--source-table"]);
    table.refuses("a --source-table ordrs", &["no event of the table"]);
    table.pipe(log, "--source-table orders");
    assert_says(&table.columns(), &["id int, day date, at timestamp, price decimal("]);
    table.assert_rows([
        "1, 1970-01-02, 1970-01-01T00:00:01, 2.56",
        "2, 1970-01-02, 1970-01-01T00:00:00.001, 2.56",
    ]);
    assert_eq!(table.definition().keys, ["id"]);
}

#[test]
fn an_update_may_change_its_key() {
    let folder = Folder::new();
    let table = folder.table("t");
    let log = r#"{"op":"c","after":{"id":1,"v":"a"}}
{"op":"u","before":{"id":1,"v":"a"},"after":{"id":2,"v":"b"}}
"#;
    table.refuses(folder.file("a", log), &["--key"]);
    table.load("a --key I_D");
    assert_eq!(table.columns(), "id long, v string");
    table.assert_rows(["2, 'b'"]);
}

#[test]
fn an_update_may_change_the_key_of_its_line() {
    let folder = Folder::new();
    let table = folder.table("t");
    let log = [
        (1, r#"{"op":"c","after":{"id":1}}"#),
        (2, r#"{"op":"u","before":{"id":1},"after":{"id":2}}"#),
        (3, r#"{"op":"c","before":{"id":2},"after":{"id":3}}"#),
    ];
    let log = log.map(|(id, event)| format!("{{\"id\":{id}}}\t{event}\n")).concat();
    table.load(folder.file("a", log));
    assert_eq!(table.columns(), "id long");
    table.assert_rows(["2", "3"]);
}

#[test]
fn a_tombstone_deletes_its_key() {
    let folder = Folder::new();
    let table = folder.table("t");
    let insert = |id| format!("{{\"id\":{id}}}\t{{\"op\":\"c\",\"after\":{{\"id\":{id}}}}}\n");
    table.load(folder.file("a", [insert(1), insert(2), "{\"id\":1}\tnull\n".into()].concat()));
    table.assert_rows(["2"]);
}
