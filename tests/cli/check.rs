//! `check`: its formats, its exit status and what it makes of awkward input.

use std::io::Write;
use std::process::{Command, Stdio};

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::harness::{Run, command, pipe, read, run};

const GOOD: &str = "examples/good/queue.yaml";
/// What `check` writes to standard error for queues that come without Nodes or NodePools.
const NO_NODES: &str = "note: the input has no Node or NodePool, so the checks that need them are skipped; add them to the input, or use --cluster\n";

/// The good queue with an edit.
fn edited(from: &str, to: &str) -> String {
    let text = read(GOOD);
    assert!(text.contains(from), "{from}");
    text.replacen(from, to, 1)
}

/// A flavor that is refused, which leaves the queue with a warning.
fn one_of_each() -> String {
    edited("instance-family: c5a", "instance-family: 5")
}

/// Each finding as `severity rule name:line`.
fn findings(run: &Run) -> Vec<String> {
    let brief = |found: &Value| {
        format!("{} {} {}:{}", found["severity"], found["rule"], found["object"]["name"], found["line"])
            .replace('"', "")
    };
    run.json()["findings"].as_array().unwrap().iter().map(brief).collect()
}

#[test]
fn a_good_folder_passes() {
    assert_snapshot!(run("check examples/good --deny-warnings"));
}

#[test]
fn text_quotes_the_line_and_gives_the_fix() {
    assert_snapshot!(pipe("check -", one_of_each()));
}

#[test]
fn json_has_every_field() {
    assert_snapshot!(pipe("check - absent.yaml --format json", one_of_each()));
}

#[test]
fn github_gets_one_annotation_a_line() {
    assert_snapshot!(pipe("check - absent.yaml --format github", one_of_each()));
}

#[test]
fn sarif_describes_each_rule_that_its_results_name() {
    let mut sarif = pipe("check - absent.yaml --format sarif", one_of_each()).json();
    let driver = sarif["runs"][0]["tool"]["driver"].take();
    for result in sarif["runs"][0]["results"].as_array().unwrap() {
        let rule = driver["rules"].as_array().unwrap().iter().find(|rule| rule["id"] == result["ruleId"]).unwrap();
        assert!(rule["shortDescription"]["text"].is_string() && rule["help"]["markdown"].is_string());
    }
    assert_snapshot!(format!("{sarif:#}"));
}

#[test]
fn a_warning_fails_only_on_request() {
    let warned = edited("  namespaceSelector: {}\n", "");
    assert_eq!(pipe("check -", warned.as_str()).status, 0);
    assert_eq!(pipe("check - --deny-warnings", warned).status, 1);
}

#[test]
fn a_broken_file_exits_2_and_the_others_are_still_checked() {
    let run =
        pipe("check - examples/refused/flavor-coupling.yaml --format json", "kind: Job\nname: {{ .Values.name }}\n");
    assert_eq!(run.status, 2);
    assert!(run.stderr.starts_with("error: <stdin>:2: this is an unrendered template"), "{run}");
    assert!(findings(&run).iter().any(|found| found.starts_with("deny flavor-coupling uncoupled")), "{run}");
}

#[test]
fn a_placeholder_that_parses_is_still_a_template() {
    let cases = [("nominalQuota: 64", "nominalQuota: \"${CPU}\"", 31), ("name: m6i", "name: m6i-{{ .zone }}", 5)];
    for (from, to, line) in cases {
        let run = pipe("check -", edited(from, to));
        assert!(run.stderr.starts_with(&format!("error: <stdin>:{line}: this is an unrendered template")), "{run}");
        assert_eq!(run.status, 2);
    }
}

#[test]
fn what_the_api_server_would_not_decode_is_refused_with_its_line() {
    let selector = "  namespaceSelector: {}\n";
    let beside_selector = |line: &str| edited(selector, &format!("{selector}  {line}\n"));
    let cases = [
        edited("128Gi", "128GB"),
        edited("coveredResources: [cpu, memory]", "coveredResources: cpu"),
        edited("nominalQuota: 64", "nominalQuotas: 64"),
        edited("nominalQuota: 64", "nominalQuota: 64, max: 80"),
        edited("  nodeLabels:\n    karp", "nodeLabels:\n    karp"),
        edited("kueue.x-k8s.io/v1beta2", "kueue.k8s.io/v1beta2"),
        edited("apiVersion: kueue.x-k8s.io/v1beta2\n", ""),
        edited("kind: LocalQueue", "kind: Localqueue"),
        edited("  name: batch\n  namespace", "  namespace"),
        beside_selector("cohort: research"),
        beside_selector("flavorFungibility: {whenCanBorrow: Borrow}"),
        beside_selector("preemption: {borrowWithinCohort: {policy: LowerPriority}}"),
        beside_selector("fairSharing: {weight: -1}"),
        edited("  nodeLabels:", "  tolerations: [{operator: Exists, tolerationSeconds: 60}]\n  nodeLabels:"),
    ];
    let refusals = cases.map(|case| {
        let run = pipe("check - --format github", case);
        assert_eq!(run.status, 1, "{run}");
        run.stdout.lines().filter(|line| line.starts_with("::error")).collect::<Vec<_>>().join("\n")
    });
    assert_snapshot!(refusals.join("\n"));
    for fine in [
        "preemption: {borrowWithinCohort: {policy: LowerPriority}, reclaimWithinCohort: Any}",
        "preemption: {borrowWithinCohort: {policy: Never}}",
        "fairSharing: {weight: 0}",
    ] {
        assert_eq!(pipe("check -", beside_selector(fine)).status, 0, "{fine}");
    }
    let later = beside_selector("fieldOfALaterKueue: true");
    assert_eq!(["check -", "check - --newer-kueue"].map(|args| pipe(args, later.as_str()).status), [1, 0]);
}

#[test]
fn a_no_break_space_or_a_kind_in_the_wrong_case_is_named_as_the_cause() {
    let job = read("examples/good/workload.yaml");
    let cases = [
        edited("nominalQuota: 64", "nominalQuota:\u{a0}64"),
        edited("namespaceSelector:", "namespaceSelector\u{a0}:"),
        edited("instance-family: c5a", "instance-family:\u{a0}c5a"),
        edited("  name: batch\n", "  name:\u{a0}batch\n"),
        job.replace("queue-name: ", "queue-name:\u{a0}"),
        edited("kind: LocalQueue", "kind: localqueue"),
        job.replace("kind: Job", "kind: job"),
        "apiVersion: v1\nkind: namespace\nmetadata: {name: a}\n".to_owned(),
    ];
    let errors = cases.map(|case| {
        let run = pipe("check - --format github", case);
        assert_ne!(run.status, 0, "{run}");
        run.stdout.lines().filter(|line| line.starts_with("::error")).collect::<Vec<_>>().join("\n")
    });
    assert_snapshot!(errors.join("\n"));
}

#[test]
fn with_neither_a_path_nor_a_cluster_each_command_says_what_to_add() {
    for command in ["check", "mutate", "explain", "report"] {
        let run = run(command);
        assert!(run.status == 2 && run.stderr.starts_with("error: there is nothing to read. Add --cluster"), "{run}");
    }
}

#[test]
fn each_definition_of_an_object_is_judged_and_the_last_one_counts_for_others() {
    let slow = "apiVersion: kueue.x-k8s.io/v1beta2\nkind: ResourceFlavor\nmetadata: {name: c5a}\n\
                spec: {nodeLabels: {karpenter.k8s.aws/instance-family: m5}}\n";
    let slow_last = pipe(&format!("check {GOOD} - --format json"), slow);
    assert_eq!(findings(&slow_last), ["deny flavor-below-baseline batch:33"]);
    let replaced = format!(
        "note: ResourceFlavor c5a at <stdin>:1 replaces the one at {GOOD}:10 when other objects are checked against it"
    );
    assert_eq!(slow_last.stderr, format!("{replaced}\n{NO_NODES}"));
    assert_eq!(pipe(&format!("check - {GOOD}"), slow).status, 0);
    assert_eq!(pipe(&format!("check {GOOD} -"), read(GOOD)).stderr, NO_NODES);
}

#[test]
fn the_namespace_flag_places_objects_that_name_none() {
    let orphan = "apiVersion: kueue.x-k8s.io/v1beta2\nkind: LocalQueue\nmetadata: {name: a}\nspec: {clusterQueue: 1}";
    let namespace = |args| pipe(args, orphan).json()["findings"][0]["object"]["namespace"].take();
    assert_eq!(namespace("check - --format json"), "default");
    assert_eq!(namespace("check - --format json -n team"), "team");
}

#[test]
fn users_text_cannot_move_the_cursor_or_start_a_workflow_command() {
    let name = "a\n::error::b\u{1b}[2J";
    let flavor = json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "ResourceFlavor", "metadata": {"name": name},
        "spec": {"nodeLabels": {name: 1}}});
    for format in ["text", "github"] {
        let args = ["check", "-", "--format", format];
        let run = Run::of(command().args(args).env("CLICOLOR_FORCE", "1").write_stdin(flavor.to_string()));
        assert_eq!(run.status, 1);
        assert!(!run.stdout.contains("\u{1b}[2J") && !run.stdout.contains("\n::error::"), "{run}");
    }
}

#[test]
fn colour_follows_the_environment() {
    let is_coloured = |variables: &[&str]| {
        let variables = variables.iter().map(|name| (name, "1"));
        Run::of(command().args(["check", "-"]).envs(variables).write_stdin(one_of_each())).stdout.contains('\u{1b}')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&["CLICOLOR_FORCE"]));
    assert!(!is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn a_closed_pipe_leaves_the_verdict_alone() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_flavorguard"));
    command.args(["check", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(one_of_each().as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), String::from_utf8(output.stderr).unwrap()), (Some(1), NO_NODES.to_owned()));
}

#[test]
fn input_with_nothing_of_ours_says_so() {
    assert_snapshot!(pipe("check -", "apiVersion: v1\nkind: ConfigMap\n"), @r"
    Nothing to check: the input has no Kueue object, policy or workload.
    [exit status 0]
    ");
}

#[test]
fn without_a_kubeconfig_the_cluster_cannot_be_checked() {
    let run = run("check --cluster --kubeconfig absent");
    assert!(run.status == 2 && run.stderr.starts_with("error: --cluster needs a working kubeconfig"), "{run}");
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(run(&format!("completions {shell}")).stdout.contains("deny-warnings"), "{shell}");
    }
}

#[test]
fn a_job_that_kubectl_would_apply_before_its_queue_gets_a_note_and_no_finding() {
    assert_snapshot!(run(&format!("check examples/good/workload.yaml {GOOD} --deny-warnings")));
    assert_eq!(
        run(&format!("check {GOOD} examples/good/workload.yaml")).stderr,
        "note: the input has no Node or NodePool and no Kueue Configuration, so the checks that need them are skipped, and Kueue's default settings are assumed; add them to the input, or use --cluster\n"
    );
}

#[test]
fn a_folder_is_in_kubectls_order_whatever_the_format() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("queue.yaml"), read(GOOD)).unwrap();
    std::fs::write(folder.path().join("job.yaml"), read("examples/good/workload.yaml")).unwrap();
    let run = Run::of(command().current_dir(folder.path()).args(["check", ".", "--format", "json"]));
    assert_snapshot!(run.stderr);
    assert_eq!((run.status, findings(&run)), (0, vec![]));
}
