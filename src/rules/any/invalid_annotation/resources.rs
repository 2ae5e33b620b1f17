//! The values in a FlavorPolicy or a MachineFamily. This repeats what their CRDs' schemas check, since the `check`
//! command has no API server to apply those.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::{ANY_GPU, WITHOUT_FEATURES, adjustable, refuse};
use crate::catalog::{Baseline, Clouds, Features, GpuBaseline, InvalidValue, parse_tolerance};
use crate::crd::{CpuBaseline, FlavorOrder, FlavorPolicySpec, MachineFamilySpec, RuleSetting};
use crate::k8s::{FieldPath, is_label_key, is_label_value, selector_faults};
use crate::kueue::Resource;
use crate::rules::{Reporter, rule};
use crate::snapshot::Snapshot;
use crate::text::shortened;

fn error(problem: impl Into<String>, help: &str) -> InvalidValue {
    InvalidValue { problem: problem.into(), help: help.to_owned() }
}

pub fn check_policy(spec: &FlavorPolicySpec, cluster: &Snapshot, report: &mut Reporter<'_>) {
    if let Some(selector) = &spec.cluster_queue_selector {
        check_selector(selector, report);
    }
    if let Some(baseline) = &spec.cpu_baseline {
        check_baseline(baseline, cluster, report);
    }
    if let Some(Err(error)) = spec.features() {
        let names = spec.cpu_features.iter().flatten().map(String::as_str).collect::<Vec<_>>().join(",");
        refuse(FieldPath::new("spec.cpuFeatures"), &names, error, WITHOUT_FEATURES, report);
    }
    if let Some(baseline) = &spec.gpu_baseline {
        let (field, names) = (FieldPath::new("spec.gpuBaseline"), baseline.any_of.join(","));
        if let Err(error) = GpuBaseline::parse(&names, None) {
            refuse(field.clone().key("anyOf"), &names, error, ANY_GPU, report);
        }
        check_tolerance(baseline.tolerance_percent, field, ANY_GPU, report);
    }
    if let Some(orders) = &spec.flavor_order
        && let Err(error) = FlavorOrder::validate(orders)
    {
        let field = FieldPath::new("spec.flavorOrder");
        refuse(field, &format!("{orders:?}"), error, "the order of the flavors is not checked", report);
    }
    for (index, set) in spec.coupled_resources.iter().flatten().enumerate() {
        let problem = match set.iter().find(|name| !is_label_key(name)) {
            Some(name) => format!("`{}` cannot be the name of a resource", shortened(name, 60)),
            None if set.iter().all(|name| Some(name) == set.first()) => {
                "the set has fewer than two resources".to_owned()
            }
            None => continue,
        };
        let field = FieldPath::new("spec.coupledResources").index(index);
        let error = error(problem, "write each set as a list of its own: [[cpu, memory]]");
        refuse(field, &set.join(","), error, "it does not keep any resources together", report);
    }
    for (id, setting) in spec.rules.iter().flatten() {
        // A fixed rule always denies, so setting it to Deny is harmless.
        if *setting == RuleSetting::Deny && rule(id).is_some() {
            continue;
        }
        if let Err(error) = adjustable(id) {
            refuse(FieldPath::new("spec.rules").key(id), "", error, "this entry has no effect", report);
        }
    }
}

fn check_baseline(baseline: &CpuBaseline, cluster: &Snapshot, report: &mut Reporter<'_>) {
    const HARM: &str = "the jobs of the selected queues could run on any CPU";
    let field = FieldPath::new("spec.cpuBaseline");
    let names = baseline.any_of.join(",");
    if let Err(error) = Baseline::parse(&names, None, cluster.catalog(), cluster.clouds()) {
        refuse(field.clone().key("anyOf"), &names, error, HARM, report);
    }
    check_tolerance(baseline.tolerance_percent, field, HARM, report);
}

/// Checks the `tolerancePercent` of the baseline at `field`.
fn check_tolerance(percent: Option<f64>, field: FieldPath, harm: &str, report: &mut Reporter<'_>) {
    let tolerance = percent.map(|percent| format!("{percent}%"));
    if let Some(tolerance) = tolerance.filter(|tolerance| parse_tolerance(tolerance).is_err()) {
        let error = error(format!("{} is not a tolerance", shortened(&tolerance, 40)), "write a number from 0 to 50");
        refuse(field.key("tolerancePercent"), &tolerance, error, harm, report);
    }
}

fn check_selector(selector: &LabelSelector, report: &mut Reporter<'_>) {
    const HARM: &str = "the policy would not apply to the queues that it is meant for, or to their jobs";
    const LABEL_HELP: &str = "write a label exactly as the ClusterQueues have it, such as tier: batch";
    for fault in selector_faults(selector, LABEL_HELP) {
        let field = FieldPath::new("spec.clusterQueueSelector").join(fault.field);
        refuse(field, &fault.written, error(fault.problem, fault.help), HARM, report);
    }
}

pub fn check_family(family: &Resource<MachineFamilySpec>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    const HARM: &str = "flavorguard cannot use this MachineFamily to tell whether these machines meet a baseline";
    let (spec, catalog) = (&family.spec, cluster.base_catalog());
    let field = |name| FieldPath::new("spec").key(name);
    let mut faults = Vec::new();
    for (name, score) in [("score", spec.score), ("scorePerVcpu", spec.score_per_vcpu)] {
        if let Some(score) = score.filter(|score| !(1.0..=10_000.0).contains(score)) {
            faults.push((
                field(name),
                error(format!("{score} is not a score"), "write a number from 1 to 10000, where c6i is 100"),
            ));
        }
    }
    for (index, name) in spec.types.iter().flatten().enumerate() {
        if name.trim().is_empty() || !is_label_value(name.trim()) {
            let problem = format!("no node can have the instance type `{}`", shortened(name, 80));
            let help = "list each value of node.kubernetes.io/instance-type as an item of its own";
            faults.push((field("types").index(index), error(problem, help)));
        }
    }
    if let Some(like) = &spec.like
        && let Err(error) = catalog.lookup_cpu(like.trim(), Clouds::default())
    {
        faults.push((field("like"), error));
    }
    if let Some(Err(error)) = spec.features.as_ref().map(|names| Features::parse(&names.join(","))) {
        faults.push((field("features"), error));
    }
    if let Err(error) = spec.selector() {
        faults.push((field("nodeSelector"), error));
    }
    // An error from the spec as a whole has no exact field, so it is reported only when no single field is at fault.
    if faults.is_empty()
        && let Err(error) = spec.resolve(&family.metadata.name, catalog)
    {
        faults.push((FieldPath::new("spec"), error));
    }
    for (field, error) in faults {
        refuse(field, &error.problem.clone(), error, HARM, report);
    }
}
