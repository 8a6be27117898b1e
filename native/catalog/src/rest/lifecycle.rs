//! Creates and drops tables, on servers that each refuse another part of the protocol.

use bytes::Bytes;
use http::Method;
use serde_json::Value;

use super::session::parse;
use super::{NOT_DONE, RestCatalog};
use crate::backend::Backend;
use crate::creation::Creation;

use frazil_base::error::ErrorKind::{InvalidArgument, NoSuchNamespace, NoSuchTable, Unsupported};
use frazil_base::error::{Result, bail};
use frazil_format::metadata::Name;
use frazil_io::storage::{Storage, join};

impl RestCatalog {
    /// Sends the request to create a table, and returns the reply.
    fn post_table(&self, name: &Name, creation: Creation, is_staged: bool) -> Result<Bytes> {
        let session = self.session()?;
        let path = format!("{}/tables", session.namespace_path(&name.namespace)?);
        session.table_path(name)?;
        let mut request = creation.into_request(&name.table)?;
        request["stage-create"] = is_staged.into();
        let post = |request| self.call(Method::POST, &path, Some(request), NoSuchNamespace);
        let reply = match post(request.clone()) {
            // Glue does not choose a location.
            Err(error)
                if error.kind() == InvalidArgument
                    && request.get("location").is_none()
                    && error.to_string().to_lowercase().contains("location") =>
            {
                let Some(location) = self.usual_location(name)? else {
                    bail!(InvalidArgument, "{error}; give the table or its namespace a `location`");
                };
                request["location"] = location.into();
                post(request)?
            }
            reply => reply?,
        };
        if parse::<Value>(&reply)?.get("metadata").is_none() {
            bail!(Storage, "{NOT_DONE}");
        }
        Ok(reply)
    }

    /// Where Iceberg Java's `GlueCatalog` would put the table.
    fn usual_location(&self, name: &Name) -> Result<Option<String>> {
        let warehouse = self.session()?.properties.get("warehouse");
        let in_warehouse = warehouse
            .filter(|warehouse| Storage::check(warehouse).is_ok())
            .map(|warehouse| join(warehouse, &format!("{}.db", name.namespace.join("."))));
        let folder = self.load_namespace(&name.namespace)?.remove("location").or(in_warehouse);
        Ok(folder.map(|folder| join(&folder, &name.table)))
    }

    pub(super) fn create_outright(&self, name: &Name, creation: Creation) -> Result<()> {
        // SeaweedFS would write over the first metadata file of a table that exists, and answer 200.
        if self.call(Method::GET, &self.session()?.table_path(name)?, None, NoSuchTable).is_ok() {
            bail!(AlreadyExists, "table {name} exists already");
        }
        self.post_table(name, creation, false).map(drop)
    }

    /// Glue and S3 Tables refuse this with 400. If the request has another fault, creating the table
    /// outright will show it.
    pub(super) fn create_staged(&self, name: &Name, creation: Creation) -> Result<String> {
        match self.post_table(name, creation, true) {
            Err(error) if error.kind() == InvalidArgument => Err(error.with_kind(Unsupported)),
            reply => Ok(String::from_utf8_lossy(&reply?).into()),
        }
    }

    /// The request always says whether to purge, since Lakekeeper does so unless told not to. The
    /// server is asked to, since S3 Tables drops a table in no other way.
    pub(super) fn drop(&self, name: &Name, purge: bool) -> Result<()> {
        let session = self.session()?;
        let key = "rest-catalog-purge";
        if purge && !session.properties.flag(key, true)? {
            bail!(Unsupported, "`{key}` is false");
        }
        let path = format!("{}?purgeRequested={purge}", session.table_path(name)?);
        match self.call(Method::DELETE, &path, None, NoSuchTable) {
            // Glue answers 400, and Polaris 403 with these words. Any other 403 is a missing right.
            Err(error)
                if purge
                    && (error.kind() == InvalidArgument
                        || error.to_string().contains("Unable to purge")) =>
            {
                Err(error.with_kind(Unsupported))
            }
            dropped => dropped.map(drop),
        }
    }
}
