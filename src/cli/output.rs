//! Printing to standard output and standard error.

use std::io::{self, BufWriter, ErrorKind, Write};

use crate::input::{Notice, Notices};
use crate::text::printable;

/// Writes to standard output. Styles are kept on a terminal only, and `NO_COLOR` and `CLICOLOR_FORCE` are honoured.
/// A reader that stops early, such as `head`, is no error, so that the exit status still gives the verdict.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(anstream::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// Writes one line to standard error.
pub fn say(level: &str, message: impl ToString) {
    // With standard error closed, there is nowhere left to complain.
    let _ = writeln!(std::io::stderr(), "{level}: {}", printable(&message.to_string()));
}

/// Runs `work`, and writes its notices to standard error whether it succeeds or fails.
pub fn with_notices<T>(work: impl FnOnce(&mut Notices) -> T) -> T {
    let mut notices = Notices::default();
    let result = work(&mut notices);
    for notice in notices.0 {
        match notice {
            Notice::Note(text) => say("note", text),
            Notice::Warning(text) => say("warning", text),
            Notice::Error(text) => say("error", text),
        }
    }
    result
}
