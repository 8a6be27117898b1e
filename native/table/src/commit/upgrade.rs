//! Converts pending position delete files whose table has since been upgraded to format version 3,
//! which forbids new ones.

use roaring::RoaringTreemap;
use uuid::Uuid;

use crate::live_files::PositionDelete;
use crate::live_files::each_position;
use crate::write::FileGroup;
use frazil_base::budget::MemoryBudget;
use frazil_base::error::{Result, err};
use frazil_format::manifest::ContentFile;
use frazil_format::parquet::read::Io;
use frazil_format::puffin::VectorWriter;
use frazil_io::storage::Storage;

/// Writes a file group's position deletes again as deletion vectors, into one file beside them.
pub(super) fn to_vectors(storage: &Storage, file_group: &FileGroup) -> Result<Vec<ContentFile>> {
    let Some(first) = file_group.position_deletes.first() else {
        return Ok(Vec::new());
    };
    let location = format!("{}-{}.puffin", first.path.trim_end_matches(".parquet"), Uuid::new_v4());
    let io = Io::new(storage.clone(), None, MemoryBudget::LEAST);
    let mut writer = VectorWriter::new(location.clone());
    for deletes in &file_group.position_deletes {
        let data = file_group
            .data
            .iter()
            .find(|data| deletes.referenced_data_file.as_ref() == Some(&data.path));
        let data = data.ok_or_else(|| {
            err!(Corrupt, "{} refers to no data file of its commit", deletes.path)
        })?;
        let (path, size, records) =
            (deletes.path.clone(), deletes.size as u64, deletes.records as u64);
        let mut positions = RoaringTreemap::new();
        each_position(
            &io,
            &PositionDelete { path, size, records, vector: None, shared: false },
            |_, run| {
                positions.extend(run.iter().map(|position| *position as u64));
            },
        )?;
        writer.add(data, positions)?;
    }
    let (content, entries) = writer.finish();
    storage.write(&location, content)?;
    Ok(entries)
}
