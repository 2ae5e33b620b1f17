//! Every example gets the same verdict however it was saved, and each finding still points at its own field.

use std::fs;

use serde_json::{Value, json};

use crate::harness::pipe;

const BYSTANDERS: &str = "---\napiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources: [a.yaml]\n\
                          ---\napiVersion: v1\nkind: ConfigMap\ndata: {greeting: '{{ not ours }}'}\n";

fn examples() -> Vec<String> {
    let folder = |name| fs::read_dir(format!("{}/examples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let files: Vec<_> = folder("good").chain(folder("refused")).collect();
    assert!(!files.is_empty(), "examples/ holds no file");
    files.into_iter().map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap()).collect()
}

/// The exit status and the findings, with the findings' lines apart.
fn verdict(bytes: impl Into<Vec<u8>>) -> ((i32, Value), Vec<usize>) {
    let run = pipe("check - --format json", bytes);
    let mut findings = run.json()["findings"].take();
    let lines =
        findings.as_array_mut().unwrap().iter_mut().map(|found| found["line"].take().as_u64().unwrap() as usize);
    let lines = lines.collect();
    ((run.status, findings), lines)
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn as_editors_and_windows_save_them() {
    for text in examples() {
        let (clean, crlf) = (verdict(text.as_str()), text.replace('\n', "\r\n"));
        let forms: [(&str, Vec<u8>); 6] = [
            ("CRLF", crlf.as_str().into()),
            ("a byte-order mark", format!("\u{feff}{text}").into()),
            ("PowerShell's UTF-16", utf16(&crlf)),
            ("trailing spaces", text.replace('\n', "  \n").into()),
            ("no final line break", text.trim_end().into()),
            ("other kinds after them", format!("{text}{BYSTANDERS}").into()),
        ];
        for (name, bytes) in forms {
            assert_eq!(verdict(bytes), clean, "{name}:\n{text}");
        }
    }
}

#[test]
fn as_helm_and_kubectl_print_them() {
    for text in examples() {
        let objects: Vec<Value> = serde_saphyr::from_str_multiple(&text).unwrap();
        let list = json!({"apiVersion": "v1", "items": objects, "kind": "List"});
        let forms: [(&str, Vec<u8>); 5] = [
            (
                "Helm",
                format!("---\n{text}").replace("---\n", "---\n# Source: a.yaml\n\n---\n# Source: b.yaml\n").into(),
            ),
            ("a YAML list", serde_saphyr::to_string(&list).unwrap().into()),
            ("a JSON list through PowerShell", utf16(&format!("{list:#}\n").replace('\n', "\r\n"))),
            ("a JSON list on one line", list.to_string().into()),
            ("a JSON stream", objects.iter().map(|object| format!("{object:#}\n")).collect::<String>().into()),
        ];
        let clean = verdict(text.as_str()).0;
        for (name, bytes) in forms {
            assert_eq!(verdict(bytes).0, clean, "{name}:\n{text}");
        }
    }
}

#[test]
fn as_people_type_them() {
    let text = crate::harness::read("examples/refused/flavor-below-baseline.yaml");
    let clean = verdict(text.as_str());
    assert_eq!(clean.0.0, 1);
    let edits =
        [("cpu-baseline: c6i", "cpu-baseline: ' C6i '"), ("Quota: 64", "Quota: 6.4e1"), ("Quota: 64", "Quota: '64'")];
    for (from, to) in edits {
        assert!(text.contains(from), "{from}");
        assert_eq!(verdict(text.replace(from, to)), clean, "{to}");
    }
}
