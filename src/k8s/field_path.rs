//! Paths to the fields of an object.

use std::fmt::{self, Display};

use serde::{Serialize, Serializer};

use super::Name;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    Key(Name),
    Index(usize),
}

/// The path from an object's root to one of its fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldPath(Vec<Segment>);

impl FieldPath {
    /// A path of plain keys, such as `spec.resourceGroups`.
    pub fn new(dotted: &str) -> Self {
        Self::default().keys(dotted)
    }

    /// Appends keys that are separated by dots, such as `metadata.labels`.
    pub fn keys(self, dotted: &str) -> Self {
        dotted.split('.').filter(|key| !key.is_empty()).fold(self, Self::key)
    }

    /// Appends one key, which may itself contain dots.
    pub fn key(mut self, key: &str) -> Self {
        self.0.push(Segment::Key(key.into()));
        self
    }

    pub fn index(mut self, index: usize) -> Self {
        self.0.push(Segment::Index(index));
        self
    }

    /// Appends every segment of `rest`.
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
    /// Writes Kubernetes' notation: `metadata.annotations[flavorguard.dev/ignore]`, `spec.resourceGroups[0]`.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_read_as_kubernetes_writes_them() {
        assert_eq!(FieldPath::new("spec.groups").index(0).key("name").to_string(), "spec.groups[0].name");
        assert_eq!(FieldPath::new("metadata.labels").key("a.b/c").to_string(), "metadata.labels[a.b/c]");
    }
}
