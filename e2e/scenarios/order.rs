//! Files in the order that kubectl applies them: what the webhook says, and whether `check` foresees it.

use std::{fs, process::Command};

use serde_json::{Value, json};

use super::{cpu_queue, families_within, family_flavors, job, local_queue, with};
use crate::{
    harness::{FLAVORGUARD, Outcome, Scenario, stream},
    objects::merged,
};

/// The objects that a word stands for in the layouts below.
fn objects(word: &str) -> Vec<Value> {
    let queue = merged(&cpu_queue(&["c6i"]), &json!({"spec": {"stopPolicy": "Hold"}}));
    match word {
        "job" => vec![job("job").object],
        "flavor" => family_flavors(&["c6i"]),
        "cluster-queue" => vec![with(&queue, "cpu-baseline", "c6i")],
        "local-queue" => vec![local_queue("main")],
        "queues" => ["flavor", "cluster-queue", "local-queue"].into_iter().flat_map(objects).collect(),
        "list" => {
            vec![json!({"apiVersion": "v1", "kind": "List", "items": ([objects("job"), objects("queues")].concat())})]
        }
        _ => panic!("no object is called {word}"),
    }
}

fn written(words: &str) -> String {
    let documents = words.split(' ').flat_map(objects);
    documents.map(|object| format!("---\n{object}\n")).collect()
}

#[test]
fn check_notes_exactly_the_layouts_in_which_kubectl_creates_the_job_first() {
    // Each layout is its files, the paths to give both commands, and whether the Job comes first.
    let layouts: [(&[_], &str, bool); 9] = [
        (&[("job.yaml", "job"), ("queue.yaml", "queues")], ".", true),
        (&[("job.yaml", "job"), ("Queue.yml", "queues")], ".", false),
        (&[("10-job.yaml", "job"), ("9-queue.yaml", "queues")], ".", true),
        (&[("a.yaml", "job"), ("a/queue.yaml", "queues")], ".", false),
        (&[("a.yaml", "job"), ("b.yaml", "queues")], "b.yaml a.yaml", false),
        (&[("a.yaml", "job"), ("b.yaml", "queues")], "b.yaml .", false),
        (&[("a.yaml", "queues"), ("b.yaml", "job")], "b.yaml a.yaml", true),
        (&[("all.yaml", "job queues")], "all.yaml", true),
        (&[("all.yaml", "list")], "all.yaml", true),
    ];
    for (files, paths, is_early) in layouts {
        let scenario = Scenario::new();
        let folder = tempfile::tempdir().unwrap();
        for (name, words) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, scenario.expand(written(words))).unwrap();
        }
        let mut check = Command::new(FLAVORGUARD);
        check.current_dir(folder.path()).args(["check", "--deny-warnings", "-n", &scenario.id]).args(paths.split(' '));
        let noted = Outcome::of(&mut check).accepted().stderr.contains("note: kubectl would apply Job");

        let mut apply = scenario.kubectl.command();
        apply.current_dir(folder.path()).args(["apply", "-R"]).args(paths.split(' ').flat_map(|path| ["-f", path]));
        let warnings = Outcome::of(&mut apply).accepted().stderr.matches("[flavorguard ").count();
        let is_guarded = !families_within(&scenario.affinity("job")).contains(&"m5");
        // The scenario removes only the cluster-wide objects that went through it.
        scenario.pipe("delete --wait=false", written("queues")).accepted();
        assert_eq!((noted, warnings, is_guarded), (is_early, is_early.into(), !is_early), "{files:?} as {paths}");
    }
}

#[test]
fn a_job_ahead_of_its_queue_or_flavors_is_warned_once_and_the_fix_guards_it() {
    let cases = [
        ("flavor", "LocalQueue `main` does not exist"),
        ("local-queue", "points to ClusterQueue `$id`, which does not exist"),
        ("cluster-queue local-queue", "lists ResourceFlavor `$id-c6i`, which does not exist"),
    ];
    for (before, cause) in cases {
        let scenario = Scenario::new();
        scenario.apply(written(before)).accepted();
        let job = stream(&objects("job"));
        let phrases =
            [&scenario.expand(cause), "delete this Job and create it again", "[flavorguard unguarded-workload]"];
        let printed = scenario.apply(&job).accepted().saying(&phrases);
        assert_eq!(printed.stderr.matches("[flavorguard ").count(), 1, "{}", *printed);

        scenario.apply(written("queues")).accepted();
        scenario.pipe("delete", &job).accepted();
        scenario.apply(&job).accepted().not_saying("Warning");
        assert!(!families_within(&scenario.affinity("job")).contains(&"m5"));
    }
}
