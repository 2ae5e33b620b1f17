//! Findings, the fields that they point at, and the small pieces of wording that they share.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};

use serde::{Serialize, Serializer};

use crate::selector::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Warn,
    Deny,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Warn => "warn",
            Self::Deny => "deny",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct ObjectRef {
    pub kind: Name,
    pub namespace: Option<Name>,
    pub name: Name,
}

impl Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    Key(Name),
    Index(usize),
}

/// The way from an object's root to one of its fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldPath(Vec<Segment>);

impl FieldPath {
    /// A path of plain keys, such as `spec.resourceGroups`.
    pub fn new(dotted: &str) -> Self {
        Self::default().keys(dotted)
    }

    /// Goes down by plain keys, such as `metadata.labels`.
    pub fn keys(self, dotted: &str) -> Self {
        dotted.split('.').filter(|key| !key.is_empty()).fold(self, Self::key)
    }

    /// Goes down by one key, which may hold dots.
    pub fn key(mut self, key: &str) -> Self {
        self.0.push(Segment::Key(key.into()));
        self
    }

    pub fn index(mut self, index: usize) -> Self {
        self.0.push(Segment::Index(index));
        self
    }

    /// Goes down by all of `rest`.
    pub fn join(mut self, rest: Self) -> Self {
        self.0.extend(rest.0);
        self
    }

    pub fn segments(&self) -> &[Segment] {
        &self.0
    }
}

impl From<&serde_path_to_error::Path> for FieldPath {
    fn from(path: &serde_path_to_error::Path) -> Self {
        path.iter().fold(Self::default(), |path, segment| match segment {
            serde_path_to_error::Segment::Seq { index } => path.index(*index),
            serde_path_to_error::Segment::Map { key } => path.key(key),
            _ => path,
        })
    }
}

impl Display for FieldPath {
    /// Kubernetes' notation: `metadata.annotations[flavorguard.dev/ignore]`, `spec.resourceGroups[0]`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Key(key) if key.contains(['.', '/']) => write!(f, "[{key}]")?,
                Segment::Key(key) if depth == 0 => f.write_str(key)?,
                Segment::Key(key) => write!(f, ".{key}")?,
            }
        }
        Ok(())
    }
}

impl Serialize for FieldPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// One fault in one object. Its texts hold no control characters, but for the line breaks in `help`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    pub object: ObjectRef,
    pub field: FieldPath,
    /// What is wrong and what will happen to jobs, on one line, without a closing full stop.
    pub message: String,
    /// The fix. Its first line is enough alone; any further lines are an example.
    pub help: String,
    /// The flavors, resources or cohorts involved.
    #[serde(skip)]
    pub names: Vec<Name>,
}

impl Finding {
    /// What makes it the same finding after an edit that moves its field or changes its figures.
    pub fn identity(&self) -> (&'static str, &ObjectRef, &[Name]) {
        (self.rule, &self.object, &self.names)
    }
}

/// Text with its control and direction-changing characters escaped, so that it is safe on one line of any output.
pub fn printable(text: &str) -> Cow<'_, str> {
    let unsafe_char = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) || !text.contains(unsafe_char) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if unsafe_char(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

/// At most `limit` characters of `text`, with an ellipsis where it was cut.
pub fn shortened(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}...", &text[..end]).into(),
        None => text.into(),
    }
}

/// `a`, `a and b`, or `a, b and c`; past eight items, how many more there are.
pub fn listed<T: Display>(items: impl IntoIterator<Item = T>, conjunction: &str) -> String {
    const SHOWN: usize = 8;
    let items: Vec<T> = items.into_iter().collect();
    let mut text = String::new();
    for (index, item) in items.iter().enumerate().take(SHOWN + 1) {
        let _ = match index {
            0 => write!(text, "{item}"),
            _ if index + 1 == items.len() => write!(text, " {conjunction} {item}"),
            SHOWN => write!(text, " {conjunction} {} more", items.len() - SHOWN),
            _ => write!(text, ", {item}"),
        };
    }
    text
}

/// The candidate that `typed` is most likely a slip for, if any is close.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = shortened(typed, 300).to_lowercase();
    let allowed = (typed.len() / 3).clamp(1, 4);
    let near = candidates.into_iter().filter(|candidate| candidate.len().abs_diff(typed.len()) <= allowed);
    let scored = near.map(|candidate| {
        let lower = candidate.to_lowercase();
        // `l` and `1` for `i` are the slips that machine names invite.
        let lookalike = lower.replace(['l', '1'], "i") == typed.replace(['l', '1'], "i");
        let prefix = lower.bytes().zip(typed.bytes()).take_while(|(a, b)| a == b).count();
        ((strsim::osa_distance(&typed, &lower), !lookalike, std::cmp::Reverse(prefix)), candidate)
    });
    scored.filter(|((distance, ..), _)| *distance <= allowed).min_by_key(|(rank, _)| *rank).map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_read_as_kubernetes_writes_them() {
        assert_eq!(FieldPath::new("spec.groups").index(0).key("name").to_string(), "spec.groups[0].name");
        assert_eq!(FieldPath::new("metadata.labels").key("a.b/c").to_string(), "metadata.labels[a.b/c]");
    }

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(printable("a\n\u{1b}[2J\u{202e}é"), "a\\n\\u{1b}[2J\\u{202e}é");
    }

    #[test]
    fn long_lists_are_cut() {
        assert_eq!(listed(1..=3, "or"), "1, 2 or 3");
        assert_eq!(listed(1..=9, "and"), "1, 2, 3, 4, 5, 6, 7, 8 and 9");
        assert_eq!(listed(1..=20, "and"), "1, 2, 3, 4, 5, 6, 7, 8 and 12 more");
    }

    #[test]
    fn the_likeliest_slip_is_suggested() {
        assert_eq!(closest("c6l", ["c5", "c6a", "c6i"]), Some("c6i"));
        assert_eq!(closest("reserch", ["prod", "research"]), Some("research"));
        assert_eq!(closest("gpu", ["cpu-pool", "spot"]), None);
    }
}
