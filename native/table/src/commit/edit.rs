//! Writes the manifests of a snapshot that adds some files and removes others.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::{Attempt, Collector};
use crate::live_files::{FileId, LiveEntry, LiveFiles, ManifestId, id_of, id_of_manifest};
use frazil_base::error::Result;
use frazil_format::manifest::{Content, ContentFile, Manifest, read_manifests};

pub(crate) struct Added {
    pub(crate) spec_id: i32,
    /// The file's data sequence number, or none to inherit the new snapshot's.
    pub(crate) sequence: Option<i64>,
    pub(crate) file: ContentFile,
}

/// The files that one snapshot adds and removes.
#[derive(Default)]
pub(super) struct Edit {
    pub(super) added: Vec<Added>,
    pub(super) removed: Vec<Arc<LiveEntry>>,
}

/// What becomes of the entry of a file that is removed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fate {
    Deleted,
    /// The entry is left out, and not marked as deleted. For a deleted entry, Iceberg Java's
    /// incremental expiry deletes the whole Puffin file, even if live deletion vectors are in it.
    Omitted,
}

/// A manifest, and the files that are removed from it.
type Source = (ManifestId, BTreeMap<FileId, Fate>);

/// Remembers the manifests that each attempt rewrote, so that a retry rewrites only those that a
/// concurrent commit has affected.
#[derive(Default)]
pub(crate) struct Editor {
    rewritten: Vec<(Vec<Source>, Vec<Manifest>)>,
    /// The Puffin files that stay in use by deletion vectors which the editor is not shown.
    in_use: HashSet<String>,
}

impl Editor {
    pub(super) fn beside(in_use: HashSet<String>) -> Self {
        Self { in_use, ..Self::default() }
    }

    /// Returns all the manifests of the new snapshot, and counts the changes in `collector`. Of the
    /// data files, `live_files` needs only the removed ones. The manifests that lose any are read
    /// again, one at a time.
    pub(crate) fn apply(
        &mut self,
        attempt: &mut Attempt,
        live_files: &LiveFiles,
        added: &[Added],
        removed: &[Arc<LiveEntry>],
        collector: &mut Collector,
    ) -> Result<Vec<Manifest>> {
        let mut by_kind: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for added in added {
            by_kind
                .entry((added.file.content != Content::Data, added.spec_id))
                .or_default()
                .push(added);
        }
        let mut manifests = Vec::new();
        for (kind, files) in by_kind {
            let partitioning = attempt.table.partitioning(kind.1)?;
            files.iter().for_each(|added| collector.add(&added.file, &partitioning));
            manifests.extend(attempt.write_manifests(kind, |writer| {
                files.iter().try_for_each(|added| writer.add_at(added.sequence, &added.file))
            })?);
        }
        removed.iter().for_each(|file| collector.remove(&file.entry.file, &file.partitioning));
        manifests.extend(self.without(attempt, live_files, removed)?);
        Ok(manifests)
    }

    fn without(
        &mut self,
        attempt: &mut Attempt,
        live_files: &LiveFiles,
        removed: &[Arc<LiveEntry>],
    ) -> Result<Vec<Manifest>> {
        let removed: HashSet<_> = removed.iter().map(|file| id_of(&file.entry.file)).collect();
        let vectors = live_files.files(true).map(|file| &file.entry.file);
        let vectors =
            vectors.filter(|file| file.is_deletion_vector() && !removed.contains(&id_of(file)));
        let in_use: HashSet<_> = vectors.map(|file| &file.path).chain(&self.in_use).collect();
        let fate = |file: &ContentFile| match in_use.contains(&file.path) {
            true => Fate::Omitted,
            false => Fate::Deleted,
        };
        let (mut touched, mut kept) = (HashMap::new(), Vec::new());
        for (at, (manifest, files)) in live_files.manifests.iter().enumerate() {
            let files = files.iter().map(|file| (id_of(&file.entry.file), fate(&file.entry.file)));
            let marks = BTreeMap::from_iter(files.filter(|(id, _)| removed.contains(id)));
            // A manifest from format version 1 may lack the counts that later versions need.
            match !marks.is_empty() || !manifest.has_counts() {
                true => drop(touched.insert((id_of_manifest(manifest), marks), at)),
                false => kept.push(manifest.clone()),
            }
        }
        self.rewritten
            .retain(|(sources, _)| sources.iter().all(|source| touched.contains_key(source)));
        for source in self.rewritten.iter().flat_map(|(sources, _)| sources) {
            touched.remove(source);
        }
        let mut by_kind: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        for (source, at) in touched {
            let manifest = &live_files.manifests[at].0;
            by_kind.entry((manifest.has_deletes, manifest.spec_id)).or_default().insert(at, source);
        }
        for (kind, sources) in by_kind {
            let old = read_manifests(
                attempt.table,
                sources.keys().map(|at| &live_files.manifests[*at].0),
            );
            let manifests = attempt.write_manifests(kind, |writer| {
                old.zip(sources.values()).try_for_each(|(contents, (_, marks))| {
                    contents?.live().try_for_each(|entry| match marks.get(&id_of(&entry.file)) {
                        None => writer.keep(&entry),
                        Some(Fate::Deleted) => writer.remove(&entry),
                        Some(Fate::Omitted) => Ok(()),
                    })
                })
            })?;
            self.rewritten.push((sources.into_values().collect(), manifests));
        }
        Ok(self.rewritten.iter().flat_map(|(_, manifests)| manifests.clone()).chain(kept).collect())
    }
}
