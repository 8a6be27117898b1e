//! Turns an engine's definition of a table into Iceberg's terms.

use std::collections::HashMap;

use iceberg::spec::{
    FormatVersion, NestedField, Schema, SortOrder, TableMetadataBuilder, UnboundPartitionSpec,
};

use frazil_base::definition::TableDefinition;
use frazil_base::error::{Error, Result, bail, err};
use frazil_base::options::table_properties::{self, stored_name, with_stored_names};
use frazil_base::properties::Properties;
use frazil_base::schema_json;
use frazil_format::metadata::TableMetadata;

/// A table that is about to be created.
#[derive(Clone)]
pub(super) struct Creation {
    pub(super) schema: Schema,
    pub(super) spec: UnboundPartitionSpec,
    pub(super) format_version: FormatVersion,
    pub(super) properties: HashMap<String, String>,
    pub(super) location: Option<String>,
}

fn invalid(error: iceberg::Error) -> Error {
    err!(InvalidArgument, "{}", error.message())
}

impl Creation {
    pub(super) fn new(definition: &TableDefinition, catalog: &Properties) -> Result<Self> {
        // New tables store the codec, because a table without the property means gzip.
        let mut properties = Properties::from_iter([("write.parquet.compression-codec", "zstd")]);
        for layer in [
            catalog.under("table-default.").collect(),
            definition.properties.iter().collect(),
            catalog.under("table-override.").collect(),
        ] {
            let layer = with_stored_names(layer);
            for (key, value) in layer.iter().filter(|(key, _)| stored_name(key) == *key) {
                table_properties::check(key, value)?;
                properties.set(key, value);
            }
        }
        let versions =
            [("1", FormatVersion::V1), ("2", FormatVersion::V2), ("3", FormatVersion::V3)];
        let format_version =
            properties.choice("format-version", &versions)?.unwrap_or(FormatVersion::V2);
        definition.location.as_deref().map(frazil_io::storage::require_absolute).transpose()?;
        let schema = schema(definition)?;
        schema.check_format_compatibility(format_version).map_err(|error| {
            err!(
                InvalidArgument,
                "{}; set the property `format-version` to 3",
                error.message().replace("\n-", "").trim_end_matches('.')
            )
        })?;
        Ok(Self {
            spec: spec(definition, &schema)?,
            schema,
            format_version,
            properties: (properties.iter())
                .filter(|(key, value)| {
                    // A definition may be a copy of what Spark shows of another table.
                    let is_shown = *key == "current-snapshot-id"
                        || (*key == "format" && value.starts_with("iceberg/"));
                    !is_shown && *key != "format-version" && !table_properties::is_record(key)
                })
                .map(|(k, v)| (k.to_owned(), v.to_owned()))
                .collect(),
            location: definition.location.clone(),
        })
    }

    /// Has upserts to a table with a key delete by position, unless its properties choose a mode.
    /// Many readers cannot apply equality deletes.
    pub(super) fn with_index_mode(mut self) -> Self {
        let has_key = self.schema.identifier_field_ids().len() > 0
            || self.properties.contains_key(&stored_name("upsert-keys"));
        if has_key && self.format_version > FormatVersion::V1 {
            self.properties.entry(stored_name("upsert-mode")).or_insert_with(|| "index".into());
        }
        self
    }

    /// Gives the top-level columns the write defaults that the definition has.
    pub(super) fn with_defaults(mut self, definition: &TableDefinition) -> Result<Self> {
        let Some(first) = definition.columns.iter().find(|it| it.write_default.is_some()) else {
            return Ok(self);
        };
        if self.format_version < FormatVersion::V3 {
            bail!(InvalidArgument, "the default of `{}` needs the `format-version` 3", first.name);
        }
        let mut last_id = 0;
        let fields =
            definition.columns.iter().map(|it| it.with_default(&mut last_id).map(Into::into));
        let builder = Schema::builder().with_fields(fields.collect::<Result<Vec<_>>>()?);
        self.schema = builder
            .with_identifier_field_ids(self.schema.identifier_field_ids())
            .build()
            .map_err(invalid)?;
        Ok(self)
    }

    /// The REST spec's request to create the table.
    pub(super) fn into_request(self, name: &str) -> Result<serde_json::Value> {
        let location = self.location.clone();
        let mut properties = self.properties.clone();
        properties.insert("format-version".into(), (self.format_version as u8).to_string());
        let metadata = self.into_metadata("/".into())?;
        let mut request = serde_json::json!({
            "name": name,
            "schema": schema_json::of(metadata.current_schema()),
            "partition-spec": metadata.default_partition_spec().as_ref(),
            "stage-create": false,
            "properties": properties,
        });
        if let Some(location) = location {
            request["location"] = location.into();
        }
        Ok(request)
    }

    /// Uses the `iceberg` crate's builder, which assigns field ids as Iceberg Java does.
    pub(super) fn into_metadata(self, location: String) -> Result<TableMetadata> {
        let build = |schema| {
            let (spec, order) = (self.spec.clone(), SortOrder::unsorted_order());
            let (version, properties) = (self.format_version, self.properties.clone());
            TableMetadataBuilder::new(schema, spec, order, location.clone(), version, properties)
                .and_then(TableMetadataBuilder::build)
                .map(|built| built.metadata)
                .map_err(invalid)
        };
        // The crate cannot print every default, so it prints the document without them.
        let bare = self.schema.as_struct().fields().iter().map(|field| {
            NestedField { initial_default: None, write_default: None, ..field.as_ref().clone() }
                .into()
        });
        let bare = Schema::builder().with_fields(bare).build().map_err(invalid)?;
        let mut json = serde_json::json!(build(bare)?);
        let schema = schema_json::of(build(self.schema.clone())?.current_schema());
        json["schemas"] = vec![schema].into();
        TableMetadata::from_json(json.to_string().as_bytes())
    }
}

fn id_of(schema: &Schema, role: &str, name: &str) -> Result<i32> {
    (schema.field_id_by_name(name))
        .ok_or_else(|| err!(InvalidArgument, "the {role} column `{name}` does not exist"))
}

fn schema(definition: &TableDefinition) -> Result<Schema> {
    let mut last_id = 0;
    let fields = definition.columns.iter().map(|column| column.with_ids(&mut last_id));
    let fields = fields.collect::<Result<Vec<_>>>()?;
    let schema = Schema::builder().with_fields(fields).build().map_err(invalid)?;
    let keys = definition.keys.iter().map(|key| id_of(&schema, "key", key));
    let keys = keys.collect::<Result<Vec<_>>>()?;
    (schema.into_builder().with_identifier_field_ids(keys).build()).map_err(invalid)
}

fn spec(definition: &TableDefinition, schema: &Schema) -> Result<UnboundPartitionSpec> {
    let mut spec = UnboundPartitionSpec::builder();
    for field in &definition.partitioning {
        let source = field.source.join(".");
        let (transform, suffix) = field.to_iceberg()?;
        let id = id_of(schema, "partition", &source)?;
        if let Some(column) = schema
            .field_by_id(id)
            .filter(|column| transform.result_type(&column.field_type).is_err())
        {
            bail!(
                InvalidArgument,
                "the column `{source}` is {}, which cannot be partitioned by {transform}",
                column.field_type
            );
        }
        spec = (spec.add_partition_field(id, format!("{source}{suffix}"), transform))
            .map_err(invalid)?;
    }
    Ok(spec.build())
}
