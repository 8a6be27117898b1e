//! Avro's object container file.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use uuid::Uuid;

use super::{Decoder, Encoder, Node};
use frazil_base::error::{Result, bail, err};

const MAGIC: &[u8] = b"Obj\x01";
const SYNC_LENGTH: usize = 16;
const BLOCK_BYTES: usize = 256 << 10;

/// A file whose header has been read.
pub(crate) struct Container<'a> {
    schema: Node,
    metadata: HashMap<&'a [u8], &'a [u8]>,
    codec: &'a [u8],
    sync: &'a [u8],
    blocks: &'a [u8],
}

impl<'a> Container<'a> {
    pub(crate) fn open(file: &'a [u8]) -> Result<Self> {
        let Some(rest) = file.strip_prefix(MAGIC) else {
            bail!(Corrupt, "it is not an Avro file");
        };
        let mut header = Decoder(rest);
        let mut metadata = HashMap::new();
        header.blocks(|d| {
            metadata.insert(d.sized()?, d.sized()?);
            Ok(())
        })?;
        let entry = |key: &str| metadata.get(key.as_bytes()).copied();
        Ok(Self {
            schema: Node::parse(entry("avro.schema").unwrap_or_default())?,
            codec: entry("avro.codec").unwrap_or(b"null"),
            sync: header.take(SYNC_LENGTH)?,
            blocks: header.0,
            metadata,
        })
    }

    /// An entry of the file's metadata.
    pub(crate) fn entry(&self, key: &str) -> Option<&'a str> {
        str::from_utf8(self.metadata.get(key.as_bytes())?).ok()
    }

    /// Decodes every record.
    pub(crate) fn records<T>(
        &self,
        record: impl Fn(&mut Decoder, &Node) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.fold(|all: &mut Vec<T>, d, node| record(d, node).map(|record| all.push(record)))
    }

    /// Calls `record` to decode each record into a result that starts as its default.
    pub(crate) fn fold<T: Default>(
        &self,
        record: impl Fn(&mut T, &mut Decoder, &Node) -> Result<()>,
    ) -> Result<T> {
        self.decode(&self.schema, &record).or_else(|error| {
            // Iceberg Java writes a length before a `fixed` partition value, contrary to its own
            // schema. So try again with those values read as `bytes`.
            let mut schema = self.schema.clone();
            match schema.prefix_fixed() {
                true => self.decode(&schema, record).map_err(|_| error),
                false => Err(error),
            }
        })
    }

    fn decode<T: Default>(
        &self,
        schema: &Node,
        record: impl Fn(&mut T, &mut Decoder, &Node) -> Result<()>,
    ) -> Result<T> {
        let mut records = T::default();
        let mut file = Decoder(self.blocks);
        while !file.0.is_empty() {
            let count = file.varint()?;
            let block = self.decompress(file.sized()?)?;
            if file.take(SYNC_LENGTH)? != self.sync || count as usize > block.len() {
                bail!(Corrupt, "a block is damaged");
            }
            let mut decoder = Decoder(&block);
            for _ in 0..count {
                record(&mut records, &mut decoder, schema)?;
            }
            if !decoder.0.is_empty() {
                bail!(Corrupt, "a block holds more than its records");
            }
        }
        Ok(records)
    }

    fn decompress(&self, block: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let mut plain = Vec::new();
        let result = match self.codec {
            b"null" => return Ok(block.into()),
            b"deflate" => {
                // With little room left, inflating is several times slower.
                plain.reserve(block.len().saturating_mul(16).min(BLOCK_BYTES));
                DeflateDecoder::new(block).read_to_end(&mut plain).map(drop)
            }
            b"zstandard" => zstd::stream::copy_decode(block, &mut plain),
            b"snappy" => {
                let (packed, checksum) = block.split_last_chunk().unwrap_or((block, &[0; 4]));
                let decoded = snap::raw::Decoder::new().decompress_vec(packed);
                if decoded.as_ref().is_ok_and(|it| crc32fast::hash(it).to_be_bytes() != *checksum) {
                    bail!(Corrupt, "a block does not match its checksum");
                }
                decoded.map(|bytes| plain = bytes).map_err(Into::into)
            }
            other => bail!(Unsupported, "the Avro codec {} is not supported", other.escape_ascii()),
        };
        result.map_err(|e| err!(Corrupt, "a block cannot be decompressed: {e}"))?;
        Ok(plain.into())
    }
}

/// Builds a file in memory, compressed with deflate, which every reader has.
pub(crate) struct ContainerWriter {
    file: Encoder,
    sync: Uuid,
    block: Encoder,
    count: i64,
}

impl ContainerWriter {
    pub(crate) fn new(schema: &serde_json::Value, mut metadata: Vec<(&str, String)>) -> Self {
        metadata.push(("avro.schema", schema.to_string()));
        metadata.push(("avro.codec", "deflate".into()));
        let sync = Uuid::new_v4();
        let mut file = Encoder::default();
        file.fixed(MAGIC);
        file.array(&metadata, |e, (key, value)| {
            e.bytes(key);
            e.bytes(value);
        });
        file.fixed(sync.as_bytes());
        Self { file, sync, block: Encoder::default(), count: 0 }
    }

    /// The size so far, less the block being filled.
    pub(crate) fn len(&self) -> usize {
        self.file.0.len()
    }

    pub(crate) fn append(&mut self, record: impl FnOnce(&mut Encoder)) -> Result<()> {
        record(&mut self.block);
        self.count += 1;
        if self.block.0.len() >= BLOCK_BYTES {
            self.end_block()?;
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Vec<u8>> {
        if self.count > 0 {
            self.end_block()?;
        }
        Ok(self.file.0)
    }

    fn end_block(&mut self) -> Result<()> {
        let mut deflate = DeflateEncoder::new(Vec::new(), Compression::default());
        let compressed = (deflate.write_all(&self.block.0).and_then(|()| deflate.finish()))
            .map_err(|e| err!(Internal, "cannot compress a manifest: {e}"))?;
        self.file.long(self.count);
        self.file.bytes(compressed);
        self.file.fixed(self.sync.as_bytes());
        self.block.0.clear();
        self.count = 0;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use frazil_base::error::ErrorKind;

    use super::*;

    /// The values of a file with one block, which holds the longs 1, 2 and 3 under this checksum.
    fn read_snappy(checksum: impl Fn(u32) -> u32) -> Result<Vec<Option<i64>>> {
        let (records, sync) = ([2, 4, 6], [7; SYNC_LENGTH]);
        let mut block = snap::raw::Encoder::new().compress_vec(&records).unwrap();
        block.extend(checksum(crc32fast::hash(&records)).to_be_bytes());
        let mut file = Encoder::default();
        file.fixed(MAGIC);
        file.array(&[("avro.schema", "\"long\""), ("avro.codec", "snappy")], |e, (key, value)| {
            e.bytes(key);
            e.bytes(value);
        });
        file.fixed(&sync);
        file.long(3);
        file.bytes(block);
        file.fixed(&sync);
        Container::open(&file.0)?.records(|decoder, node| decoder.long(node))
    }

    #[test]
    fn a_snappy_block_must_match_its_checksum() {
        assert_eq!(read_snappy(|right| right).unwrap(), [Some(1), Some(2), Some(3)]);
        for bit in 0..32 {
            let error = read_snappy(|right| right ^ (1 << bit)).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Corrupt);
            assert_eq!(error.message(), "a block does not match its checksum");
        }
    }
}
