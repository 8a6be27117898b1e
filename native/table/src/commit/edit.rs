//! Writes the manifests of a snapshot that adds some files and removes others.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::{Attempt, Collector};
use crate::live_files::{LiveEntry, LiveFiles, ManifestId, id_of, id_of_manifest};
use frazil_base::error::Result;
use frazil_format::manifest::{Content, ContentFile, Manifest};

pub(crate) struct Added {
    pub(crate) spec_id: i32,
    /// The file's data sequence number, or none to inherit the new snapshot's.
    pub(crate) sequence: Option<i64>,
    pub(crate) file: ContentFile,
}

/// What becomes of a live entry.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fate {
    Kept,
    Deleted,
    /// The entry is left out, and not marked as deleted. For a deleted entry, Iceberg Java's
    /// incremental expiry deletes the whole Puffin file, even if live deletion vectors are in it.
    Omitted,
}

/// A manifest, and the fate of each of its live entries.
type Source = (ManifestId, Vec<Fate>);

/// Remembers the manifests that each attempt rewrote, so that a retry rewrites only those that a
/// concurrent commit has affected.
#[derive(Default)]
pub(crate) struct Editor {
    rewritten: Vec<(Vec<Source>, Vec<Manifest>)>,
}

impl Editor {
    /// Returns all the manifests of the new snapshot, and counts the changes in `collector`.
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
        let removes_data = removed.iter().any(|file| file.entry.file.content == Content::Data);
        let removed: HashSet<_> = removed.iter().map(|file| id_of(&file.entry.file)).collect();
        let vectors = live_files.files(true).map(|file| &file.entry.file);
        let vectors =
            vectors.filter(|file| file.is_deletion_vector() && !removed.contains(&id_of(file)));
        let in_use: HashSet<_> = vectors.map(|file| &file.path).collect();
        let fate = |file: &ContentFile| match removed.contains(&id_of(file)) {
            false => Fate::Kept,
            true if in_use.contains(&file.path) => Fate::Omitted,
            true => Fate::Deleted,
        };
        let (mut touched, mut kept) = (HashMap::new(), Vec::new());
        for (at, (manifest, files)) in live_files.manifests.iter().enumerate() {
            if !removes_data && !manifest.has_deletes && manifest.has_counts() {
                kept.push(manifest.clone());
                continue;
            }
            let marks: Vec<_> = files.iter().map(|file| fate(&file.entry.file)).collect();
            // A manifest from format version 1 may lack the counts that later versions need.
            match marks.iter().any(|fate| *fate != Fate::Kept) || !manifest.has_counts() {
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
            let manifests = attempt.write_manifests(kind, |writer| {
                let mut files = sources
                    .iter()
                    .flat_map(|(at, (_, marks))| live_files.manifests[*at].1.iter().zip(marks));
                files.try_for_each(|(file, fate)| match fate {
                    Fate::Kept => writer.keep(&file.entry),
                    Fate::Deleted => writer.remove(&file.entry),
                    Fate::Omitted => Ok(()),
                })
            })?;
            self.rewritten.push((sources.into_values().collect(), manifests));
        }
        Ok(self.rewritten.iter().flat_map(|(_, manifests)| manifests.clone()).chain(kept).collect())
    }
}
