//! Reads a message's key as the values of columns.

use std::sync::Arc;

use super::settings::{KEY_SCHEMA, Settings};
use crate::avro::{Schema, Schemas, to_json};
use crate::debezium::envelope::unwrap;
use crate::records::{Json, Members};
use frazil_base::error::{Result, bail, err};

pub(super) struct KeyReader {
    schemas: Option<Schemas>,
    knows_keys: bool,
    /// The last key that was not JSON, as JSON.
    text: Vec<u8>,
    /// The last key's schema, if it was Avro.
    pub(super) schema: Option<Arc<Schema>>,
}

/// Leaves out the schema id that a registry's serializer puts before JSON. No JSON starts with a zero.
#[inline]
pub(super) fn unframed(json: &[u8]) -> &[u8] {
    match json {
        [0, _, _, _, _, rest @ ..] => rest,
        _ => json,
    }
}

impl KeyReader {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        let (schemas, knows_keys) = (settings.key_schemas()?, settings.knows_keys());
        Ok(Self { schemas, knows_keys, text: Vec::new(), schema: None })
    }

    /// The fields of a key that is a JSON object or an Avro record. Any other key is the value of
    /// the column in `columns`, which must be only one. Returns None for a key that is null.
    pub(super) fn read<'a>(
        &'a mut self,
        key: Option<&'a [u8]>,
        columns: &'a [String],
    ) -> Result<Option<Members<'a>>> {
        let Some(key) = key else { return Ok(None) };
        self.read_present(key, columns).map_err(|error| error.context("the message's key"))
    }

    fn read_present<'a>(
        &'a mut self,
        key: &'a [u8],
        columns: &'a [String],
    ) -> Result<Option<Members<'a>>> {
        if !self.knows_keys {
            bail!(InvalidData, "it cannot be read without `{KEY_SCHEMA}`");
        }
        let json = match self.schemas.as_mut().filter(|schemas| schemas.may_hold(key)) {
            Some(schemas) => {
                let (schema, bytes) = schemas.open(key)?;
                to_json(self.schema.insert(schema.clone()), bytes, &mut self.text)?;
                &self.text
            }
            None => {
                let json = unframed(key);
                let is_json = match json.trim_ascii_start() {
                    [b'{' | 0xef, ..] => match unwrap(json) {
                        Ok(parts) => return Ok(parts.map(|(_, members)| members)),
                        Err(error) if columns.len() != 1 => return Err(error),
                        Err(_) => false,
                    },
                    [b'"', ..] => Json::of(json).is_ok(),
                    _ => false,
                };
                if !is_json {
                    let text = str::from_utf8(key).ok().filter(|text| !text.contains('\0'));
                    let text = text.ok_or_else(|| err!(InvalidData, "it is not text"))?;
                    self.text = serde_json::json!(text).to_string().into();
                }
                if is_json { json } else { &self.text }
            }
        };
        match (Json::of(json)?, columns) {
            (value, _) if value.is_null() => Ok(None),
            (value, _) if value.raw().starts_with('{') => value.object().map(Some),
            (value, [column]) => Ok(Some(Members(vec![(column.into(), value)]))),
            (_, []) => {
                bail!(InvalidData, "it names no columns; name the key column in `upsert-keys`")
            }
            _ => bail!(
                InvalidData,
                "it is one value, and the table's key is ({})",
                columns.join(", ")
            ),
        }
    }
}
