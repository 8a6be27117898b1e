//! Writes the manifests of a snapshot that adds some files and removes others.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use crate::Result;
use crate::commit::{Attempt, Collector};
use crate::maintain::inventory::{Inventory, ManifestId, id_of, id_of_manifest};
use crate::manifest::{Content, ContentFile, Manifest};
use crate::scan::Listed;

pub(super) struct Added {
    pub(super) spec_id: i32,
    /// How old its rows count as, if not new.
    pub(super) sequence: Option<i64>,
    pub(super) file: ContentFile,
}

/// A manifest, and for each of its live files whether it is removed.
type Source = (ManifestId, Vec<bool>);

/// Keeps what each attempt wrote, so that the next writes only what a rival's commit has changed.
#[derive(Default)]
pub(super) struct Editor {
    rewritten: Vec<(Vec<Source>, Vec<Manifest>)>,
}

impl Editor {
    /// All the manifests of the new snapshot. `collector` is told of the changes.
    pub(super) fn apply(
        &mut self,
        attempt: &mut Attempt,
        inventory: &Inventory,
        added: &[Added],
        removed: &[Rc<Listed>],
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
        manifests.extend(self.without(attempt, inventory, removed)?);
        Ok(manifests)
    }

    fn without(
        &mut self,
        attempt: &mut Attempt,
        inventory: &Inventory,
        removed: &[Rc<Listed>],
    ) -> Result<Vec<Manifest>> {
        let removed: HashSet<_> = removed.iter().map(|file| id_of(&file.entry.file)).collect();
        let (mut touched, mut kept) = (HashMap::new(), Vec::new());
        for (at, (manifest, files)) in inventory.manifests.iter().enumerate() {
            let marks: Vec<_> =
                files.iter().map(|file| removed.contains(&id_of(&file.entry.file))).collect();
            // One from format version 1 may lack the counts that later versions need.
            match marks.contains(&true) || !manifest.has_counts() {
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
            let manifest = &inventory.manifests[at].0;
            by_kind.entry((manifest.has_deletes, manifest.spec_id)).or_default().insert(at, source);
        }
        for (kind, sources) in by_kind {
            let manifests = attempt.write_manifests(kind, |writer| {
                let mut files = sources
                    .iter()
                    .flat_map(|(at, (_, marks))| inventory.manifests[*at].1.iter().zip(marks));
                files.try_for_each(|(file, goes)| {
                    if *goes { writer.remove(&file.entry) } else { writer.keep(&file.entry) }
                })
            })?;
            self.rewritten.push((sources.into_values().collect(), manifests));
        }
        Ok(self.rewritten.iter().flat_map(|(_, manifests)| manifests.clone()).chain(kept).collect())
    }
}
