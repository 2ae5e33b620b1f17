//! A flavor that no node can match, or with quota for a device that its machines cannot have.

use crate::catalog::gpu::{Device, GPU_NAMING_LABELS, Gpu, gpu_label_values, known_gpu_label_values};
use crate::catalog::{ARCH_LABEL, Capacity, Catalog, Cloud, Machine, Machines, Platform, TYPE_LABEL, pins_machine};
use crate::finding::Severity;
use crate::k8s::{FieldPath, Name, Operator, Requirement, annotation, annotation_path};
use crate::kueue::ResourceGroup;
use crate::rules::any::invalid_object;
use crate::rules::engine::queue::{self, PlacedQuota};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::{Flavor, Kind, MachineSource, NodeClass, Snapshot, is_karpenter_label};
use crate::text::{closest, listed};

pub const RULE: Rule = Rule {
    id: "impossible-flavor",
    family: RuleFamily::Quota,
    severity: Severity::Deny,
    fixed: false,
    summary: "A flavor has labels that no node can carry, or accelerator quota on machines that have no accelerator",
    docs: include_str!("impossible_flavor.md"),
    checks: &[
        Check::Flavor(check_labels),
        Check::Queue(|queue, report| check_quotas(&queue.spec.resource_groups, queue.cluster, report)),
        Check::Cohort(|cohort, cluster, report| check_quotas(&cohort.resource_groups, cluster, report)),
    ],
};

const HARM: &str = "Kueue still admits jobs to this flavor, and they stay Pending while they hold quota";
/// GKE's name for nodes that are granted for a limited time. They are neither spot nor on-demand.
const FLEX_START: &str = "flex-start";
/// Labels that only a node with a GPU carries.
const GPU_LABELS: [&str; 4] = [
    "cloud.google.com/gke-accelerator",
    "k8s.amazonaws.com/accelerator",
    "nvidia.com/gpu.product",
    "nvidia.com/gpu.count",
];

fn label_path(key: &str) -> FieldPath {
    FieldPath::new("spec.nodeLabels").key(key)
}

/// Whether this rule finds fault with the flavor's labels, so that another need not.
pub(super) fn faults_labels(flavor: &Flavor, cluster: &Snapshot, beside: &Reporter<'_>) -> bool {
    let mut builders = Vec::new();
    check_labels(flavor, cluster, &mut Reporter { rule: &RULE, object: beside.object, builders: &mut builders });
    !builders.is_empty()
}

fn check_labels(flavor: &Flavor, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let catalog = cluster.catalog();
    check_annotation(flavor, catalog, report);
    // If a node carries all of the labels, they are possible, whatever the catalog says.
    if !flavor.nodes.is_empty() {
        return;
    }
    // If the catalog lacks the instance type's size, it knows only the family, and cannot check labels that vary by
    // size.
    let machine = flavor.labels().value(TYPE_LABEL).and_then(|name| catalog.machine(name));
    let varies_by_unknown_size = |key: &str| {
        machine.is_some_and(|machine| machine.size.is_none())
            && (key.contains("-gpu-") || ["-cpu", "-memory", "-size"].iter().any(|fact| key.ends_with(fact)))
    };
    let has_karpenter =
        flavor.labels().keys().any(|key| is_karpenter_label(key)) || cluster.of_kind(Kind::NodePool).next().is_some();
    let mut valid: Vec<FlavorLabel<'_>> = Vec::new();
    for (key, value) in flavor.labels().iter().take(invalid_object::MAX_ITEMS) {
        if varies_by_unknown_size(key) {
            continue;
        }
        let is_reported = report_wrong_value(key, value, has_karpenter, report)
            || report_unlisted(key, value, cluster, report)
            || report_unknown_gpu(key, value, report);
        if is_reported {
            continue;
        }
        let label = FlavorLabel::new(key, value, catalog);
        if let Some(other) = valid.iter().find(|other| label.contradicts(other)) {
            let message = format!("no machine is both {}={} and {key}={value}. {HARM}", other.key, other.value);
            report
                .at(label_path(key), message, "correct one of the two labels, or remove it")
                .about(key)
                .about(other.key);
        } else if GPU_LABELS.contains(&key.as_str())
            && flavor.declared_machines.profile.lacks.len() == Device::ALL.len()
        {
            let message =
                format!("{key} is a label of accelerator nodes, and {} has none. {HARM}", families(flavor, catalog));
            report
                .at(label_path(key), message, "name a family that has this accelerator, or remove this label")
                .about(key);
        } else {
            valid.push(label);
        }
    }
}

/// One of a flavor's node labels, with the machines that it selects.
struct FlavorLabel<'a> {
    key: &'a Name,
    value: &'a Name,
    machines: Option<Machines>,
}

impl<'a> FlavorLabel<'a> {
    fn new(key: &'a Name, value: &'a Name, catalog: &Catalog) -> Self {
        let machines = catalog.selected_by(&[Requirement::new(key.clone(), Operator::In, [value.clone()])], false);
        // A label that selects no family in the catalog is taken to contradict no other.
        Self { key, value, machines: machines.filter(|machines| machines.families(catalog).next().is_some()) }
    }

    fn contradicts(&self, other: &Self) -> bool {
        let spot = |label: &Self| Capacity::of_label(label.key, label.value).map(|kind| kind == Capacity::Spot);
        spot(self).zip(spot(other)).is_some_and(|(a, b)| a != b)
            || self.machines.as_ref().zip(other.machines.as_ref()).is_some_and(|(a, b)| !a.intersects(b))
    }
}

/// For a label that has a fixed set of values, reports a value outside that set. Returns whether it reported one.
fn report_wrong_value(key: &Name, value: &Name, has_karpenter: bool, report: &mut Reporter<'_>) -> bool {
    let capacities = Capacity::LABELS.iter().find(|(label, _)| label == key).map(|(_, values)| *values);
    let allowed: Vec<&str> = match key.as_str() {
        ARCH_LABEL | "beta.kubernetes.io/arch" => {
            vec!["amd64", "arm64", "arm", "386", "ppc64le", "s390x", "riscv64", "loong64"]
        }
        "kubernetes.io/os" | "beta.kubernetes.io/os" => vec!["linux", "windows"],
        // AKS leaves this label off its regular nodes, and Karpenter does not.
        "kubernetes.azure.com/scalesetpriority" if !has_karpenter => vec!["spot"],
        _ if key.ends_with("/instance-cpu-manufacturer") => vec!["intel", "amd", "aws", "apple", "nvidia"],
        _ => {
            let flex_start = key.ends_with("/gke-provisioning").then_some(FLEX_START);
            capacities.into_iter().flatten().map(|(value, _)| *value).chain(flex_start).collect()
        }
    };
    if allowed.is_empty() || allowed.contains(&value.as_str()) {
        return false;
    }
    // Another platform's word for the same thing is as likely a mistake as a typing error is.
    let mut words = Capacity::LABELS.iter().flat_map(|(_, values)| *values);
    let kind = words.find(|(word, _)| *word != "true" && word.eq_ignore_ascii_case(value)).map(|(_, kind)| *kind);
    let meant = match value.to_ascii_lowercase().as_str() {
        "x86_64" | "x86-64" | "x64" | "x86" => Some("amd64"),
        "aarch64" => Some("arm64"),
        _ => capacities.into_iter().flatten().find(|(_, ours)| Some(*ours) == kind).map(|(word, _)| *word),
    };
    let meant = meant.filter(|word| allowed.contains(word)).or_else(|| closest(value, allowed.iter().copied()));
    let help = match (meant, &allowed[..]) {
        (Some(word), _) => format!("write {word}"),
        (None, [only]) => {
            format!("write {only}, or select the other nodes by another label: they do not carry this one")
        }
        (None, _) => format!("write {}", listed(&allowed, "or")),
    };
    let finding =
        report.at(label_path(key), format!("no node has {key}={value}. {HARM}"), help).about(key).about(value);
    // These two labels have gained values before, so a value that is like none of ours may just be new.
    if meant.is_none_or(|word| word == FLEX_START)
        && (key.ends_with("/gke-provisioning") || key.ends_with("/instance-cpu-manufacturer"))
    {
        finding.warn_only();
    }
    true
}

/// Warns of a label that names a family or type which the catalog lacks. Returns whether it warned.
fn report_unlisted(key: &Name, value: &Name, cluster: &Snapshot, report: &mut Reporter<'_>) -> bool {
    if !pins_machine(key) {
        return false;
    }
    let catalog = cluster.catalog();
    let platform = Platform::of_label(key).filter(|platform| platform.family_label() == Some(key));
    let (what, near) = match (platform.and_then(Platform::cloud), catalog.machine(value)) {
        (Some(cloud), _) if catalog.family(cloud, value).is_some() => return false,
        (Some(cloud), _) => {
            let families =
                catalog.families().iter().filter(|family| family.cloud == cloud || family.cloud == Cloud::Own);
            ("family", closest(value, families.map(|family| family.name.as_str())))
        }
        (None, Some(Machine { size: Some(size), .. })) if is_in_unusual_case(value, &size.name, cluster) => {
            let message = format!(
                "label values are case-sensitive, and this type is usually {}. If no node has it as {value}, {HARM}",
                size.name
            );
            let help = format!("write it as the nodes' {key} label does");
            report.at(label_path(key), message, help).about(key).about(value).warn_only();
            return true;
        }
        // Any size of a known family passes: new sizes appear between catalogs, and GKE's custom shapes are in no list.
        (None, Some(_)) => return false,
        (None, None) => ("type", closest(value, catalog.types().map(|(_, size)| size.name.as_str()))),
    };
    // A type of a cloud that the catalog does not cover is no typing error. Nodes show whether the cluster is in such a
    // cloud. Without them, only a name that is very like one in the catalog is taken for a mistake.
    let is_very_near = near.is_some_and(|near| strsim::osa_distance(&value.to_lowercase(), &near.to_lowercase()) <= 2);
    let may_be_elsewhere = platform.is_none() && Cloud::of_label(key).is_none() && cluster.clouds().is_empty();
    if may_be_elsewhere && (cluster.all_nodes().machines.racks.has_nodes || !is_very_near) {
        return false;
    }
    let declare = "if it is new or your own, declare it with a MachineFamily";
    let help = near.map_or(format!("check the name against a node's {key} label; {declare}"), |near| {
        format!("did you mean {near}? Or, {declare}")
    });
    let message = format!("{value} is not a machine {what} in the catalog. If no node can have it, {HARM}");
    report.at(label_path(key), message, help).about(key).about(value).warn_only();
    true
}

/// Warns of a cloud's GPU label whose value the catalog lacks. Returns whether it warned.
fn report_unknown_gpu(key: &Name, value: &Name, report: &mut Reporter<'_>) -> bool {
    let known = || known_gpu_label_values(key).map(Name::as_str);
    let names_gpu = GPU_NAMING_LABELS.contains(&key.as_str()) && Cloud::of_label(key).is_some();
    if !names_gpu || known().any(|known| known == value) {
        return false;
    }
    let of_same_model = Gpu::find(value).and_then(|gpu| gpu_label_values(key, gpu, true).next());
    let help = match of_same_model.map(Name::as_str).or_else(|| closest(value, known())) {
        Some(near) => format!(
            "did you mean {near}? If the GPU is too new for the catalog, name a similar one in {}",
            annotation::GPU_MODELS
        ),
        None => format!("check the name against a node's {key} label"),
    };
    let message = format!("{value} is not a value of {key} that the catalog knows. If no node can have it, {HARM}");
    report.at(label_path(key), message, help).about(key).about(value).warn_only();
    true
}

/// Whether `written` is the type `listed` in another letter case, and no Node has its own type in such a case.
fn is_in_unusual_case(written: &str, listed: &str, cluster: &Snapshot) -> bool {
    let differs = |written: &str, listed: &str| written != listed && written.eq_ignore_ascii_case(listed);
    let is_unusual = |class: &NodeClass| {
        let listed = class.machine(cluster.catalog()).and_then(|machine| machine.size);
        class.instance_type.as_ref().zip(listed).is_some_and(|(written, size)| differs(written, &size.name))
    };
    differs(written, listed) && !cluster.all_nodes().nodes.iter().any(is_unusual)
}

/// Warns if the flavor's `instance-families` annotation and its labels have no machine in common.
fn check_annotation(flavor: &Flavor, catalog: &Catalog, report: &mut Reporter<'_>) {
    if flavor.declared_machines.source != MachineSource::Annotation {
        return;
    }
    let Some(annotated) = &flavor.declared_machines.known else { return };
    let labelled = catalog.selected_by(&flavor.labels().requirements(), false);
    if labelled.is_some_and(|labelled| labelled.families(catalog).next().is_some() && !labelled.intersects(annotated)) {
        let message = format!(
            "the labels ({}) select no machine that this annotation names, so jobs would be judged by one CPU and run on another",
            flavor.labels()
        );
        let help =
            format!("correct the annotation, or remove it where a label such as {TYPE_LABEL} names the machines");
        report.at(annotation_path(annotation::INSTANCE_FAMILIES), message, help).about("annotation").warn_only();
    }
}

/// Lists the families that the flavor's labels and annotation allow, for a message.
fn families(flavor: &Flavor, catalog: &Catalog) -> String {
    let declared = flavor.declared_machines.profile.declared.iter();
    listed(declared.flat_map(|machines| machines.families(catalog)).map(|family| &family.name), "or")
}

fn check_quotas(groups: &[ResourceGroup], cluster: &Snapshot, report: &mut Reporter<'_>) {
    for placed @ PlacedQuota { flavor: name, quota, .. } in queue::quotas(groups) {
        if !quota.nominal_quota.is_positive() {
            continue;
        }
        let Some(device) = Device::of_resource(&quota.name) else { continue };
        let Some(flavor) = cluster.flavor(name) else { continue };
        if flavor.declared_machines.profile.lacks.contains(&device) {
            let message = format!(
                "flavor {name} has quota for {}, and {} machines have no {}. {HARM}",
                quota.name,
                families(flavor, cluster.catalog()),
                device.plural()
            );
            let help = format!("set this quota to 0, and give it to a flavor whose machines have {}", device.plural());
            report.at(placed.path("nominalQuota"), message, help).involving([name.clone()]).about(&quota.name);
        }
    }
}
