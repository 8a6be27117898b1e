//! Matches the input's columns to a table's, by name, and checks that their types fit.

use arrow_array::ArrayRef;
use iceberg::spec::{NestedFieldRef, Type as TableType};

use frazil_base::defaults;
use frazil_base::definition::{Field, Kind, Type};
use frazil_base::error::{Result, bail};
use frazil_base::properties::suggestion;
use frazil_base::schema::Names;

/// Where the values of one of the table's fields come from.
#[derive(Clone, Debug)]
pub(super) struct Mapping {
    pub(super) field: NestedFieldRef,
    /// The field's full name, for errors.
    pub(super) name: String,
    pub(super) source: Source,
}

#[derive(Clone, Debug)]
pub(super) enum Source {
    Input {
        /// Its place among its siblings in the input, and its name and type there.
        position: usize,
        name: String,
        kind: Kind,
        /// A struct's fields, a list's element, or a map's key and value.
        children: Vec<Mapping>,
    },
    /// The input lacks the field. Every row gets this array's single value.
    Default(ArrayRef),
}

impl Mapping {
    /// Maps the fields of a table or a struct. An input field that matches none of them is an
    /// error, unless its position is among `extras`.
    pub(super) fn all(
        input: &[Field],
        fields: &[NestedFieldRef],
        parent: &str,
        extras: &[usize],
    ) -> Result<Vec<Self>> {
        let names = fields.iter().map(|field| field.name.as_str());
        let (index, mut sources) = (Names::new(names.clone()), vec![None; fields.len()]);
        for (position, column) in input.iter().enumerate() {
            let name = &column.name;
            match index.position(name) {
                Some(at) if sources[at].replace(position).is_none() => {}
                Some(_) => {
                    bail!(InvalidArgument, "the input has the column `{parent}{name}` twice")
                }
                None if extras.contains(&position) => {}
                None => {
                    let mut hint = suggestion(name, names);
                    if hint.is_empty() {
                        hint = "; the write option schema-sync=evolve adds new columns".into();
                    }
                    bail!(InvalidArgument, "the table has no column `{parent}{name}`{hint}")
                }
            }
        }
        let map = |(field, source): (&NestedFieldRef, Option<usize>)| match source {
            Some(position) => Self::of(&input[position], position, field, parent),
            None if field.required && field.write_default.is_none() => {
                bail!(
                    InvalidArgument,
                    "the input lacks the required column `{parent}{}`, which has no default",
                    field.name
                )
            }
            None => Ok(Self {
                field: field.clone(),
                name: format!("{parent}{}", field.name),
                source: Source::Default(defaults::array(
                    field.write_default.as_ref(),
                    &field.field_type,
                    |field| &field.write_default,
                )?),
            }),
        };
        fields.iter().zip(sources).map(map).collect()
    }

    pub(super) fn of(
        input: &Field,
        position: usize,
        field: &NestedFieldRef,
        parent: &str,
    ) -> Result<Self> {
        let name = format!("{parent}{}", field.name);
        let inside = format!("{name}.");
        let children = match (input.ty.kind, &input.ty.children[..], field.field_type.as_ref()) {
            (Kind::Struct, inner, TableType::Struct(fields)) => {
                Self::all(inner, fields.fields(), &inside, &[])?
            }
            (Kind::List, [element], TableType::List(list)) => {
                vec![Self::of(element, 0, &list.element_field, &inside)?]
            }
            (Kind::Map, [key, value], TableType::Map(map)) => {
                vec![
                    Self::of(key, 0, &map.key_field, &inside)?,
                    Self::of(value, 1, &map.value_field, &inside)?,
                ]
            }
            (.., ty) if input.ty.fits(&Type::of(ty)) => Vec::new(),
            (.., ty) => bail!(
                InvalidArgument,
                "the column `{name}` is {} in the input and {} in the table",
                input.ty,
                Type::of(ty)
            ),
        };
        Ok(Self {
            field: field.clone(),
            name,
            source: Source::Input {
                position,
                name: input.name.clone(),
                kind: input.ty.kind,
                children,
            },
        })
    }

    /// Keeps only the mappings of the primitive fields in `ids`, and of the structs around them.
    pub(super) fn project(all: &[Self], ids: &[i32]) -> Vec<Self> {
        let keep = |mapping: &Self| {
            let mut kept = mapping.clone();
            if let Source::Input { children, .. } = &mut kept.source
                && !ids.contains(&mapping.field.id)
            {
                *children = Self::project(children, ids);
                return (!children.is_empty()).then_some(kept);
            }
            ids.contains(&mapping.field.id).then_some(kept)
        };
        all.iter().filter_map(keep).collect()
    }

    /// The path of input column names that leads to the table's field `id`, if the input has it.
    pub(super) fn input_path(all: &[Self], id: i32) -> Option<Vec<String>> {
        all.iter().find_map(|mapping| {
            let Source::Input { name, children, .. } = &mapping.source else {
                return None;
            };
            let inner =
                if mapping.field.id == id { Vec::new() } else { Self::input_path(children, id)? };
            Some([vec![name.clone()], inner].concat())
        })
    }

    /// Its place among its siblings in the input, if the input has it.
    pub(super) fn position(&self) -> Option<usize> {
        match self.source {
            Source::Input { position, .. } => Some(position),
            Source::Default(_) => None,
        }
    }
}
