//! Reads position delete files.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use iceberg::spec::{NestedField, PrimitiveType};
use roaring::RoaringTreemap;

use super::{Name, PositionDelete, name_of};
use frazil_base::error::{Result, bail, err};
use frazil_format::parquet::read::Io;
use frazil_format::row_file::RowFile;

/// Calls `visit` with a data file's path and a run of its deleted positions. The path is empty
/// unless the delete file is shared, since paths cost more to decode than positions.
pub(crate) fn each_position(
    io: &Io,
    delete: &PositionDelete,
    mut visit: impl FnMut(&[u8], &[i64]),
) -> Result<()> {
    let mut fields =
        vec![NestedField::required(i32::MAX - 102, "pos", PrimitiveType::Long.into()).into()];
    if delete.shared {
        fields.push(
            NestedField::required(i32::MAX - 101, "file_path", PrimitiveType::String.into()).into(),
        );
    }
    let mut batches =
        RowFile::open_deletes(io, &delete.path, delete.size, delete.records)?.read_all(&fields)?;
    while let Some(batch) = batches.next_batch()? {
        if batch.columns.iter().any(|column| column.null_count() > 0) {
            bail!(Corrupt, "the position delete file {} has a null", delete.path);
        }
        let positions = batch.columns[0].as_primitive::<Int64Type>().values();
        let Some(paths) = batch.columns.get(1).map(|paths| paths.as_binary::<i32>()) else {
            visit(&[], positions);
            continue;
        };
        let mut start = 0;
        while start < positions.len() {
            let path = paths.value(start);
            let end = (start..positions.len())
                .find(|row| paths.value(*row) != path)
                .unwrap_or(positions.len());
            visit(path, &positions[start..end]);
            start = end;
        }
    }
    Ok(())
}

/// Adds a run of positions to a bitmap.
pub(crate) fn add_positions(bitmap: &mut RoaringTreemap, positions: &[i64]) {
    let run = positions.iter().map(|position| *position as u64);
    // Positions should be sorted, which makes appending them fast.
    if bitmap.append(run.clone()).is_err() {
        bitmap.extend(run);
    }
}

/// Deleted positions by the [name](name_of) of their data file. They are kept serialized, since a
/// bitmap of a few positions would take many times their size.
#[derive(Default)]
pub(crate) struct SharedPositions {
    /// Each data file with where a bitmap of its positions starts, in the order of the names.
    files: Vec<(Name, usize)>,
    bitmaps: Vec<u8>,
}

impl SharedPositions {
    pub(crate) fn read(io: &Io, delete: &PositionDelete) -> Result<Self> {
        let (mut all, mut last, mut positions) =
            (Self::default(), Name::default(), RoaringTreemap::new());
        each_position(io, delete, |path, run| {
            let name = name_of(path);
            if name != last {
                all.push(std::mem::replace(&mut last, name), &std::mem::take(&mut positions));
            }
            add_positions(&mut positions, run);
        })?;
        all.push(last, &positions);
        all.files.sort_unstable();
        all.files.shrink_to_fit();
        all.bitmaps.shrink_to_fit();
        Ok(all)
    }

    fn push(&mut self, name: Name, positions: &RoaringTreemap) {
        if !positions.is_empty() {
            self.files.push((name, self.bitmaps.len()));
            // Writing to memory cannot fail.
            drop(positions.serialize_into(&mut self.bitmaps));
        }
    }

    /// The part that is for these data files.
    pub(crate) fn only(&self, mut names: Vec<Name>) -> Result<Self> {
        let mut part = Self::default();
        names.sort_unstable();
        names.dedup();
        for name in names {
            part.push(name, &self.of(name)?);
        }
        Ok(part)
    }

    pub(crate) fn memory(&self) -> usize {
        size_of_val(&self.files[..]) + self.bitmaps.len()
    }

    /// The data files that it has positions for.
    pub(crate) fn names(&self) -> impl Iterator<Item = Name> {
        self.files.chunk_by(|a, b| a.0 == b.0).map(|same| same[0].0)
    }

    pub(crate) fn of(&self, name: Name) -> Result<RoaringTreemap> {
        // A file that is not sorted may have several runs for one data file.
        let later = &self.files[self.files.partition_point(|(other, _)| *other < name)..];
        let mut all = RoaringTreemap::new();
        for (_, start) in later.iter().take_while(|(other, _)| *other == name) {
            all |= RoaringTreemap::deserialize_unchecked_from(&self.bitmaps[*start..])
                .map_err(|e| err!(Internal, "cannot decode positions: {e}"))?;
        }
        Ok(all)
    }
}
