//! What `check` found, and the formats that it is printed in.

mod github;
mod json;
mod sarif;
mod text;

use std::io::{self, Write};

pub use json::finding as finding_json;
pub use text::write_entries;

use crate::finding::{Finding, Severity};
use crate::manifest::{self, Origin, Position};
use crate::text::counted;

/// A finding, and where it is if its object came from a file.
#[derive(Debug)]
pub struct Entry {
    pub finding: Finding,
    pub position: Option<Position>,
}

impl Entry {
    /// Looks up each finding's field in the object that it was found in.
    pub fn locate(findings: Vec<(Option<&Origin>, Finding)>) -> Vec<Self> {
        let wanted = findings.iter().filter_map(|(origin, finding)| Some(((*origin)?, &finding.field)));
        let mut positions = manifest::locate(&wanted.collect::<Vec<_>>()).into_iter();
        let located = findings.into_iter().map(|(origin, finding)| (finding, origin.and_then(|_| positions.next())));
        located.map(|(finding, position)| Self { finding, position }).collect()
    }
}

/// The result of one run of `check`.
#[derive(Debug)]
pub struct Report<'a> {
    pub entries: Vec<Entry>,
    /// The files that could not be read. They are on standard error already; formats for machines repeat them.
    pub errors: &'a [manifest::Error],
    /// How many objects were checked.
    pub checked: usize,
    /// How many stored ClusterQueues an admin has stopped. That is no finding, and yet they admit nothing.
    pub stopped_queues: usize,
}

/// How to print a report.
#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum ReportFormat {
    /// Each finding with its source line and fix, then a summary
    Text,
    /// One JSON object, with a list of findings
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
}

impl Report<'_> {
    pub fn count(&self, severity: Severity) -> usize {
        self.entries.iter().filter(|entry| entry.finding.severity == severity).count()
    }

    /// Writes the report. The text format always has colours and styles, which `out` drops where they are not wanted.
    pub fn write(&self, format: ReportFormat, out: &mut dyn Write) -> io::Result<()> {
        match format {
            ReportFormat::Text => text::write(self, out),
            ReportFormat::Json => writeln!(out, "{:#}", json::render(self)),
            ReportFormat::Sarif => writeln!(out, "{:#}", sarif::render(self)),
            ReportFormat::Github => github::write(self, out),
        }
    }

    fn summary(&self) -> String {
        let counts = [
            (self.count(Severity::Deny), "error"),
            (self.count(Severity::Warn), "warning"),
            (self.errors.len(), "unreadable input"),
            (self.stopped_queues, "stopped queue"),
        ];
        let found: Vec<_> = counts.iter().filter(|(n, _)| *n > 0).map(|&(n, noun)| counted(n as u64, noun)).collect();
        match (self.checked as u64, found.is_empty()) {
            (0, true) => "Nothing to check: the input has no Kueue object, policy or workload.".to_owned(),
            (checked, true) => format!("Checked {}: no findings.", counted(checked, "object")),
            (checked, false) => format!("Checked {}: {}.", counted(checked, "object"), found.join(", ")),
        }
    }
}

/// Returns the word that compilers, SARIF and GitHub share for a severity.
fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Deny => "error",
        Severity::Warn => "warning",
    }
}

/// Returns a finding as one text that is complete without its source line.
fn standalone(finding: &Finding) -> String {
    let Finding { object, field, message, help, .. } = finding;
    let field = if field.segments().is_empty() { String::new() } else { format!(", {field}") };
    format!("{object}{field}: {message}\nFix: {help}")
}
