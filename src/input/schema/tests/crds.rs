//! Holds our copy of Kueue's schema to the CRDs in the folder `KUEUE_CRDS`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use crate::input::schema::kinds::SERVED;
use crate::input::schema::shape::{Form, Pattern, Shape, Unique};
use crate::manifest;

/// The number of CEL rules that we mirror on each field that has any. They are mirrored in code, which a dry run on a
/// real Kueue tests, so all that can be held here is that Kueue has no more of them.
const CEL_RULES: [(&str, usize); 13] = [
    ("AdmissionCheck.spec.controllerName", 1),
    ("ClusterQueue.spec", 1),
    ("ClusterQueue.spec.flavorFungibility", 1),
    ("ClusterQueue.spec.preemption", 1),
    ("ClusterQueue.spec.resourceGroups[]", 1),
    ("Cohort.spec.resourceGroups[]", 1),
    ("LocalQueue.spec.clusterQueue", 1),
    ("MultiKueueCluster.spec.clusterSource", 1),
    ("MultiKueueConfig.spec.clusters", 1),
    ("ResourceFlavor.spec", 4),
    ("ResourceFlavor.spec.nodeTaints", 1),
    ("ResourceFlavor.spec.tolerations", 5),
    ("Topology.spec.levels", 3),
];

/// The keywords that [`summary_of_theirs`] reads, and those that refuse nothing.
const KEYWORDS: &str = "type format enum pattern minLength maxLength minItems maxItems maxProperties required properties \
    items additionalProperties anyOf default description x-kubernetes-int-or-string x-kubernetes-list-type \
    x-kubernetes-list-map-keys x-kubernetes-map-type x-kubernetes-validations";

fn entries(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn summary_of_ours(shape: &Shape) -> String {
    let form = match &shape.form {
        Form::OneOf(words) => format!("one of {:?}", BTreeSet::from_iter(words.iter())),
        Form::List(_, Unique::Field(key)) => format!("list by {key}"),
        Form::List(_, unique) => format!("list by {unique:?}"),
        Form::Map(_) => "map".to_owned(),
        Form::Object(fields) => format!("object of {:?}", BTreeSet::from_iter(fields.iter().map(|(name, _)| name))),
        other => format!("{other:?}"),
    };
    format!("{form}, {}..{:?}, required: {}", shape.min, shape.max, shape.is_required)
}

fn summary_of_theirs(schema: &Value, is_required: bool) -> String {
    let limit = |keys: &[&str]| keys.iter().find_map(|key| schema[key].as_u64());
    let (min, mut max) = (limit(&["minLength", "minItems"]), limit(&["maxLength", "maxItems", "maxProperties"]));
    let form = match (schema["type"].as_str(), schema["properties"].as_object()) {
        _ if schema["x-kubernetes-int-or-string"] == true => "Quantity".to_owned(),
        _ if schema["enum"].is_array() => {
            max = None;
            format!("one of {:?}", BTreeSet::from_iter(entries(&schema["enum"]).filter_map(Value::as_str)))
        }
        (Some("string"), _) => format!("Text({:?})", pattern(schema)),
        (Some("integer"), _) => format!("Integer {{ bits: {} }}", &schema["format"].as_str().unwrap()[3..]),
        (Some("array"), _) => format!("list by {}", uniqueness(schema)),
        (Some("object"), None) => "map".to_owned(),
        (_, Some(fields)) => format!("object of {:?}", BTreeSet::from_iter(fields.keys())),
        _ => format!("{schema}"),
    };
    // A field with a default is never missing.
    format!("{form}, {}..{max:?}, required: {}", min.unwrap_or(0), is_required && schema["default"].is_null())
}

/// Kubernetes builds each of these patterns from the one for a part of a DNS name.
fn pattern(schema: &Value) -> Pattern {
    const PART: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
    let Some(pattern) = schema["pattern"].as_str() else {
        return if schema["format"] == "date-time" { Pattern::Time } else { Pattern::Any };
    };
    match pattern.replace(PART, "P").as_str() {
        "^P$" => Pattern::DnsLabel,
        r"^P(\.P)*$" => Pattern::Subdomain,
        "^(?i)[a-z]([-a-z0-9]*[a-z0-9])?$" => Pattern::KindName,
        r"^(P(\.P)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$" => Pattern::LabelKey,
        _ => panic!("we have no pattern for {pattern}"),
    }
}

fn uniqueness(list: &Value) -> &str {
    let forbids_repeats = |rule: &Value| rule["rule"].as_str().is_some_and(|rule| rule.contains("j == i"));
    if list["x-kubernetes-list-type"] == "set" || entries(&list["x-kubernetes-validations"]).any(forbids_repeats) {
        // Objects with one field are the same exactly when that field is.
        return list["items"]["properties"].as_object().and_then(|only| only.keys().next()).map_or("Value", |key| key);
    }
    list["x-kubernetes-list-map-keys"][0].as_str().unwrap_or("Nothing")
}

fn compare(path: &str, ours: &Shape, theirs: &Value, is_required: bool, differences: &mut Vec<String>) {
    let (summary, real) = (summary_of_ours(ours), summary_of_theirs(theirs, is_required));
    if summary != real {
        return differences.push(format!("{path}\n  ours:   {summary}\n  theirs: {real}"));
    }
    for keyword in theirs.as_object().unwrap().keys().filter(|key| !KEYWORDS.split(' ').any(|known| known == *key)) {
        differences.push(format!("{path} uses {keyword}"));
    }
    let mirrored = CEL_RULES.iter().find(|(field, _)| *field == path).map_or(0, |(_, count)| *count);
    if entries(&theirs["x-kubernetes-validations"]).count() > mirrored {
        differences.push(format!("{path} has a new CEL rule"));
    }
    match &ours.form {
        Form::List(entry, _) => compare(&format!("{path}[]"), entry, &theirs["items"], false, differences),
        Form::Map(value) => compare(&format!("{path}[]"), value, &theirs["additionalProperties"], false, differences),
        _ => {}
    }
    // A CRD does not describe metadata, and we do not look into a status.
    for (name, field) in
        ours.fields().iter().filter(|(name, field)| name != "metadata" && !matches!(field.form, Form::Any))
    {
        let is_required = entries(&theirs["required"]).any(|required| required == name.as_str());
        compare(&format!("{path}.{name}"), field, &theirs["properties"][name.as_str()], is_required, differences);
    }
}

#[test]
#[ignore = "needs KUEUE_CRDS"]
fn our_schema_is_that_of_kueues_crds() {
    let folder = PathBuf::from(std::env::var_os("KUEUE_CRDS").expect("this test needs KUEUE_CRDS"));
    let (mut compared, mut differences) = (Vec::new(), Vec::new());
    let errors = manifest::read(&[folder], |document| {
        let crd: Value = serde_json::from_str(&document.json).unwrap();
        let Some(kind) = crd["spec"]["names"]["kind"].as_str().filter(|kind| *kind != "Workload") else { return };
        let ours = Vec::from_iter(SERVED.iter().filter(|served| served.kind == kind));
        let theirs = Vec::from_iter(entries(&crd["spec"]["versions"]).filter(|version| version["served"] == true));
        assert!(
            ours.iter().map(|served| served.version.as_str()).eq(theirs.iter().map(|version| &version["name"])),
            "{kind}"
        );
        for (ours, theirs) in ours.iter().zip(theirs) {
            compare(kind, &ours.shape, &theirs["schema"]["openAPIV3Schema"], false, &mut differences);
            compared.push(format!("{kind} {}", ours.version));
        }
    });
    assert!(errors.is_empty() && !compared.is_empty(), "no CRD was read: {errors:?}");
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    println!("compared {}", compared.join(", "));
}
