//! What must hold for any input to the parsers. `fuzz/run` searches for inputs that break it, and a test replays those
//! in `fuzz/corpus`.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::admission::{self, Decision, Review};
use crate::catalog::{Baseline, Catalog, Clouds, GpuBaseline};
use crate::dev::builders;
use crate::k8s::{Quantity, annotation};
use crate::manifest::{self, Source};
use crate::snapshot::{Kind, Object, Settings, Snapshot};

type Target = fn(&str);

const TARGETS: [(&str, Target); 4] =
    [("quantity", quantity), ("baseline", baseline), ("annotation", annotated), ("review", review)];

static CLUSTER: LazyLock<Snapshot> = LazyLock::new(|| {
    let mut cluster = Snapshot::new(Catalog::builtin(), Settings::default());
    let source = Source::decode("cluster.yaml".into(), include_bytes!("cluster.yaml")).unwrap();
    manifest::parse(source, |document| {
        let kind = Kind::of(&document.api_version, &document.kind).unwrap();
        cluster.insert(Object::parse(kind, &document.json).unwrap());
    })
    .unwrap();
    cluster
});

/// Returns the fuzz target with this name. A target panics on an input that shows a fault.
pub fn target(name: &str) -> Option<Target> {
    TARGETS.iter().find(|(known, _)| *known == name).map(|(_, target)| *target)
}

fn quantity(text: &str) {
    if let Ok(amount) = text.parse::<Quantity>() {
        assert_eq!(amount.to_string().parse::<Quantity>().ok(), Some(amount), "printed as {amount}");
        assert_eq!(amount.units() > 0, amount.milli() > 0);
    }
}

/// The input is a baseline, then optionally `|` and a tolerance.
fn baseline(text: &str) {
    let (text, tolerance) = text.split_once('|').map_or((text, None), |(text, tolerance)| (text, Some(tolerance)));
    if let Ok(baseline) = GpuBaseline::parse(text, tolerance) {
        let filter = baseline.filter();
        assert!(!filter.accepts.is_empty() && !filter.accepts.intersects(filter.below));
    }
    match Baseline::parse(text, tolerance, CLUSTER.catalog(), Clouds::default()) {
        Ok(baseline) => drop(baseline.filter(CLUSTER.catalog())),
        Err(error) => assert!(!error.problem.is_empty() && !error.help.is_empty()),
    }
}

/// The input is `key=value`, without our prefix. That annotation is put on each kind of object that has some of ours.
fn annotated(text: &str) {
    let (key, value) = text.split_once('=').unwrap_or((text, ""));
    for object in [
        builders::job("any", builders::pod_spec(json!({"cpu": 1}))),
        builders::cluster_queue("any", &[builders::resource_group(&["slow", "pool"], &[("cpu", "1")])]),
        builders::local_queue("any", "batch"),
        builders::flavor("any", json!({})),
    ] {
        let plain = builders::queued(object, "default");
        let annotated = builders::annotated(plain.clone(), &format!("{}{key}", annotation::PREFIX), value);
        // The object is created with the annotation, and then updated to lose it.
        for (new, old) in [(&annotated, None), (&plain, Some(&annotated))] {
            let mut body = builders::review(new, old, "tenant");
            body["request"]["namespace"] = "default".into();
            review(&body.to_string());
        }
    }
}

fn review(body: &str) {
    let Ok(review) = Review::parse(body.as_bytes()) else { return };
    admission::references(&review, &CLUSTER);
    let (mutated, validated) = (admission::mutate(&review, &CLUSTER), admission::validate(&review, &CLUSTER));
    assert!(mutated.allowed() || review.kind.kind == "NodePool");
    assert!(validated.patch.is_none());
    assert_proper(&mutated, &review);
    assert_proper(&validated, &review);

    // The API server encodes what it has decoded, so it never sends repeated keys, or a list where a map belongs.
    // Only a body that it could have sent must get a patch that applies.
    let Some(patch) = mutated.patch else { return };
    let Ok(mut whole) = serde_json::from_str::<Value>(body) else { return };
    if serde_json::to_string(&whole).unwrap() != body.trim() || !whole["request"].is_object() {
        return;
    }
    let patch: json_patch::Patch = serde_json::from_slice(&patch).unwrap();
    json_patch::patch(&mut whole["request"]["object"], &patch).expect("a patch that does not apply fails the request");
    let again = whole.to_string();
    let second = admission::mutate(&Review::parse(again.as_bytes()).unwrap(), &CLUSTER).patch;
    assert_eq!(second.map(String::from_utf8), None, "a second pass changes {again}");
}

fn assert_proper(decision: &Decision, review: &Review) {
    let answer: Value = serde_json::from_slice(&decision.to_json(review)).unwrap();
    let response = &answer["response"];
    assert_eq!(response["uid"], review.uid.as_str());
    for warning in response["warnings"].as_array().into_iter().flatten() {
        assert!(!warning.as_str().unwrap().contains(char::is_control), "the API server would drop {warning}");
    }
    let message = response["status"]["message"].as_str().unwrap_or_default();
    assert!(!message.contains(|c: char| c.is_control() && c != '\n'), "{message:?}");
}

#[test]
fn every_seed_and_every_past_find_passes() {
    for (name, _) in TARGETS {
        let folder = format!("{}/fuzz/corpus/{name}", env!("CARGO_MANIFEST_DIR"));
        let files: Vec<_> = std::fs::read_dir(&folder).unwrap().collect();
        assert!(!files.is_empty(), "{folder} is empty");
        for file in files {
            let path = file.unwrap().path();
            println!("{}", path.display());
            target(name).unwrap()(&String::from_utf8_lossy(&std::fs::read(path).unwrap()));
        }
    }
}
