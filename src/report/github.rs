//! Findings as GitHub Actions workflow commands, one a line, which become annotations on a pull request.

use std::io::{self, Write};

use super::{Entry, Report, level, standalone};
use crate::text::printable;

pub(super) fn write(report: &Report<'_>, out: &mut dyn Write) -> io::Result<()> {
    for error in report.errors {
        let line = error.line.map(|line| format!(",line={line}")).unwrap_or_default();
        writeln!(out, "::error file={}{line}::{}", property(&error.file), data(&error.cause.to_string()))?;
    }
    for Entry { finding, position } in &report.entries {
        write!(out, "::{} ", level(finding.severity))?;
        if let Some(position) = position {
            write!(out, "file={},line={},", property(&position.file), position.line)?;
            if let Some(columns) = position.columns() {
                write!(out, "col={},endColumn={},", columns.start, columns.end)?;
            }
        }
        writeln!(out, "title={}::{}", finding.rule, data(&standalone(finding)))?;
    }
    writeln!(out, "{}", report.summary())
}

/// Escapes the message of a workflow command. A raw line break would let the text start a command of its own.
fn data(text: &str) -> String {
    text.split('\n').map(|line| printable(line).replace('%', "%25")).collect::<Vec<_>>().join("%0A")
}

/// Escapes the value of a workflow command's property, which `:` and `,` would end.
fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
