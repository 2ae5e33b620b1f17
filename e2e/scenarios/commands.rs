//! `check`, `mutate` and `explain` with `--cluster`.

use std::{io::Write, process::Command};

use serde_json::{Value, json};

use super::{FAMILY, cpu_queue, families_within, family_flavors, flavor, job, with};
use crate::harness::{FLAVORGUARD, Outcome, Scenario, documents, items, stream};

impl Scenario {
    /// Runs a command against the cluster, in the scenario's namespace. The word `FILE` is a file that holds `objects`.
    pub(super) fn flavorguard(&self, args: &str, objects: &[Value]) -> Outcome {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(self.expand(stream(objects)).as_bytes()).unwrap();
        let args = self.expand(args).replace("FILE", file.path().to_str().unwrap());
        let mut command = Command::new(FLAVORGUARD);
        command.args(args.split(' ')).args(["--cluster", "-n", &self.id]).env("KUBECONFIG", "absent");
        Outcome::of(command.arg("--kubeconfig").arg(self.kubectl.kubeconfig()))
    }

    /// The findings of one rule on this scenario's objects, as `severity Kind/name`.
    pub(super) fn checked(&self, paths: &str, objects: &[Value], rule: &str) -> Vec<String> {
        let outcome = self.flavorguard(&format!("check --format=json{paths}"), objects);
        let report: Value = serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome}"));
        let found = items(&report["findings"]).iter();
        let ours = found.filter(|found| found["rule"] == rule && found["object"].to_string().contains(&self.id));
        let brief =
            |found: &Value| format!("{} {}/{}", found["severity"], found["object"]["kind"], found["object"]["name"]);
        ours.map(|found| brief(found).replace('"', "").replace(&self.id, "$id")).collect()
    }
}

#[test]
fn files_are_judged_over_the_cluster() {
    let scenario = Scenario::new();
    let queue = |flavors| with(&cpu_queue(flavors), "cpu-baseline", "c6i");
    scenario.apply(stream(&family_flavors(&["m5", "c6i"]))).accepted();
    scenario.apply(queue(&["c6i"])).accepted();
    let below = |objects: &[Value]| scenario.checked(" FILE", objects, "flavor-below-baseline");

    assert_eq!(below(&[queue(&["c6i", "m5"])]), ["deny ClusterQueue/$id"]);
    scenario.apply(queue(&["c6i", "m5"])).refused();

    // The queue is in no file, and is harmed by one that is.
    let relabelled = flavor("c6i", json!({FAMILY: "m5"}));
    assert_eq!(below(std::slice::from_ref(&relabelled)), ["deny ClusterQueue/$id"]);
    scenario.apply(relabelled).refused();

    scenario.flavorguard("check FILE", &[queue(&["c6i"])]).accepted();
}

#[test]
fn work_that_predates_a_baseline_is_listed() {
    let scenario = Scenario::new();
    scenario.slow_first(&json!({}), None);
    scenario.apply(job("early").object).accepted();
    assert_eq!(scenario.checked("", &[], "unguarded-workload"), [""; 0]);

    scenario.annotate("localqueue/main", "cpu-baseline", "c6i").accepted();
    scenario.apply(job("late").object).accepted();
    assert_eq!(scenario.checked("", &[], "unguarded-workload"), ["deny Job/early"]);
    assert!(scenario.flavorguard("explain job/early", &[]).refused().stdout.contains("is weaker than the one"));
}

#[test]
fn a_stored_job_is_explained_by_name() {
    let scenario = Scenario::new();
    scenario.slow_first(&json!({}), Some("c6i"));
    scenario.apply(job("job").object).accepted();

    let page = scenario.flavorguard("explain job/job", &[]).accepted();
    let words = page.stdout.lines().filter_map(|line| line.trim().split([':', ',']).next());
    let outcomes: Vec<_> = words.filter(|word| ["skipped", "eligible"].contains(word)).collect();
    // The node selector that Kueue adds on admission is not held against the third flavor.
    assert_eq!(outcomes, ["skipped", "eligible", "eligible"], "{}", page.stdout);
    assert!(page.stdout.contains(&scenario.expand("set by LocalQueue $id/main")), "{}", page.stdout);
    scenario.flavorguard("explain job/absent", &[]).refused().saying(&["the cluster has no Job"]);
}

#[test]
fn mutate_prints_the_affinity_that_the_cluster_stores() {
    let scenario = Scenario::new();
    scenario.slow_first(&json!({}), Some("c6i"));
    scenario.apply(job("job").object).accepted();

    let printed = documents(&scenario.flavorguard("mutate FILE", &[job("job").object]).accepted().stdout);
    let affinity = &printed[0]["spec"]["template"]["spec"]["affinity"];
    assert_eq!(*affinity, scenario.affinity("job"));
    assert_eq!(families_within(affinity), ["c6i", "c7a"]);
}

#[test]
fn an_unknown_context_is_named() {
    Scenario::new().flavorguard("check --context nowhere", &[]).refused().saying(&["nowhere"]);
}
