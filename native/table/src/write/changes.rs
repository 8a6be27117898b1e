//! Reads an input batch as changes to the table.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::{Array, ArrayRef, BinaryArray};
use arrow_buffer::NullBuffer;
use arrow_select::concat::concat;
use iceberg::spec::NestedField;

use super::WritePlan;
use super::conform::conform;
use super::mapping::{Mapping, Source};
use frazil_base::columns::{row_count, same, take};
use frazil_base::definition::{Field, Kind};
use frazil_base::error::{Result, bail, err};
use frazil_base::properties::suggestion;
use frazil_base::row_kind::RowKind;
use frazil_base::schema::position_of;

/// The official `_change_type` values, and Debezium's.
const CHANGE_TYPES: [(&str, RowKind); 8] = [
    ("c", RowKind::Insert),
    ("u", RowKind::UpdateAfter),
    ("d", RowKind::Delete),
    ("r", RowKind::Insert),
    ("INSERT", RowKind::Insert),
    ("UPDATE_BEFORE", RowKind::UpdateBefore),
    ("UPDATE_AFTER", RowKind::UpdateAfter),
    ("DELETE", RowKind::Delete),
];

/// What a row does to its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// Adds the row, and keeps any earlier rows with the same key.
    Add,
    /// Adds the row, and deletes any earlier rows with the same key.
    Replace,
    Delete,
    Ignore,
}

impl Action {
    pub(super) fn writes(self) -> bool {
        matches!(self, Self::Add | Self::Replace)
    }
}

/// A batch of input rows, checked and in storage form, with what each row does to its key.
#[derive(Default)]
pub(super) struct Changes {
    /// The table's columns. In a row that is not written, only the key columns are meaningful.
    pub(super) data: Vec<ArrayRef>,
    /// The key columns, as an equality delete file stores them.
    pub(super) keys: Vec<ArrayRef>,
    /// The `upsert-order-by` columns.
    pub(super) order: Vec<ArrayRef>,
    /// No column, or one with the field ids of the columns in which each row keeps the old values,
    /// as four bytes each.
    pub(super) kept: Vec<ArrayRef>,
    pub(super) kinds: Vec<RowKind>,
    pub(super) actions: Vec<Action>,
}

impl Changes {
    /// A copy of some rows.
    pub(super) fn take(&self, rows: &[u32]) -> Result<Self> {
        Ok(Self {
            data: take(&self.data, rows.into())?,
            keys: take(&self.keys, rows.into())?,
            order: take(&self.order, rows.into())?,
            kept: take(&self.kept, rows.into())?,
            kinds: rows.iter().map(|row| self.kinds[*row as usize]).collect(),
            actions: rows.iter().map(|row| self.actions[*row as usize]).collect(),
        })
    }

    pub(super) fn followed_by(&self, next: &Self) -> Result<Self> {
        let join = |first: &[ArrayRef], second: &[ArrayRef]| {
            first.iter().zip(second).map(|(a, b)| concat(&[a, b])).collect::<Result<Vec<_>, _>>()
        };
        Ok(Self {
            data: join(&self.data, &next.data)?,
            keys: join(&self.keys, &next.keys)?,
            order: join(&self.order, &next.order)?,
            kept: join(&self.kept, &next.kept)?,
            kinds: [&self.kinds[..], &next.kinds].concat(),
            actions: [&self.actions[..], &next.actions].concat(),
        })
    }

    /// Ignores each `UPDATE_BEFORE` whose key the next row replaces anyway.
    pub(super) fn skip_replaced_retractions(&mut self) {
        for row in 1..self.kinds.len() {
            if self.kinds[row - 1] == RowKind::UpdateBefore
                && self.actions[row] == Action::Replace
                && self.keys.iter().all(|column| same(column, row - 1, row))
            {
                self.actions[row - 1] = Action::Ignore;
            }
        }
    }

    /// The indexes of the rows whose action passes `wanted`.
    pub(super) fn rows(&self, wanted: impl Fn(Action) -> bool) -> Vec<u32> {
        (0..)
            .zip(&self.actions)
            .filter(|(_, action)| wanted(**action))
            .map(|(row, _)| row)
            .collect()
    }
}

/// How the input of one plan becomes [`Changes`].
pub(super) struct InputMapping {
    columns: usize,
    data: Vec<Mapping>,
    keys: Vec<Mapping>,
    order: Vec<Mapping>,
    /// The `change-type-column`, if there is one.
    change_type: Vec<Mapping>,
    /// The `upsert-version-column`, with its position in `data`. A delete needs it too.
    version: Option<(usize, Mapping)>,
    /// For partial updates, the field ids of the columns that the input lacks.
    lacking: Vec<i32>,
    upsert: bool,
}

impl InputMapping {
    pub(super) fn new(plan: &WritePlan) -> Result<Self> {
        Self::of(plan, &plan.input)
    }

    pub(super) fn of(plan: &WritePlan, input: &[Field]) -> Result<Self> {
        if input.is_empty() {
            bail!(InvalidArgument, "the input has no columns");
        }
        let options = &plan.options;
        let has_columns = !plan.capabilities.ordered_changes || options.has_change_columns;
        let named_by = |option: &str, names: &[String]| {
            let names = names.iter().filter(|_| has_columns);
            let columns = input.iter().map(|column| column.name.as_str());
            let find = |name: &String| {
                position_of(name, columns.clone()).ok_or_else(|| {
                    err!(
                        InvalidArgument,
                        "`{option}` names `{name}`, which is not a column of the input{}",
                        suggestion(name, columns.clone())
                    )
                })
            };
            names.map(find).collect::<Result<Vec<_>>>()
        };
        let mut order = named_by("upsert-order-by", &options.order_by)?;
        let change_type = named_by("change-type-column", &options.change_type_column)?;
        let is_typed = |at: &usize| {
            input[*at].ty.kind == Kind::String
                || (options.has_change_columns
                    && input[*at].name == frazil_base::row_kind::ROW_KIND)
        };
        if change_type.len() > 1 || !change_type.iter().all(is_typed) {
            bail!(InvalidArgument, "`change-type-column` must name one string column");
        }
        let unstored = |positions: &[usize], nullable| {
            let map = |at: &usize| {
                let input = Field { nullable, ..input[*at].clone() };
                Mapping::of(&input, *at, &input.with_ids(&mut 0)?, "")
            };
            positions.iter().map(map).collect::<Result<Vec<_>>>()
        };
        let rejected =
            input.iter().position(|column| Some(&column.name) == options.rejected_column.as_ref());
        let data = Mapping::all(
            input,
            plan.schema.as_struct().fields(),
            "",
            &[&order[..], &change_type, rejected.as_slice()].concat(),
        )?;
        let version = plan.version_column()?.map(|(at, field)| {
            let field = Arc::new(NestedField { required: false, ..field.as_ref().clone() });
            (at, Mapping { field, ..data[at].clone() })
        });
        if order.is_empty() && has_columns {
            order.extend(version.as_ref().and_then(|(_, version)| version.position()));
        }
        let lacking = data.iter().filter(|it| plan.is_partial() && it.position().is_none());
        Ok(Self {
            columns: input.len(),
            version,
            lacking: lacking.map(|column| column.field.id).collect(),
            keys: Mapping::project(&data, &plan.keys),
            data,
            order: unstored(&order, true)?,
            change_type: unstored(&change_type, false)?,
            upsert: plan.upsert,
        })
    }

    pub(super) fn input_path(&self, field_id: i32) -> Option<Vec<String>> {
        Mapping::input_path(&self.data, field_id)
    }

    pub(super) fn order_by(&self) -> Vec<Vec<String>> {
        self.order.iter().map(|column| vec![column.name.clone()]).collect()
    }

    /// Whether an `upsert-order-by` column can be the changes' position in their log. A column that
    /// the table stores belongs to the row. A time may too, and separate changes can share one.
    pub(super) fn orders_by_log(&self) -> bool {
        use Kind::{Date, Time, Timestamp, TimestampNs, Timestamptz, TimestamptzNs};
        self.order.iter().any(|column| {
            let is_time = matches!(
                column.source,
                Source::Input {
                    kind: Date | Time | Timestamp | Timestamptz | TimestampNs | TimestamptzNs,
                    ..
                }
            );
            !is_time && self.data.iter().all(|stored| stored.position() != column.position())
        })
    }

    /// Converts a batch of the plan's input columns. One more column may hold the [`RowKind`]s, and one
    /// after that the positions of the columns that each row leaves unchanged, as four bytes each.
    pub(super) fn read(&self, input: &[ArrayRef]) -> Result<Changes> {
        let rows = row_count(input);
        let kinds = self.kinds(input)?;
        let actions: Vec<_> = kinds.iter().map(|kind| self.action(*kind)).collect();
        let writes = || actions.iter().map(|action| action.writes());
        let written = (!writes().all(|writes| writes)).then(|| writes().collect::<NullBuffer>());
        let keys = conform(&self.keys, input, rows, None)?;
        let order = conform(&self.order, input, rows, None)?;
        let mut data = conform(&self.data, input, rows, written.as_ref())?;
        if let Some((at, version)) = self.version.as_ref().filter(|_| written.is_some()) {
            data[*at] = conform(std::slice::from_ref(version), input, rows, None)?.remove(0);
        }
        let unchanged = input.get(self.columns + 1).and_then(|it| it.as_binary_opt());
        Ok(Changes { data, keys, order, kept: self.kept(unchanged, rows), kinds, actions })
    }

    fn kept(&self, unchanged: Option<&BinaryArray>, rows: usize) -> Vec<ArrayRef> {
        if unchanged.is_none() && self.lacking.is_empty() {
            return Vec::new();
        }
        let id_of = |position: &[u8; 4]| {
            let position = Some(u32::from_le_bytes(*position) as usize);
            Some(self.data.iter().find(|column| column.position() == position)?.field.id)
        };
        let ids = |row| {
            let positions = unchanged.map_or(&[][..], |unchanged| unchanged.value(row));
            let ids = positions.as_chunks().0.iter().filter_map(id_of);
            Vec::from_iter(ids.chain(self.lacking.iter().copied()).flat_map(i32::to_le_bytes))
        };
        vec![Arc::new(BinaryArray::from_iter_values((0..rows).map(ids)))]
    }

    /// Whether a row's value in `column`, a dotted path, is used. Of a row that only deletes, just
    /// the key and `upsert-order-by` columns are used.
    pub(super) fn reads(&self, input: &[ArrayRef], row: usize, column: &str) -> bool {
        let column = format!("{}.", column.to_lowercase());
        let holds = |top: &Mapping| column.starts_with(&format!("{}.", top.name.to_lowercase()));
        match self.kinds(&super::bad_rows::slice(input, row..row + 1)).as_deref() {
            Ok([kind]) if !self.action(*kind).writes() => {
                let version = self.version.iter().map(|(_, version)| version);
                self.keys.iter().chain(&self.order).chain(version).any(holds)
            }
            _ => true,
        }
    }

    fn kinds(&self, input: &[ArrayRef]) -> Result<Vec<RowKind>> {
        let rows = row_count(input);
        let kinds = match input.get(self.columns..) {
            Some([]) => &[][..],
            Some([kinds] | [kinds, _])
                if kinds.as_primitive_opt::<Int8Type>().is_some() && kinds.null_count() == 0 =>
            {
                kinds.as_primitive::<Int8Type>().values()
            }
            _ => bail!(
                InvalidArgument,
                "a batch has {} columns, and the write was planned for {}",
                input.len(),
                self.columns
            ),
        };
        if let ([column], [mapping]) =
            (&conform(&self.change_type, input, rows, None)?[..], &self.change_type[..])
        {
            if let Some(kinds) = column.as_primitive_opt::<Int32Type>() {
                return kinds.values().iter().map(|kind| self.numbered(*kind)).collect();
            }
            let types = column.as_binary::<i32>();
            return (0..rows)
                .map(|row| {
                    self.allowed(
                        change_type(types.value(row), &mapping.name)
                            .map_err(|e| e.of_column(&mapping.name))?,
                    )
                })
                .collect();
        }
        if kinds.iter().fold(0, |any, kind| any | kind) == 0 {
            return Ok(vec![RowKind::Insert; rows]);
        }
        kinds.iter().map(|kind| self.numbered((*kind).into())).collect()
    }

    fn numbered(&self, kind: i32) -> Result<RowKind> {
        let all = [RowKind::Insert, RowKind::UpdateBefore, RowKind::UpdateAfter, RowKind::Delete];
        self.allowed(
            *all.get(kind as usize).ok_or_else(|| err!(InvalidData, "{kind} is not a row kind"))?,
        )
    }

    fn allowed(&self, kind: RowKind) -> Result<RowKind> {
        if kind != RowKind::Insert && self.keys.is_empty() {
            bail!(
                InvalidData,
                "a row of kind {kind:?} needs a key; give the table a primary key or name equality columns"
            );
        }
        Ok(kind)
    }

    fn action(&self, kind: RowKind) -> Action {
        match kind {
            RowKind::Insert if !self.upsert => Action::Add,
            RowKind::Insert | RowKind::UpdateAfter => Action::Replace,
            RowKind::UpdateBefore | RowKind::Delete => Action::Delete,
        }
    }
}

fn change_type(value: &[u8], column: &str) -> Result<RowKind> {
    match CHANGE_TYPES.iter().find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(value)) {
        Some((_, kind)) => Ok(*kind),
        None => bail!(
            InvalidData,
            "the `change-type-column` `{column}` has '{}'; expected one of {}",
            value[..value.len().min(40)].escape_ascii(),
            CHANGE_TYPES.map(|(name, _)| name).join(", ")
        ),
    }
}
