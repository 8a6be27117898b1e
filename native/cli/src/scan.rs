//! `scan`: a table's rows as aligned text, CSV or JSON lines.

use std::io::{self, Write};

use arrow_array::ArrayRef;
use frazil_base::definition::{Field, Kind};
use frazil_base::display;
use frazil_catalog::TableHandle;
use frazil_table::query::Query;

use crate::arguments::{Format, Scan};
use crate::exit::Result;
use crate::text;

const TABLE_ROWS: usize = 50;

pub(crate) fn scan(
    table: &TableHandle,
    arguments: Scan,
    json: bool,
    out: &mut impl Write,
) -> Result<()> {
    let options = [
        ("snapshot-id", arguments.snapshot_id.map(|id| id.to_string())),
        ("as-of-timestamp", arguments.as_of.map(|moment| moment.millis().to_string())),
        ("branch", arguments.branch),
        ("tag", arguments.tag),
    ];
    let options =
        options.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect();
    let mut query = Query::new(table, &arguments.columns, arguments.r#where.as_deref(), options)?;
    let fields = query.columns().to_vec();
    let format = arguments.format.unwrap_or(if json { Format::Json } else { Format::Table });
    let limit =
        arguments.limit.unwrap_or(if format == Format::Table { TABLE_ROWS } else { usize::MAX });
    let names: Vec<_> = fields.iter().map(|field| field.name.clone()).collect();
    match format {
        Format::Json => {
            let mut line = String::new();
            each_row(&mut query, limit, |columns, row| {
                line.clear();
                display::object(&mut line, &fields, columns, row);
                writeln!(out, "{line}")
            })?;
        }
        Format::Csv => {
            let mut csv = csv::Writer::from_writer(out);
            csv.write_record(names).map_err(unwrapped)?;
            each_row(&mut query, limit, |columns, row| {
                csv.write_record(cells(&fields, columns, row, "")).map_err(unwrapped)
            })?;
            csv.flush()?;
        }
        Format::Table => {
            let mut rows = vec![names];
            let has_more = each_row(&mut query, limit, |columns, row| {
                rows.push(cells(&fields, columns, row, "NULL"));
                Ok(())
            })?;
            let is_number = |at: usize| {
                matches!(
                    fields[at].ty.kind,
                    Kind::Int | Kind::Long | Kind::Float | Kind::Double | Kind::Decimal
                )
            };
            text::columns(out, "", &rows, is_number)?;
            if has_more && arguments.limit.is_none() {
                out.flush()?;
                eprintln!("These are the first {limit} rows. --limit or --format csv gives more.");
            }
        }
    }
    Ok(())
}

/// Keeps a closed pipe recognisable.
fn unwrapped(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

fn cells(fields: &[Field], columns: &[ArrayRef], row: usize, null: &str) -> Vec<String> {
    fields
        .iter()
        .zip(columns)
        .map(|(field, column)| display::text(&field.ty, column, row).unwrap_or(null.into()))
        .collect()
}

/// Returns whether there are more rows than the limit.
fn each_row(
    query: &mut Query,
    mut left: usize,
    mut visit: impl FnMut(&[ArrayRef], usize) -> io::Result<()>,
) -> Result<bool> {
    while let Some(columns) = query.next_rows()? {
        let rows = columns.first().map_or(0, |column| column.len());
        (0..rows.min(left)).try_for_each(|row| visit(&columns, row))?;
        if rows > left {
            return Ok(true);
        }
        left -= rows;
    }
    Ok(false)
}
