//! One attempt at writing a snapshot. Every kind of commit writes its manifests through it.

use frazil_base::error::Result;
use frazil_catalog::CommitOptions;
use frazil_format::manifest::{ListHeader, Manifest, ManifestWriter};
use frazil_format::metadata::Table;

/// The table version, manifest list header and options of one commit attempt.
pub(crate) struct Attempt<'a> {
    pub(crate) table: &'a Table,
    pub(crate) header: ListHeader,
    pub(crate) commit_options: &'a CommitOptions,
    /// Every file that was written for this commit, so that unused ones can be deleted. Whoever
    /// writes a file adds it here.
    pub(crate) written: &'a mut Vec<String>,
}

impl Attempt<'_> {
    /// Writes manifests of one kind of content and one spec.
    pub(crate) fn write_manifests(
        &mut self,
        (has_deletes, spec_id): (bool, i32),
        fill: impl FnOnce(&mut ManifestWriter) -> Result<()>,
    ) -> Result<Vec<Manifest>> {
        let partitioning = self.table.partitioning(spec_id)?;
        let size = self.commit_options.manifest_bytes;
        let mut writer =
            ManifestWriter::new(self.table, self.header, &partitioning, has_deletes, size);
        fill(&mut writer)?;
        let manifests = writer.finish()?;
        self.written.extend(manifests.iter().map(|manifest| manifest.path.clone()));
        Ok(manifests)
    }
}
