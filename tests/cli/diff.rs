use insta::assert_snapshot;
use serde_json::json;

use crate::harness::{pipe, read, run};

const BEFORE: &str = "tests/data/diff/before.yaml";
const POLICY: &str = "tests/data/diff/policy.yaml";

#[test]
fn the_text_is_a_pull_requests_comment() {
    assert_snapshot!(run(&format!("diff {POLICY} --before {BEFORE}")));
}

#[test]
fn json_has_every_field() {
    assert_snapshot!(run(&format!("diff {POLICY} --before {BEFORE} --format json")));
}

#[test]
fn no_change_is_an_answer_too() {
    let same = run(&format!("diff {BEFORE} --before {BEFORE} --format json"));
    let nothing = json!({"queues": [], "workloads": [], "findings": {"new": [], "cleared": []}});
    assert_eq!((same.status, same.json()), (0, nothing));
}

#[test]
fn what_the_new_files_lack_is_deleted_only_on_request() {
    let without_policy = format!("diff {BEFORE} --before {BEFORE} --before {POLICY}");
    assert_snapshot!(format!("{}\n\n{}", run(&without_policy), run(&format!("{without_policy} --prune"))));
}

#[test]
fn a_users_text_is_no_markup() {
    let hostile = read(POLICY).replace("c6i", r#""@all <b>[x](y)\n# z""#);
    let text = pipe(&format!("diff - --before {BEFORE}"), hostile).stdout;
    let outside_code: String = text.split('`').step_by(2).collect();
    assert!(text.contains("@all") && !outside_code.contains(['@', '<', '[']), "{text}");
}

#[test]
fn there_is_no_answer_without_both_sides_whole() {
    for args in
        [format!("diff {POLICY}"), format!("diff --before {BEFORE}"), format!("diff {POLICY} --before absent.yaml")]
    {
        let run = run(&args);
        assert_eq!((run.status, run.stdout.as_str()), (2, ""), "{run}");
    }
}
