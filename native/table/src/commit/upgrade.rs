//! Position delete files that were written before their table became version 3, which forbids them.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::errors::ParquetError;
use roaring::RoaringTreemap;
use uuid::Uuid;

use crate::write::FileGroup;
use frazil_base::error::{Result, err};
use frazil_format::manifest::ContentFile;
use frazil_format::puffin::VectorWriter;
use frazil_io::storage::Storage;

/// Writes a file group's position deletes again as deletion vectors, into one file beside them.
pub(super) fn to_vectors(storage: &Storage, file_group: &FileGroup) -> Result<Vec<ContentFile>> {
    let Some(first) = file_group.position_deletes.first() else {
        return Ok(Vec::new());
    };
    let location = format!("{}-{}.puffin", first.path.trim_end_matches(".parquet"), Uuid::new_v4());
    let mut writer = VectorWriter::new(location.clone());
    for deletes in &file_group.position_deletes {
        let unreadable =
            |cause: &dyn std::fmt::Display| err!(Corrupt, "cannot read {}: {cause}", deletes.path);
        let data = file_group
            .data
            .iter()
            .find(|data| deletes.referenced_data_file.as_ref() == Some(&data.path));
        let data = data.ok_or_else(|| unreadable(&"it refers to no data file of its commit"))?;
        writer.add(data, positions(storage.read(&deletes.path)?).map_err(|e| unreadable(&e))?)?;
    }
    let (content, entries) = writer.finish();
    storage.write(&location, content)?;
    Ok(entries)
}

fn positions(file: bytes::Bytes) -> Result<RoaringTreemap, ParquetError> {
    let reader = ParquetRecordBatchReaderBuilder::try_new(file)?;
    let only_positions = ProjectionMask::columns(reader.parquet_schema(), ["pos"]);
    let mut positions = RoaringTreemap::new();
    for batch in reader.with_projection(only_positions).build()? {
        let batch = batch?;
        let column =
            batch.columns().first().and_then(|column| column.as_primitive_opt::<Int64Type>());
        let column = column.ok_or_else(|| ParquetError::General("it has no positions".into()))?;
        positions.extend(column.values().iter().map(|position| *position as u64));
    }
    Ok(positions)
}
