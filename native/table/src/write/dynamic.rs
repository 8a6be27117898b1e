//! A write whose tables or columns are not known until its records arrive.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::dirty::DirtyPlan;
use super::{Destination, Distribution, Routing, WritePlan, WriteRequest};
use frazil_base::definition::Field;
use frazil_base::error::{Result, bail};
use frazil_base::options::Capabilities;
use frazil_base::options::table_properties::with_stored_names;
use frazil_base::options::write::FLINK_MAINTENANCE;
use frazil_base::options::write::{CommitOn, PROGRESS, WriteOptions, WriteSettings};
use frazil_base::properties::Properties;
use frazil_base::state_format::Format;
use frazil_catalog::{Address, Catalog, TableHandle};

const FORMAT: Format = Format { name: "dynamic write plan", magic: *b"FZDP", version: 4 };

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
    /// Whether every row replaces that of its key, whatever the options say.
    #[serde(skip)]
    pub is_mirror: bool,
    /// By name, the values that the table's old rows get for those columns that are new to it.
    #[serde(skip)]
    pub added_defaults: Vec<(String, String)>,
}

/// What a plan knows of an input of messages.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MessageInput {
    /// Whether the messages for one key must meet in one writer.
    pub is_keyed: bool,
    /// The decoder's settings, which only it understands.
    pub decoding: serde_json::Value,
}

/// What a driver wants of a dynamic write.
#[derive(Default)]
pub struct DynamicRequest {
    /// The user's write options.
    pub options: BTreeMap<String, String>,
    /// The table that all records are for, if there is only one. It need not exist.
    pub table: Option<TableHandle>,
    /// The properties of that table if it exists, and else those of the tables to create.
    pub properties: BTreeMap<String, String>,
    /// Whether a writer ends with its batch.
    pub short_tasks: bool,
    /// Set if the records arrive as messages.
    pub messages: Option<MessageInput>,
}

/// The options of a write to any tables of a catalog. Each table is planned when it is first met.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DynamicPlan {
    pub(crate) id: Uuid,
    /// The options from which each table's plan is made.
    options: BTreeMap<String, String>,
    /// The table that all records are for, if there is only one.
    pub table: Option<Address>,
    /// The properties of the tables that it creates.
    pub new_properties: BTreeMap<String, String>,
    short_tasks: bool,
    /// The options that hold for all tables together.
    pub parsed: WriteOptions,
    /// What becomes of bad records, unless they fail the job.
    pub dirty: Option<Box<DirtyPlan>>,
    /// Set if the records arrive as messages.
    pub messages: Option<MessageInput>,
}

impl DynamicPlan {
    /// Checks the options. Those of the decoder are stored unchecked.
    pub fn new(catalog: &Catalog, request: DynamicRequest) -> Result<Self> {
        let DynamicRequest { mut options, table, properties, short_tasks, messages } = request;
        let stored = with_stored_names(Properties::from_iter(properties));
        let is_sync =
            |key: &String| key.eq_ignore_ascii_case("schema-sync") || key == "frazil.schema-sync";
        if stored.get("frazil.schema-sync").is_none() && !options.keys().any(is_sync) {
            options.insert("schema-sync".into(), "evolve".into());
        }
        let parsed = WriteSettings::new(Capabilities::STREAMING, &options, &stored)?.options()?;
        if parsed.maintains {
            bail!(
                Unsupported,
                "`maintenance.enabled` is for a sink of rows for one table; run `frazil maintain` beside this job"
            );
        }
        let enables = |(key, value): &(&String, &String)| {
            key.starts_with(FLINK_MAINTENANCE)
                && key.matches('.').count() == 2
                && key.ends_with(".enabled")
                && value.eq_ignore_ascii_case("true")
        };
        if let Some((key, _)) = options.iter().find(enables) {
            bail!(
                Unsupported,
                "`{key}` is for a sink of rows for one table; run `frazil maintain` beside this job"
            );
        }
        if parsed.overwrites {
            bail!(Unsupported, "`overwrite-enabled` is for a sink of rows for one table");
        }
        let dirty = DirtyPlan::new(catalog, table.as_ref(), &parsed, messages.is_some())?;
        let lacks_counts = |dirty: &DirtyPlan| dirty.limits.are_set() && dirty.address().is_none();
        if short_tasks && table.is_none() && dirty.as_deref().is_some_and(lacks_counts) {
            bail!(
                InvalidArgument,
                "with many tables, the limits on dirty records need `dirty.policy` = `table`, which keeps the counts"
            );
        }
        Ok(Self {
            id: Uuid::new_v4(),
            options,
            table: table.map(|table| table.address()),
            new_properties: BTreeMap::new(),
            short_tasks,
            parsed,
            dirty,
            messages,
        })
    }

    /// The same plan, whose commits to its one table put this into their summary as the progress.
    pub fn with_progress(mut self, progress: String) -> Self {
        self.options.insert(PROGRESS.into(), progress.clone());
        self.parsed.progress = Some(progress);
        self
    }

    /// The `format-version` of the tables that it creates, if the user has chosen one.
    pub fn new_format_version(&self) -> Option<&str> {
        let version = self.options.get("format-version");
        version.or(self.new_properties.get("format-version")).map(String::as_str)
    }

    pub(super) fn branch(&self) -> &str {
        &self.parsed.branch
    }

    pub(super) fn destination(&self, address: Address, branch: String) -> Destination {
        match self.table.as_ref() == Some(&address) {
            true => Destination::Planned,
            false => Destination::Named(address, branch),
        }
    }

    /// A write request for `branch` with this plan's options. The caller fills in the columns.
    pub(crate) fn request(&self, branch: &str) -> WriteRequest {
        let mut request = WriteRequest::of(Capabilities::STREAMING, self.options.clone());
        request.options.retain(|key, _| !key.eq_ignore_ascii_case("branch"));
        request.options.insert("branch".into(), branch.into());
        request.capabilities.short_tasks = self.short_tasks;
        request.properties.clone_from(&self.new_properties);
        request
    }

    fn routing(&self) -> Result<Routing> {
        Ok(Routing {
            dynamic: true,
            distribution: match &self.messages {
                Some(MessageInput { is_keyed: false, .. }) => Distribution::None,
                _ => Distribution::Keys,
            },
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
            Self::Dynamic(plan) => plan.parsed.progress.as_deref(),
        }
    }

    pub(crate) fn dirty(&self) -> Option<&DirtyPlan> {
        match self {
            Self::Table(plan) => plan.dirty.as_deref(),
            Self::Dynamic(plan) => plan.dirty.as_deref(),
        }
    }
}
