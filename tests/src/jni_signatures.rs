//! The JVM finds a native method by its name alone, so nothing else would notice other arguments.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// For each method, the Java types of its arguments and then that of its result.
type Signatures = BTreeMap<String, Vec<String>>;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn java_type(rust: &str) -> String {
    let java = match rust {
        "()" => "void",
        "bool" => "boolean",
        "i32" => "int",
        "i64" => "long",
        "JByteArray<'a>" => "byte[]",
        "JIntArray<'a>" => "int[]",
        "JLongArray<'a>" => "long[]",
        "JByteBuffer<'a>" => "ByteBuffer",
        "JObject<'a>" => "Object",
        "Parts<'a>" => "byte[][]",
        other => panic!("{other} has no Java type here"),
    };
    java.into()
}

fn exported() -> Signatures {
    let mut all = Signatures::new();
    for file in fs::read_dir(root().join("native/jni/src")).unwrap() {
        let source = fs::read_to_string(file.unwrap().path()).unwrap();
        for entry in source.split("\nentry_point!(\"").skip(1) {
            let head: String = entry[..entry.find('{').unwrap()].split_whitespace().collect();
            // An entry point of another class has `in` after its name.
            let Some((name, rest)) = head.split_once("\",|") else { continue };
            let (arguments, result) = rest.split_once("|->").unwrap();
            let arguments = arguments.split(',').filter_map(|it| Some(it.split_once(':')?.1));
            if !name.contains('"') {
                all.insert(name.into(), arguments.chain([result]).map(java_type).collect());
            }
        }
    }
    all
}

fn declared() -> Signatures {
    let file = root().join("jvm/bridge/src/main/java/dev/frazil/bridge/Native.java");
    let source = fs::read_to_string(file).unwrap();
    let method = |text: &str| {
        let (head, arguments) = text[..text.find(')').unwrap()].split_once('(').unwrap();
        let (result, name) = head.split_once(' ').unwrap();
        let arguments = arguments.split(',').filter_map(|it| it.split_whitespace().next());
        (name.into(), arguments.chain([result]).map(String::from).collect())
    };
    source.split("static native ").skip(1).map(method).collect()
}

#[test]
fn java_declares_exactly_what_the_library_exports() {
    let exported = exported();
    assert_eq!(exported["close"], ["long", "void"]);
    assert_eq!(declared(), exported);
}
