//! Standard output for commands whose exit status is a verdict.

use std::io::{self, BufWriter, ErrorKind, Write};

/// Styles are kept on a terminal only, and `NO_COLOR` and `CLICOLOR_FORCE` are honoured. A reader that stops early,
/// such as `head`, is no error, and leaves the verdict as it is.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(anstream::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}
