//! `make demo`, and the files in `examples/`. The cluster is their own, since the examples have fixed names.

use std::fs;

use crate::harness::{Certificates, ControlPlane, Installation, Kubectl, Outcome, crds, project};

const EXPRESSIONS: &str = r#"jsonpath={range .spec..matchExpressions[*]}{.key} {.operator} {.values[*]}{"\n"}{end}"#;

/// Runs kubectl, and shows the command and all that it printed.
fn show(kubectl: &Kubectl, story: &str, args: &[&str]) -> Outcome {
    let quoted: Vec<_> =
        args.iter().map(|arg| if arg.contains(' ') { format!("'{arg}'") } else { (*arg).into() }).collect();
    eprintln!("\n# {story}\n$ kubectl {}", quoted.join(" "));
    let outcome = Outcome::of(kubectl.command().current_dir(project("")).args(args));
    eprint!("{}{}", outcome.stdout, outcome.stderr);
    outcome
}

#[test]
fn tour() {
    eprintln!("Starting etcd, kube-apiserver and flavorguard on loopback...");
    let plane = ControlPlane::start();
    crds::install(&plane.kubectl, &crds::kueue());
    let _replica = Installation::new(&plane, Certificates::Managed).start(&plane);

    let apply = |story, file| show(&plane.kubectl, story, &["apply", "-f", file]);
    apply("cpu and memory list their flavors in different orders.", "examples/refused/flavor-coupling.yaml")
        .refused()
        .saying(&["flavor-coupling"]);
    apply("A queue with the baseline c6i falls back to m5a.", "examples/refused/flavor-below-baseline.yaml")
        .refused()
        .saying(&["flavor-below-baseline"]);
    apply("With c5a in place of m5a, it is accepted.", "examples/good/queue.yaml").accepted().not_saying("Warning");
    apply("A Job that says nothing about CPUs joins that queue.", "examples/good/workload.yaml")
        .accepted()
        .not_saying("Warning");
    let affinity = show(
        &plane.kubectl,
        "It was stored with this required node affinity.",
        &["get", "job", "render", "-o", EXPRESSIONS],
    )
    .accepted();
    assert!(affinity.stdout.contains("c5a") && !affinity.stdout.contains("m5a"));

    // The tour has no room for every example, but each must be refused by the rule that it is named for.
    for entry in fs::read_dir(project("examples/refused")).unwrap() {
        let path = entry.unwrap().path();
        let rule = path.file_stem().unwrap().to_str().unwrap();
        Outcome::of(plane.kubectl.command().args(["apply", "-f"]).arg(&path)).refused().saying(&[rule]);
    }
}
