//! The schema that a message was written with.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::records::shape::MAX_COLUMNS;
use frazil_base::definition::Kind;
use frazil_base::error::{Result, bail, err};
use frazil_base::schema::MAX_DEPTH;
use frazil_format::avro::Decoder;

/// How a type is encoded.
#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed(usize),
    Enum(Vec<String>),
    Array(Box<Node>),
    Map(Box<Node>),
    Record(Vec<(String, Node)>),
    /// The branches, and whether they make one column. Otherwise they make a struct with a field
    /// for each, as in Spark.
    Union(Vec<Node>, bool),
}

/// What a number or bytes mean.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Logical {
    #[default]
    None,
    Date,
    /// A time or a timestamp, as a count of units of this many nanoseconds.
    Time(Kind, i64),
    Decimal {
        precision: u32,
        scale: u32,
    },
}

/// An Avro type.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) shape: Shape,
    pub(crate) logical: Logical,
    /// The name and the parameters of its type in Kafka Connect, if a converter has noted them.
    pub(crate) connect_name: String,
    pub(crate) connect_parameters: BTreeMap<String, String>,
    /// Its default in Kafka Connect, or null. Bytes are a string with one character for each.
    pub(crate) connect_default: Value,
    /// Whether it is a record that stands for an entry of a Connect map whose keys are no strings.
    pub(crate) is_map_entry: bool,
}

/// A whole schema.
#[derive(Debug)]
pub(crate) struct Schema(pub(crate) Node);

impl From<Shape> for Node {
    fn from(shape: Shape) -> Self {
        let (logical, connect_name, connect_parameters, connect_default, is_map_entry) =
            Default::default();
        Self { shape, logical, connect_name, connect_parameters, connect_default, is_map_entry }
    }
}

impl Node {
    pub(crate) fn is_null(&self) -> bool {
        matches!(self.shape, Shape::Null)
    }

    /// The one type besides null, and whether null is allowed.
    pub(crate) fn without_null(&self) -> (&Self, bool) {
        match &self.shape {
            Shape::Union(branches, _) => match &branches[..] {
                [only] => (only, false),
                [null, other] | [other, null] if null.is_null() => (other, true),
                _ => (self, branches.iter().any(Self::is_null)),
            },
            _ => (self, self.is_null()),
        }
    }

    /// The number of types in it, and how deeply they are nested.
    fn size(&self) -> (usize, usize) {
        let (children, level): (Vec<&Self>, _) = match &self.shape {
            Shape::Array(inner) | Shape::Map(inner) => (vec![inner], 1),
            Shape::Record(fields) => (fields.iter().map(|(_, node)| node).collect(), 1),
            Shape::Union(branches, is_one) => (branches.iter().collect(), usize::from(!is_one)),
            _ => (Vec::new(), 0),
        };
        let sizes = children.into_iter().map(Self::size);
        let (count, depth) = sizes.fold((0, 0), |all, one| (all.0 + one.0, all.1.max(one.1)));
        (count + 1, depth + level)
    }
}

/// Reads the index of a union's branch or an enum's symbol.
#[inline]
pub(super) fn pick<'a, T>(choices: &'a [T], decoder: &mut Decoder) -> Result<(usize, &'a T)> {
    let index = decoder.varint()?;
    match choices.get(index as usize) {
        Some(choice) => Ok((index as usize, choice)),
        None => bail!(Corrupt, "a union or an enum has no choice {index}"),
    }
}

/// A column that may be null is three types, and a change event has each of its columns twice.
const MAX_TYPES: usize = 8 * MAX_COLUMNS;

#[derive(Default)]
struct Parser {
    /// The named types by their full names. One that is still being parsed has None.
    named: HashMap<String, Option<Node>>,
    types: usize,
}

impl Schema {
    /// Parses the last text. Those before it define the named types that it refers to.
    pub(crate) fn parse(texts: &[impl AsRef<str>]) -> Result<Self> {
        let (mut parser, mut node) = (Parser::default(), Node::from(Shape::Null));
        for text in texts {
            let json = serde_json::from_str(text.as_ref().trim_start_matches('\u{feff}'));
            let json = json.map_err(|e| err!(InvalidData, "it is no JSON: {e}"))?;
            node = parser.node(&json, "")?;
        }
        check_depth(&node).map(|_| Self(node))
    }
}

/// Returns the number of types in a node. The record at the top and an event's envelope are no levels.
fn check_depth(node: &Node) -> Result<usize> {
    match node.size() {
        (count, depth) if depth <= MAX_DEPTH + 2 => Ok(count),
        _ => bail!(InvalidData, "it is nested more than {MAX_DEPTH} levels deep"),
    }
}

fn full_name(name: &str, namespace: &str) -> String {
    match name.contains('.') || namespace.is_empty() {
        true => name.trim_start_matches('.').into(),
        false => format!("{namespace}.{name}"),
    }
}

impl Parser {
    fn count(&mut self, types: usize) -> Result<()> {
        self.types += types;
        if self.types > MAX_TYPES {
            bail!(InvalidData, "it has more than {MAX_COLUMNS} columns");
        }
        Ok(())
    }

    fn node(&mut self, json: &Value, namespace: &str) -> Result<Node> {
        self.count(1)?;
        let kind = match (json, &json["type"]) {
            (Value::String(kind), _) | (_, Value::String(kind)) => kind,
            (Value::Array(branches), _) => return self.union(branches, namespace),
            (_, inner @ (Value::Object(_) | Value::Array(_))) => {
                return self.node(inner, namespace);
            }
            _ => bail!(InvalidData, "{:.60} is not a type", json.to_string()),
        };
        let shape = match kind.as_str() {
            "null" => Shape::Null,
            "boolean" => Shape::Boolean,
            "int" => Shape::Int,
            "long" => Shape::Long,
            "float" => Shape::Float,
            "double" => Shape::Double,
            "bytes" => Shape::Bytes,
            "string" => Shape::String,
            "array" => Shape::Array(self.node(&json["items"], namespace)?.into()),
            "map" => Shape::Map(self.node(&json["values"], namespace)?.into()),
            "record" | "error" | "enum" | "fixed" => return self.define(kind, json, namespace),
            name => return self.refer(name, namespace),
        };
        Ok(annotated(shape, json))
    }

    fn union(&mut self, branches: &[Value], namespace: &str) -> Result<Node> {
        let branches = branches.iter().map(|branch| self.node(branch, namespace));
        let branches = branches.collect::<Result<Vec<_>>>()?;
        if branches.iter().any(|branch| matches!(branch.shape, Shape::Union(..))) {
            bail!(InvalidData, "a union lies directly in another");
        }
        let values = Vec::from_iter(branches.iter().filter(|branch| !branch.is_null()));
        let is_plain = values.iter().all(|value| value.logical == Logical::None);
        let is_one = match Vec::from_iter(values.iter().map(|value| &value.shape))[..] {
            [] | [_] => true,
            [Shape::Int, Shape::Long] | [Shape::Long, Shape::Int] => is_plain,
            [Shape::Float, Shape::Double] | [Shape::Double, Shape::Float] => true,
            _ => false,
        };
        Ok(Shape::Union(branches, is_one).into())
    }

    fn define(&mut self, kind: &str, json: &Value, namespace: &str) -> Result<Node> {
        let lacks = |member: &str| err!(InvalidData, "a {kind} lacks its `{member}`");
        let name = json["name"].as_str().ok_or_else(|| lacks("name"))?;
        let name = full_name(name, json["namespace"].as_str().unwrap_or(namespace));
        let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        let list = |member| json[member].as_array().ok_or_else(|| lacks(member));
        self.named.insert(name.clone(), None);
        let shape = match kind {
            "fixed" => Shape::Fixed(json["size"].as_u64().ok_or_else(|| lacks("size"))? as usize),
            "enum" => {
                let symbols = list("symbols")?.iter().map(|symbol| Some(symbol.as_str()?.into()));
                Shape::Enum(symbols.collect::<Option<_>>().ok_or_else(|| lacks("symbols"))?)
            }
            _ => {
                let fields = list("fields")?.iter().map(|field| {
                    let name = field["name"]
                        .as_str()
                        .ok_or_else(|| err!(InvalidData, "a field lacks its `name`"))?;
                    Ok((name.to_owned(), self.node(&field["type"], namespace)?))
                });
                Shape::Record(fields.collect::<Result<_>>()?)
            }
        };
        let is_map_entry = name == "io.confluent.connect.avro.MapEntry"
            || json["connect.internal.type"] == "MapEntry";
        let node = Node { is_map_entry, ..annotated(shape, json) };
        self.named.insert(name, Some(node.clone()));
        Ok(node)
    }

    fn refer(&mut self, name: &str, namespace: &str) -> Result<Node> {
        match self.named.get(&full_name(name, namespace)).or(self.named.get(name)).cloned() {
            Some(Some(node)) => self.count(check_depth(&node)?).map(|()| node),
            Some(None) => bail!(InvalidData, "the type {name} holds itself, which no column can"),
            None => bail!(InvalidData, "it has the unknown type {name}"),
        }
    }
}

/// Adds what a type's other members say. As Avro demands, a logical type that is not valid is ignored.
fn annotated(shape: Shape, json: &Value) -> Node {
    const MILLIS: i64 = 1_000_000;
    let logical = match (json["logicalType"].as_str().unwrap_or_default(), &shape) {
        ("date", Shape::Int) => Logical::Date,
        ("time-millis", Shape::Int) => Logical::Time(Kind::Time, MILLIS),
        ("time-micros", Shape::Long) => Logical::Time(Kind::Time, 1000),
        ("timestamp-millis", Shape::Long) => Logical::Time(Kind::Timestamptz, MILLIS),
        ("timestamp-micros", Shape::Long) => Logical::Time(Kind::Timestamptz, 1000),
        ("timestamp-nanos", Shape::Long) => Logical::Time(Kind::TimestamptzNs, 1),
        ("local-timestamp-millis", Shape::Long) => Logical::Time(Kind::Timestamp, MILLIS),
        ("local-timestamp-micros", Shape::Long) => Logical::Time(Kind::Timestamp, 1000),
        ("local-timestamp-nanos", Shape::Long) => Logical::Time(Kind::TimestampNs, 1),
        ("decimal", Shape::Bytes | Shape::Fixed(_)) => {
            let number = |member: &Value| u32::try_from(member.as_u64()?).ok();
            match (number(&json["precision"]), json.get("scale").map_or(Some(0), number)) {
                (Some(precision @ 1..), Some(scale)) if scale <= precision => {
                    Logical::Decimal { precision, scale }
                }
                _ => Logical::None,
            }
        }
        _ => Logical::None,
    };
    let parameters = serde_json::from_value(json["connect.parameters"].clone());
    Node {
        logical,
        connect_name: json["connect.name"].as_str().unwrap_or_default().into(),
        connect_parameters: parameters.unwrap_or_default(),
        connect_default: json["connect.default"].clone(),
        ..shape.into()
    }
}
