//! Finds the place in a file that a field path stands for.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::node::{YamlNode, YamlValue};
use super::{Origin, Source, yaml};
use crate::k8s::{FieldPath, Segment};

/// JSON may hold a whole cluster on one line. A line longer than this is not quoted.
const MAX_QUOTED_BYTES: usize = 2000;

/// A field's place in a file. For a field of several lines, this is its first line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Position {
    pub file: String,
    /// Lines are counted from 1.
    pub line: usize,
    /// This is None if the line is too long to quote.
    pub quote: Option<Quote>,
}

/// The line that a field is on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Quote {
    pub text: String,
    /// The field's bytes within `text`.
    pub field: Range<usize>,
}

impl Position {
    /// Returns the field's columns, in characters counted from 1, with the end excluded.
    pub fn columns(&self) -> Option<Range<usize>> {
        let Quote { text, field } = self.quote.as_ref()?;
        let column = |offset| Some(text.get(..offset)?.chars().count() + 1);
        Some(column(field.start)?..column(field.end)?)
    }
}

/// Returns the position of each wanted field, in the order asked. Each file that is involved is parsed once more.
///
/// A field that is not in the file gets the position of its nearest parent that is. A whole object gets that of its
/// name.
pub fn locate(wanted: &[(&Origin, &FieldPath)]) -> Vec<Position> {
    let mut files: HashMap<*const Source, (&Source, HashMap<usize, Vec<_>>)> = HashMap::new();
    let mut spans: Vec<_> = wanted.iter().map(|(origin, _)| origin.offset..origin.offset).collect();
    for ((origin, path), span) in wanted.iter().zip(&mut spans) {
        let (_, objects) = files.entry(Arc::as_ptr(&origin.source)).or_insert_with(|| (&origin.source, HashMap::new()));
        objects.entry(origin.offset).or_default().push((*path, span));
    }
    for (source, mut objects) in files.into_values() {
        // Any fault in the file was already reported when the file was first read.
        let _ = yaml::objects(source.text(), &mut |object| {
            for (path, span) in objects.remove(&object.span.start).unwrap_or_default() {
                *span = field_span(object, path.segments()).unwrap_or_else(|| name_span(object));
            }
        });
    }
    wanted.iter().zip(spans).map(|((origin, _), span)| position(&origin.source, span)).collect()
}

fn field_span(node: &YamlNode<'_>, path: &[Segment]) -> Option<Range<usize>> {
    let (segment, rest) = path.split_first()?;
    let (child, own) = match (segment, &node.value) {
        (Segment::Key(key), YamlValue::Mapping(fields)) => {
            let field = fields.get(key.as_str())?;
            (&field.value, field.key.start..field.value.span.end.max(field.key.end))
        }
        (Segment::Index(index), YamlValue::Sequence(items)) => {
            items.get(*index).map(|item| (item, item.span.clone()))?
        }
        _ => return None,
    };
    field_span(child, rest).or(Some(own))
}

fn name_span(object: &YamlNode<'_>) -> Range<usize> {
    let name = ["metadata", "name"].map(|key| Segment::Key(key.into()));
    field_span(object, &name).unwrap_or(object.span.clone())
}

fn position(source: &Source, span: Range<usize>) -> Position {
    let line = source.line_range(span.start);
    let within = |offset: usize| offset.clamp(line.start, line.end) - line.start;
    let text = source.text().get(line.clone()).filter(|text| text.len() <= MAX_QUOTED_BYTES);
    let quote = text.map(|text| Quote { text: text.to_owned(), field: within(span.start)..within(span.end) });
    Position { file: source.name().to_owned(), line: source.line_number(span.start), quote }
}
