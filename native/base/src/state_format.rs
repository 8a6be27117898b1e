//! The header of every format of our own: four bytes that name it, then its version.

use serde::{Deserialize, Serialize};

use crate::error::{Result, bail, err};

/// A stored format. The body is the value in postcard's encoding, which goes by position. So any
/// change to the types inside is a new version: keep the old types, and turn them into the new ones
/// in [`Format::decode_migrating`].
pub struct Format {
    /// What errors call it.
    pub name: &'static str,
    /// The bytes that every value starts with.
    pub magic: [u8; 4],
    /// The version that is written. The first is 1.
    pub version: u8,
}

/// A value of one version of a format, whose checksum is right.
pub struct Body<'a> {
    name: &'static str,
    pub(crate) version: u8,
    bytes: &'a [u8],
}

impl<'a> Body<'a> {
    /// Reads it as the type that this version stored.
    pub fn read<T: Deserialize<'a>>(&self) -> Result<T> {
        postcard::from_bytes(self.bytes)
            .map_err(|e| err!(Corrupt, "cannot read {}: {e}", self.name))
    }
}

impl Format {
    /// A value as bytes: the magic, the version, the value and a checksum.
    pub fn encode(&self, value: &impl Serialize) -> Result<Vec<u8>> {
        let header = [&self.magic[..], &[self.version]].concat();
        let mut bytes = postcard::to_extend(value, header)
            .map_err(|e| err!(Internal, "cannot encode {}: {e}", self.name))?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    /// What goes before and after the `pieces` of a value's encoding, so that together they are what
    /// [`encode`](Self::encode) gives. Values can thus share the bytes of their common parts.
    pub fn frame<'a>(&self, pieces: impl Iterator<Item = &'a [u8]>) -> [Vec<u8>; 2] {
        let (header, mut sum) =
            ([&self.magic[..], &[self.version]].concat(), crc32fast::Hasher::new());
        sum.update(&header);
        pieces.for_each(|piece| sum.update(piece));
        [header, sum.finalize().to_le_bytes().into()]
    }

    /// For values with the `iceberg` crate's types, which need an encoding that describes itself.
    pub fn encode_json(&self, value: &impl Serialize) -> Result<Vec<u8>> {
        self.encode(
            &serde_json::to_string(value)
                .map_err(|e| err!(Internal, "cannot encode {}: {e}", self.name))?,
        )
    }

    /// Reads what [`encode_json`](Self::encode_json) gave.
    pub fn decode_json<T: serde::de::DeserializeOwned>(&self, bytes: &[u8]) -> Result<T> {
        serde_json::from_str(self.decode(bytes)?)
            .map_err(|e| err!(Corrupt, "cannot read {}: {e}", self.name))
    }

    /// Reads only the current version. That suits a format that has only one, or that is never kept
    /// from one release to the next.
    pub fn decode<'a, T: Deserialize<'a>>(&self, bytes: &'a [u8]) -> Result<T> {
        self.decode_migrating(bytes, |Body { name, version, .. }| {
            bail!(
                Unsupported,
                "cannot read {name} of format version {version}: an older Frazil wrote it. Use one release on all machines of a job"
            )
        })
    }

    /// Reads the current version itself, and hands any older one to `migrate`.
    pub fn decode_migrating<'a, T: Deserialize<'a>>(
        &self,
        bytes: &'a [u8],
        migrate: impl FnOnce(Body<'a>) -> Result<T>,
    ) -> Result<T> {
        let name = self.name;
        let Some(&[version, ..]) = bytes.strip_prefix(&self.magic) else {
            bail!(Corrupt, "these bytes are not Frazil's {name}");
        };
        if version > self.version {
            bail!(
                Unsupported,
                "cannot read {name} of format version {version}: a newer Frazil wrote it. Upgrade this one"
            );
        }
        if version == 0 {
            bail!(Corrupt, "cannot read {name}: there is no format version 0");
        }
        let bytes = bytes
            .split_last_chunk()
            .filter(|(checked, sum)| crc32fast::hash(checked) == u32::from_le_bytes(**sum))
            .and_then(|(checked, _)| checked.get(self.magic.len() + 1..))
            .ok_or_else(|| err!(Corrupt, "cannot read {name}: the checksum does not match"))?;
        let body = Body { name, version, bytes };
        if version == self.version { body.read() } else { migrate(body) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorKind;

    const fn format(version: u8) -> Format {
        Format { name: "a pair", magic: *b"TEST", version }
    }

    #[test]
    fn an_older_version_is_migrated_and_is_never_called_damaged() {
        let migrate = |old: Body| Ok((old.read::<u32>()?, true));
        let (old, new) =
            (format(1).encode(&7_u32).unwrap(), format(2).encode(&(8, false)).unwrap());
        assert_eq!(format(2).decode_migrating(&old, migrate).unwrap(), (7, true));
        assert!(!format(2).decode_migrating(&new, migrate).unwrap().1);
        assert_eq!(format(2).decode::<u32>(&old).unwrap_err().kind(), ErrorKind::Unsupported);
        assert_eq!(format(1).decode::<u32>(&new).unwrap_err().kind(), ErrorKind::Unsupported);
    }

    #[test]
    fn a_damaged_older_version_is_not_migrated() {
        let mut old = format(1).encode(&7_u32).unwrap();
        old[5] ^= 1;
        let result = format(2).decode_migrating(&old, |old| old.read::<u32>());
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Corrupt);
    }
}
