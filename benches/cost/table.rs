//! The results, as a Markdown table.

use std::fmt;

#[derive(Default)]
pub struct Table(Vec<[String; 4]>);

impl Table {
    /// A figure that has a target. `detail` gives what it was worked out from.
    pub fn at_most(&mut self, measure: &str, value: f64, target: f64, unit: &str, detail: String) {
        let verdict = if value <= target { "" } else { ", **missed**" };
        let digits = if value < 10.0 { 2 } else { 1 };
        self.0.push([measure.into(), format!("{value:.digits$}{unit}"), format!("{target}{unit}{verdict}"), detail]);
    }

    /// A figure that is only reported.
    pub fn report(&mut self, measure: &str, value: String, detail: String) {
        self.0.push([measure.into(), value, String::new(), detail]);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let head = ["Measure", "Result", "At most", "From"].map(String::from);
        let width = |column: usize| self.0.iter().chain([&head]).map(|row| row[column].chars().count()).max();
        let widths: [usize; 4] = std::array::from_fn(|column| width(column).unwrap_or_default());
        for row in [&head, &widths.map(|width| "-".repeat(width))].into_iter().chain(&self.0) {
            row.iter().zip(widths).try_for_each(|(cell, width)| write!(f, "| {cell:width$} "))?;
            writeln!(f, "|")?;
        }
        Ok(())
    }
}

/// A count with a comma before its last three digits, if it has more.
pub fn grouped(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}
