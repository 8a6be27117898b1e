//! An Avro data file whose header has been read.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use arrow_avro::reader::ReaderBuilder;
use arrow_buffer::BooleanBuffer;
use serde_json::Value as Json;

use super::columns::StoredField;
use super::decoded::{BATCH_ROWS, Decodable, Decoder, Part};
use super::source::Source;
use frazil_base::error::{Result, err};

pub(super) struct AvroFile {
    source: Source,
    /// What the manifest says. The file itself has no total.
    rows: usize,
    fields: Vec<StoredField>,
    /// The type of each top-level column.
    types: Vec<Json>,
}

/// Whether a type, or any inside it, passes a test.
fn has(ty: &Json, test: fn(&Json) -> bool) -> bool {
    let branches = ty.as_array().into_iter().flatten();
    let fields = ty["fields"].as_array().into_iter().flatten().map(|field| &field["type"]);
    let parts = ["items", "values"].into_iter().filter_map(|part| ty.get(part));
    test(ty) || branches.chain(fields).chain(parts).any(|inner| has(inner, test))
}

fn is_reference(ty: &Json) -> bool {
    const PRIMITIVES: [&str; 8] =
        ["null", "boolean", "int", "long", "float", "double", "bytes", "string"];
    ty.as_str().is_some_and(|name| !PRIMITIVES.contains(&name))
}

impl AvroFile {
    pub(super) fn open(source: Source, rows: u64) -> Result<Self> {
        let reader = ReaderBuilder::new().build(source.stream(0)).map_err(|e| source.failed(e))?;
        let text = reader.avro_header().get("avro.schema").unwrap_or_default();
        let schema = serde_json::from_slice(text).map_err(|e| err!(Corrupt, "its schema: {e}"))?;
        let fields = children(&schema, &mut HashMap::new());
        let columns = schema["fields"].as_array().into_iter().flatten();
        let types = columns.map(|column| column["type"].clone()).collect();
        Ok(Self { source, rows: rows as usize, fields, types })
    }

    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    /// Reads the file through to find its total. With fewer rows than its manifest says, it may have
    /// been cut at the end of a block.
    pub(super) fn count_rows(&mut self) -> Result<()> {
        let failed = |error| self.source.failed(error);
        let batches = ReaderBuilder::new().build(self.source.stream(0)).map_err(failed)?;
        let counts = batches.map(|batch| batch.map(|batch| batch.num_rows()).map_err(failed));
        self.rows = self.rows.max(counts.sum::<Result<usize>>()?);
        Ok(())
    }

    /// All rows belong to the range that has the first byte: a later block's position in the file is
    /// known only from all the blocks before it.
    pub(super) fn select(&self, bytes: &Range<u64>) -> BooleanBuffer {
        match bytes.contains(&0) {
            true => BooleanBuffer::new_set(self.rows),
            false => BooleanBuffer::new_unset(self.rows),
        }
    }
}

/// The fields inside a type. `named` has those of the records that have been defined so far.
fn children(ty: &Json, named: &mut HashMap<String, Vec<StoredField>>) -> Vec<StoredField> {
    let short = |name: &str| name.rsplit('.').next().unwrap_or(name).to_owned();
    let field = |name: &str, id: &Json, children| StoredField {
        id: id.as_i64().map(|id| id as i32),
        name: name.into(),
        children,
        ..StoredField::default()
    };
    match (ty, ty["type"].as_str()) {
        (Json::String(name), _) => named.get(&short(name)).cloned().unwrap_or_default(),
        (Json::Array(union), _) => union.iter().flat_map(|it| children(it, named)).collect(),
        (_, Some("record")) => {
            let fields = ty["fields"].as_array().into_iter().flatten().map(|it| {
                let name = it["iceberg-field-name"].as_str().or(it["name"].as_str());
                field(name.unwrap_or_default(), &it["field-id"], children(&it["type"], named))
            });
            let fields = Vec::from_iter(fields);
            named.insert(short(ty["name"].as_str().unwrap_or_default()), fields.clone());
            fields
        }
        // A map whose keys are not strings is an array of records.
        (_, Some("array")) if ty["logicalType"] == "map" => children(&ty["items"], named),
        (_, Some("array")) => {
            vec![field("element", &ty["element-id"], children(&ty["items"], named))]
        }
        (_, Some("map")) => vec![
            field("key", &ty["key-id"], Vec::new()),
            field("value", &ty["value-id"], children(&ty["values"], named)),
        ],
        _ => Vec::new(),
    }
}

impl Decodable for AvroFile {
    fn source(&self) -> &Source {
        &self.source
    }

    fn fields(&self) -> &[StoredField] {
        &self.fields
    }

    fn parts(&self, columns: &[usize]) -> Vec<Part> {
        // A column may refer to a type that an earlier one defines, as a second UUID does. The
        // library forgets the definitions in the columns that it skips.
        let last = columns.iter().rfind(|at| has(&self.types[**at], is_reference));
        let defines = |at: &usize| has(&self.types[*at], |ty| ty.get("name").is_some());
        let defining = (0..last.copied().unwrap_or(0)).filter(defines);
        let decoded = Vec::from_iter(BTreeSet::from_iter(defining.chain(columns.iter().copied())));
        let wanted = Vec::from_iter(columns.iter().map(|at| decoded.partition_point(|it| it < at)));
        let builder = ReaderBuilder::new().with_batch_size(BATCH_ROWS).with_projection(decoded);
        let (source, mut left) = (self.source.clone(), self.rows);
        let start = move || {
            let batches = builder.build(source.stream(0)).map_err(|e| source.failed(e))?;
            Ok(Box::new(batches.map(move |batch| {
                let batch = batch.map_err(|e| source.failed(e))?;
                let excess =
                    || err!(Corrupt, "it has more rows than its manifest's `record_count`");
                left = left.checked_sub(batch.num_rows()).ok_or_else(excess)?;
                Ok(batch.project(&wanted)?)
            })) as Decoder)
        };
        vec![(0..self.rows, Box::new(start))]
    }
}
