//! `frazil scan`.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, Int64Array};
use chrono::{DateTime, SecondsFormat};
use frazil_base::columns::new_struct;
use frazil_base::definition::{Field, Kind, Type};
use frazil_base::display;
use frazil_table::ddl::{Change, alter};
use rand::distr::Alphanumeric;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::folder::{Folder, Table, decimal, json, nested, run};
use crate::upserts::{Row, Upserts};

#[track_caller]
fn scan(table: &Table, words: &str, condition: Option<&str>) -> Vec<String> {
    let condition = condition.map(|condition| format!("--where={condition}"));
    run(table.command("scan", words).args(condition)).lines().into_iter().map(Into::into).collect()
}

fn all_types() -> Vec<Field> {
    let optional = |name, kind: Kind| Field::new(name, kind, true);
    let list = |element| nested(Kind::List, [element]);
    let map = |key: Kind, value| nested(Kind::Map, [Field::new("key", key, false), value]);
    let inner = Field::new("inner", nested(Kind::Struct, [optional("x", Kind::Double)]), true);
    let fields = [Field::new("a", Kind::Int, false), optional("b", Kind::String), inner];
    let deep = [
        Field::new("tags", list(optional("element", Kind::String)), true),
        Field::new("amounts", map(Kind::Int, Field::new("value", decimal(20, 3), false)), false),
    ];
    vec![
        Field::new("id", Kind::Long, false),
        optional("c_boolean", Kind::Boolean),
        optional("c_int", Kind::Int),
        optional("c_long", Kind::Long),
        optional("c_float", Kind::Float),
        optional("c_double", Kind::Double),
        Field::new("c_decimal9", decimal(9, 2), true),
        Field::new("c_decimal18", decimal(18, 6), true),
        Field::new("c_decimal38", decimal(38, 10), true),
        optional("c_date", Kind::Date),
        optional("c_time", Kind::Time),
        optional("c_timestamp", Kind::Timestamp),
        optional("c_timestamptz", Kind::Timestamptz),
        optional("c_string", Kind::String),
        optional("c_uuid", Kind::Uuid),
        Field::new("c_fixed", Type { size: 5, ..Kind::Fixed.into() }, true),
        optional("c_binary", Kind::Binary),
        Field::new("c_struct", nested(Kind::Struct, fields), true),
        Field::new("c_list", list(optional("element", Kind::Int)), true),
        Field::new("c_map", map(Kind::String, optional("value", Kind::Double)), true),
        Field::new("c_deep", list(Field::new("element", nested(Kind::Struct, deep), false)), true),
        optional("c_timestamp_ns", Kind::TimestampNs),
        optional("c_timestamptz_ns", Kind::TimestamptzNs),
        optional("c_variant", Kind::Variant),
    ]
}

/// A number up to `most` either side of zero. A third of them are edge values.
fn number(most: i128, random: &mut StdRng) -> i128 {
    match random.random_ratio(1, 3) {
        true => *[0, -1, most, -most].choose(random).unwrap(),
        false => random.random_range(-most..=most),
    }
}

/// A value as JSON lines spell it. They cannot spell a variant.
fn value(field: &Field, random: &mut StdRng) -> Value {
    const YEAR: i64 = 365 * 86_400;
    if field.nullable && random.random_ratio(1, 6) {
        return Value::Null;
    }
    let Type { kind, size, scale, ref children } = field.ty;
    let count = random.random_range(0..4);
    let mut time = |years: i64, digits: u32, format: &str| {
        let seconds = number((years * YEAR).into(), random) as i64;
        let nanos = random.random_range(0..10_u32.pow(digits)) * 10_u32.pow(9 - digits);
        json!(DateTime::from_timestamp(seconds, nanos).unwrap().format(format).to_string())
    };
    let base64 = |length: u32, random: &mut StdRng| {
        String::from_iter((0..length).map(|_| char::from(random.sample(Alphanumeric))))
    };
    match kind {
        Kind::Date => time(1900, 0, "%F"),
        Kind::Time => time(1, 6, "%T%.f"),
        Kind::Timestamp => time(1900, 6, "%FT%T%.f"),
        Kind::Timestamptz => time(1900, 6, "%FT%T%.fZ"),
        Kind::TimestampNs => time(290, 9, "%FT%T%.f"),
        Kind::TimestamptzNs => time(290, 9, "%FT%T%.fZ"),
        Kind::Boolean => json!(random.random::<bool>()),
        Kind::Int => json!(number(i32::MAX.into(), random) as i32),
        Kind::Long => json!(number(i64::MAX.into(), random) as i64),
        Kind::Float | Kind::Double if count == 0 => {
            let edges = json!(["NaN", "Infinity", "-Infinity", 0.0, -0.0, 1e-30, 3e38]);
            edges.as_array().unwrap().choose(random).unwrap().clone()
        }
        Kind::Float | Kind::Double => json!(number(999_999, random) as f64 / 1000.0),
        Kind::Decimal => json!(display::decimal(number(10_i128.pow(size) - 1, random), scale)),
        Kind::String => {
            let parts = ["a", "Z", "0", "_", "-", "é", "😀", " ", "'\"\\"];
            json!(String::from_iter((0..count).map(|_| *parts.choose(random).unwrap())))
        }
        Kind::Uuid => json!(uuid::Uuid::from_u128(random.random()).to_string()),
        Kind::Fixed => json!(base64(6, random) + "A="),
        Kind::Binary => json!(base64(count * 8, random)),
        Kind::Variant => Value::Null,
        Kind::Struct => children.iter().map(|it| (it.name.clone(), value(it, random))).collect(),
        Kind::List => (0..count).map(|_| value(&children[0], random)).collect(),
        Kind::Map if children[0].ty.kind == Kind::Int => {
            (0..count).map(|key| json!([key, value(&children[1], random)])).collect()
        }
        Kind::Map => (0..count).map(|key| (key.to_string(), value(&children[1], random))).collect(),
    }
}

#[test]
fn each_format_spells_values_plainly() {
    let folder = Folder::new();
    let table = folder.table("t");
    table.create(all_types(), 3);
    let row = json!({
        "id": 7,
        "c_string": "雪,\"a\"\n\x1b[2J",
        "c_double": "NaN",
        "c_decimal38": "-0.0000000012",
        "c_date": "1969-12-31",
        "c_timestamptz": "2026-01-02T03:04:05.000006+01:00",
        "c_binary": "AP8=",
        "c_list": [1, null],
        "c_map": {"k": 1.5},
    });
    table.load(folder.file("a", format!("{row}\n")));
    assert_eq!(
        scan(&table, "--columns c_string,id,c_int", None),
        ["c_string           id  c_int", r#"雪,"a"\n\u{1b}[2J   7   NULL"#]
    );
    assert_eq!(
        scan(&table, "--columns c_string,c_int,c_list --format csv", None),
        ["c_string,c_int,c_list", "\"雪,\"\"a\"\"", "\x1b[2J\",,\"[1,null]\""]
    );
    let columns = "c_double,c_decimal38,c_date,c_timestamptz,c_binary,c_map,_pos";
    assert_eq!(
        scan(&table, &format!("--json --columns {columns}"), None),
        [concat!(
            r#"{"c_double":"NaN","c_decimal38":-0.0000000012,"c_date":"1969-12-31","#,
            r#""c_timestamptz":"2026-01-02T02:04:05.000006Z","#,
            r#""c_binary":"AP8=","c_map":{"k":1.5},"_pos":0}"#,
        )]
    );
}

#[test]
fn what_is_printed_loads_as_the_same_rows() {
    let folder = Folder::new();
    let mut fields = all_types();
    fields.retain(|field| field.ty.kind != Kind::Variant);
    let binaries = vec![Field::new("element", Kind::Binary, true)];
    fields.push(Field::new("c_binaries", Type { children: binaries, ..Kind::List.into() }, true));
    let [first, second, third] = ["first", "second", "third"].map(|name| folder.table(name));
    for table in [&first, &second, &third] {
        table.create(fields.clone(), 3);
    }
    let mut random = StdRng::seed_from_u64(2);
    let row = Field::new("", Type { children: fields, ..Kind::Struct.into() }, false);
    let lines = String::from_iter((0..200).map(|_| format!("{}\n", value(&row, &mut random))));
    first.load(
        folder.file("a", lines + "{\"id\":1,\"c_binary\":\"AP8=\",\"c_binaries\":[\"AP8=\"]}"),
    );

    second.load(folder.file("b", scan(&first, "--json", None).join("\n")));
    assert_eq!(second.rows(), first.rows());
    third.load(
        folder.file("c", scan(&first, "--columns id,c_binaries --format csv", None).join("\n")),
    );
    assert_eq!(third.rows_of(&["id", "c_binaries"]), first.rows_of(&["id", "c_binaries"]));
}

/// What is printed for a value finds it again.
#[test]
fn every_type_is_printed_and_can_be_filtered_on() {
    let folder = Folder::new();
    let table = folder.table("t");
    table.create(all_types(), 3);
    let mut random = StdRng::seed_from_u64(1);
    let row = Field::new("", Type { children: all_types(), ..Kind::Struct.into() }, false);
    let lines = String::from_iter((0..199).map(|_| format!("{}\n", value(&row, &mut random))));
    table.load(folder.file("a", lines));
    // The metadata has the name `a`, and the value is an object in which that is the byte 7.
    let variant = [&b"\x01\x01\x00\x01a"[..], b"\x02\x01\x00\x00\x02\x0c\x07"]
        .map(|bytes| Arc::new(BinaryArray::from_vec(vec![bytes])) as ArrayRef);
    let input =
        vec![Field::new("id", Kind::Long, false), Field::new("c_variant", Kind::Variant, true)];
    let mut commit = table.writer(input, BTreeMap::new());
    commit(&[Arc::new(Int64Array::from(vec![0])), new_struct(variant.into(), None).unwrap()]);
    assert_eq!(scan(&table, "", None).len(), 51);
    let rows = Vec::from_iter(scan(&table, "--json", None).iter().map(|line| json(line)));
    assert_eq!(rows.len(), 200);
    assert!(rows.iter().any(|row| row["c_variant"] == json!({"a": 7})));

    let is_plain = |text: &&String| {
        text.chars().all(|c| c.is_ascii_alphanumeric() || "_:.-".contains(c))
            && !["", "NaN", "inf", "-inf"].contains(&text.as_str())
    };
    let unsigned = |text: &str| text.replace("-0.0", "0.0");
    let is_primitive = |it: &Field| it.ty.children.is_empty() && it.ty.kind != Kind::Variant;
    for Field { name, .. } in all_types().into_iter().filter(is_primitive) {
        let words = format!("--columns {name} --format csv");
        let all = scan(&table, &words, None);
        let values = Vec::from_iter(all[1..].iter().filter(is_plain));
        let value = values[values.len() / 2];
        let found = scan(&table, &words, Some(&format!("{name} = '{value}'")));
        assert!(found[1..].contains(value), "{value} is not in {found:?}");
        assert!(found[1..].iter().all(|it| unsigned(it) == unsigned(value)), "{value}: {found:?}");
    }
    let positive = rows.iter().filter(|row| row["c_struct"]["a"].as_i64() > Some(0)).count();
    assert_ne!(positive, 0);
    assert_eq!(scan(&table, "--json", Some("c_struct.a > 0")).len(), positive);
}

#[test]
fn conditions_follow_sql_and_deletes_apply() {
    let folder = Folder::new();
    let table = folder.table("t");
    let mut upserts = Upserts::new(&table, "part", 2);
    upserts.commit(3, "index");
    upserts.commit(3, "equality");
    let health = table.health();
    for kind in ["position_deletes", "equality_deletes"] {
        assert!(health[kind]["count"].as_u64() > Some(0), "{health}");
    }
    let check = |condition, holds: fn(&Row) -> bool| {
        let found = scan(&table, "--json", Some(condition));
        let mut ids = Vec::from_iter(found.iter().map(|line| json(line)["id"].as_i64().unwrap()));
        ids.sort();
        let expected = upserts.rows.values().filter(|row| holds(row)).map(|row| row.id);
        assert_eq!(ids, Vec::from_iter(expected), "{condition}");
        assert!(!ids.is_empty(), "{condition}");
    };
    check("NOT (id BETWEEN 20 AND 150 OR part = 1)", |row| {
        !(20..=150).contains(&row.id) && row.part != 1
    });
    check("val NOT IN ('a', 'b') AND 100 <= id", |row| row.val.is_some() && row.id >= 100);
    check("val LIKE 'v1%' OR val IS NULL", |row| {
        row.val.as_ref().is_none_or(|val| val.starts_with("v1"))
    });
    check("NOT val < 'v5' AND part != -1", |row| row.val.as_deref() >= Some("v5"));
}

#[test]
fn earlier_versions_are_read_by_id_time_and_name() {
    let folder = Folder::new();
    let table = folder.table("t");
    let mut upserts = Upserts::new(&table, "", 2);
    upserts.commit(1, "equality");
    let (count, first) = (upserts.rows.len(), table.health()["snapshots"][0].take());
    alter(&table.handle(), &[Change::Statement("ALTER TABLE t CREATE TAG first".into())]).unwrap();
    upserts.commit(2, "equality");

    let tagged = scan(&table, "--json --tag first", None);
    assert_eq!(tagged.len(), count);
    assert_eq!(scan(&table, &format!("--json --snapshot-id {}", first["id"]), None), tagged);
    let time = DateTime::from_timestamp_millis(first["timestamp_ms"].as_i64().unwrap()).unwrap();
    let time = time.to_rfc3339_opts(SecondsFormat::Millis, true);
    assert_eq!(scan(&table, &format!("--json --as-of {time}"), None), tagged);
    assert_eq!(scan(&table, "--json --branch main --limit 3", None).len(), 3);
}
