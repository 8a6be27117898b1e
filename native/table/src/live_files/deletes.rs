//! Matches delete files to data files: by sequence number, partition, path and key bounds.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use iceberg::spec::{PrimitiveType, Schema, SchemaRef};

use super::files::require_readable;
use super::index_size::IndexSize;
use super::{EqualityDeleteFile, EqualityDeleteGroup, LiveEntry, Name, PositionDelete, name_of};
use frazil_base::error::{Result, err};
use frazil_base::schema::project;
use frazil_format::filter::Range;
use frazil_format::manifest::{Content, ContentFile};
use frazil_format::metadata::Table;

const FILE_PATH_ID: i32 = i32::MAX - 101;

/// A delete file, with the changelog step that added it. Outside a changelog the step is 0.
pub(crate) type DeleteAtStep = (usize, Arc<LiveEntry>);

/// The one data file that a position delete file or a deletion vector is for, if it says so.
pub(super) fn only_path(file: &ContentFile) -> Option<&[u8]> {
    let [lower, upper] = path_bounds(file);
    file.referenced_data_file.as_ref().map(String::as_bytes).or(lower.filter(|_| lower == upper))
}

fn path_bounds(file: &ContentFile) -> [Option<&[u8]>; 2] {
    [&file.metrics.lower_bounds, &file.metrics.upper_bounds]
        .map(|all| all.iter().find(|(id, _)| *id == FILE_PATH_ID).map(|(_, bound)| &bound[..]))
}

/// The data files that some shared position delete files are known to name, by those files' paths.
pub(crate) type Named = HashMap<String, Vec<Name>>;

/// Finds the position delete files and deletion vectors that apply to a data file.
#[derive(Default)]
pub(crate) struct Positions {
    by_path: HashMap<Vec<u8>, Vec<DeleteAtStep>>,
    by_scope: HashMap<Vec<u8>, Vec<DeleteAtStep>>,
    /// Shared files whose data files are known.
    by_name: HashMap<Name, Vec<DeleteAtStep>>,
}

impl Positions {
    pub(crate) fn new(deletes: &[DeleteAtStep]) -> Self {
        Self::knowing(deletes, &Named::new())
    }

    pub(crate) fn knowing(deletes: &[DeleteAtStep], named: &Named) -> Self {
        let mut index = Self::default();
        for stepped in
            deletes.iter().filter(|(_, d)| d.entry.file.content == Content::PositionDeletes)
        {
            match only_path(&stepped.1.entry.file) {
                Some(path) => index.by_path.entry(path.into()).or_default().push(stepped.clone()),
                None if let Some(names) = named.get(&stepped.1.entry.file.path) => names
                    .iter()
                    .for_each(|name| index.by_name.entry(*name).or_default().push(stepped.clone())),
                None => index.by_scope.entry(stepped.1.scope()).or_default().push(stepped.clone()),
            }
        }
        index
    }

    /// The position deletes that apply to a data file, each with its changelog step.
    pub(crate) fn of(&self, data: &LiveEntry) -> Result<Vec<(usize, PositionDelete)>> {
        let path = data.entry.file.path.as_bytes();
        let own = self.by_path.get(path).into_iter().flatten().map(|delete| (delete, false));
        let shared =
            self.by_scope.get(&data.scope()).into_iter().flatten().filter(|(_, delete)| {
                let [lower, upper] = path_bounds(&delete.entry.file);
                lower.is_none_or(|lower| lower <= path) && upper.is_none_or(|upper| path <= upper)
            });
        let named = (!self.by_name.is_empty()).then(|| self.by_name.get(&name_of(path))).flatten();
        let named =
            named.into_iter().flatten().filter(|(_, delete)| delete.scope() == data.scope());
        let mut found: Vec<_> =
            own.chain(shared.chain(named).map(|delete| (delete, true))).collect();
        found.retain(|((_, delete), _)| delete.entry.sequence >= data.entry.sequence);
        // A deletion vector includes all earlier position deletes, so delete files count only in
        // the steps before the first vector.
        let vectors =
            found.iter().filter(|((_, delete), _)| delete.entry.file.is_deletion_vector());
        let first_vector = vectors.map(|((step, _), _)| *step).min().unwrap_or(usize::MAX);
        found.retain(|((step, delete), _)| {
            *step < first_vector || delete.entry.file.is_deletion_vector()
        });
        let describe = |((step, delete), shared): (&DeleteAtStep, bool)| {
            let file = &delete.entry.file;
            require_readable(file)?;
            Ok((*step, PositionDelete::of(file, shared)))
        };
        found.into_iter().map(describe).collect()
    }
}

/// Equality delete files with the same key fields and the same scope: one partition, or global.
struct Family<'a> {
    ids: &'a [i32],
    schema: &'a Schema,
    /// By sequence number, each with the range of each key field.
    files: Vec<(&'a DeleteAtStep, Vec<Range>)>,
}

impl Family<'_> {
    fn ranges(&self, file: &ContentFile) -> Vec<Range> {
        let ty = |id: i32| {
            self.schema
                .field_by_id(id)
                .and_then(|f| f.field_type.as_primitive_type())
                .unwrap_or(&PrimitiveType::Uuid)
        };
        let range = |id: &i32| {
            let range = Range::of_file(&file.metrics, *id, ty(*id));
            Range {
                nulls: range.nulls || self.schema.as_struct().field_by_id(*id).is_none(),
                ..range
            }
        };
        self.ids.iter().map(range).collect()
    }
}

/// Puts the equality deletes that any of the data files needs into a group for each key and scope,
/// adds those to `groups`, and returns the group numbers of each data file.
pub(crate) fn group_keys(
    table: &Table,
    deletes: &[DeleteAtStep],
    data: &[Arc<LiveEntry>],

    groups: &mut Vec<EqualityDeleteGroup>,
) -> Result<Vec<Vec<usize>>> {
    let mut families: BTreeMap<_, Vec<&DeleteAtStep>> = BTreeMap::new();
    for stepped @ (_, delete) in
        deletes.iter().filter(|(_, d)| d.entry.file.content == Content::EqualityDeletes)
    {
        let scope = delete.partitioning.active().next().map(|_| delete.scope());
        families.entry((scope, &delete.entry.file.equality_ids)).or_default().push(stepped);
    }
    let mut in_scope: HashMap<_, Vec<usize>> = HashMap::new();
    for (at, file) in data.iter().enumerate().filter(|_| !families.is_empty()) {
        [Some(file.scope()), None]
            .into_iter()
            .for_each(|scope| in_scope.entry(scope).or_default().push(at));
    }
    let mut numbers = vec![Vec::new(); data.len()];
    for ((scope, ids), mut files) in families {
        files.sort_by_key(|(step, file)| (file.entry.sequence, *step, &file.entry.file.path));
        let mut family = Family {
            ids,
            schema: schema_with(table, ids, &files[0].1.entry.file)?,
            files: Vec::new(),
        };
        family.files =
            files.into_iter().map(|file| (file, family.ranges(&file.1.entry.file))).collect();
        let members = in_scope.get(&scope).into_iter().flatten();
        let mut members: Vec<_> = members
            .map(|at| (*at, data[*at].entry.sequence, family.ranges(&data[*at].entry.file)))
            .collect();
        members.sort_by_key(|(_, sequence, _)| *sequence);
        let applies = |((_, delete), keys): &(&DeleteAtStep, Vec<Range>),
                       (_, sequence, rows): &(usize, i64, Vec<Range>)| {
            delete.entry.sequence > *sequence && overlap(keys, rows)
        };
        // `hull` bounds the keys of all data files older than the delete. Where keys only grow, a
        // delete lies outside it, which saves comparing with each file.
        let (mut older, mut hull) =
            (0, members.first().map(|(.., rows)| rows.clone()).unwrap_or_default());
        family.files.retain(|delete @ ((_, file), keys)| {
            while let Some((.., rows)) =
                members.get(older).filter(|(_, sequence, _)| *sequence < file.entry.sequence)
            {
                hull.iter_mut().zip(rows).for_each(|(hull, rows)| hull.widen(rows));
                older += 1;
            }
            overlap(keys, &hull)
                && members[..older].iter().rev().any(|member| applies(delete, member))
        });
        let Some(size) = family.files.iter().map(IndexSize::of).reduce(IndexSize::with) else {
            continue;
        };
        // The same shortcut in the other direction: here `hull` bounds the keys of all newer deletes.
        let mut first = family.files.len();
        hull.clone_from(&family.files[first - 1].1);
        for member @ (at, sequence, rows) in members.iter().rev() {
            while let Some((_, keys)) =
                family.files[..first].last().filter(|((_, it), _)| it.entry.sequence > *sequence)
            {
                hull.iter_mut().zip(keys).for_each(|(hull, keys)| hull.widen(keys));
                first -= 1;
            }
            if overlap(&hull, rows) && family.files[first..].iter().any(|it| applies(it, member)) {
                numbers[*at].push(groups.len());
            }
        }
        groups.push(group(&family, family.files.iter().map(|(file, _)| *file), size)?);
    }
    Ok(numbers)
}

fn overlap(keys: &[Range], rows: &[Range]) -> bool {
    keys.iter().zip(rows).all(|(keys, rows)| keys.overlaps(rows))
}

/// The newest schema that has the key's fields, which may have been dropped since.
fn schema_with<'a>(table: &'a Table, ids: &[i32], file: &ContentFile) -> Result<&'a Schema> {
    let is_key = |schema: &SchemaRef, id: &i32| schema.field_by_id(*id).is_some();
    let fitting = table
        .metadata
        .schemas_iter()
        .filter(|schema| !ids.is_empty() && ids.iter().all(|id| is_key(schema, id)));
    let newest = fitting.max_by_key(|schema| {
        (schema.schema_id() == table.metadata.current_schema_id(), schema.schema_id())
    });
    newest
        .map(AsRef::as_ref)
        .ok_or_else(|| err!(Corrupt, "no schema has the key fields {ids:?} of {}", file.path))
}

fn group<'a>(
    family: &Family,
    files: impl Iterator<Item = &'a DeleteAtStep>,
    size: IndexSize,
) -> Result<EqualityDeleteGroup> {
    let files = files.map(|(step, listed)| {
        let file = &listed.entry.file;
        require_readable(file)?;
        Ok(EqualityDeleteFile {
            path: file.path.clone(),
            size: file.size as u64,
            records: file.records as u64,
            sequence: listed.entry.sequence,
            step: *step,
        })
    });
    let fields = project(family.schema.as_struct().fields(), family.ids);
    Ok(EqualityDeleteGroup {
        ids: family.ids.into(),
        schema: serde_json::to_string(&fields)
            .map_err(|e| err!(Internal, "cannot print a key: {e}"))?,
        files: files.collect::<Result<_>>()?,
        span: size.span(),
        memory: size.memory(),
    })
}
