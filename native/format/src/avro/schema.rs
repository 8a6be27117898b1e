//! The schema that an Avro file was written with, reduced to what decoding needs.

use std::collections::HashMap;
use std::ops::BitOr;

use serde_json::Value as Json;

use frazil_base::error::{Result, bail, err};

/// An Avro type. Logical types are dropped: the table's schema says what a value means.
#[derive(Clone, Debug)]
pub(crate) enum Node {
    Null,
    Boolean,
    /// An `int` or an `enum`.
    Int,
    Long,
    Float,
    Double,
    /// `bytes` or a `string`.
    Bytes,
    /// Its size, and whether it has a logical type.
    Fixed(usize, bool),
    Union(Vec<Node>),
    Array(Box<Node>),
    Map(Box<Node>),
    /// Fields with their Iceberg ids, or -1 where there is none.
    Record(Vec<(i32, Node)>),
}

impl Node {
    /// Makes every plain `fixed` a `bytes`. Returns whether there was one.
    pub(super) fn prefix_fixed(&mut self) -> bool {
        match self {
            Self::Fixed(_, false) => {
                *self = Self::Bytes;
                true
            }
            Self::Union(nodes) => {
                nodes.iter_mut().map(Self::prefix_fixed).fold(false, BitOr::bitor)
            }
            Self::Record(fields) => {
                fields.iter_mut().map(|(_, node)| node.prefix_fixed()).fold(false, BitOr::bitor)
            }
            _ => false,
        }
    }

    pub(super) fn parse(text: &[u8]) -> Result<Self> {
        let json =
            serde_json::from_slice(text).map_err(|e| err!(Corrupt, "bad Avro schema: {e}"))?;
        parse(&json, &mut HashMap::new())
    }
}

fn parse(json: &Json, named: &mut HashMap<String, Node>) -> Result<Node> {
    let short = |name: &str| name.rsplit('.').next().unwrap_or(name).to_owned();
    let kind = match json {
        Json::Array(branches) => {
            let branches = branches.iter().map(|branch| parse(branch, named));
            return Ok(Node::Union(branches.collect::<Result<_>>()?));
        }
        Json::String(name) => name,
        Json::Object(object) => match object.get("type") {
            Some(Json::String(name)) => name,
            other => return parse(other.unwrap_or(&Json::Null), named),
        },
        _ => bail!(Corrupt, "bad Avro schema: {json} is not a type"),
    };
    let node = match (kind.as_str(), json["size"].as_u64(), json["fields"].as_array()) {
        ("null", ..) => Node::Null,
        ("boolean", ..) => Node::Boolean,
        ("int" | "enum", ..) => Node::Int,
        ("long", ..) => Node::Long,
        ("float", ..) => Node::Float,
        ("double", ..) => Node::Double,
        ("bytes" | "string", ..) => Node::Bytes,
        ("fixed", Some(size), _) => Node::Fixed(size as usize, json["logicalType"].is_string()),
        ("array", ..) => Node::Array(Box::new(parse(&json["items"], named)?)),
        ("map", ..) => Node::Map(Box::new(parse(&json["values"], named)?)),
        ("record", _, Some(fields)) => {
            let fields = fields.iter().map(|field| {
                let id = field["field-id"].as_i64().map_or(-1, |id| id as i32);
                Ok((id, parse(&field["type"], named)?))
            });
            Node::Record(fields.collect::<Result<_>>()?)
        }
        (name, ..) => (named.get(&short(name)).cloned())
            .ok_or_else(|| err!(Corrupt, "bad Avro schema: unknown type {name}"))?,
    };
    if let Some(name) = json["name"].as_str() {
        named.insert(short(name), node.clone());
    }
    Ok(node)
}

/// Escapes a name as Iceberg Java does for Avro and Parquet. `keep` says which characters other
/// than ASCII may stay.
pub(crate) fn sanitize(name: &str, keep: impl Fn(char) -> bool) -> String {
    let mut safe = String::with_capacity(name.len());
    for (at, c) in name.char_indices() {
        if at == 0 && c.is_ascii_digit() {
            safe.extend(['_', c]);
        } else if c == '_' || c.is_ascii_alphanumeric() || (!c.is_ascii() && keep(c)) {
            safe.push(c);
        } else {
            for unit in c.encode_utf16(&mut [0; 2]) {
                safe.push_str(&format!("_x{unit:X}"));
            }
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::sanitize;

    #[test]
    fn names_are_escaped_by_utf16_unit() {
        let ascii = |name| sanitize(name, |_| false);
        assert_eq!(ascii("plain_1"), "plain_1");
        assert_eq!(ascii("9a.b"), "_9a_x2Eb");
        assert_eq!(ascii("😎"), "_xD83D_xDE0E");
    }
}
