//! Holds `explain --cluster` to a real Kueue: each generated job is explained as a manifest, and then submitted.
//!
//! `SEED` picks other trees, and `SUBMISSIONS` says how many jobs to submit. docs/explain.md has the results.

mod generate;
mod stage;

use std::collections::BTreeMap;

use serde_json::Value;

use self::generate::Generator;
use self::stage::{Fate, Stage};
use crate::harness::stream;

const JOBS_PER_TREE: usize = 20;

/// What `explain` said of one job, and what Kueue then did.
struct Submission {
    job: Value,
    said: Fate,
    seen: Fate,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// Submits the jobs of one tree, one after another. Where nothing is preempted, those that wait stay in line.
fn play(stage: &Stage, mut generator: Generator, jobs: usize) -> Vec<Submission> {
    let tree = generator.tree();
    let queues = stage.set_up(&tree);
    let queues: Vec<&str> = queues.iter().map(String::as_str).collect();
    let mut submissions = Vec::new();
    for number in 0..jobs {
        let job = generator.job(number, &queues);
        let said = stage.explain(&job);
        let seen = stage.submit(&job);
        if generator.preempts {
            stage.remove_evicted_and_waiting();
        }
        submissions.push(Submission { job, said, seen });
    }

    // Whether waiting helps is put to Kueue too: each job that found no room is submitted again, to the empty tree.
    stage.remove_jobs();
    for submission in submissions.iter_mut().filter(|submission| submission.seen.state == "waits") {
        if stage.submit(&submission.job).state == "waits" {
            submission.seen.state = "never-starts".to_owned();
        }
        stage.remove_jobs();
    }
    stage.tear_down(&tree);
    for Submission { job, said, seen } in submissions.iter().filter(|one| one.said != one.seen) {
        eprintln!("explain said {said:?}, and Kueue did {seen:?}, of {job}");
    }
    if submissions.iter().any(|one| one.said != one.seen) {
        eprintln!("The tree and its jobs:\n{}", stream(tree.iter().chain(submissions.iter().map(|one| &one.job))));
    }
    submissions
}

/// Plays as many trees as it takes, and prints how often each answer met each fate.
fn play_all(preempts: bool) -> Vec<Submission> {
    let (seed, total) = (setting("SEED", 1), setting("SUBMISSIONS", JOBS_PER_TREE as u64) as usize);
    let (stage, mut seeds) = (Stage::start(), fastrand::Rng::with_seed(seed));
    let mut submissions = Vec::new();
    for first in (0..total).step_by(JOBS_PER_TREE) {
        let generator = Generator { rng: seeds.fork(), prefix: format!("t{first}"), preempts };
        submissions.extend(play(&stage, generator, JOBS_PER_TREE.min(total - first)));
    }
    let mut counts: BTreeMap<_, usize> = BTreeMap::new();
    for Submission { said, seen, .. } in &submissions {
        *counts.entry((&said.state, &seen.state, said.flavors == seen.flavors)).or_default() += 1;
    }
    for ((said, seen, same_flavors), count) in counts {
        let flavors = if same_flavors { "" } else { ", with other flavors" };
        eprintln!("SEED={seed}: {count:4} said {said} and seen {seen}{flavors}");
    }
    submissions
}

#[test]
#[ignore = "needs a real Kueue"]
fn without_preemption_every_state_and_flavor_is_foreseen_with_kueue() {
    let submissions = play_all(false);
    assert_eq!(submissions.iter().filter(|one| one.said != one.seen).count(), 0);
    assert!(["starts", "waits"].iter().all(|state| submissions.iter().any(|one| one.seen.state == *state)));
}

#[test]
#[ignore = "needs a real Kueue"]
fn preemption_is_never_foreseen_where_nobody_is_evicted_with_kueue() {
    let submissions = play_all(true);
    let said = || submissions.iter().filter(|one| one.said.state == "may-preempt");
    assert_eq!(said().filter(|one| one.seen.state != "may-preempt").count(), 0);
    assert!(said().next().is_some(), "no job was expected to preempt, so nothing was tested");
}
