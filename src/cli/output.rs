//! Printing, for commands whose exit status is a verdict.

use std::io::{self, BufWriter, ErrorKind, Write};

use crate::text::printable;

/// Styles are kept on a terminal only, and `NO_COLOR` and `CLICOLOR_FORCE` are honoured. A reader that stops early,
/// such as `head`, is no error, and leaves the verdict as it is.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(anstream::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// One line on standard error.
pub fn say(level: &str, message: impl ToString) {
    // With standard error closed, there is nowhere left to complain.
    let _ = writeln!(std::io::stderr(), "{level}: {}", printable(&message.to_string()));
}
