//! Finds the files that the paths stand for, and holds the text of each.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use walkdir::WalkDir;

use super::{Cause, Error, MAX_FILE_BYTES};

const STDIN: &str = "-";

/// Returns the files under `paths`, each once: in the order given, and by name within a folder.
pub(super) fn files(paths: &[PathBuf]) -> Vec<Result<PathBuf, Error>> {
    let mut files = Vec::new();
    for path in paths {
        if path == STDIN || !path.is_dir() {
            files.push(Ok(path.clone()));
            continue;
        }
        let before = files.len();
        files.extend(walk(path));
        if files.len() == before {
            files.push(Err(whole_file_error(path, Cause::EmptyFolder)));
        }
    }
    let mut seen = HashSet::new();
    files.retain(|file| file.as_ref().map_or(true, |path| seen.insert(path.canonicalize().unwrap_or(path.clone()))));
    files
}

/// Returns the manifests in a folder and its subfolders. Hidden entries are left out: `.git`, editors' backups, and the
/// second copy that a ConfigMap volume has in `..data`.
fn walk(folder: &Path) -> impl Iterator<Item = Result<PathBuf, Error>> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    entries.filter_entry(|entry| entry.depth() == 0 || !entry.is_hidden()).filter_map(move |entry| match entry {
        Ok(entry) => (is_manifest(entry.path()) && !entry.path().is_dir()).then(|| Ok(entry.into_path())),
        Err(error) => {
            let path = error.path().unwrap_or(folder).to_owned();
            Some(Err(whole_file_error(&path, io::Error::from(error).into())))
        }
    })
}

fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|found| ["yaml", "yml", "json"].iter().any(|known| found.eq_ignore_ascii_case(known)))
}

/// Returns a path as messages show it. A leading `./` is dropped, because code-scanning services would not match such
/// a path with the repository's files.
fn display_name(path: &Path) -> String {
    if path == STDIN {
        return "<stdin>".to_owned();
    }
    match path.strip_prefix(".") {
        Ok(rest) if rest != "" => rest.display().to_string(),
        _ => path.display().to_string(),
    }
}

fn whole_file_error(path: &Path, cause: Cause) -> Error {
    Error { file: display_name(path), line: None, cause }
}

fn read_bytes(path: &Path) -> Result<Vec<u8>, Cause> {
    let limit = MAX_FILE_BYTES as u64;
    let mut bytes = Vec::new();
    if path == STDIN {
        io::stdin().take(limit + 1).read_to_end(&mut bytes)?;
    } else {
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        if length > limit {
            return Err(Cause::FileTooLarge);
        }
        bytes.reserve_exact(length as usize);
        file.take(limit + 1).read_to_end(&mut bytes)?;
    }
    if bytes.len() > MAX_FILE_BYTES { Err(Cause::FileTooLarge) } else { Ok(bytes) }
}

/// Whether `text` has what Helm, Jinja or `envsubst` would replace with a value.
pub fn has_placeholder(text: &str) -> bool {
    text.contains("{{") || text.contains("${")
}

/// The text of one file.
#[derive(Debug)]
pub struct Source {
    name: String,
    text: String,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = read_bytes(path).map_err(|cause| whole_file_error(path, cause))?;
        Self::decode(display_name(path), &bytes)
    }

    /// Reads UTF-8, or what a byte-order mark announces.
    pub fn decode(name: String, bytes: &[u8]) -> Result<Self, Error> {
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        // Files that were joined into one stream may each start with a byte-order mark.
        let text = text.replace("\n\u{feff}", "\n");
        // A YAML parser takes NUL for the end of its input, and would drop the rest in silence.
        let unreadable = if malformed { text.find(char::REPLACEMENT_CHARACTER) } else { text.find('\0') };
        let source = Self { name, text, line_starts: OnceLock::new() };
        match unreadable {
            Some(offset) => Err(source.error_at(offset, Cause::Encoding)),
            None => Ok(source),
        }
    }

    /// The path as the user gave it, or `<stdin>`.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let bytes = self.text.as_bytes();
            let breaks = self.text.match_indices(['\n', '\r']);
            let ends = breaks.filter(|&(at, found)| found == "\n" || bytes.get(at + 1) != Some(&b'\n'));
            std::iter::once(0).chain(ends.map(|(at, _)| at + 1)).collect()
        })
    }

    /// The line that holds a byte, counted from 1.
    pub fn line_number(&self, offset: usize) -> usize {
        self.line_starts().partition_point(|&start| start <= offset)
    }

    /// The bytes of the line that holds a byte, without its ending.
    pub(super) fn line_range(&self, offset: usize) -> Range<usize> {
        let (starts, number) = (self.line_starts(), self.line_number(offset));
        let start = starts.get(number - 1).copied().unwrap_or_default();
        let end = starts.get(number).copied().unwrap_or(self.text.len());
        start..start + self.text.get(start..end).unwrap_or_default().trim_end_matches(['\n', '\r']).len()
    }

    pub(super) fn error_at(&self, offset: usize, cause: Cause) -> Error {
        let (offset, cause) = match (&cause, self.template_near(offset)) {
            (Cause::Syntax(_) | Cause::OnlyKubectlReads(_), Some(template)) => (template, Cause::Template),
            (Cause::Syntax(_), None) => {
                self.no_break_space_near(offset).map_or((offset, cause), |line| (line, Cause::NoBreakSpace))
            }
            _ => (offset, cause),
        };
        Error { file: self.name.clone(), line: Some(self.line_number(offset)), cause }
    }

    /// Finds a line whose no-break space would explain a syntax error at `offset`, because it stands in the indentation,
    /// after a list's dash or after the key's colon. A parser may notice only on the line after it.
    fn no_break_space_near(&self, offset: usize) -> Option<usize> {
        let is_misplaced = |start: &usize| {
            let line = self.text.get(self.line_range(*start)).unwrap_or_default();
            let after_key = line.split_once(':').map_or("", |(_, value)| value);
            line.trim_start_matches([' ', '-']).starts_with('\u{a0}') || after_key.starts_with('\u{a0}')
        };
        let up_to_error = self.line_starts().get(..self.line_number(offset))?;
        up_to_error.iter().rev().take(2).copied().find(is_misplaced)
    }

    /// Finds template syntax that would explain a syntax error at `offset`: a placeholder on the same line, or a
    /// control line such as `{{- if }}` anywhere above, since a parser often fails only some lines after a control
    /// line.
    fn template_near(&self, offset: usize) -> Option<usize> {
        let line_at = |offset| self.text.get(self.line_range(offset)).unwrap_or_default();
        let is_control = |line: &str| ["{{", "{%", "%{"].iter().any(|mark| line.trim_start().starts_with(mark));
        let mut above = self.line_starts().iter().copied().take_while(|&start| start <= offset);
        let control = above.find(|&start| is_control(line_at(start)));
        control.or_else(|| has_placeholder(line_at(offset)).then_some(offset))
    }
}
