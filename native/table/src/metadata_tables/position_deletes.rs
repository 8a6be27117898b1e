//! The metadata table with a row for each deleted position.

use iceberg::spec::FormatVersion;
use roaring::RoaringTreemap;

use super::Rows;
use super::cell::{Cell, optional, required, row};
use super::files::Layout;
use crate::live_files::{PositionDelete, add_positions, each_position};
use frazil_base::definition::Kind::{Int, Long, String as Text};
use frazil_base::definition::{Field, Type};
use frazil_base::error::Result;
use frazil_format::manifest::{Content, ContentFile, Manifest, read_manifests};
use frazil_format::metadata::Table;
use frazil_format::parquet::read::Io;
use frazil_format::puffin;

pub(super) fn columns(table: &Table) -> Result<Vec<Field>> {
    let row = Type::of(&table.metadata.current_schema().as_struct().clone().into());
    let mut columns =
        vec![required("file_path", Text), required("pos", Long), optional("row", row)];
    columns.extend(Layout::of(table)?.partition);
    columns.extend([required("spec_id", Int), required("delete_file_path", Text)]);
    if table.metadata.format_version() >= FormatVersion::V3 {
        columns
            .extend(["content_offset", "content_size_in_bytes"].map(|name| optional(name, Long)));
    }
    Ok(columns)
}

/// The deleted positions in a file, by data file.
fn positions(io: &Io, file: &ContentFile) -> Result<Vec<(Vec<u8>, RoaringTreemap)>> {
    let (delete, mut all) = (PositionDelete::of(file, true), Vec::new());
    if let Some(range) = delete.vector {
        let data_file = file.referenced_data_file.clone().unwrap_or_default();
        return Ok(vec![(
            data_file.into(),
            puffin::read_vector(&io.read_one(&file.path, range)?)?,
        )]);
    }
    each_position(io, &delete, |path, run| {
        if all.last().is_none_or(|(last, _)| last != path) {
            all.push((path.to_vec(), RoaringTreemap::new()));
        }
        all.last_mut().into_iter().for_each(|(_, positions)| add_positions(positions, run));
    })?;
    Ok(all)
}

/// Reads one delete file at a time. The column `row` is null: the spec has deprecated it.
pub(super) fn rows(table: &Table, manifests: &[Manifest]) -> Result<Rows> {
    let (layout, mut files) = (Layout::of(table)?, Vec::new());
    for contents in read_manifests(table, manifests) {
        let contents = contents?;
        let spec = contents.partitioning.clone();
        for file in contents
            .live()
            .map(|entry| entry.file)
            .filter(|it| it.content == Content::PositionDeletes)
        {
            let mut cells = vec![Cell::Null];
            cells.extend(layout.partition(&file, &spec));
            cells.extend(row![
                spec.spec.spec_id(),
                &*file.path,
                file.content_offset,
                file.content_size
            ]);
            files.push((file, cells));
        }
    }
    let io = Io::new(table.storage.clone(), None, 0);
    Ok(Box::new(files.into_iter().flat_map(move |(file, cells)| -> Rows {
        match positions(&io, &file) {
            Err(error) => Box::new(std::iter::once(Err(error))),
            Ok(all) => Box::new(all.into_iter().flat_map(move |(path, positions)| {
                let cells = cells.clone();
                positions
                    .into_iter()
                    .map(move |at| Ok([row![&path[..], at as i64], cells.clone()].concat()))
            })),
        }
    })))
}
