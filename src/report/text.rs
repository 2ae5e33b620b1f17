//! Findings for people: the message, the source line with the field underlined, and the fix.

use std::collections::BTreeSet;
use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstyle::Style;

use super::{Entry, Report};
use crate::finding::Severity;
use crate::manifest::Position;
use crate::text::printable;

pub(super) fn write(report: &Report<'_>, out: &mut dyn Write) -> io::Result<()> {
    write_entries(&report.entries, out)?;
    let bold = Style::new().bold();
    writeln!(out, "{bold}{}{bold:#}", report.summary())?;
    let rules: BTreeSet<_> = report.entries.iter().map(|entry| entry.finding.rule).collect();
    match rules.first() {
        Some(rule) => writeln!(out, "To read about a rule: flavorguard rules {rule}"),
        None => Ok(()),
    }
}

/// Writes the findings without a summary, for a command whose own output is something else.
pub fn write_entries(entries: &[Entry], out: &mut dyn Write) -> io::Result<()> {
    entries.iter().try_for_each(|entry| writeln!(out, "{}\n", Renderer::styled().render(&[group(entry)])))
}

fn group(Entry { finding, position }: &Entry) -> Group<'_> {
    let level = match finding.severity {
        Severity::Deny => Level::ERROR,
        Severity::Warn => Level::WARNING,
    };
    let title = printable(&format!("{}: {}", finding.object, finding.message)).into_owned();
    let field = printable(&finding.field.to_string()).into_owned();
    let group = Group::with_title(level.primary_title(title).id(finding.rule));
    let group = match position {
        Some(Position { file, line, quote: Some(quote) }) => {
            let underline = AnnotationKind::Primary.span(quote.field.clone()).label(field);
            let snippet = Snippet::source(blank_controls(&quote.text)).line_start(*line);
            group.element(snippet.path(printable(file)).annotation(underline))
        }
        Some(position) => group
            .element(Origin::path(printable(&position.file)).line(position.line))
            .element(Level::NOTE.with_name("field").message(field)),
        None if field.is_empty() => group.element(Origin::path("in the cluster")),
        None => group.element(Origin::path(format!("in the cluster, at {field}"))),
    };
    group.element(Level::HELP.with_name("fix").message(&finding.help))
}

/// Replaces control characters with question marks, one for each byte, so that the offsets of the underline stay right.
fn blank_controls(line: &str) -> String {
    let mut shown = String::with_capacity(line.len());
    for character in line.chars() {
        if character.is_control() && character != '\t' {
            shown.extend(std::iter::repeat_n('?', character.len_utf8()));
        } else {
            shown.push(character);
        }
    }
    shown
}
