//! Inputs on which the webhook, `check`, `explain` and `plan` could come to different answers.

use serde_json::{Value, json};

use super::write_pages;
pub use crate::dev::builders::{BASELINE, FAMILY, TYPE};
use crate::dev::builders::{
    annotated, cluster_queue, flavor, job, local_queue, object, pod_spec, queued, resource_group,
};
use crate::finding::{Finding, Severity};
use crate::input::{LoadOptions, Named, Notices, Purpose, item_findings, load, load_yaml, mutated};
use crate::plan::Demands;
use crate::snapshot::Settings;

/// What the offline commands say of the last object in their input.
pub struct Answers {
    pub findings: Vec<Finding>,
    /// The object as `mutate` prints it.
    pub stored: Value,
    /// The page of `explain`, without colours.
    pub page: String,
}

fn stream(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}

/// The page of `explain` for the last of `objects` or for the job that it belongs to, without colours.
pub fn page_of_last(objects: &[Value]) -> String {
    first_page(&objects[objects.len() - 1..], objects)
}

/// The first page that `explain` prints when it is asked for `named`.
pub fn first_page(named: &[Value], objects: &[Value]) -> String {
    let name = |one: &Value| format!("{}/{}", one["kind"].as_str().unwrap(), one["metadata"]["name"].as_str().unwrap());
    let named = named.iter().map(|one| Named::parse(&name(one)).unwrap()).collect();
    let options = LoadOptions { named, ..LoadOptions::of_text(&stream(objects)) };
    let input = load(Purpose::Explain, options, &mut Notices::default()).unwrap();
    let (item, mut page) = (&input.items[0], Vec::new());
    write_pages(&[item], &[item_findings(item, &input.snapshot)], &input, &mut page).unwrap();
    anstream::adapter::strip_str(&String::from_utf8(page).unwrap()).to_string()
}

impl Answers {
    pub fn of(objects: &[Value]) -> Self {
        let input = load_yaml(Purpose::Check, Settings::default(), &stream(objects));
        let (item, cluster) = (input.items.last().unwrap(), &input.snapshot);
        let findings = item_findings(item, cluster);
        let page = page_of_last(objects);
        Self { findings, stored: mutated(item, cluster).unwrap().unwrap(), page }
    }

    fn verdicts(&self) -> Vec<(Severity, &'static str)> {
        self.findings.iter().map(|finding| (finding.severity, finding.rule)).collect()
    }
}

/// The pods that `plan` reads from these objects.
pub fn demands(objects: &[Value]) -> Demands {
    Demands::load(LoadOptions::of_text(&stream(objects)), &mut Notices::default()).unwrap()
}

/// The queue `batch` with baseline c6i and 8 cpu of one flavor, followed by `workloads`.
fn batch(only_flavor: Value, workloads: &[Value]) -> Vec<Value> {
    let group = resource_group(&[only_flavor["metadata"]["name"].as_str().unwrap()], &[("cpu", "8")]);
    let queue = annotated(cluster_queue("batch", &[group]), BASELINE, "c6i");
    [&[only_flavor, queue, local_queue("batch", "batch")], workloads].concat()
}

fn job_of(cpu: u32) -> Value {
    queued(job("render", pod_spec(json!({"cpu": cpu}))), "batch")
}

/// A flavor of unscored machines that our list of machines rules out, and one whose label the list does not mention.
fn unscored_flavors() -> [Value; 2] {
    let by_pool = annotated(flavor("p5en", json!({"pool": "p5en"})), "flavorguard.dev/instance-families", "p5en");
    [flavor("p5en", json!({FAMILY: "p5en"})), by_pool]
}

#[test]
fn a_job_too_large_for_its_only_unscored_flavor_is_told() {
    let [ruled_out, left_to_kueue] = unscored_flavors().map(|flavor| Answers::of(&batch(flavor, &[job_of(100)])));
    assert_eq!(ruled_out.verdicts(), [(Severity::Warn, "no-acceptable-flavor")]);
    assert_eq!(left_to_kueue.verdicts(), [(Severity::Warn, "unadmittable-workload")]);
    assert!(
        left_to_kueue.page.contains(" skipped: its quota is at most 8 of the 100 cpu needed"),
        "{}",
        left_to_kueue.page
    );
}

#[test]
fn the_warning_and_explain_agree_on_whether_kueue_may_pick_an_unscored_flavor() {
    let [ruled_out, left_to_kueue] = unscored_flavors().map(|flavor| Answers::of(&batch(flavor, &[job_of(1)])));
    assert_eq!(ruled_out.verdicts(), [(Severity::Warn, "no-acceptable-flavor")]);
    assert!(ruled_out.findings[0].message.contains("can use no flavor"), "{:?}", ruled_out.findings);
    assert!(ruled_out.page.contains("  skipped: none of its machines"), "{}", ruled_out.page);

    assert_eq!(left_to_kueue.verdicts(), [(Severity::Warn, "pod-fits-no-node")]);
    assert!(left_to_kueue.findings[0].message.starts_with("Kueue may give"), "{:?}", left_to_kueue.findings);
    assert!(left_to_kueue.page.contains("not skipped, and Kueue's choice: none"), "{}", left_to_kueue.page);
}

#[test]
fn explain_does_not_say_that_refused_pods_may_run() {
    let mixed = annotated(flavor("mixed", json!({"pool": "mixed"})), "flavorguard.dev/instance-families", "m5,c6i");
    let mut selects_slow = job_of(1);
    selects_slow["spec"]["template"]["spec"]["nodeSelector"] = json!({FAMILY: "m5"});
    let misspelt = annotated(job_of(1), "flavorguard.dev/cpu-tolerance", "lots");
    let misspelt = annotated(misspelt, BASELINE, "c6i");
    for refused in [selects_slow, misspelt] {
        let Answers { page, findings, .. } = Answers::of(&batch(mixed.clone(), &[refused]));
        assert_eq!(findings[0].severity, Severity::Deny);
        assert!(
            page.contains("would be refused:") && !page.contains("may run") && !page.contains("is added:"),
            "{page}"
        );
    }
    let accepted = Answers::of(&batch(mixed, &[job_of(1)])).page;
    assert!(accepted.contains("pods may run on c6i, and are kept off m5"), "{accepted}");
}

#[test]
fn a_child_gets_no_affinity_and_is_explained_through_its_owner() {
    let mut owner = job_of(1);
    owner["metadata"]["uid"] = "1234".into();
    let mut child = annotated(object("v1", "Pod", "render-x", pod_spec(json!({"cpu": 1}))), BASELINE, "c7i");
    child["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "render", "uid": "1234", "controller": true}]);
    let c7i = flavor("c7i", json!({FAMILY: "c7i"}));

    let owned = Answers::of(&batch(c7i.clone(), &[owner, child.clone()]));
    assert_eq!(owned.stored, child);
    assert!(
        owned.page.starts_with("Job default/render would start")
            && owned.page.contains("Pod default/render-x belongs to it"),
        "{}",
        owned.page
    );

    let orphan = Answers::of(&batch(c7i, &[child.clone()]));
    assert_ne!(orphan.stored, child);
    assert!(orphan.page.contains("is added:"), "{}", orphan.page);
}

#[test]
fn plan_honours_the_baseline_of_the_default_local_queue() {
    let default_queue = annotated(local_queue("default", "batch"), BASELINE, "c7i");
    let unlabelled = job("render", pod_spec(json!({"cpu": 1})));
    let demands = demands(&batch(flavor("any", json!({})), &[default_queue, unlabelled]));
    let baselines = Vec::from_iter(demands.pods[0].constraints.baselines.iter().map(ToString::to_string));
    assert_eq!(baselines, ["c6i", "c7i"]);
}

#[test]
fn plan_tells_a_family_s_cloud_from_the_queue() {
    let on_gke = flavor("c4", json!({"cloud.google.com/machine-family": "c4"}));
    let on_aws = flavor("elsewhere", json!({FAMILY: "c6i"}));
    let objects = batch(on_gke, &[on_aws, annotated(job_of(1), BASELINE, "c4")]);
    assert_eq!(Answers::of(&objects).findings, []);

    let demands = demands(&objects);
    let (catalog, own) = (demands.snapshot.catalog(), demands.pods[0].constraints.baselines.last().unwrap());
    let accepts = |name| own.filter(catalog).accepts.contains(catalog.machine(name).unwrap());
    assert!(accepts("c4-standard-4") && !accepts("c4.xlarge"));
}
