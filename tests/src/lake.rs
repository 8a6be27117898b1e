//! A table in a temporary folder.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use arrow_array::{ArrayRef, RecordBatch};
use frazil_base::definition::{Field, TableDefinition};
use frazil_base::options::Capabilities;
use frazil_catalog::{TableAddress, TableHandle};
use frazil_table::commit::Committer;
use frazil_table::write::{WritePlan, WriteRequest, Writer, WriterSettings};
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::PageIndexPolicy;
use tempfile::TempDir;

pub(crate) struct Lake {
    pub(crate) folder: TempDir,
    pub(crate) table: TableHandle,
}

impl Lake {
    /// The table need not exist yet.
    pub(crate) fn empty() -> Self {
        // In memory where there is such a folder, since every file is synced.
        let folder = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        let name = folder.path().to_str().unwrap().to_owned();
        let address = TableAddress { name, ..TableAddress::default() };
        Self { folder, table: TableHandle::open(&address).unwrap() }
    }

    pub(crate) fn new(columns: Vec<Field>, properties: BTreeMap<String, String>) -> Self {
        let lake = Self::empty();
        lake.table.create(&TableDefinition { columns, properties, ..Default::default() }).unwrap();
        lake
    }

    pub(crate) fn location(&self) -> String {
        self.folder.path().to_str().unwrap().to_owned()
    }

    pub(crate) fn open(&self) -> (Writer, Committer) {
        let input = self.table.describe().unwrap().columns;
        let request =
            WriteRequest { input, ..WriteRequest::of(Capabilities::STREAMING, BTreeMap::new()) };
        let plan = WritePlan::new(&self.table, request).unwrap();
        let settings =
            WriterSettings { spill_directory: self.folder.path().into(), ..Default::default() };
        let committer =
            Committer::new(self.table.clone(), plan.clone(), BTreeMap::new(), std::env::temp_dir())
                .unwrap();
        (Writer::new(&self.table, plan, &settings).unwrap(), committer)
    }

    /// The columns of the only data file, as the `parquet` crate reads it.
    pub(crate) fn stored(&self) -> Vec<ArrayRef> {
        let files: Vec<_> = self.folder.path().join("data").read_dir().unwrap().collect();
        assert_eq!(files.len(), 1);
        read(&files[0].as_ref().unwrap().path()).columns().to_vec()
    }
}

pub(crate) fn map<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.map(|(key, value)| (key.into(), value.into())).into()
}

fn read(path: &Path) -> RecordBatch {
    let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Optional);
    let file =
        ParquetRecordBatchReaderBuilder::try_new_with_options(File::open(path).unwrap(), options);
    file.unwrap().with_batch_size(usize::MAX).build().unwrap().next().unwrap().unwrap()
}
