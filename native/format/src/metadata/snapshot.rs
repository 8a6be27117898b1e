//! A snapshot in a table's metadata.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use iceberg::spec::{Operation, Summary};
use memchr::{memchr, memmem};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::document::to_json;
use frazil_base::error::{Result, bail, err};

/// A snapshot that the versions of a table share.
pub type SnapshotRef = Arc<Snapshot>;

/// A snapshot. Its summary, which is most of its text, is parsed when it is first asked for.
#[derive(Debug)]
pub struct Snapshot {
    header: Header,
    summary: OnceLock<Summary>,
    pub(super) json: Box<RawValue>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
struct Header {
    #[serde(default)]
    sequence_number: i64,
    snapshot_id: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent_snapshot_id: Option<i64>,
    timestamp_ms: i64,
    manifest_list: Option<String>,
    #[serde(skip_serializing)]
    manifests: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schema_id: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_row_id: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    added_rows: Option<u64>,
}

#[expect(missing_docs, reason = "the table spec defines these members")]
impl Snapshot {
    pub(super) fn parse(json: Box<RawValue>) -> Result<Self> {
        let header: Header =
            serde_json::from_str(json.get()).map_err(|e| err!(Corrupt, "a snapshot: {e}"))?;
        if header.manifest_list.is_none() && header.manifests.is_none() {
            bail!(Corrupt, "snapshot {} has no `manifest-list`", header.snapshot_id);
        }
        Ok(Self { header, summary: OnceLock::new(), json })
    }

    /// The snapshot that an update adds.
    pub fn added(snapshot: &iceberg::spec::Snapshot) -> Result<Self> {
        #[derive(Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            header: &'a Header,
            summary: BTreeMap<&'a str, &'a str>,
        }
        let header = Header {
            sequence_number: snapshot.sequence_number(),
            snapshot_id: snapshot.snapshot_id(),
            parent_snapshot_id: snapshot.parent_snapshot_id(),
            timestamp_ms: snapshot.timestamp_ms(),
            manifest_list: Some(snapshot.manifest_list().into()),
            manifests: None,
            schema_id: snapshot.schema_id(),
            first_row_id: snapshot.first_row_id(),
            added_rows: snapshot.added_rows_count(),
        };
        let Summary { operation, additional_properties } = snapshot.summary();
        let entries = additional_properties.iter().map(|(key, value)| (&**key, &**value));
        let summary = entries.chain([("operation", operation.as_str())]).collect();
        let json = to_json(&Whole { header: &header, summary })?;
        Ok(Self { header, summary: OnceLock::new(), json })
    }

    pub fn snapshot_id(&self) -> i64 {
        self.header.snapshot_id
    }

    pub fn parent_snapshot_id(&self) -> Option<i64> {
        self.header.parent_snapshot_id
    }

    /// The sequence number, which is 0 for a snapshot of format version 1.
    pub fn sequence_number(&self) -> i64 {
        self.header.sequence_number
    }

    pub fn timestamp_ms(&self) -> i64 {
        self.header.timestamp_ms
    }

    pub fn first_row_id(&self) -> Option<u64> {
        self.header.first_row_id
    }

    pub fn schema_id(&self) -> Option<i32> {
        self.header.schema_id
    }

    /// None if an early version 1 writer listed the [`manifests`](Self::manifests) in the snapshot.
    pub fn manifest_list(&self) -> Option<&str> {
        self.header.manifest_list.as_deref()
    }

    /// The locations of its manifests, if it has no manifest list.
    pub fn manifests(&self) -> &[String] {
        self.header.manifests.as_deref().unwrap_or_default()
    }

    /// Whether the summary may have this text in a key or a value. It is far cheaper than parsing
    /// the summary, which a search through a long history must avoid.
    pub fn may_mention(&self, text: &str) -> bool {
        let json = self.json.get().as_bytes();
        // An escape can spell any text.
        memmem::find(json, text.as_bytes()).is_some() || memchr(b'\\', json).is_some()
    }

    /// An entry of the summary, which is parsed only if it may have the key.
    pub fn entry(&self, key: &str) -> Option<&String> {
        self.may_mention(key).then(|| self.summary().additional_properties.get(key))?
    }

    /// The summary. A missing or unknown operation counts as an overwrite, which may do anything.
    pub fn summary(&self) -> &Summary {
        #[derive(Default, Deserialize)]
        struct Entries<'a> {
            #[serde(borrow)]
            summary: HashMap<String, &'a RawValue>,
        }
        self.summary.get_or_init(|| {
            let Entries { mut summary } = serde_json::from_str(self.json.get()).unwrap_or_default();
            let operation = summary.remove("operation");
            let operation = operation.and_then(|name| serde_json::from_str(name.get()).ok());
            let text = |value: &RawValue| {
                serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().to_owned())
            };
            Summary {
                operation: operation.unwrap_or(Operation::Overwrite),
                additional_properties: summary.into_iter().map(|(k, v)| (k, text(v))).collect(),
            }
        })
    }
}
