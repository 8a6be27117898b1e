//! The rows that one task of a row-level command deletes. The committer writes the delete files,
//! since only it knows which existing deletes must be merged into them.

use std::collections::HashMap;

use roaring::RoaringTreemap;

use frazil_base::error::{Result, err};
use frazil_base::state_format::Format;

const FORMAT: Format = Format { name: "deleted rows", magic: *b"FZDR", version: 1 };

/// The deleted positions of each data file, indexed by a number that the caller gives the file.
#[derive(Default)]
pub struct Deletions(Vec<RoaringTreemap>);

impl Deletions {
    /// Adds rows, each as its file's number and its position.
    pub fn add(&mut self, rows: impl IntoIterator<Item = (usize, u64)>) {
        for (file, position) in rows {
            self.0.resize_with(self.0.len().max(file + 1), RoaringTreemap::new);
            self.0[file].insert(position);
        }
    }

    /// Versioned bytes for the committer. `paths` has the path for each file number.
    pub fn to_bytes(&self, paths: &[String]) -> Result<Vec<u8>> {
        let encode = |(path, positions): (&String, &RoaringTreemap)| {
            let mut bytes = Vec::with_capacity(positions.serialized_size());
            let written = positions.serialize_into(&mut bytes);
            written.map(|()| (path.clone(), bytes)).map_err(|e| err!(Internal, "{e}"))
        };
        FORMAT.encode(&paths.iter().zip(&self.0).map(encode).collect::<Result<Vec<_>>>()?)
    }

    pub(crate) fn union(parts: &[Vec<u8>]) -> Result<HashMap<String, RoaringTreemap>> {
        let mut all = HashMap::<_, RoaringTreemap>::new();
        for part in parts {
            for (path, bytes) in FORMAT.decode::<Vec<(String, &[u8])>>(part)? {
                *all.entry(path).or_default() |= RoaringTreemap::deserialize_from(bytes)
                    .map_err(|e| err!(Corrupt, "cannot read deleted rows: {e}"))?;
            }
        }
        Ok(all)
    }
}
