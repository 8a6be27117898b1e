//! The `message.*` options, checked against the input's columns.

use serde::{Deserialize, Serialize};

use crate::avro::Schemas;
use crate::debezium;
use crate::records::shape::parse_type;
use frazil_base::definition::{Field, Kind};
use frazil_base::error::{Result, bail, err};
use frazil_base::options::write::UpsertMerge;
use frazil_base::options::{Definition, check_names, option};
use frazil_base::partition::parse_partitioning;
use frazil_base::properties::{Properties, suggestion};
use frazil_base::schema::position_of;
use frazil_catalog::Address;
use frazil_table::write::DynamicPlan;

/// The options of a sink of messages.
pub const OPTIONS: [Definition; 13] = [
    option(FORMAT).help("`json`, `avro`, `debezium-json` or `debezium-avro`"),
    option(TABLE).usually("the sink's table").help(
        "The table of a message, such as `raw.{topic}`. Any input column of text or whole numbers may stand in braces",
    ),
    option(KEEP).help(
        "Input columns to store beside the decoded ones, such as `offset, timestamp AS sent_at`",
    ),
    option("message.type.<column>").usually("the message's").help(
        "The type of a column that the sink creates, such as `timestamptz` or `decimal(12, 2)`",
    ),
    option(PARTITIONING)
        .help("The partition fields of the tables that the sink creates, such as `day(ts)`"),
    option(TIME_UNIT)
        .help("`s`, `ms`, `us` or `ns`: what a JSON number counts in a column of times"),
    option(SCHEMA).help("The writer's schema of Avro that has no frame"),
    option(KEY_SCHEMA).help("The same for the keys, or `text` if they are plain text"),
    option("message.registry.url").help(
        "The schema registry of framed Avro. Several servers of one registry are separated by commas",
    ),
    option("message.registry.user").help("The user name or API key for HTTP basic authentication"),
    option("message.registry.password").help("Its password or API secret"),
    option("message.registry.token").help("A bearer token, in place of those two"),
    option("message.registry.tls.ca-file")
        .help("A PEM file with more certificate authorities to trust"),
];

pub(super) const FORMAT: &str = "message.format";
pub(super) const TABLE: &str = "message.table";
const KEEP: &str = "message.keep-columns";
const TYPE_PREFIX: &str = "message.type.";
const PARTITIONING: &str = "message.partitioning";
const TIME_UNIT: &str = "message.time-unit";
const SCHEMA: &str = "message.avro-schema";
pub(super) const KEY_SCHEMA: &str = "message.avro-key-schema";

/// What a plan carries to its decoders.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Decoding {
    /// The `message.*` and `debezium.*` options.
    pub(super) options: Properties,
    pub(super) input: Vec<Field>,
    /// The `upsert-keys` option.
    pub(super) keys: Vec<String>,
    /// Whether messages upsert. None if nothing says so: they are then appended, but a table that
    /// has a key is refused.
    pub(super) upsert: Option<bool>,
}

/// A piece of one level of `message.table`.
pub(super) enum Piece {
    Text(String),
    /// The value of the input column at this position.
    Column(usize),
}

pub(super) struct Settings {
    pub(super) decoding: Decoding,
    pub(super) is_debezium: bool,
    is_avro: bool,
    pub(super) debezium: debezium::Settings,
    /// The positions of the input's columns.
    pub(super) key: Option<usize>,
    pub(super) value: usize,
    /// The levels of `message.table`, or nothing.
    pub(super) template: Vec<Vec<Piece>>,
    /// The position of each input column to store, and what it is stored as.
    pub(super) kept: Vec<(usize, Field)>,
    pub(super) types: Vec<Field>,
    pub(super) partitioning: Vec<String>,
    /// In nanoseconds.
    pub(super) time_unit: Option<i64>,
    /// The table of all messages, if there is only one.
    pub(super) table: Option<Address>,
    /// Whether `schema-sync` is `evolve`.
    pub(super) evolves: bool,
    /// Whether the tables that the sink creates have format version 3.
    pub(super) creates_version_3: bool,
    /// The `upsert-merge` option.
    pub(super) merge: Option<UpsertMerge>,
}

fn find(input: &[Field], option: &str, name: &str) -> Result<usize> {
    let names = input.iter().map(|column| &*column.name);
    position_of(name, names.clone()).ok_or_else(|| {
        let close = suggestion(name, names);
        err!(InvalidArgument, "`{option}` needs the column `{name}` in the sink's input{close}")
    })
}

fn template(text: &str, input: &[Field]) -> Result<Vec<Vec<Piece>>> {
    let malformed = || {
        err!(
            InvalidArgument,
            "`{TABLE}` must be a namespace and a table, such as raw.{{topic}}; not '{text}'"
        )
    };
    let level = |mut rest: &str| {
        let mut pieces = Vec::new();
        while let Some((before, inside)) = rest.split_once('{') {
            let (name, after) = inside.split_once('}').ok_or_else(malformed)?;
            let at = find(input, TABLE, name)?;
            if !matches!(input[at].ty.kind, Kind::String | Kind::Int | Kind::Long) {
                bail!(InvalidArgument, "`{TABLE}` cannot take `{name}`, which is {}", input[at].ty);
            }
            pieces.extend([Piece::Text(before.into()), Piece::Column(at)]);
            rest = after;
        }
        pieces.push(Piece::Text(rest.into()));
        Ok(pieces)
    };
    let is_balanced = text.matches('{').count() == text.matches('}').count();
    if !is_balanced || !text.contains('.') || text.split('.').any(str::is_empty) {
        return Err(malformed());
    }
    text.split('.').map(level).collect()
}

fn kept(item: &str, input: &[Field]) -> Result<(usize, Field)> {
    let (name, stored) = match item.to_ascii_lowercase().find(" as ") {
        Some(at) => (item[..at].trim(), item[at + 4..].trim()),
        None => (item, item),
    };
    let at = find(input, KEEP, name.trim_matches('`'))?;
    Ok((at, Field { name: stored.trim_matches('`').into(), ..input[at].optional() }))
}

impl Settings {
    pub(super) fn of_plan(plan: &DynamicPlan) -> Result<Self> {
        let decoding = plan.messages.as_ref().map(|input| Decoding::deserialize(&input.decoding));
        let Some(Ok(decoding)) = decoding else {
            bail!(InvalidArgument, "the plan is not for messages");
        };
        Ok(Self {
            table: plan.table.clone(),
            evolves: plan.parsed.evolves(),
            creates_version_3: plan.new_format_version() == Some("3"),
            merge: plan.parsed.upsert_merge,
            ..Self::new(decoding)?
        })
    }

    pub(super) fn new(decoding: Decoding) -> Result<Self> {
        let Decoding { options, input, .. } = &decoding;
        let (own, others): (Vec<_>, Vec<_>) =
            options.iter().partition(|(key, _)| key.starts_with("message."));
        let names = own.iter().map(|(key, _)| *key);
        check_names(names.filter(|key| !key.starts_with(TYPE_PREFIX)), OPTIONS.iter())?;
        let formats = [
            ("json", (false, false)),
            ("avro", (false, true)),
            ("debezium-json", (true, false)),
            ("debezium-avro", (true, true)),
        ];
        let Some((is_debezium, is_avro)) = options.choice(FORMAT, &formats)? else {
            bail!(InvalidArgument, "set `{FORMAT}` to json, avro, debezium-json or debezium-avro");
        };
        let applies = |key: &str| match key {
            SCHEMA | KEY_SCHEMA => is_avro,
            TIME_UNIT => !is_debezium && !is_avro,
            _ if key.starts_with("message.registry.") => is_avro,
            _ if key.starts_with(TYPE_PREFIX) => !is_debezium,
            _ => is_debezium || key.starts_with("message."),
        };
        if let Some((key, _)) = options.iter().find(|(key, _)| !applies(key)) {
            let format = options.get(FORMAT).unwrap_or_default();
            bail!(InvalidArgument, "`{key}` does not apply where `{FORMAT}` is {format}");
        }
        let (key, value) = (find(input, FORMAT, "key").ok(), find(input, FORMAT, "value")?);
        for Field { name, ty, .. } in key.into_iter().chain([value]).map(|at| &input[at]) {
            if !matches!(ty.kind, Kind::Binary | Kind::String) {
                bail!(InvalidArgument, "`{FORMAT}` needs `{name}` to be binary, and it is {ty}");
            }
        }
        options.get(PARTITIONING).map(parse_partitioning).transpose()?;
        let types = options.under(TYPE_PREFIX);
        let types = types.map(|(name, ty)| Ok(Field::new(name, parse_type(ty)?, true)));
        let units = [("s", 1_000_000_000), ("ms", 1_000_000), ("us", 1000), ("ns", 1)];
        let debezium = debezium::Settings::new(others.into_iter().collect())?;
        let settings = Self {
            is_debezium,
            is_avro,
            key,
            value,
            template: options.get(TABLE).map_or(Ok(Vec::new()), |text| template(text, input))?,
            kept: options.list(KEEP).iter().map(|item| kept(item, input)).collect::<Result<_>>()?,
            types: types.collect::<Result<_>>()?,
            partitioning: options.get(PARTITIONING).map(String::from).into_iter().collect(),
            time_unit: options.choice(TIME_UNIT, &units)?.or(debezium.time_unit),
            debezium,
            table: None,
            evolves: true,
            creates_version_3: false,
            merge: None,
            decoding,
        };
        settings.value_schemas().and(settings.key_schemas()).map(|_| settings)
    }

    fn registry(&self) -> Result<Option<Schemas>> {
        let options = Properties::from_iter(self.decoding.options.under("message.registry."));
        options.iter().next().map(|_| Schemas::of_registry(&options)).transpose()
    }

    /// None for JSON.
    pub(super) fn value_schemas(&self) -> Result<Option<Schemas>> {
        match (self.decoding.options.get(SCHEMA), self.registry()?) {
            (Some(text), None) => Schemas::given(SCHEMA, text).map(Some),
            (None, registry) if registry.is_some() == self.is_avro => Ok(registry),
            _ => bail!(InvalidArgument, "Avro needs either `{SCHEMA}` or `message.registry.url`"),
        }
    }

    /// None if no key is Avro, or if [it is unknown](Self::knows_keys) how to read them.
    pub(super) fn key_schemas(&self) -> Result<Option<Schemas>> {
        match self.decoding.options.get(KEY_SCHEMA) {
            Some("text") => Ok(None),
            Some(text) => Schemas::given(KEY_SCHEMA, text).map(Some),
            None => self.registry(),
        }
    }

    /// Whether keys can be read. Without a frame, a string in Avro may look like plain text.
    pub(super) fn knows_keys(&self) -> bool {
        let has = |option| self.decoding.options.get(option).is_some();
        !has(SCHEMA) || has(KEY_SCHEMA)
    }

    pub(super) fn is_kept(&self, name: &str) -> bool {
        self.kept.iter().any(|(_, field)| field.name.eq_ignore_ascii_case(name))
    }
}
