//! Entry points for catalogs and tables.

use std::collections::BTreeMap;

use frazil_base::definition::{TableDefinition, Transform};
use frazil_base::options::read::is_spark_read_option;
use frazil_base::options::write::is_spark_write_option;
use frazil_catalog::{
    Catalog, DroppedFiles, Staging, TableAddress, TableHandle, ViewDefinition, own_properties,
};
use frazil_format::filter::Expression;
use frazil_table::ddl::{Change, alter, table_of_statement};
use frazil_table::metadata_tables::MetadataTable;
use frazil_table::procedure::Call;
use frazil_table::write::{Purpose, RowMode};
use jni::objects::JByteArray;
use serde::Deserialize;

use crate::message::{reply, request};
use frazil_base::partition::parse_partitioning;
use frazil_table::commit::selects_files;

#[derive(Deserialize)]
struct CatalogRequest {
    op: CatalogOp,
    catalog: BTreeMap<String, String>,
    namespace: Vec<String>,
    #[serde(default)]
    properties: BTreeMap<String, String>,
    #[serde(default)]
    changes: BTreeMap<String, Option<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum CatalogOp {
    Check,
    OwnProperties,
    ListNamespaces,
    LoadNamespace,
    CreateNamespace,
    AlterNamespace,
    DropNamespace,
    ListTables,
    ListViews,
    HoldsViews,
}

entry_point!("catalog", |env, json: JByteArray<'a>| -> JByteArray<'a> {
    let CatalogRequest { op, catalog, namespace, properties, changes } = request(env, &json)?;
    let open = || Catalog::open(&catalog);
    match op {
        CatalogOp::Check => reply(env, open().map(drop)?),
        CatalogOp::OwnProperties => reply(env, own_properties(catalog)?),
        CatalogOp::ListNamespaces => reply(env, open()?.list_namespaces(&namespace)?),
        CatalogOp::LoadNamespace => reply(env, open()?.load_namespace(&namespace)?),
        CatalogOp::CreateNamespace => {
            reply(env, open()?.create_namespace(&namespace, &properties)?)
        }
        CatalogOp::AlterNamespace => reply(env, open()?.alter_namespace(&namespace, &changes)?),
        CatalogOp::DropNamespace => reply(env, open()?.drop_namespace(&namespace)?),
        CatalogOp::HoldsViews => reply(env, open()?.holds_views()?),
        CatalogOp::ListViews => reply(env, open()?.list_views(&namespace)?),
        CatalogOp::ListTables => reply(env, open()?.list_tables(&namespace)?),
    }
});

#[derive(Deserialize)]
struct TableRequest {
    op: TableOp,
    table: TableAddress,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum TableOp {
    Exists,
    Load,
    LoadWithState,
    Create(TableDefinition),
    Stage(TableDefinition, Staging),
    Publish,
    Abandon,
    Alter(Vec<Change>),
    Call(Call),
    LoadView(String),
    CreateView(ViewDefinition, bool),
    AlterView(BTreeMap<String, Option<String>>),
    RenameView(Vec<String>, String),
    DropView,
    Rename(Vec<String>, String),
    HasReference(String),
    SelectsFiles(Option<String>, Expression),
    Drop,
    DropOwnFiles,
    Purge,
}

entry_point!("table", |env, json: JByteArray<'a>| -> JByteArray<'a> {
    let TableRequest { op, table } = request(env, &json)?;
    let table = TableHandle::open(&table)?;
    match op {
        TableOp::Exists => reply(env, table.exists()?),
        TableOp::Load => reply(env, table.describe()?),
        TableOp::LoadWithState => {
            let table = table.load()?;
            let (uuid, snapshot) = (table.metadata.uuid(), table.metadata.current_snapshot_id());
            reply(env, (table.definition()?, uuid, snapshot, table.describe_order()))
        }
        TableOp::Create(definition) => reply(env, table.create(&definition)?),
        TableOp::Stage(definition, may) => reply(env, table.stage(&definition, may)?),
        TableOp::Publish => reply(env, table.publish()?),
        TableOp::Abandon => {
            table.abandon();
            reply(env, ())
        }
        TableOp::Alter(changes) => reply(env, alter(&table, &changes)?),
        TableOp::Call(call) => reply(env, call.run(&table)?),
        TableOp::LoadView(dialect) => reply(env, table.load_view(&dialect)?),
        TableOp::CreateView(view, replace) => reply(env, table.create_view(&view, replace)?),
        TableOp::AlterView(changes) => reply(env, table.alter_view(changes)?),
        TableOp::RenameView(namespace, name) => reply(env, table.rename_view(namespace, name)?),
        TableOp::DropView => reply(env, table.drop_view()?),
        TableOp::Rename(namespace, name) => reply(env, table.rename(namespace, name)?),
        TableOp::HasReference(name) => reply(env, table.has_reference(&name)?),
        TableOp::SelectsFiles(branch, condition) => {
            reply(env, selects_files(&table, branch.as_deref(), &condition)?)
        }
        TableOp::Drop => reply(env, table.drop_table(DroppedFiles::Keep)?),
        TableOp::DropOwnFiles => reply(env, table.drop_table(DroppedFiles::DeleteOwn)?),
        TableOp::Purge => reply(env, table.drop_table(DroppedFiles::Purge)?),
    }
});

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Parsed {
    Statement(String),
    Partitioning(String),
    MetadataTable(String),
    Transform(String),
    SparkReadOption(String),
    SparkWriteOption(String),
    RowMode(TableDefinition, Purpose, bool),
}

entry_point!("parse", |env, json: JByteArray<'a>| -> JByteArray<'a> {
    match request(env, &json)? {
        Parsed::Statement(text) => reply(env, table_of_statement(&text)),
        Parsed::Partitioning(text) => reply(env, parse_partitioning(&text)?),
        Parsed::Transform(name) => reply(env, Transform::named(&name)),
        Parsed::SparkReadOption(name) => reply(env, is_spark_read_option(&name)),
        Parsed::SparkWriteOption(name) => reply(env, is_spark_write_option(&name)),
        Parsed::RowMode(table, command, copies_lineage) => {
            reply(env, RowMode::of(&table, command, copies_lineage)?)
        }
        Parsed::MetadataTable(name) => {
            reply(env, serde_json::from_value::<MetadataTable>(name.into()).is_ok())
        }
    }
});
