//! Text that is safe and aligned on a terminal.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

/// Escapes what a terminal would act on: control characters, and those that reorder or break lines.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                escaped.extend(character.escape_unicode())
            }
            _ if character.is_control() => escaped.extend(character.escape_default()),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Prints rows in columns. `right` says which are aligned to the right.
pub(crate) fn columns(
    out: &mut impl Write,
    indent: &str,
    rows: &[Vec<String>],
    right: impl Fn(usize) -> bool,
) -> io::Result<()> {
    let rows: Vec<Vec<_>> =
        rows.iter().map(|row| row.iter().map(|cell| escape(cell)).collect()).collect();
    let width = |at: usize| rows.iter().map(|row| row[at].width()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    for row in &rows {
        let cells = row.iter().zip(&widths).enumerate().map(|(at, (cell, width))| {
            let padding = " ".repeat(width - cell.width());
            if right(at) { padding + cell } else { format!("{cell}{padding}") }
        });
        writeln!(out, "{indent}{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}
