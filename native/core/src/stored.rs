//! The header of every format of our own: four bytes that name it, then its version.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::{bail, err};

/// A stored format. The body is the value in postcard's encoding, which goes by position: any
/// change to the types inside is a new version, and the old one must stay readable.
pub(crate) struct Format {
    pub(crate) name: &'static str,
    pub(crate) magic: [u8; 4],
    pub(crate) version: u8,
}

impl Format {
    pub(crate) fn encode(&self, value: &impl Serialize) -> Result<Vec<u8>> {
        let header = [&self.magic[..], &[self.version]].concat();
        let mut bytes = postcard::to_extend(value, header)
            .map_err(|e| err!(Internal, "cannot encode {}: {e}", self.name))?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    /// For values with the `iceberg` crate's types, which need an encoding that describes itself.
    pub(crate) fn encode_json(&self, value: &impl Serialize) -> Result<Vec<u8>> {
        self.encode(
            &serde_json::to_string(value)
                .map_err(|e| err!(Internal, "cannot encode {}: {e}", self.name))?,
        )
    }

    pub(crate) fn decode_json<T: serde::de::DeserializeOwned>(&self, bytes: &[u8]) -> Result<T> {
        serde_json::from_str(self.decode(bytes)?)
            .map_err(|e| err!(Corrupt, "cannot read {}: {e}", self.name))
    }

    pub(crate) fn decode<'a, T: Deserialize<'a>>(&self, bytes: &'a [u8]) -> Result<T> {
        let name = self.name;
        let Some([version, ..]) = bytes.strip_prefix(&self.magic) else {
            bail!(Corrupt, "these bytes are not Frazil's {name}");
        };
        if *version > self.version {
            bail!(
                Unsupported,
                "cannot read {name} of format version {version}: a newer Frazil wrote it. Upgrade this one"
            );
        }
        if *version < self.version {
            bail!(Corrupt, "cannot read {name}: there is no format version {version}");
        }
        let body = bytes
            .split_last_chunk()
            .filter(|(checked, sum)| crc32fast::hash(checked) == u32::from_le_bytes(**sum))
            .and_then(|(checked, _)| checked.get(self.magic.len() + 1..))
            .ok_or_else(|| err!(Corrupt, "cannot read {name}: the checksum does not match"))?;
        postcard::from_bytes(body).map_err(|e| err!(Corrupt, "cannot read {name}: {e}"))
    }
}
