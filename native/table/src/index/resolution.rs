//! The positions that a writer's index found for one file group. They are stored in a file beside
//! the data until the commit, so that checkpoints hold only that file's name.

use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::Tag;
use frazil_base::error::{Result, err};
use frazil_base::state_format::Format;

const FORMAT: Format = Format { name: "resolved keys", magic: *b"FZRK", version: 2 };

/// The stored form of the resolved deletes. Its encoding depends on the order of the fields.
#[derive(Serialize, Deserialize)]
pub(crate) struct ResolvedDeletes {
    /// The key's field ids.
    pub(crate) keys: Vec<i32>,
    /// The writer searched the files of the snapshot `base`, and the uncommitted files in
    /// `pending`.
    pub(crate) base: Option<i64>,
    pub(crate) pending: Vec<String>,
    pub(crate) tag: Option<Tag>,
    /// The superseded positions of each data file, including the file group's own data files.
    dead: Vec<(String, Vec<u8>)>,
    /// Whether each row of the file group's data replaces its key. If not, only the keys in its key
    /// files delete rows.
    pub(crate) upsert: bool,
}

impl ResolvedDeletes {
    /// The file format that marks this file among a file group's `key_files`.
    pub(crate) const FORMAT: &str = "FRAZIL";

    pub(crate) fn new(
        keys: Vec<i32>,
        base: Option<i64>,
        pending: Vec<String>,
        tag: Option<Tag>,
        dead: &[(String, RoaringTreemap)],
        upsert: bool,
    ) -> Result<Self> {
        let encode = |(path, positions): &(String, RoaringTreemap)| {
            let mut bytes = Vec::with_capacity(positions.serialized_size());
            positions
                .serialize_into(&mut bytes)
                .map(|()| (path.clone(), bytes))
                .map_err(|e| err!(Internal, "{e}"))
        };
        Ok(Self {
            keys,
            base,
            pending,
            tag,
            dead: dead.iter().map(encode).collect::<Result<_>>()?,
            upsert,
        })
    }

    pub(crate) fn dead(&self) -> impl Iterator<Item = Result<(&str, RoaringTreemap)>> {
        self.dead.iter().map(|(path, bytes)| {
            let positions = RoaringTreemap::deserialize_from(&bytes[..]);
            Ok((
                path.as_str(),
                positions.map_err(|e| err!(Corrupt, "cannot read resolved keys: {e}"))?,
            ))
        })
    }

    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>> {
        FORMAT.encode(self)
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        FORMAT.decode_migrating(bytes, |version_1| {
            let (keys, base, pending, tag, dead) = version_1.read()?;
            Ok(Self { keys, base, pending, tag, dead, upsert: true })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of three rows, the third replaced the first.
    #[test]
    fn version_1_is_read() {
        let bytes = include_bytes!("../../../../tests/fixtures/v1/resolved-keys.bin");
        let resolution = ResolvedDeletes::from_bytes(bytes).unwrap();
        let (path, positions) = resolution.dead().next().unwrap().unwrap();
        assert!(path.starts_with("/no/where/db/t/data/"), "{path}");
        assert_eq!((&resolution.keys[..], Vec::from_iter(positions)), (&[1][..], vec![0]));
        assert!(resolution.upsert);
    }
}
