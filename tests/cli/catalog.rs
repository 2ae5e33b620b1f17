//! `equivalents`, `catalog` and overlays.

use std::collections::BTreeSet;

use serde_json::json;

use crate::harness::{pipe, read, run};

#[test]
fn c6i_gives_ec2s_answer_and_what_was_released_since() {
    let listed = run("equivalents c6i --types --vcpus 1-4 --memory 2Gi-8Gi --format name").stdout;
    let is_newer = |name: &&str| name.starts_with("g6f.") || name.chars().find(char::is_ascii_digit) >= Some('8');
    let older: BTreeSet<&str> = listed.lines().filter(|name| !is_newer(name)).collect();
    assert_eq!(older, read("data/ec2-c6i-answer.txt").lines().collect());
}

#[test]
fn flags_widen_and_narrow_the_list() {
    let cases = [
        ("c6i", "c5a", true),
        ("c6i --tolerance 0%", "c5a", false),
        ("c6i", "c7g", false),
        ("c6i --arch arm64", "c8g", true),
        ("c6i --arch arm64", "c6i", false),
        ("c6i --cloud gcp", "c3", true),
        ("amd64/100", "gcp/c3", true),
        ("c6i --features AVX-512", "c6a", false),
        ("c6i --features AVX-512", "c7a", true),
        ("--features avx512f --cloud aws", "m5", true),
        ("--feature avx512f --feature amx --cloud aws", "c7a", false),
        ("icelake", "gcp/c3", true),
        ("icelake", "aws/m5", false),
        ("c6i --no-flex", "c7i-flex", false),
        ("c6i --types", "c6i.metal", false),
        ("c6i --types --metal", "c6i.metal", true),
    ];
    for (args, name, listed) in cases {
        let run = run(&format!("equivalents {args} --format name"));
        assert_eq!((run.status, run.stdout.lines().any(|line| line == name)), (0, listed), "{args}: {name}");
    }
}

#[test]
fn tables_show_cpus_scores_and_the_credit() {
    insta::assert_snapshot!("equivalents", run("equivalents gcp/n2d --vcpus 2"));
    insta::assert_snapshot!("show", run("catalog show c5.12xlarge"));
    assert!(run("--version").stdout.contains("Spare Cores"));
}

#[test]
fn an_unknown_name_exits_2_with_the_nearest() {
    for command in ["equivalents", "catalog show"] {
        let run = run(&format!("{command} c6ii"));
        assert!(run.status == 2 && run.stderr.contains("did you mean `c6i`"), "{run}");
    }
}

#[test]
fn a_type_has_vcpus_clock_and_ticks() {
    let shown = run("catalog show c5.12xlarge --format json").json();
    assert_eq!([&shown["vcpus"], &shown["ghz"], &shown["ticks"]], [&json!(48), &json!(3.6), &json!(172_800)]);
}

#[test]
fn an_imported_size_takes_its_familys_score_and_a_new_family_has_none() {
    let describe = |name| {
        json!({
            "InstanceType": name,
            "ProcessorInfo": {"SupportedArchitectures": ["x86_64"], "SustainedClockSpeedInGhz": 3.5},
            "VCpuInfo": {"DefaultVCpus": 6, "DefaultCores": 3, "DefaultThreadsPerCore": 2},
            "MemoryInfo": {"SizeInMiB": 12_288},
            "NetworkInfo": {"MaximumNetworkInterfaces": 3, "Ipv4AddressesPerInterface": 10},
        })
    };
    let answer = json!({"InstanceTypes": (["c6i.3xlarge", "c6i.large", "c99.large"].map(describe))});
    let overlay = pipe("catalog import -", answer.to_string());
    assert_eq!(overlay.json()["version"], 1);
    let with_overlay = |args: &str| pipe(&format!("{args} --catalog -"), overlay.stdout.clone());
    let show = |name: &str| with_overlay(&format!("catalog show {name} --format json")).json();

    let new_size = show("c6i.3xlarge");
    assert_eq!(
        [&new_size["score"], &new_size["ticks"], &new_size["max_pods"]],
        [&json!(100.0), &json!(21_000), &json!(29)]
    );
    assert_eq!(show("c6i.large")["usd_per_hour"], 0.085);
    assert_eq!(show("c99.large")["score"], json!(null));
    let acceptable = with_overlay("equivalents c6i --types --vcpus 6 --format name").stdout;
    assert_eq!(acceptable, "c6i.3xlarge\nc6i.large\n");
}

#[test]
fn importing_something_else_says_what_to_run() {
    for input in ["", "{}", "INSTANCETYPES\tTrue\tc5.large"] {
        let run = pipe("catalog import -", input);
        assert!(run.status == 2 && run.stderr.contains("aws ec2 describe-instance-types --output json"), "{run}");
    }
}

#[test]
fn a_fault_in_an_overlay_or_an_import_is_said_once() {
    let cases = [
        ("catalog show c6i --catalog -", "{", "EOF while parsing"),
        ("catalog show c6i --catalog -", r#"{"version": 1, "typos": []}"#, "unknown field"),
        ("catalog import -", "{", "EOF while parsing"),
        ("catalog import -", r#"{"InstanceTypes": [{}]}"#, "missing field"),
    ];
    for (command, input, cause) in cases {
        let run = pipe(command, input);
        assert_eq!((run.status, run.stderr.matches(cause).count()), (2, 1), "{run}");
    }
}

#[test]
fn cpu_designs_are_shown_and_listed() {
    insta::assert_snapshot!("design", run("catalog show zen4"));
    insta::assert_snapshot!("features", run("equivalents --features amxfp16 --vcpus 2"));
    let designs = run("equivalents neoverse-v2 --features sve2 --format json").json()["microarchitectures"].take();
    assert_eq!(designs, json!(["neoverse-n3", "neoverse-n2", "neoverse-v2", "neoverse-v3"]));
}

#[test]
fn machine_families_in_files_count() {
    let spec = json!({"like": "genoa", "nodeSelector": {"rack": "a"}, "features": ["x86-64-v4"]});
    let family = json!({
        "apiVersion": "flavorguard.dev/v1alpha1", "kind": "MachineFamily", "metadata": {"name": "hall"}, "spec": spec
    });
    let with_family = |args: &str| pipe(&format!("{args} -f -"), family.to_string());
    let is_listed = |args: &str| with_family(&format!("equivalents {args} --format name")).stdout.contains("own/hall");
    assert_eq!(
        ["icelake", "hall", "turin", "--features avx2", "--features vaes"].map(is_listed),
        [true, true, false, true, false]
    );
    let shown = with_family("catalog show hall --format json").json();
    assert_eq!((&shown["score"], &shown["features"][0]), (&json!(113.8), &json!("x86-64-v2")));
    assert_eq!(run("catalog show hall").status, 2);
}
