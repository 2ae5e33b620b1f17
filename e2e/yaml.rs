//! YAML means to flavorguard what it means to the real kubectl, both when it is read and when `mutate` prints it.

use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};

use crate::harness::{FLAVORGUARD, Outcome, stream, tool};

/// What generated text is put together from: YAML's indicators, its typed words, and awkward characters.
const PIECES: [&str; 76] = [
    " ",
    " ",
    "  ",
    "\t",
    "\t",
    "\n",
    "\n",
    "\n",
    "\r",
    "a",
    "b c",
    "-",
    "- ",
    "?",
    ":",
    ": ",
    ",",
    "[",
    "]",
    "{",
    "}",
    "#",
    " #",
    "&",
    "*",
    "!",
    "|",
    ">",
    "'",
    "\"",
    "%",
    "@",
    "`",
    "\\",
    "---",
    "...",
    "<<",
    "=",
    "~",
    "null",
    "y",
    "N",
    "on",
    "Off",
    "true",
    "0",
    "1",
    "8",
    "0x",
    "0b",
    "0o",
    "e",
    "E",
    "+",
    ".",
    "_",
    "f",
    ".inf",
    ".NaN",
    "2026-01-02",
    "T03:04:05Z",
    "\0",
    "\u{1b}",
    "\u{7f}",
    "\u{85}",
    "\u{9b}",
    "\u{a0}",
    "\u{2028}",
    "\u{2029}",
    "\u{3000}",
    "\u{feff}",
    "\u{fffd}",
    "\u{fffe}",
    "é",
    "😀",
    "\u{10ffff}",
];

/// What generated numbers, and words that nearly are numbers, are put together from.
const NUMBER_PIECES: [&str; 16] =
    ["0", "0", "1", "7", "9", "25", "000", "-", "+", ".", "_", "e", "0x", "0o", "F", "Gi"];

/// A Job up to its last field, which `mutate` passes through whatever it holds.
const JOB: &str = "---\napiVersion: batch/v1\nkind: Job\nmetadata: {name: a}\nsamples:\n";

fn generated(random: &mut fastrand::Rng, pieces: &[&str]) -> String {
    (0..random.usize(1..=5)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

/// Writes JSON in ASCII. The YAML parser, which reads JSON too, takes control characters only as escapes.
fn escaped(json: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ ..0x7f) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escape).collect()
}

/// Returns the objects that kubectl would send for a file. `--local` needs no cluster.
fn read_by_kubectl(file: &Path) -> Vec<Value> {
    let mut kubectl = Command::new(tool("kubectl"));
    kubectl.env("KUBECONFIG", file.with_extension("absent")).env("KUBERC", "off");
    let printed = Outcome::of(kubectl.args(["label", "--local", "read=yes", "-o", "json", "-f"]).arg(file)).accepted();
    serde_json::Deserializer::from_str(&printed.stdout).into_iter().map(Result::unwrap).collect()
}

/// Asserts that kubectl finds the same `samples` in each Job of `text` before and after `mutate`.
fn assert_mutate_keeps_samples(text: &str, jobs: usize) {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("input.yaml"), folder.path().join("output.yaml"));
    fs::write(&input, text).unwrap();
    fs::write(&output, &Outcome::of(Command::new(FLAVORGUARD).arg("mutate").arg(&input)).accepted().stdout).unwrap();
    let (before, after) = (read_by_kubectl(&input), read_by_kubectl(&output));
    assert_eq!((before.len(), after.len()), (jobs, jobs));
    let changed = before.iter().zip(&after).filter(|(before, after)| before != after);
    let changed = changed.map(|(before, after)| format!("{} became {}", before["samples"], after["samples"]));
    let changed: Vec<_> = changed.collect();
    assert!(changed.is_empty(), "{}", changed.join("\n"));
}

#[test]
fn what_mutate_prints_reads_back_the_same_in_kubectl() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut texts: Vec<_> = (0..3000).map(|_| generated(&mut random, &PIECES)).collect();
    texts.extend((0..500).map(|_| generated(&mut random, &NUMBER_PIECES)));
    texts.push(String::new());
    let mut samples: Vec<_> = texts.iter().map(|text| json!([text, {text: text}, [[text]], {text: [text]}])).collect();
    samples.push(json!([0, -1, i64::MAX, i64::MIN, 0.1, -2.5e-9, 1e21, 1.5e300, null, true, {}, [], [{}], [[]]]));
    // The last field is text too, since the end of a document bears on the line breaks at the end of a block.
    let job = |samples: &Value| json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a"}, "samples": samples, "last": samples[0]});
    assert_mutate_keeps_samples(&escaped(&stream(&Vec::from_iter(samples.iter().map(job)))), samples.len());

    // A key that takes over 1,024 characters to write needs the form with `?`.
    let long = ["k".repeat(1024), "k".repeat(1025), "é".repeat(1000), "\n".repeat(600)];
    let entries = long.map(|key| format!("- ? {}\n  : [a]\n", json!(key))).concat();
    assert_mutate_keeps_samples(&format!("{JOB}{entries}"), 1);
}

#[test]
fn unquoted_and_tagged_scalars_are_read_as_kubectl_reads_them() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut scalars: Vec<_> = (0..2000).map(|_| generated(&mut random, &NUMBER_PIECES)).collect();
    scalars.retain(|scalar| scalar != "-");
    let written = [
        "y",
        "No",
        "oN",
        "OFF",
        "2026-01-02",
        "1:30",
        "=",
        "0b101",
        "123456.7",
        "1234567.8",
        "!!int '0x10'",
        "!!float 3",
        "!!bool \"yes\"",
        "!!str 010",
        "!!binary aGk=",
        "!!timestamp 2026-01-02",
        "!local 12",
        "! 12",
    ];
    scalars.extend(written.map(str::to_owned));
    let job = |scalar: &String| {
        let samples = format!("- written: |\n    {scalar}\n- {scalar}\n- {scalar}: key");
        format!("{JOB}{samples}\n")
    };
    assert_mutate_keeps_samples(&scalars.iter().map(job).collect::<String>(), scalars.len());
}
