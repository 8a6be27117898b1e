//! How the keys of a write in `index` mode are divided among its writers. Each key hashes to a
//! slot, and each slot belongs to one writer.

use iceberg::spec::Transform;

use super::WritePlan;
use super::changes::InputMapping;
use crate::index::{Owners, Route, Slots};
use frazil_base::definition::{Kind, Type};
use frazil_base::error::Result;
use frazil_base::schema::{path_to, position_of};

/// The number of slots, which is large enough to divide evenly among many writers.
const SLOTS: u32 = 1 << 15;

impl WritePlan {
    /// A key column's type in the input, and in the table.
    fn types_of(&self, input_mapping: &InputMapping, id: i32) -> Option<(&Type, Type)> {
        let (mut fields, mut input) = (&self.input[..], None);
        for name in input_mapping.input_path(id)? {
            let ty =
                &fields[position_of(&name, fields.iter().map(|field| field.name.as_str()))?].ty;
            (fields, input) = (&ty.children, Some(ty));
        }
        Some((input?, Type::of(&self.schema.field_by_id(id)?.field_type)))
    }

    /// Whether bucketing a column's input values, as the driver does, gives the same buckets as
    /// bucketing its stored values.
    fn has_buckets(&self, input_mapping: &InputMapping, id: i32) -> bool {
        self.types_of(input_mapping, id).is_some_and(|(input, stored)| {
            match (input.kind, stored.kind) {
                (Kind::Boolean, _) | (Kind::String, Kind::Uuid) => false,
                (Kind::Time, _) => self.capabilities.routes_by_slot,
                _ => input.scale == stored.scale,
            }
        })
    }

    /// The slots are the table's own buckets, if it is bucketed by a key column. Otherwise they are
    /// a hash of the key, if the driver can route by that.
    pub(super) fn slots(&self, input_mapping: &InputMapping) -> Result<Slots> {
        if !self.is_indexed() {
            return Ok(Slots::default());
        }
        let ids: Vec<_> =
            self.keys.iter().copied().filter(|id| self.has_buckets(input_mapping, *id)).collect();
        // The engines do not agree on the bucket of a null.
        let is_required = |id| {
            path_to(self.schema.as_struct().fields(), id)
                .is_some_and(|path| path.iter().all(|(_, field)| field.required))
        };
        let buckets = self.spec.fields().iter().filter_map(|field| match field.transform {
            Transform::Bucket(count)
                if ids.contains(&field.source_id)
                    && is_required(field.source_id)
                    && count <= SLOTS =>
            {
                Some((count, field.source_id))
            }
            _ => None,
        });
        Ok(match buckets.max() {
            Some((count, id)) => Slots { ids: vec![id], count },
            None if self.capabilities.routes_by_slot => Slots { ids, count: SLOTS },
            None => Slots::default(),
        })
    }

    /// Which keys the writer `task` owns. Returns none if the driver's routing cannot be reproduced
    /// from the stored values. Each writer then indexes all keys.
    pub(super) fn route(
        &self,
        input_mapping: &InputMapping,
        owners: Option<Owners>,
        task: u32,
    ) -> Result<Option<Route>> {
        let is_stored_as_given = |id: &i32| {
            self.types_of(input_mapping, *id).is_some_and(|(input, stored)| {
                match (input.kind, stored.kind) {
                    (Kind::Time, _) => false,
                    (Kind::Binary, Kind::Fixed) => true,
                    _ => *input == stored,
                }
            })
        };
        let owners = owners.filter(|owners| {
            !matches!(owners, Owners::Spark(_)) || self.keys.iter().all(is_stored_as_given)
        });
        owners
            .map(|owners| {
                Route::new(&self.schema, &self.keys, &self.slots(input_mapping)?, owners, task)
            })
            .transpose()
    }
}
