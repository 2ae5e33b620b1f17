//! The command line: one file a command, and the exit status that they share.

use std::process::ExitCode;

/// Runs the command named by the process's arguments.
pub fn run() -> ExitCode {
    ExitCode::SUCCESS
}
