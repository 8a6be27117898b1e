//! A view's metadata, as the view spec defines it. Members that Frazil does not know are kept.

use std::collections::BTreeMap;

use iceberg::spec::Schema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::metadata::is_same_schema;
use frazil_base::error::{Result, bail, err};
use frazil_base::properties::Properties;

/// One definition that a view has had.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the view spec defines these members")]
pub struct Version {
    pub version_id: i32,
    pub timestamp_ms: i64,
    pub schema_id: i32,
    #[serde(default)]
    pub summary: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_catalog: Option<String>,
    #[serde(default)]
    pub default_namespace: Vec<String>,
    pub representations: Vec<Value>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl Version {
    /// The dialect and the text of each of its queries.
    pub fn queries(&self) -> impl Iterator<Item = (&str, &str)> {
        let sql = self.representations.iter().filter(|it| it["type"] == "sql");
        sql.filter_map(|it| Some((it["dialect"].as_str()?, it["sql"].as_str()?)))
    }
}

/// What a view's metadata file holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the view spec defines these members")]
pub struct ViewMetadata {
    pub view_uuid: String,
    pub format_version: u8,
    pub location: String,
    #[serde(default)]
    pub properties: BTreeMap<String, String>,
    schemas: Vec<Value>,
    current_version_id: i32,
    versions: Vec<Version>,
    version_log: Vec<Value>,
    #[serde(flatten)]
    other: Map<String, Value>,
}

impl ViewMetadata {
    /// A view that has no version yet.
    pub fn new(location: String, properties: BTreeMap<String, String>) -> Self {
        let view_uuid = uuid::Uuid::new_v4().to_string();
        Self { view_uuid, format_version: 1, location, properties, ..Self::default() }
    }

    /// The current version, and its schema.
    pub fn current(&self) -> Result<(&Version, Schema)> {
        if self.format_version != 1 {
            bail!(Unsupported, "it has format version {}", self.format_version);
        }
        let version = self.versions.iter().find(|it| it.version_id == self.current_version_id);
        let version = version.ok_or_else(|| err!(Corrupt, "its current version is missing"))?;
        let schema = self.schemas.iter().find(|schema| schema["schema-id"] == version.schema_id);
        let schema = Schema::deserialize(schema.unwrap_or(&Value::Null));
        Ok((version, schema.map_err(|e| err!(Corrupt, "cannot read its schema: {e}"))?))
    }

    /// An id that none of its versions has.
    pub fn next_version_id(&self) -> i32 {
        self.versions.iter().map(|version| version.version_id).max().unwrap_or(0) + 1
    }

    /// The id of a schema of the view that equals this one.
    pub fn id_of(&self, schema: &Schema) -> Option<i32> {
        let mut known = self.schemas.iter().filter_map(|json| Schema::deserialize(json).ok());
        known.find(|known| is_same_schema(known, schema)).map(|known| known.schema_id())
    }

    /// Makes a new version the current one, and forgets the oldest if there are too many.
    pub fn add_version(&mut self, version: &Version, schema: &Schema) -> Result<()> {
        let schema_id = self.id_of(schema).unwrap_or_else(|| {
            let ids = self.schemas.iter().filter_map(|schema| schema["schema-id"].as_i64());
            let (id, mut json) = (ids.max().map_or(0, |id| id as i32 + 1), json!(schema));
            json["schema-id"] = id.into();
            self.schemas.push(json);
            id
        });
        let version_id = self.next_version_id();
        self.versions.push(Version { version_id, schema_id, ..version.clone() });
        self.version_log
            .push(json!({"timestamp-ms": version.timestamp_ms, "version-id": version_id}));
        self.current_version_id = version_id;

        let kept =
            Properties::from_iter(&self.properties).positive("version.history.num-entries", 10)?;
        self.versions.sort_by_key(|version| version.version_id);
        self.versions.drain(..self.versions.len().saturating_sub(kept));
        let is_gone =
            |entry: &Value| self.versions.iter().all(|it| entry["version-id"] != it.version_id);
        let gone = self.version_log.iter().rposition(is_gone);
        self.version_log.drain(..gone.map_or(0, |at| at + 1));
        Ok(())
    }
}
