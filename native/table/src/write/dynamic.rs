//! A write whose records name their tables.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::dirty::DirtyPlan;
use super::{Distribution, Routing, WritePlan, WriteRequest};
use frazil_base::definition::Field;
use frazil_base::error::{Result, bail};
use frazil_base::options::Capabilities;
use frazil_base::options::write::{CommitOn, WriteOptions, WriteSettings};
use frazil_base::properties::Properties;
use frazil_base::state_format::Format;
use frazil_catalog::Catalog;

const FORMAT: Format = Format { name: "dynamic write plan", magic: *b"FZDP", version: 3 };

/// The destination table, schema and key that a dynamic sink's records name.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Target {
    /// The namespace and the table, joined by dots.
    pub table: String,
    /// The branch, if not that of the options.
    pub branch: Option<String>,
    /// The columns that the records have.
    pub columns: Vec<Field>,
    /// The key columns. Empty for the table's identifier fields.
    pub keys: Vec<String>,
    /// The partition fields in SQL syntax, used only if the table has to be created.
    pub partitioning: Vec<String>,
    /// Whether the records are a database's change events, whose inserts may be repeated.
    #[serde(skip)]
    pub is_mirror: bool,
}

/// The options of a write to any tables of a catalog. Each table is planned when it is first met.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DynamicPlan {
    pub(crate) id: Uuid,
    /// The options from which each table's plan is made.
    options: BTreeMap<String, String>,
    pub(super) parsed: WriteOptions,
    pub(crate) dirty: Option<Box<DirtyPlan>>,
    /// The options of the [`MessageDecoder`](super::MessageDecoder), which only it understands.
    pub decoding: Properties,
}

impl DynamicPlan {
    /// Checks the options. `decoding` is stored unchecked.
    pub fn new(
        catalog: &Catalog,
        mut options: BTreeMap<String, String>,
        decoding: Properties,
    ) -> Result<Self> {
        options.entry("schema-sync".into()).or_insert_with(|| "evolve".into());
        let settings =
            WriteSettings::new(Capabilities::STREAMING, &options, &Properties::default())?;
        let parsed = settings.options()?;
        if parsed.maintains {
            bail!(
                Unsupported,
                "`maintenance.enabled` is for one table; run `frazil maintain` on the namespace"
            );
        }
        if parsed.overwrites {
            bail!(Unsupported, "`overwrite-enabled` is for one table");
        }
        let dirty = DirtyPlan::new(catalog, None, &parsed)?;
        Ok(Self { id: Uuid::new_v4(), options, parsed, dirty, decoding })
    }

    pub(super) fn branch(&self) -> &str {
        &self.parsed.branch
    }

    /// A write request for `branch` with this plan's options. The caller fills in the columns.
    pub(crate) fn request(&self, branch: &str) -> WriteRequest {
        let mut request = WriteRequest::of(Capabilities::STREAMING, self.options.clone());
        request.options.insert("branch".into(), branch.into());
        request
    }

    fn routing(&self) -> Result<Routing> {
        Ok(Routing {
            distribution: Distribution::Keys,
            keys: Vec::new(),
            order_by: Vec::new(),
            partitioning: Vec::new(),
            order: Vec::new(),
            sorted: false,
            overwrites: false,
            upsert: false,
            indexed: false,
            slots: Vec::new(),
            parallelism: self.parsed.parallelism.map(|count| count.0 as u32),
            uid_suffix: self.parsed.uid_suffix.clone(),
            target: self.id.to_string(),
            on_coordinator: self.parsed.commit_on == CommitOn::Coordinator,
            sets_aside: self.dirty.is_some(),
            rate_limit: self.parsed.rate_limit(),
        })
    }

    /// The plan as versioned bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        FORMAT.encode_json(self)
    }
}

/// The plan of any sink.
#[derive(Clone)]
#[expect(missing_docs, reason = "the types say it")]
pub enum SinkPlan {
    Table(Box<WritePlan>),
    Dynamic(Box<DynamicPlan>),
}

impl From<WritePlan> for SinkPlan {
    fn from(plan: WritePlan) -> Self {
        Self::Table(Box::new(plan))
    }
}

impl SinkPlan {
    /// Reads the bytes of either kind.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        match bytes.starts_with(&FORMAT.magic) {
            true => FORMAT.decode_json(bytes).map(Self::Dynamic),
            false => WritePlan::from_bytes(bytes).map(Self::from),
        }
    }

    /// How the driver must route and sort rows.
    pub fn routing(&self) -> Result<Routing> {
        match self {
            Self::Table(plan) => plan.routing(),
            Self::Dynamic(plan) => plan.routing(),
        }
    }

    /// The progress entry for the snapshot summary, if the plan records how far its input was read.
    pub fn progress(&self) -> Option<&str> {
        match self {
            Self::Table(plan) => plan.options.progress.as_deref(),
            Self::Dynamic(_) => None,
        }
    }

    pub(crate) fn dirty(&self) -> Option<&DirtyPlan> {
        match self {
            Self::Table(plan) => plan.dirty.as_deref(),
            Self::Dynamic(plan) => plan.dirty.as_deref(),
        }
    }
}
