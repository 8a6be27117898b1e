//! An ORC file whose footer has been read.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_schema::{DataType, FieldRef, Fields, Schema};
use orc_rust::array_decoder::NaiveStripeDecoder;
use orc_rust::compression::Decompressor;
use orc_rust::projection::ProjectionMask;
use orc_rust::proto::{self, r#type::Kind};
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::{FileMetadata, read_metadata};
use orc_rust::stripe::Stripe;
use prost::Message;

use super::columns::{NANOSECONDS, StoredField};
use super::decoded::{BATCH_ROWS, Decodable, Decoder, Part};
use super::orc_stripe::StripeBytes;
use super::orc_values::Correction;
use super::source::Source;
use frazil_base::error::{Result, err};

pub(super) struct OrcFile {
    source: Source,
    metadata: Arc<FileMetadata>,
    fields: Vec<StoredField>,
}

impl OrcFile {
    pub(super) fn open(mut source: Source) -> Result<Self> {
        let metadata = read_metadata(&mut source).map_err(|e| source.failed(e))?;
        let footer = footer(&source, &metadata).map_err(|e| source.failed(e))?;
        let fields = field(&footer, 0, "")?.children;
        Ok(Self { source, metadata: Arc::new(metadata), fields })
    }

    pub(super) fn rows(&self) -> usize {
        self.metadata.stripe_metadatas().iter().map(|stripe| stripe.number_of_rows() as usize).sum()
    }

    /// A stripe belongs to the range of bytes in which it starts.
    pub(super) fn select(&self, bytes: &Range<u64>) -> BooleanBuffer {
        let mut rows = BooleanBufferBuilder::new(self.rows());
        for stripe in self.metadata.stripe_metadatas() {
            rows.append_n(stripe.number_of_rows() as usize, bytes.contains(&stripe.offset()));
        }
        rows.finish()
    }
}

/// Reads the footer again, since the library drops the attributes that hold the field ids.
fn footer(source: &Source, metadata: &FileMetadata) -> std::io::Result<proto::Footer> {
    let before = |end: u64, length: u64| source.get_bytes(end.wrapping_sub(length), length);
    let end = source.len() - 1;
    let length = u64::from(source.get_bytes(end, 1)?[0]);
    let postscript = proto::PostScript::decode(before(end, length)?)?;
    let (stored, mut plain) = (before(end - length, postscript.footer_length())?, Vec::new());
    Decompressor::new(stored, metadata.compression(), Vec::new()).read_to_end(&mut plain)?;
    Ok(proto::Footer::decode(&plain[..])?)
}

fn field(footer: &proto::Footer, at: usize, name: &str) -> Result<StoredField> {
    let ty = footer.types.get(at).ok_or_else(|| err!(Corrupt, "its schema lacks type {at}"))?;
    let names = match ty.kind() {
        Kind::List => vec!["element"],
        Kind::Map => vec!["key", "value"],
        _ => ty.field_names.iter().map(String::as_str).collect(),
    };
    let id = ty.attributes.iter().find(|attribute| attribute.key() == "iceberg.id");
    let children = ty.subtypes.iter().zip(names);
    Ok(StoredField {
        id: id.and_then(|id| id.value().parse().ok()),
        name: name.into(),
        correction: Correction::of(footer, at),
        is_local_time: ty.kind() == Kind::Timestamp,
        children: children
            .map(|(at, name)| field(footer, *at as usize, name))
            .collect::<Result<_>>()?,
    })
}

/// Asks for timestamps as decimals, the only form that has both ORC's range and its precision.
fn with_exact_times(field: &FieldRef) -> FieldRef {
    let ty = match field.data_type() {
        DataType::Timestamp(..) => NANOSECONDS,
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(with_exact_times).collect()),
        DataType::List(element) => DataType::List(with_exact_times(element)),
        DataType::Map(entries, sorted) => DataType::Map(with_exact_times(entries), *sorted),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(ty))
}

impl Decodable for OrcFile {
    fn source(&self) -> &Source {
        &self.source
    }

    fn fields(&self) -> &[StoredField] {
        &self.fields
    }

    fn parts(&self, columns: &[usize]) -> Vec<Part> {
        let all = self.metadata.root_data_type();
        let chosen = columns.iter().map(|at| all.children()[*at].data_type().column_index());
        let types = Arc::new(all.project(&ProjectionMask::roots(all, chosen)));
        let usual = types.create_arrow_schema(&Default::default());
        let fields: Fields = usual.fields().iter().map(with_exact_times).collect();
        let (schema, mut end) = (Arc::new(Schema::new(fields)), 0);
        let stripes = self.metadata.stripe_metadatas().iter().enumerate().map(|(at, stripe)| {
            let (source, metadata) = (self.source.clone(), self.metadata.clone());
            let (types, schema) = (types.clone(), schema.clone());
            let start = move || {
                let stripe = &metadata.stripe_metadatas()[at];
                let mut bytes = StripeBytes::fetch(&source, &metadata, &types, stripe)?;
                let batches = Stripe::new(&mut bytes, &metadata, &types, stripe)
                    .and_then(|stripe| NaiveStripeDecoder::new(stripe, schema, BATCH_ROWS))
                    .map_err(|e| source.failed(e))?;
                Ok(Box::new(batches.map(move |it| it.map_err(|e| source.failed(e)))) as Decoder)
            };
            let first = end;
            end += stripe.number_of_rows() as usize;
            (first..end, Box::new(start) as _)
        });
        stripes.collect()
    }
}
