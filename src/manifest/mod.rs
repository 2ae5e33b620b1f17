//! Kubernetes objects from files, folders and standard input, read as kubectl reads them.
//!
//! Objects are handed over one at a time as JSON text, the items of a `List` too, so that memory follows the size of
//! the file and not of its tree. No positions are kept: the few that a report needs come from a second pass.

mod node;
mod position;
mod scalar;
mod source;
#[cfg(test)]
mod tests;
mod write;
mod yaml;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use smol_str::SmolStr;

pub use position::{Position, locate};
pub use source::{Source, has_placeholder};
pub use write::to_yaml;

const MIB: usize = 1 << 20;
/// The largest file that is read. A dump of 5,000 Nodes, the most that Kubernetes supports, is about a fifth of this.
const MAX_FILE_BYTES: usize = 512 * MIB;
/// The largest object that is read, with its aliases expanded. The API server itself takes only 3 MiB.
const MAX_OBJECT_BYTES: usize = 16 * MIB;
/// What aliases may add to one file, over all of its objects.
const MAX_ALIAS_BYTES: usize = 128 * MIB;
/// The deepest nesting that is read. It is below serde_json's limit of 128, so that every object's JSON can be parsed.
const MAX_DEPTH: usize = 100;

/// One object of the input.
#[derive(Debug, Clone)]
pub struct Document {
    /// This is empty if the object has no `apiVersion`.
    pub api_version: SmolStr,
    pub kind: SmolStr,
    pub json: String,
    pub origin: Origin,
}

/// Where an object was written. An origin keeps the whole file's text alive.
#[derive(Debug, Clone)]
pub struct Origin {
    pub source: Arc<Source>,
    /// The byte at which the object starts, which identifies it within the file.
    offset: usize,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.source.name(), self.source.line_number(self.offset))
    }
}

/// A file that could not be read to its end.
#[derive(Debug, thiserror::Error)]
#[error("{file}{}: {cause}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct Error {
    pub file: String,
    pub line: Option<usize>,
    pub cause: Cause,
}

/// Why a file could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("this folder has no .yaml, .yml or .json file")]
    EmptyFolder,
    #[error("this is neither UTF-8 nor UTF-16 with a byte-order mark; save the file as UTF-8")]
    Encoding,
    #[error("invalid YAML or JSON: {0}")]
    Syntax(String),
    #[error("{0}; YAML requires that, although kubectl does not")]
    OnlyKubectlReads(&'static str),
    #[error("this is an unrendered template; render it first, as in `helm template CHART | flavorguard check -`")]
    Template,
    #[error(
        "this line has a no-break space (U+00A0), which looks like a space and which YAML does not take for one. \
         It often comes with text that is copied from a web page; replace it with an ordinary space"
    )]
    NoBreakSpace,
    #[error("`kind` is set twice, so one object would replace the other; put a line with `---` between them")]
    MissingSeparator,
    #[error("the input is over the limit of {} MiB; split it into several files", MAX_FILE_BYTES / MIB)]
    FileTooLarge,
    #[error("an object is over the limit of {} MiB, with its aliases expanded", MAX_OBJECT_BYTES / MIB)]
    ObjectTooLarge,
    #[error("aliases add more than the limit of {} MiB to this file", MAX_ALIAS_BYTES / MIB)]
    TooManyAliases,
    #[error("an object is nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
}

/// Passes each object under `paths` to `each`, in order. A path is a file, a folder or `-` for standard input.
///
/// Documents with no `kind`, such as a chart's values, are skipped. A fault ends the reading of its own file only,
/// and the objects before it have been passed on.
#[must_use]
pub fn read(paths: &[PathBuf], mut each: impl FnMut(Document)) -> Vec<Error> {
    let mut read_file = |file: Result<PathBuf, Error>| parse(Source::read(&file?)?, &mut each);
    source::files(paths).into_iter().filter_map(|file| read_file(file).err()).collect()
}

/// Passes each object of one text to `each`, in order.
pub fn parse(source: Source, mut each: impl FnMut(Document)) -> Result<(), Error> {
    let source = Arc::new(source);
    yaml::objects(source.text(), &mut |object| {
        // What remains of a list, once its items have been passed on, is no object.
        let Some(kind) = object.text_at("kind").filter(|kind| !kind.ends_with("List")) else { return };
        each(Document {
            api_version: object.text_at("apiVersion").unwrap_or_default().into(),
            kind: kind.into(),
            json: object.to_json(),
            origin: Origin { source: Arc::clone(&source), offset: object.span.start },
        });
    })
    .map_err(|fault| source.error_at(fault.offset, fault.cause))
}
