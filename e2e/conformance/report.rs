//! What a run leaves behind: a file for each failure, the counts, and the recording.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::case::seen::{Entry, Played, RECORDING, Seen};
use crate::case::verdict::{Verdict, verdict};
use crate::case::{Cluster, Work, manifests, oracle};
use crate::harness::project;

/// One workload that was played.
pub struct Case {
    pub number: usize,
    pub cluster: Cluster,
    pub work: Work,
    /// The error says why the suite could not tell what became of the workload.
    pub seen: Result<Seen, String>,
}

impl Case {
    fn verdict(&self) -> Option<Verdict> {
        self.seen.as_ref().ok().map(|seen| verdict(&self.cluster, &self.work, seen))
    }

    pub fn is_failure(&self) -> bool {
        self.verdict().is_none_or(Verdict::is_failure)
    }

    pub fn outcome(&self) -> &'static str {
        self.verdict().map_or("came to no result that the suite could read", Verdict::describe)
    }

    /// Writes the cluster and the workload, under a comment that says what happened, and returns the file's path.
    pub fn write(&self, seed: u64, version: &str) -> PathBuf {
        let mut lines = vec![
            format!("This workload {}.", self.outcome()),
            format!("Play it again with: make conformance SEED={seed} CASE={}", self.number),
        ];
        match &self.seen {
            Ok(seen) => lines.extend(account(seen)),
            Err(error) => lines.push(error.clone()),
        }
        if let Some(way) = oracle::ways_to_run(&self.cluster, &self.work).first() {
            for (index, spot) in way.iter().enumerate() {
                let flavors: Vec<_> = spot.flavors.iter().map(|flavor| &flavor.name).collect();
                lines.push(format!("By the oracle, pod set {index} could run with {flavors:?} on {}.", spot.node.name));
            }
        }
        let mut text: String = lines.join("\n").lines().map(|line| format!("# {line}\n")).collect();
        let mut objects = vec![manifests::kueue_config_map(version)];
        objects.extend(manifests::cluster(&self.cluster, version));
        let submitted = manifests::work(&self.work, &self.cluster, &self.cluster.name, version);
        objects.extend(submitted.into_iter().map(|(_, object)| object));
        text.extend(objects.iter().map(|object| format!("---\n{}", serde_saphyr::to_string(object).unwrap())));

        let folder = project("target/conformance");
        fs::create_dir_all(&folder).unwrap();
        let file = folder.join(format!("{seed}-{}.yaml", self.number));
        fs::write(&file, text).unwrap();
        file
    }
}

fn account(seen: &Seen) -> Vec<String> {
    let mut lines = Vec::new();
    for notice in &seen.notices {
        let verb = if notice.is_denial { "refused" } else { "warned" };
        lines.push(format!("flavorguard {verb} by {}: {}", notice.rule, notice.message));
    }
    if let Played::Waits(reasons) = &seen.result {
        lines.push(format!("Kueue gave it no quota: {reasons}"));
    }
    for pod in seen.pods() {
        let node = pod.node.as_deref().unwrap_or("no node");
        lines.push(format!("A pod of pod set {} got the flavors {:?} and {node}.", pod.pod_set, pod.flavors));
    }
    if let Some(ran) = seen.control_ran {
        lines.push(format!("A control on the oracle's nodes {}.", if ran { "ran" } else { "did not run" }));
    }
    lines
}

pub fn print_counts(cases: &[Case]) {
    let mut counts = BTreeMap::new();
    for case in cases {
        *counts.entry((case.is_failure(), case.verdict(), case.outcome())).or_insert(0) += 1;
    }
    for ((is_failure, _, outcome), count) in counts {
        println!("{count:>6}  {}{outcome}", if is_failure { "FAILED: " } else { "" });
    }
    let controls: Vec<_> = cases.iter().filter_map(|case| case.seen.as_ref().ok()?.control_ran).collect();
    let overruled = controls.iter().filter(|ran| !**ran).count();
    println!("{} workloads needed a control, which overruled the oracle for {overruled}.", controls.len());
}

/// Rewrites the recording with those `cases` that passed, which must be in order.
pub fn record(cases: &[Case], seed: u64, version: &str) {
    let mut entries = vec![Entry::Run { seed, api_version: version.to_owned() }];
    let passed: Vec<_> = cases.iter().filter(|case| !case.is_failure()).collect();
    for neighbours in passed.chunk_by(|a, b| a.cluster.name == b.cluster.name) {
        entries.push(Entry::Cluster(neighbours[0].cluster.clone()));
        entries.extend(neighbours.iter().map(|case| Entry::Played(case.work.clone(), case.seen.clone().unwrap())));
    }
    let text: String = entries.iter().map(|entry| serde_json::to_string(entry).unwrap() + "\n").collect();
    fs::write(project(RECORDING), text).unwrap();
    println!("Recorded the {} workloads that passed in {RECORDING}.", passed.len());
}
