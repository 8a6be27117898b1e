//! Names new data and delete files, in the layouts of Iceberg Java's location providers.

use uuid::Uuid;

use super::WritePlan;
use frazil_base::error::{Result, bail};
use frazil_io::storage::{Storage, join};

/// The longest name that common file systems take.
const MAX_LEVEL_BYTES: usize = 255;

pub(super) struct Locations {
    root: String,
    layout: Layout,
    /// The start of every file name, which no other writer has.
    prefix: String,
    count: u32,
}

enum Layout {
    Plain,
    /// Folders from a hash spread files over an object store's key ranges.
    Hashed {
        /// Tells tables apart where the root is not under the table's own location.
        context: Option<String>,
        partition_folders: bool,
    },
}

impl Locations {
    pub(super) fn new(plan: &WritePlan, task: u32, attempt: u64) -> Result<Self> {
        let properties = &plan.properties;
        let hashed = properties.flag("write.object-storage.enabled", false)?;
        let legacy = ["write.folder-storage.path", "write.object-storage.path"];
        let legacy =
            legacy[..=usize::from(hashed)].iter().find(|key| properties.get(key).is_some());
        let root = match (properties.get("write.data.path"), legacy) {
            (Some(root), _) => root.trim_end_matches('/').to_owned(),
            (None, Some(key)) => {
                bail!(Unsupported, "`{key}` is no longer part of Iceberg; use `write.data.path`")
            }
            (None, None) => join(&plan.location, "data"),
        };
        Storage::check(&root)?;
        let mut layout = Layout::Plain;
        if hashed {
            let mut levels = plan.location.rsplit('/');
            let (table, parent) =
                (levels.next().unwrap_or_default(), levels.next().unwrap_or_default());
            layout = Layout::Hashed {
                context: (!root.starts_with(&plan.location)).then(|| format!("{parent}/{table}")),
                partition_folders: properties
                    .flag("write.object-storage.partitioned-paths", true)?,
            };
        }
        Ok(Self {
            root,
            layout,
            prefix: format!("{task:05}-{attempt}-{}", Uuid::new_v4()),
            count: 0,
        })
    }

    /// Adds `tag` to the name of every file.
    pub(super) fn tagged(mut self, tag: &str) -> Self {
        self.prefix.push_str(tag);
        self
    }

    /// The folder that all the files lie under.
    pub(super) fn root(&self) -> &str {
        &self.root
    }

    /// A new location. `partition` is the partition's folder, or empty.
    pub(super) fn next(&mut self, partition: &str, ending: &str) -> String {
        self.count += 1;
        let name = format!("{}-{:05}{ending}", self.prefix, self.count);
        // Folders are escaped to ASCII, and mean nothing to readers, so a long one can be cut.
        let levels =
            partition.split_terminator('/').map(|level| &level[..level.len().min(MAX_LEVEL_BYTES)]);
        let relative = levels.chain([name.as_str()]).collect::<Vec<_>>().join("/");
        let Layout::Hashed { context, partition_folders } = &self.layout else {
            return join(&self.root, &relative);
        };
        let relative = if *partition_folders { relative } else { name };
        let hash = murmur3::murmur3_32(&mut relative.as_bytes(), 0).unwrap_or_default();
        let bits = format!("{:020b}", hash & 0xf_ffff);
        let folders = [&self.root, &bits[..4], &bits[4..8], &bits[8..12], &bits[12..]].join("/");
        match (context, partition_folders) {
            (Some(context), _) => format!("{folders}/{context}/{relative}"),
            (None, true) => format!("{folders}/{relative}"),
            (None, false) => format!("{folders}-{relative}"),
        }
    }
}
