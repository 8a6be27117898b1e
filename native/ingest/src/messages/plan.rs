//! Plans a dynamic write, and decides whether its messages upsert.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::mirror::stored;
use super::settings::{Decoding, FORMAT, Piece, Settings, TABLE};
use frazil_base::definition::{Field, TableDefinition};
use frazil_base::error::{Result, bail, err};
use frazil_base::options::Engine;
use frazil_base::options::table_properties::with_stored_names;
use frazil_base::options::write::WriteOptions;
use frazil_base::properties::Properties;
use frazil_catalog::{Address, TableHandle};
use frazil_table::write::{DynamicPlan, DynamicRequest, MessageInput};

/// What a driver wants of a sink whose tables are planned while it runs.
#[derive(Deserialize)]
pub struct SinkRequest {
    /// Whose options apply. None for the command.
    pub engine: Option<Engine>,
    /// The user's options.
    pub options: BTreeMap<String, String>,
    /// The columns of the messages. It is empty if the records are rows that name their tables.
    pub input: Vec<Field>,
    /// The properties of the tables that the sink creates.
    #[serde(skip)]
    pub properties: BTreeMap<String, String>,
}

/// The key that a table's own settings name, if any.
pub(super) fn keys_of(table: &TableDefinition) -> Vec<String> {
    let named = with_stored_names(table.properties.iter().collect()).list("frazil.upsert-keys");
    if named.is_empty() { table.keys.clone() } else { named }
}

/// Whether a table's own settings give it a key, or ask for upserts.
pub(super) fn wants_upserts(table: &TableDefinition) -> bool {
    let enabled = table.properties.get("write.upsert.enabled");
    !keys_of(table).is_empty() || enabled.is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

/// Checks a request. If `table` has an empty name, it only supplies the catalog.
pub fn plan_dynamic(table: &TableHandle, request: SinkRequest) -> Result<DynamicPlan> {
    let SinkRequest { engine, mut options, input, properties } = request;
    if input.is_empty() {
        return DynamicPlan::new(table.catalog(), DynamicRequest { options, ..Default::default() });
    }
    let is_own =
        |key: &String, _: &mut String| key.starts_with("message.") || key.starts_with("debezium.");
    let own = options.extract_if(.., is_own).collect();
    check_write_options(&options, engine)?;
    let mut settings = Settings::new(Decoding { options: own, input, ..Decoding::default() })?;
    let only = only_table(table, &settings)?;
    let existing = only.as_ref().map(stored).transpose()?.flatten();
    let exists = existing.is_some();
    let definition = existing
        .unwrap_or(TableDefinition { properties: properties.clone(), ..Default::default() });

    // The decoder decides the key, and tells the writer.
    let mut take = |names: [&str; 2]| -> Properties {
        let is_named =
            |key: &String, _: &mut String| names.iter().any(|it| it.eq_ignore_ascii_case(key));
        options.extract_if(.., is_named).map(|(_, value)| (names[0], value)).collect()
    };
    let keys = take(["upsert-keys", "frazil.upsert-keys"]).list("upsert-keys");
    let asked = take(["upsert-enabled", "write.upsert.enabled"])
        .choice("upsert-enabled", &[("true", true), ("false", false)])?;
    let has_key = settings.is_debezium || !keys.is_empty();
    if has_key && asked == Some(false) {
        bail!(
            InvalidArgument,
            "change events and `upsert-keys` upsert, so `upsert-enabled` cannot be false"
        );
    }
    let upsert = asked.or((has_key || wants_upserts(&definition)).then_some(true));
    let is_keyed = upsert == Some(true);
    options.insert("upsert-enabled".into(), "false".into());
    (settings.decoding.keys, settings.decoding.upsert) = (keys, upsert);

    let decoding = serde_json::to_value(&settings.decoding).map_err(|e| err!(Internal, "{e}"))?;
    let request = DynamicRequest {
        options,
        table: only.clone(),
        properties: definition.properties,
        short_tasks: engine == Some(Engine::Spark),
        messages: Some(MessageInput { is_keyed, decoding }),
    };
    let mut plan = DynamicPlan::new(table.catalog(), request)?;
    plan.new_properties = properties;
    if let Some(table) = only.filter(|_| !exists && !plan.parsed.evolves()) {
        table.load()?;
    }
    Ok(plan)
}

/// Refuses the write options that a sink of messages could only ignore.
fn check_write_options(options: &BTreeMap<String, String>, engine: Option<Engine>) -> Result<()> {
    for (key, value) in options {
        let known = WriteOptions::ALL.iter().find(|option| option.name.eq_ignore_ascii_case(key));
        let only_in = known.and_then(|option| option.engine).filter(|_| key != "format-version");
        let is_for_rows =
            only_in == Some(Engine::Spark) || key.eq_ignore_ascii_case("changelog-mode");
        if is_for_rows || (only_in.is_some() && only_in != engine) {
            bail!(InvalidArgument, "`{key}` does not apply to a write with `{FORMAT}`");
        }
        if key.eq_ignore_ascii_case("distribution-mode") && !value.eq_ignore_ascii_case("none") {
            bail!(
                InvalidArgument,
                "`distribution-mode` must be none with `{FORMAT}`, since a message's partition is not known before its writer decodes it"
            );
        }
    }
    Ok(())
}

/// The table of all messages, if there is only one.
fn only_table(sink: &TableHandle, settings: &Settings) -> Result<Option<TableHandle>> {
    let is_named = !sink.address().name.is_empty();
    let ways = [is_named, !settings.template.is_empty(), settings.debezium.names_tables()];
    let fixed = |level: &Vec<Piece>| match &level[..] {
        [Piece::Text(text)] => Some(text.clone()),
        _ => None,
    };
    match ways {
        [true, false, false] => Ok(Some(sink.clone())),
        [false, true, false] => {
            let levels: Option<Vec<_>> = settings.template.iter().map(fixed).collect();
            let address = levels.and_then(|mut levels| {
                Some(Address { name: levels.pop()?, namespace: Some(levels) })
            });
            address.map(|address| sink.catalog().table(&address)).transpose()
        }
        [false, false, _] if settings.is_debezium => Ok(None),
        [false, false, _] => {
            bail!(InvalidArgument, "`{TABLE}` must name the table of the messages")
        }
        _ => bail!(
            InvalidArgument,
            "the tables are named twice; give the sink only one of a table, `{TABLE}` and `debezium.table`"
        ),
    }
}
