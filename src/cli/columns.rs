//! Aligned columns, bars and figures, for the commands that print machines.

use std::io::{self, Write};

use anstyle::Style;
use comfy_table::{CellAlignment, Table, presets};

use crate::text::{grouped, printable};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

/// Writes `rows` under `header`. A heading that starts with `>` has its column set to the right; an empty header is
/// left out.
pub fn table(out: &mut dyn Write, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> io::Result<()> {
    let headings: Vec<&str> = header.iter().map(|heading| heading.trim_start_matches('>')).collect();
    let headed = headings.iter().any(|heading| !heading.is_empty());
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(headed.then_some(headings));
    table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell).into_owned()).collect::<Vec<_>>()));
    for (column, heading) in table.column_iter_mut().zip(header) {
        column.set_padding((0, 2));
        column.set_cell_alignment(if heading.starts_with('>') { CellAlignment::Right } else { CellAlignment::Left });
    }
    for (index, line) in table.lines().enumerate() {
        let style = if headed && index == 0 { BOLD } else { Style::new() };
        writeln!(out, "{style}{}{style:#}", line.trim_end())?;
    }
    Ok(())
}

/// Draws a bar of `width` cells, filled to `share` of the way.
pub fn bar(share: f64, width: usize) -> String {
    let filled = ((share * width as f64).round() as usize).min(width);
    "█".repeat(filled) + &"░".repeat(width - filled)
}

/// Returns a figure, or a dash where it is unknown.
pub fn or_dash(figure: Option<impl ToString>) -> String {
    figure.map_or("-".to_owned(), |figure| figure.to_string())
}

pub fn score(score: Option<f64>) -> String {
    or_dash(score.map(|score| format!("{score:.1}")))
}

/// Writes mebibytes as gibibytes, to two decimals at most.
pub fn gib(mib: u32) -> String {
    format!("{} GiB", (f64::from(mib) / 10.24).round() / 100.0)
}

/// Writes a price. Cents are enough for large sums, while an hour of a small machine needs four decimals.
pub fn dollars(amount: f64) -> String {
    let cents = (amount * 100.0).round() as u64;
    if amount < 100.0 { format!("${amount:.4}") } else { format!("${}.{:02}", grouped(cents / 100), cents % 100) }
}

/// Writes `value` as indented JSON.
pub fn json(out: &mut dyn Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}
