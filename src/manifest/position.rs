//! Finds the place in a file that a field path stands for.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::node::{Node, Value};
use super::{Origin, Source, yaml};
use crate::finding::{FieldPath, Segment};

/// JSON may hold a whole cluster on one line. Of a line longer than this, only the field is quoted, up to this much.
const MAX_QUOTED_BYTES: usize = 400;

/// A field's place in a file. A field of several lines is known by its first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Position {
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    /// Characters counted from 1, with the end excluded. Absent on a line too long to quote.
    pub columns: Option<Range<usize>>,
    pub quote: String,
    /// The field's bytes within `quote`.
    pub underline: Range<usize>,
}

/// The position of each wanted field, in the order asked, for one more pass over each file that is named.
///
/// A field that is not written is stood for by the nearest one around it, and the whole object by its name.
pub fn locate(wanted: &[(&Origin, &FieldPath)]) -> Vec<Position> {
    let mut files: HashMap<*const Source, (&Source, HashMap<usize, Vec<_>>)> = HashMap::new();
    let mut spans: Vec<_> = wanted.iter().map(|(origin, _)| origin.offset..origin.offset).collect();
    for ((origin, path), span) in wanted.iter().zip(&mut spans) {
        let (_, objects) = files.entry(Arc::as_ptr(&origin.source)).or_insert_with(|| (&origin.source, HashMap::new()));
        objects.entry(origin.offset).or_default().push((*path, span));
    }
    for (source, mut objects) in files.into_values() {
        // The first pass met the same fault, if there is one, and has reported it.
        let _ = yaml::objects(source.text(), &mut |object| {
            for (path, span) in objects.remove(&object.span.start).unwrap_or_default() {
                *span = field_span(object, path.segments()).unwrap_or_else(|| name_span(object));
            }
        });
    }
    wanted.iter().zip(spans).map(|((origin, _), span)| position(&origin.source, span)).collect()
}

fn field_span(node: &Node<'_>, path: &[Segment]) -> Option<Range<usize>> {
    let (segment, rest) = path.split_first()?;
    let (child, own) = match (segment, &node.value) {
        (Segment::Key(key), Value::Mapping(fields)) => {
            let field = fields.get(key.as_str())?;
            (&field.value, field.key.start..field.value.span.end.max(field.key.end))
        }
        (Segment::Index(index), Value::Sequence(items)) => items.get(*index).map(|item| (item, item.span.clone()))?,
        _ => return None,
    };
    field_span(child, rest).or(Some(own))
}

fn name_span(object: &Node<'_>) -> Range<usize> {
    let name = ["metadata", "name"].map(|key| Segment::Key(key.into()));
    field_span(object, &name).unwrap_or(object.span.clone())
}

fn position(source: &Source, span: Range<usize>) -> Position {
    let text = source.text();
    let line = source.line_range(span.start);
    let start = span.start.min(line.end);
    let end = span.end.min(line.end).min(text.floor_char_boundary(start + MAX_QUOTED_BYTES)).max(start);
    let is_short = line.len() <= MAX_QUOTED_BYTES;
    let quoted = if is_short { line } else { start..end };
    let column = |offset| text.get(quoted.start..offset).unwrap_or_default().chars().count() + 1;
    Position {
        file: source.name().to_owned(),
        line: source.line_number(start),
        columns: is_short.then(|| column(start)..column(end)),
        underline: start - quoted.start..end - quoted.start,
        quote: text.get(quoted).unwrap_or_default().to_owned(),
    }
}
