//! Turns input arrays into storage form, and checks the values against the table.
//!
//! Only values that will be written are checked: not those of ignored rows, nor those under a null.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer, OffsetBuffer};
use arrow_schema::DataType;
use iceberg::spec::{PrimitiveType, Type};

use super::convert;
use super::mapping::{Mapping, Source};
use frazil_base::columns::{new_list, new_struct, repeat, span};
use frazil_base::definition::Kind;
use frazil_base::error::{Result, bail, err};

/// Conforms the fields of a batch or a struct. Only the rows that are valid in `written` are
/// checked, or all rows if it is none.
pub(super) fn conform(
    mappings: &[Mapping],
    input: &[ArrayRef],
    rows: usize,
    written: Option<&NullBuffer>,
) -> Result<Vec<ArrayRef>> {
    let field = |mapping: &Mapping| match &mapping.source {
        Source::Default(value) => repeat(value, rows),
        Source::Input { position, kind, children, .. } => {
            let array = input.get(*position).ok_or_else(|| {
                err!(InvalidArgument, "the batch lacks the column `{}`", mapping.name)
            })?;
            conform_array(mapping, *kind, children, array, written)
        }
    };
    mappings.iter().map(field).collect()
}

fn conform_array(
    mapping: &Mapping,
    kind: Kind,
    children: &[Mapping],
    array: &ArrayRef,
    written: Option<&NullBuffer>,
) -> Result<ArrayRef> {
    let name = &mapping.name;
    let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
    let present = NullBuffer::union(written, nulls.as_ref());
    let absent = |mask: Option<&NullBuffer>| mask.map_or(0, NullBuffer::null_count);
    if mapping.field.required && absent(present.as_ref()) > absent(written) {
        return Err(err!(InvalidData, "the required column `{name}` has a null").of_column(name));
    }
    let present = present.as_ref();
    match (mapping.field.field_type.as_ref(), array.data_type()) {
        (Type::Primitive(ty), _) => {
            let converted = match (kind, ty) {
                (Kind::String, PrimitiveType::Uuid) => convert::parse_uuids(array, present),
                _ => convert::primitive(array, ty, present),
            };
            converted.map_err(|e| e.in_column(name))
        }
        (Type::Struct(_), DataType::Struct(_)) => {
            new_struct(conform(children, array.as_struct().columns(), array.len(), present)?, nulls)
        }
        (Type::Variant(_), DataType::Struct(parts)) if parts.len() == 2 => {
            let part = |part: &ArrayRef| {
                if absent(NullBuffer::union(present, part.nulls()).as_ref()) > absent(present) {
                    return Err(err!(
                        InvalidData,
                        "a variant in the column `{name}` lacks its metadata or its value"
                    )
                    .of_column(name));
                }
                convert::primitive(part, &PrimitiveType::Binary, present)
            };
            new_struct(array.as_struct().columns().iter().map(part).collect::<Result<_>>()?, nulls)
        }
        (Type::List(_), DataType::List(_)) => {
            let list = array.as_list::<i32>();
            let (offsets, elements, written) = elements(list.offsets(), list.values(), present);
            let mut elements = conform(
                children,
                std::slice::from_ref(&elements),
                elements.len(),
                written.as_ref(),
            )?;
            new_list(offsets, elements.remove(0), nulls)
        }
        (Type::Map(_), DataType::Map(..) | DataType::List(_)) => {
            let (offsets, entries, written) = match array.as_map_opt() {
                Some(map) => elements(map.offsets(), map.entries(), present),
                None => elements(
                    array.as_list::<i32>().offsets(),
                    array.as_list::<i32>().values(),
                    present,
                ),
            };
            let pair = entries.as_struct_opt().map_or(&[][..], |entries| entries.columns());
            let pair = conform(children, pair, entries.len(), written.as_ref())?;
            new_list(offsets, new_struct(pair, None)?, nulls)
        }
        (ty, arrow) => {
            bail!(InvalidArgument, "column `{name}`: Arrow's {arrow} cannot be written as {ty}")
        }
    }
}

/// Slices out the elements that a list array uses. Returns the offsets rebased to zero, the
/// elements, and a mask of those that will be written.
fn elements(
    offsets: &OffsetBuffer<i32>,
    values: &dyn Array,
    present: Option<&NullBuffer>,
) -> (OffsetBuffer<i32>, ArrayRef, Option<NullBuffer>) {
    let used = span(offsets, 0..offsets.len() - 1);
    let written = present.map(|present| {
        let mut written = BooleanBufferBuilder::new(used.len());
        offsets
            .lengths()
            .zip(present)
            .for_each(|(length, present)| written.append_n(length, present));
        NullBuffer::new(BooleanBuffer::from(written))
    });
    let offsets = match used.start {
        0 => offsets.clone(),
        _ => OffsetBuffer::from_lengths(offsets.lengths()),
    };
    (offsets, values.slice(used.start, used.len()), written)
}
