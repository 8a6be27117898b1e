//! The views of a JDBC catalog. They share the tables' rows, and only the layout V1 tells them apart.

use uuid::Uuid;

use super::{JdbcCatalog, TABLES, THE_TABLE, dotted, next_version};
use crate::backend::{NewView, Outcome, StoredView, ViewChange, Views};
use frazil_base::error::{Result, bail, err};
use frazil_base::properties::Properties;
use frazil_format::metadata::{Name, metadata_file};
use frazil_format::view::ViewMetadata;
use frazil_io::storage::join;

const IS_VIEW: &str = "AND iceberg_type = 'VIEW'";

impl JdbcCatalog {
    fn write_view(&self, metadata: &ViewMetadata, version: u64) -> Result<String> {
        let usual = join(&metadata.location, "metadata");
        let folder = metadata.properties.get("write.metadata.path").unwrap_or(&usual);
        let text =
            serde_json::to_vec(metadata).map_err(|e| err!(Internal, "cannot write a view: {e}"))?;
        let codecs = [("none", false), ("gzip", true)];
        let (content, ending) = match Properties::from_iter(&metadata.properties)
            .choice("write.metadata.compression-codec", &codecs)?
        {
            Some(false) => (text, ""),
            _ => (metadata_file::zipped(&text)?, ".gz"),
        };
        let file = join(folder, &format!("{version:05}-{}{ending}.metadata.json", Uuid::new_v4()));
        self.storage.write(&file, content).map(|()| file)
    }
}

impl Views for JdbcCatalog {
    fn list_views(&self, namespace: &[String]) -> Result<Vec<String>> {
        self.names_in(namespace, IS_VIEW)
    }

    fn load_view(&self, name: &Name) -> Result<StoredView> {
        let file = self.file_of(name, IS_VIEW)?;
        let unreadable =
            |cause: &dyn std::fmt::Display| err!(Corrupt, "cannot read {file}: {cause}");
        let content = self.storage.read(&file)?;
        let text = metadata_file::unzipped(&content).map_err(|e| unreadable(&e))?;
        let metadata = serde_json::from_slice(&text).map_err(|e| unreadable(&e))?;
        Ok(StoredView { metadata_location: file, metadata })
    }

    fn create_view(&self, name: &Name, view: NewView) -> Result<()> {
        let mut metadata =
            ViewMetadata::new(self.new_location(name, view.location)?, view.properties);
        metadata.add_version(&view.version, &view.schema)?;
        let file = self.write_view(&metadata, 0)?;
        match self.insert_row(name, "VIEW", &file, || self.storage.discard([file.as_str()]))? {
            Outcome::Unknown(cause) => {
                bail!(CommitStateUnknown, "the view {name} may have been created: {cause}")
            }
            _ => Ok(()),
        }
    }

    fn commit_view(&self, name: &Name, base: StoredView, change: &ViewChange) -> Result<Outcome> {
        let StoredView { metadata_location: old, mut metadata } = base;
        for (key, value) in change.properties.clone() {
            match value {
                Some(value) => metadata.properties.insert(key, value),
                None => metadata.properties.remove(&key),
            };
        }
        metadata.location = change.location.clone().unwrap_or(metadata.location);
        if let Some((version, schema)) = &change.version {
            metadata.add_version(version, schema)?;
        }
        self.swap(name, &old, &self.write_view(&metadata, next_version(&old))?)
    }

    fn rename_view(&self, from: &Name, to: &Name) -> Result<()> {
        self.file_of(from, IS_VIEW)?;
        self.rename_row(from, to)
    }

    fn drop_view(&self, name: &Name) -> Result<()> {
        let file = self.file_of(name, IS_VIEW)?;
        let owns = |view: StoredView| {
            Properties::from_iter(view.metadata.properties).flag("gc.enabled", true)
        };
        let is_own = self.load_view(name).and_then(owns).unwrap_or(false);
        let sql = format!("DELETE FROM {TABLES} WHERE {THE_TABLE} {IS_VIEW}");
        self.try_update(&sql, &[&self.name, &dotted(&name.namespace)?, &name.table])??;
        self.storage.discard(is_own.then_some(file.as_str()));
        Ok(())
    }
}
