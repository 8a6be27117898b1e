//! Entry points for catalogs and tables.

use std::collections::BTreeMap;

use frazil_core::{Catalog, TableAddress, TableDefinition, TableRef, own_properties};
use jni::objects::JByteArray;
use serde::Deserialize;

use crate::message::{reply, request};

#[derive(Deserialize)]
struct CatalogRequest {
    op: CatalogOp,
    catalog: BTreeMap<String, String>,
    namespace: Vec<String>,
    #[serde(default)]
    properties: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum CatalogOp {
    Check,
    OwnProperties,
    ListNamespaces,
    LoadNamespace,
    CreateNamespace,
    DropNamespace,
    ListTables,
}

entry_point!("catalog", |env, json: JByteArray<'a>| -> JByteArray<'a> {
    let CatalogRequest { op, catalog, namespace, properties } = request(env, &json)?;
    let open = || Catalog::open(&catalog);
    match op {
        CatalogOp::Check => reply(env, open().map(drop)?),
        CatalogOp::OwnProperties => reply(env, own_properties(catalog)?),
        CatalogOp::ListNamespaces => reply(env, open()?.list_namespaces(&namespace)?),
        CatalogOp::LoadNamespace => reply(env, open()?.load_namespace(&namespace)?),
        CatalogOp::CreateNamespace => {
            reply(env, open()?.create_namespace(&namespace, &properties)?)
        }
        CatalogOp::DropNamespace => reply(env, open()?.drop_namespace(&namespace)?),
        CatalogOp::ListTables => reply(env, open()?.list_tables(&namespace)?),
    }
});

#[derive(Deserialize)]
struct TableRequest {
    op: TableOp,
    table: TableAddress,
    definition: Option<TableDefinition>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum TableOp {
    Exists,
    Load,
    Create,
    Drop,
    Purge,
}

entry_point!("table", |env, json: JByteArray<'a>| -> JByteArray<'a> {
    let TableRequest { op, table, definition } = request(env, &json)?;
    let table = TableRef::open(&table)?;
    match op {
        TableOp::Exists => reply(env, table.exists()?),
        TableOp::Load => reply(env, table.describe()?),
        TableOp::Create => reply(env, table.create(&definition.unwrap_or_default())?),
        TableOp::Drop => reply(env, table.drop_table(false)?),
        TableOp::Purge => reply(env, table.drop_table(true)?),
    }
});
