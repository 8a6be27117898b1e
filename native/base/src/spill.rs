//! A temporary file for what does not fit into memory.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::Schema;

use crate::columns::fields_of;
use crate::error::{Error, Result, err};

/// The offset and the length of what one call appended.
pub type Segment = (u64, usize);

/// A spill file, made on first use. It has no name, so it vanishes on drop or if the process dies.
pub struct Spill {
    directory: PathBuf,
    file: Option<File>,
    end: u64,
}

impl Spill {
    /// An empty spill file in this folder.
    pub fn new(directory: PathBuf) -> Self {
        Self { directory, file: None, end: 0 }
    }

    /// The folder that holds it.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    fn with_file<T>(&mut self, work: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        let result = match &mut self.file {
            Some(file) => work(file),
            none => tempfile::tempfile_in(&self.directory).and_then(|file| work(none.insert(file))),
        };
        result.map_err(|e| self.failure(&e))
    }

    fn failure(&self, error: &io::Error) -> Error {
        err!(Storage, "cannot spill rows to a file in {}: {error}", self.directory.display())
    }

    /// Stores bytes, and returns where they are.
    pub fn append(&mut self, bytes: &[u8]) -> Result<Segment> {
        let offset = self.end;
        self.with_file(|file| file.write_all_at(bytes, offset))?;
        self.end += bytes.len() as u64;
        Ok((offset, bytes.len()))
    }

    /// Adds a segment to `bytes`.
    pub fn read(&self, (offset, length): Segment, bytes: &mut Vec<u8>) -> Result<()> {
        let start = bytes.len();
        bytes.resize(start + length, 0);
        let file = self.file.as_ref().ok_or_else(|| err!(Internal, "nothing has been spilled"))?;
        file.read_exact_at(&mut bytes[start..], offset).map_err(|e| self.failure(&e))
    }

    /// How many bytes it holds.
    pub fn size(&self) -> u64 {
        self.end
    }

    /// Stores a batch, and returns where it is.
    pub fn append_rows(&mut self, columns: Vec<ArrayRef>) -> Result<Segment> {
        self.append(&encode_rows(columns, Vec::new())?)
    }

    /// Reads a batch that [`append_rows`](Self::append_rows) stored.
    pub fn read_rows(&self, segment: Segment) -> Result<Vec<ArrayRef>> {
        let mut bytes = Vec::new();
        self.read(segment, &mut bytes)?;
        decode_rows(&bytes)
    }
}

/// Adds a batch to `bytes`, as an Arrow stream.
pub fn encode_rows(columns: Vec<ArrayRef>, bytes: Vec<u8>) -> Result<Vec<u8>> {
    let batch = RecordBatch::try_new(Arc::new(Schema::new(fields_of(&columns))), columns)?;
    let mut writer = StreamWriter::try_new(bytes, batch.schema_ref())?;
    writer.write(&batch)?;
    Ok(writer.into_inner()?)
}

/// Reads what [`encode_rows`] added.
pub fn decode_rows(bytes: &[u8]) -> Result<Vec<ArrayRef>> {
    let batch = StreamReader::try_new(bytes, None)?.next();
    Ok(batch.ok_or_else(|| err!(Internal, "a stored batch is missing"))??.columns().to_vec())
}
