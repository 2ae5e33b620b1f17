//! Runs the binary from the repository's root, as a user would.

use std::fmt;

use assert_cmd::Command;
use serde_json::Value;

/// How a run ended. It displays as a transcript, for snapshots.
#[derive(Debug, PartialEq)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// With no colour settings and no cluster, whatever the environment has.
pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_flavorguard"));
    command.current_dir(env!("CARGO_MANIFEST_DIR")).env_clear().env("KUBECONFIG", "no-such-kubeconfig");
    command
}

/// `args` is split at spaces.
pub fn run(args: &str) -> Run {
    pipe(args, "")
}

pub fn pipe(args: &str, stdin: impl Into<Vec<u8>>) -> Run {
    Run::of(command().args(args.split_whitespace()).write_stdin(stdin))
}

/// A file's text, from the repository's root.
pub fn read(path: &str) -> String {
    std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            status: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in:\n{self}"))
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}[exit status {}]", self.stderr, self.stdout, self.status)
    }
}
