//! What the harness does with a command whose write reached the API server's fixed time limit.

use std::process::Command;

use crate::harness::Outcome;

const LATE: &str = "Error from server (Timeout): Timeout: request did not complete within requested timeout - context deadline exceeded";
const NO_WEBHOOK: &str = r#"Internal error occurred: failed calling webhook "queues.flavorguard.dev""#;

/// Runs a command that prints these two texts and fails.
fn failure(stdout: &str, stderr: &str) -> Outcome {
    Outcome::of(Command::new("sh").args(["-c", r#"printf %s "$1"; printf %s "$2" >&2; exit 1"#, "sh", stdout, stderr]))
}

#[test]
fn a_command_is_repeated_only_for_the_time_limit_and_only_if_that_is_safe() {
    let both = format!("{LATE}\n{NO_WEBHOOK}");
    for (tries, is_idempotent, stdout, stderr, expected) in [
        (4, false, "", LATE, 4),
        (1, true, "", LATE, 1),
        (4, true, "job.batch/first created", LATE, 4),
        (4, false, "job.batch/first created", LATE, 1),
        (4, true, "", NO_WEBHOOK, 1),
        (4, true, "", &both, 1),
        (4, true, "", "admission webhook denied the request", 1),
    ] {
        let mut runs = 0;
        let outcome = Outcome::with_more_time(tries, is_idempotent, || {
            runs += 1;
            failure(stdout, stderr)
        });
        assert_eq!(runs, expected, "with {tries} tries at {outcome}");
    }
}

#[test]
#[should_panic(expected = "expected a refusal")]
fn running_out_of_time_is_no_refusal() {
    failure("", LATE).refused();
}
