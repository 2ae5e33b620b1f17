//! Which orders get a note. `e2e/scenarios/order.rs` holds the order itself against a real kubectl.

use serde_json::{Value, json};

use super::*;
use crate::dev::builders::{self, BASELINE, annotated};
use crate::dev::testing::cluster_of;
use crate::input::{LoadOptions, Notice, Purpose, load};
use crate::manifest::Source;

/// The object that a word stands for in the cases below.
fn object(word: &str) -> Value {
    let queue = |cpu| builders::cluster_queue("batch", &[builders::resource_group(&["any"], &[("cpu", cpu)])]);
    let job = |name| builders::job(name, builders::pod_spec(json!({"cpu": 1})));
    let policy = |spec| builders::flavor_policy("floor", spec);
    match word {
        "flavor" => builders::flavor("any", json!({})),
        "other-flavor" => builders::flavor("other", json!({})),
        "queue" => queue("8"),
        "larger-queue" => queue("16"),
        "guarded-queue" => annotated(queue("8"), BASELINE, "c6i"),
        "local" => builders::local_queue("batch", "batch"),
        "default" => builders::local_queue("default", "batch"),
        "policy" => policy(json!({"cpuBaseline": {"anyOf": ["c6i"]}})),
        "severities" => policy(json!({"rules": {"flavor-overlap": "Deny"}})),
        "namespace" => builders::namespace("default"),
        "guarded-namespace" => annotated(builders::namespace("default"), BASELINE, "c6i"),
        "family" => builders::machine_family("rack", json!({"like": "c7a", "types": ["rack.big"]})),
        "node" => builders::node("n", json!({"node.kubernetes.io/instance-type": "c6i.large"})),
        "job" | "job2" | "job3" => builders::queued(job(word), "batch"),
        "unqueued" => job(word),
        "deployment" => {
            builders::queued(builders::object("apps/v1", "Deployment", "web", job("")["spec"].take()), "batch")
        }
        "cron" => builders::object("batch/v1", "CronJob", "nightly", json!({"jobTemplate": object("job")})),
        _ => match word.split_once(':') {
            Some(("job", queue)) => builders::queued(job(queue), queue),
            Some(("local", name)) => builders::local_queue(name, "batch"),
            _ => panic!("no object is called {word}"),
        },
    }
}

/// The notes on `files`, which are separated by `|` and named 1.yaml, 2.yaml and so on. `live` is in the cluster.
fn notes_over(live: &str, files: &str) -> Vec<String> {
    let source = |(index, words): (usize, &str)| {
        let lines: String = words.split_whitespace().map(|word| format!("{}\n", object(word))).collect();
        Source::decode(format!("{}.yaml", index + 1), lines.as_bytes()).unwrap()
    };
    let options = LoadOptions { texts: files.split('|').enumerate().map(source).collect(), ..LoadOptions::default() };
    let mut input = load(Purpose::Check, options, &mut Notices::default()).unwrap();
    assert!(input.items.iter().all(|item| item.malformed.is_empty()), "{:?}", input.items);
    input.live_snapshot = Some(cluster_of(live.split_whitespace().map(object)));
    let mut notices = Notices::default();
    note_early_workloads(&input, &mut notices);
    let text = |notice| if let Notice::Note(text) = notice { text } else { panic!("{notice:?} is no note") };
    notices.0.into_iter().map(text).collect()
}

/// What each note says that a workload comes before.
fn late(live: &str, files: &str) -> Vec<String> {
    let objects = |note: &String| Some(note.split_once(" before ")?.1.split_once(". ")?.0.to_owned());
    notes_over(live, files).iter().map(|note| objects(note).unwrap()).collect()
}

#[test]
fn a_workload_before_anything_that_guards_it_is_noted() {
    let cases = [
        ("flavor queue job local", "LocalQueue default/batch (1.yaml:4)"),
        ("flavor local job queue", "ClusterQueue batch (1.yaml:4)"),
        ("queue local job flavor", "ResourceFlavor any (1.yaml:4)"),
        ("flavor queue local job policy", "FlavorPolicy floor (1.yaml:5)"),
        ("flavor queue local job guarded-namespace", "Namespace default (1.yaml:5)"),
        ("flavor queue local job guarded-queue", "ClusterQueue batch (1.yaml:5)"),
        ("flavor guarded-queue local job family", "MachineFamily rack (1.yaml:5)"),
        ("flavor queue unqueued default", "LocalQueue default/default (1.yaml:4)"),
        ("flavor queue local deployment policy", "FlavorPolicy floor (1.yaml:5)"),
    ];
    for (files, expected) in cases {
        assert_eq!(late("", files), [expected], "{files}");
    }
}

#[test]
fn an_order_that_does_no_harm_is_not_noted() {
    let cases = [
        "flavor queue local policy job",
        "local queue flavor job",
        "job",
        "job other-flavor",
        "unqueued flavor guarded-queue local",
        "cron flavor guarded-queue local",
        "flavor guarded-queue local job severities namespace other-flavor node",
        "flavor guarded-queue local job policy",
        "flavor queue local job larger-queue family",
        "flavor queue local job flavor queue local",
    ];
    for files in cases {
        assert_eq!(late("", files), [""; 0], "{files}");
    }
}

#[test]
fn what_the_cluster_has_already_may_come_late() {
    let live = "flavor queue local";
    assert_eq!(late(live, "job | flavor larger-queue local"), [""; 0]);
    assert_eq!(late(live, "job | flavor guarded-queue local"), ["ClusterQueue batch (2.yaml:2)"]);
}

#[test]
fn messages() {
    let cases =
        ["job | flavor queue local", "job flavor queue local", "job job2 | job3 | local | unqueued | queue default"];
    insta::assert_snapshot!(cases.map(|files| format!("{files}\n{}\n", notes_over("", files).join("\n"))).join("\n"));
}

#[test]
fn past_the_limit_on_notes_one_more_says_where_the_check_of_the_order_stopped() {
    let notes = |teams: usize| {
        notes_over("flavor queue", &String::from_iter((0..teams).map(|team| format!("job:t{team} local:t{team} "))))
    };
    let (at_limit, past_limit) = (notes(MAX_NOTES), notes(3 * MAX_NOTES));
    assert_eq!(at_limit.len(), MAX_NOTES);
    assert_eq!(past_limit[..MAX_NOTES], at_limit);
    assert_eq!(
        past_limit[MAX_NOTES..],
        [
            "kubectl would apply Job default/t20 (1.yaml:41) too early as well. The order of later workloads was not checked, so correct these and check again"
        ]
    );
}
