//! kubectl, as a user runs it, and assertions on what it prints.

use std::{
    ffi::OsStr,
    fmt,
    io::{Seek, Write},
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;

use super::{Sandbox, eventually, tool, tries_at_a_write};

/// The API server's words for a write that has used up its 34 seconds.
const OUT_OF_TIME: &str = "request did not complete within requested timeout";

#[derive(Clone)]
pub struct Kubectl {
    kubeconfig: PathBuf,
    cache: PathBuf,
    namespace: Option<String>,
}

impl Kubectl {
    pub fn new(kubeconfig: PathBuf, sandbox: &Sandbox) -> Self {
        Self { kubeconfig, cache: sandbox.path("kubectl-cache"), namespace: None }
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self.clone() }
    }

    /// The variables that lead kubectl to this cluster, and away from the user's own files.
    pub fn environment(&self) -> [(&str, &OsStr); 3] {
        [("KUBECONFIG", self.kubeconfig.as_ref()), ("KUBECACHEDIR", self.cache.as_ref()), ("KUBERC", "off".as_ref())]
    }

    /// A command with only the cluster and namespace set, for arguments that hold spaces.
    pub fn command(&self) -> Command {
        let mut command = Command::new(tool("kubectl"));
        command.envs(self.environment());
        command.args(self.namespace.iter().flat_map(|namespace| ["--namespace", namespace]));
        command
    }

    /// Runs kubectl with `args`, split at spaces.
    pub fn run(&self, args: &str) -> Outcome {
        patiently(args, || Outcome::of(self.command().args(args.split_whitespace())))
    }

    /// Runs `kubectl ARGS -f -` on YAML or JSON.
    pub fn pipe(&self, args: &str, input: impl fmt::Display) -> Outcome {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.to_string().as_bytes()).unwrap();
        patiently(args, || {
            file.rewind().unwrap();
            Outcome::of(self.command().args(args.split_whitespace()).args(["-f", "-"]).stdin(file.try_clone().unwrap()))
        })
    }

    pub fn apply(&self, input: impl fmt::Display) -> Outcome {
        self.pipe("apply", input)
    }

    /// A JSON Patch if `patch` is a list, else a merge patch. `what` may carry flags.
    pub fn patch(&self, what: &str, patch: &Value) -> Outcome {
        let kind = if patch.is_array() { "--type=json" } else { "--type=merge" };
        let patch = [kind, "-p", &patch.to_string()].map(str::to_owned);
        patiently("patch", || Outcome::of(self.command().arg("patch").args(what.split_whitespace()).args(&patch)))
    }

    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        self.run(&format!("get {what} -o json")).json()
    }
}

/// Runs the kubectl command that has these `args`, and repeats it if a slow cluster misses a fixed time limit.
#[track_caller]
fn patiently(args: &str, mut run: impl FnMut() -> Outcome) -> Outcome {
    let is_apply = args.split_whitespace().next() == Some("apply");
    Outcome::with_more_time(tries_at_a_write(), is_apply, || once_connected(&mut run))
}

/// Repeats a command that could not connect. kubectl gives the TLS handshake a fixed ten seconds, which a slow cluster
/// can miss. Nothing is repeated once kubectl has done any of its work.
#[track_caller]
fn once_connected(mut run: impl FnMut() -> Outcome) -> Outcome {
    eventually("kubectl to connect", || match run() {
        outcome if !outcome.success && outcome.stdout.is_empty() && never_connected(&outcome) => {
            Err(outcome.to_string())
        }
        outcome => Ok(outcome),
    })
}

/// The API server words its own failure to reach a webhook alike, and that is a result which a test must see.
fn never_connected(outcome: &Outcome) -> bool {
    outcome.stderr.contains("TLS handshake timeout") && !outcome.lacks_a_webhook()
}

/// How a command ended.
#[must_use = "assert that it was accepted or refused"]
pub struct Outcome {
    command: String,
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

/// What a command printed, once its verdict has been asserted.
pub struct Printed(Outcome);

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("could not run {command:?}: {error}"));
        let words = [command.get_program()].into_iter().chain(command.get_args());
        Self {
            command: words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" "),
            success: output.status.success(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    /// Runs a command up to `tries` times, for as long as the API server answers that it ran out of time. A command
    /// that has done some of its work is run again only if it `is_idempotent`.
    pub fn with_more_time(tries: u32, is_idempotent: bool, mut run: impl FnMut() -> Self) -> Self {
        for _ in 1..tries {
            let outcome = run();
            if !outcome.ran_out_of_time() || !(is_idempotent || outcome.stdout.is_empty()) {
                return outcome;
            }
            eprintln!("The API server ran out of time, so this is run again: {}", outcome.command);
        }
        run()
    }

    /// Whether the API server gave up on a write at its own time limit.
    fn ran_out_of_time(&self) -> bool {
        !self.success && !self.lacks_a_webhook() && self.stderr.contains(OUT_OF_TIME)
    }

    /// Whether the API server could not get an answer from a webhook.
    pub fn lacks_a_webhook(&self) -> bool {
        self.stderr.contains("failed calling webhook")
    }

    #[track_caller]
    pub fn accepted(self) -> Printed {
        assert!(self.success, "expected success from {self}");
        Printed(self)
    }

    /// Refused by a verdict, and not because a webhook could not be reached or the API server ran out of time.
    #[track_caller]
    pub fn refused(self) -> Printed {
        assert!(!self.success && !self.lacks_a_webhook() && !self.ran_out_of_time(), "expected a refusal from {self}");
        Printed(self)
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.accepted().stdout).unwrap()
    }

    /// For [`super::eventually`].
    pub fn result(self) -> Result<String, String> {
        if self.success { Ok(self.stdout) } else { Err(self.to_string()) }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`, which printed:\n{}{}", self.command, self.stderr, self.stdout)
    }
}

impl Printed {
    /// Every phrase is among the warnings and errors.
    #[track_caller]
    pub fn saying(self, phrases: &[&str]) -> Self {
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "expected {phrase:?} from {}", self.0);
        }
        self
    }

    #[track_caller]
    pub fn not_saying(self, phrase: &str) -> Self {
        assert!(!self.stderr.contains(phrase), "did not expect {phrase:?} from {}", self.0);
        self
    }
}

impl std::ops::Deref for Printed {
    type Target = Outcome;

    fn deref(&self) -> &Outcome {
        &self.0
    }
}
