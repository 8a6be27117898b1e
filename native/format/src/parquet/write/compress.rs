//! Page compression.

use std::io::{self, Write};
use std::ops::RangeInclusive;

use flate2::write::GzEncoder;
use parquet::basic::Compression;

use frazil_base::error::{Result, bail, err};
use frazil_base::properties::Properties;

/// Hadoop's LZ4 reader has a buffer of 256 KiB for a frame.
const LZ4_FRAME_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Codec {
    None,
    /// Without a level, each page gets the one that suits its content.
    Zstd(Option<i32>),
    Gzip(u32),
    Brotli(i32),
    Snappy,
    Lz4Hadoop,
    Lz4Raw,
}

/// What a page holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Payload {
    DictionaryIds,
    Numbers,
    Bytes,
    /// Strings, such as random identifiers, that a higher compression level does not shrink
    /// further.
    Codes,
}

impl Codec {
    pub(super) fn parse(properties: &Properties, codec_key: &str, level_key: &str) -> Result<Self> {
        let names = [
            ("zstd", Self::Zstd(None)),
            ("gzip", Self::Gzip(6)),
            ("snappy", Self::Snappy),
            ("lz4", Self::Lz4Hadoop),
            ("lz4_raw", Self::Lz4Raw),
            ("brotli", Self::Brotli(1)),
            ("uncompressed", Self::None),
        ];
        let level = |range: RangeInclusive<i32>| match properties.number(level_key)? {
            Some(level) if !range.contains(&level) => {
                bail!(
                    InvalidArgument,
                    "`{level_key}` must be from {} to {}",
                    range.start(),
                    range.end()
                )
            }
            level => Ok(level),
        };
        Ok(match properties.choice(codec_key, &names)?.unwrap_or(Self::Gzip(6)) {
            Self::Zstd(_) => Self::Zstd(level(zstd::compression_level_range())?),
            Self::Brotli(default) => Self::Brotli(level(0..=11)?.unwrap_or(default)),
            // Iceberg Java passes a gzip level to Hadoop, which knows levels by name.
            Self::Gzip(default) => Self::Gzip(match properties.get(level_key) {
                Some("NO_COMPRESSION") => 0,
                Some("BEST_SPEED") => 1,
                Some("DEFAULT_COMPRESSION") => default,
                Some("BEST_COMPRESSION") => 9,
                _ => level(0..=9)?.map_or(default, i32::unsigned_abs),
            }),
            other => other,
        })
    }

    pub(super) fn in_footer(self) -> Compression {
        match self {
            Self::None => Compression::UNCOMPRESSED,
            Self::Zstd(_) => Compression::ZSTD(Default::default()),
            Self::Gzip(_) => Compression::GZIP(Default::default()),
            Self::Brotli(_) => Compression::BROTLI(Default::default()),
            Self::Snappy => Compression::SNAPPY,
            Self::Lz4Hadoop => Compression::LZ4,
            Self::Lz4Raw => Compression::LZ4_RAW,
        }
    }
}

/// Compresses pages, keeping its working memory between them.
#[derive(Default)]
pub(super) struct Compressor {
    zstd: zstd::bulk::Compressor<'static>,
}

impl Compressor {
    /// Appends the compressed form of `page` to `out`.
    pub(super) fn compress(
        &mut self,
        codec: Codec,
        payload: Payload,
        page: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        (self.run(codec, payload, page, out))
            .map_err(|e| err!(Internal, "cannot compress a page: {e}"))
    }

    /// Tries the faster level on a page of strings, and returns `Codes` if that does as well.
    /// `size` is the page's compressed size as `Bytes`.
    pub(super) fn classify(&mut self, codec: Codec, page: &[u8], size: usize) -> Result<Payload> {
        if codec != Codec::Zstd(None) {
            return Ok(Payload::Bytes);
        }
        let mut trial = Vec::new();
        self.compress(codec, Payload::Codes, page, &mut trial)?;
        Ok(if trial.len() <= size + size / 100 { Payload::Codes } else { Payload::Bytes })
    }

    fn run(
        &mut self,
        codec: Codec,
        payload: Payload,
        page: &[u8],
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        match codec {
            Codec::None => out.extend_from_slice(page),
            Codec::Zstd(level) => {
                let chosen = match payload {
                    Payload::DictionaryIds | Payload::Numbers | Payload::Codes => 1,
                    Payload::Bytes => 3,
                };
                self.zstd.set_compression_level(level.unwrap_or(chosen))?;
                out.reserve(zstd::zstd_safe::compress_bound(page.len()));
                let end = out.len() as u64;
                let mut cursor = io::Cursor::new(out);
                cursor.set_position(end);
                self.zstd.compress_to_buffer(page, &mut cursor)?;
            }
            Codec::Gzip(level) => {
                let mut gzip = GzEncoder::new(out, flate2::Compression::new(level));
                gzip.write_all(page)?;
                gzip.finish()?;
            }
            Codec::Brotli(quality) => {
                let settings = brotli::enc::BrotliEncoderParams { quality, ..Default::default() };
                brotli::BrotliCompress(&mut &*page, out, &settings)?;
            }
            Codec::Snappy => out.extend(snap::raw::Encoder::new().compress_vec(page)?),
            Codec::Lz4Raw => out.extend(lz4_flex::block::compress(page)),
            Codec::Lz4Hadoop => {
                for frame in page.chunks(LZ4_FRAME_BYTES) {
                    let block = lz4_flex::block::compress(frame);
                    out.extend((frame.len() as u32).to_be_bytes());
                    out.extend((block.len() as u32).to_be_bytes());
                    out.extend(block);
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn only_strings_that_gain_from_it_get_the_harder_search() -> Result<()> {
        let (mut random, mut compressor) = (StdRng::seed_from_u64(1), Compressor::default());
        let codes =
            Vec::from_iter((0..20_000).map(|_| format!("{:032x}", random.random::<u128>())));
        let words = (0..60_000).map(|_| &codes[random.random_range(0..3000)][..8]);
        for (text, codec, expected) in [
            (codes.concat(), Codec::Zstd(None), Payload::Codes),
            (codes.concat(), Codec::Zstd(Some(3)), Payload::Bytes),
            (Vec::from_iter(words).join(" "), Codec::Zstd(None), Payload::Bytes),
        ] {
            let mut out = Vec::new();
            compressor.compress(codec, Payload::Bytes, text.as_bytes(), &mut out)?;
            assert_eq!(compressor.classify(codec, text.as_bytes(), out.len())?, expected);
        }
        Ok(())
    }
}
