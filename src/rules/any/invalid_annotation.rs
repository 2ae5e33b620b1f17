//! Our annotations on any object, and the values in a FlavorPolicy or a MachineFamily.

mod resources;
mod workloads;

use crate::catalog::{Baseline, Catalog, Clouds, Features, GpuBaseline, Gpus, InvalidValue, parse_tolerance};
use crate::crd::FlavorOrder;
use crate::finding::Severity;
use crate::k8s::{FieldPath, Labels, annotation, ignore_lines, is_object_name, items};
use crate::rules::{Check, RULES, Reporter, Rule, RuleFamily, rule};
use crate::snapshot::{Object, Snapshot, annotated_machines};
use crate::text::{closest, listed, shortened};

pub const RULE: Rule = Rule {
    id: "invalid-annotation",
    family: RuleFamily::Any,
    severity: Severity::Deny,
    fixed: false,
    summary: "A flavorguard annotation, FlavorPolicy or MachineFamily holds a value that cannot be used",
    docs: include_str!("invalid_annotation.md"),
    checks: &[Check::Object(check_object), Check::Workload(workloads::check_workload)],
};

/// The kind of object that a set of annotations is on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    ClusterQueue,
    LocalQueue,
    Namespace,
    ResourceFlavor,
    Cohort,
    /// A workload, or one of its pod templates.
    Workload,
    /// Somewhere that none of our annotations is read.
    Elsewhere,
}

/// The harm of a list of CPU features that cannot be read.
const WITHOUT_FEATURES: &str = "jobs could run on CPUs that lack the instructions they need";

/// The harm of a GPU baseline that cannot be read.
const ANY_GPU: &str = "jobs could run on any GPU";

const WITH_BASELINES: &[Place] = &[Place::ClusterQueue, Place::LocalQueue, Place::Namespace, Place::Workload];

/// Each of our annotations, with the kinds of object on which it is read.
const KEYS: [(&str, &[Place]); 11] = [
    (annotation::CPU_BASELINE, WITH_BASELINES),
    (annotation::CPU_TOLERANCE, WITH_BASELINES),
    (annotation::CPU_FEATURES, WITH_BASELINES),
    (annotation::GPU_BASELINE, WITH_BASELINES),
    (annotation::GPU_TOLERANCE, WITH_BASELINES),
    (annotation::GPU_MODELS, &[Place::ResourceFlavor]),
    (annotation::ALLOWED_FLAVORS, &[Place::Workload]),
    (annotation::INSTANCE_FAMILIES, &[Place::ResourceFlavor]),
    (annotation::FLAVOR_ORDER, &[Place::ClusterQueue]),
    (annotation::IGNORE, &[Place::ClusterQueue, Place::ResourceFlavor, Place::Cohort]),
    (annotation::APPLIED, &[Place::Workload]),
];

fn check_object(object: &Object, cluster: &Snapshot, report: &mut Reporter<'_>) {
    match object {
        Object::FlavorPolicy(policy) => resources::check_policy(&policy.spec, cluster, report),
        Object::NodePool(pool) => return workloads::check_pool(pool, cluster, report),
        Object::MachineFamily(family) => resources::check_family(family, cluster, report),
        _ => {}
    }
    let annotations = &object.metadata().annotations;
    if annotations.is_empty() {
        return;
    }
    let (place, queue) = match object {
        Object::ClusterQueue(queue) => (Place::ClusterQueue, Some(&**queue)),
        Object::LocalQueue(local) => (Place::LocalQueue, cluster.queue(&local.spec.cluster_queue)),
        Object::Namespace(_) => (Place::Namespace, None),
        Object::ResourceFlavor(_) => (Place::ResourceFlavor, None),
        Object::Cohort(_) => (Place::Cohort, None),
        Object::Runtime(..) | Object::Owner(..) => return,
        _ => (Place::Elsewhere, None),
    };
    let clouds = queue.map_or(cluster.clouds(), |queue| cluster.queue_clouds(queue));
    let path = FieldPath::new("metadata.annotations");
    check_annotations(annotations, place, &path, cluster.catalog(), clouds, report);

    if let Object::ResourceFlavor(flavor) = object {
        let clouds = cluster.flavor(&flavor.metadata.name).map_or(clouds, |flavor| flavor.machines.clouds);
        if let Some(Err(error)) = annotated_machines(flavor, cluster.catalog(), clouds) {
            let key = annotation::INSTANCE_FAMILIES;
            let value = annotations.value(key).unwrap_or_default();
            refuse(
                path.key(key),
                value,
                error,
                "flavorguard cannot tell from it whether this flavor meets a job's baseline",
                report,
            );
        }
    }
}

/// Checks the annotations found at `path`. `clouds` says which family is meant where two clouds use one name.
pub fn check_annotations(
    annotations: &Labels,
    place: Place,
    path: &FieldPath,
    catalog: &Catalog,
    clouds: Clouds,
    report: &mut Reporter<'_>,
) {
    const UNGUARDED: &str = "jobs could run on any CPU";
    for (key, value) in annotations.iter().filter(|(key, _)| key.starts_with(annotation::PREFIX)) {
        let field = || path.clone().key(key);
        let read_on = KEYS.iter().find(|(known, _)| known == key).map(|(_, places)| *places);
        if !read_on.is_some_and(|places| places.contains(&place)) {
            unread(key, read_on, field(), report);
            continue;
        }
        let (error, harm) = match key.as_str() {
            annotation::CPU_BASELINE => (Baseline::parse(value, None, catalog, clouds).err(), UNGUARDED),
            annotation::CPU_TOLERANCE => (parse_tolerance(value).err(), UNGUARDED),
            annotation::CPU_FEATURES => (Features::parse(value).err(), WITHOUT_FEATURES),
            annotation::GPU_BASELINE => (GpuBaseline::parse(value, None).err(), ANY_GPU),
            annotation::GPU_TOLERANCE => (parse_tolerance(value).err(), ANY_GPU),
            annotation::GPU_MODELS => (
                Gpus::parse(value).err(),
                "flavorguard cannot tell from it whether this flavor meets a job's GPU baseline",
            ),
            annotation::FLAVOR_ORDER => (FlavorOrder::parse(value).err(), "the order of the flavors is not checked"),
            annotation::ALLOWED_FLAVORS => (flavor_list(value).err(), "the job would not be restricted to any flavors"),
            annotation::IGNORE => {
                for (id, reason) in ignore_lines(value) {
                    if let Err(error) = exception(id, reason) {
                        refuse(field(), id, error, "this line does not turn any rule off", report);
                    }
                }
                continue;
            }
            _ => continue,
        };
        if let Some(error) = error {
            refuse(field(), value, error, harm, report);
        } else if let Some(baseline) = baseline_of_tolerance(key).filter(|baseline| annotations.get(baseline).is_none())
        {
            let message = "a tolerance applies only to a baseline on the same object, and this object has none, so it has no effect on jobs";
            let help = format!("add {baseline} here, or remove the tolerance");
            report.at(field(), message, help).about(key).warn_only();
        }
    }
}

/// The annotation to which `key` applies, if it is a tolerance.
fn baseline_of_tolerance(key: &str) -> Option<&'static str> {
    match key {
        annotation::CPU_TOLERANCE => Some(annotation::CPU_BASELINE),
        annotation::GPU_TOLERANCE => Some(annotation::GPU_BASELINE),
        _ => None,
    }
}

/// Reports a value that cannot be used. Replacing one bad value with another is a new fault, so the value is part of
/// the finding's identity.
fn refuse(field: FieldPath, value: &str, error: InvalidValue, harm: &str, report: &mut Reporter<'_>) {
    let identity = format!("{field}={value}");
    report.at(field, format!("{}, so {harm}", error.problem), error.help).about(&identity);
}

/// Warns of an annotation that has no effect. Either it is read only on `places`, or, with None, we have no such key.
fn unread(key: &str, places: Option<&[Place]>, field: FieldPath, report: &mut Reporter<'_>) {
    let short = |key| str::strip_prefix(key, annotation::PREFIX).unwrap_or(key);
    let (problem, help) = match places {
        Some(places) => {
            let places = places.iter().map(|place| match place {
                Place::Workload => "workload".to_owned(),
                kind => format!("{kind:?}"),
            });
            (
                format!("flavorguard does not read {key} on this kind of object"),
                format!("move it to a {}, or remove it", listed(places, "or")),
            )
        }
        None => {
            let known = || KEYS.iter().map(|(key, _)| short(key)).filter(|key| *key != "applied");
            let near = closest(short(key), known()).or_else(|| known().find(|known| known.ends_with(short(key))));
            let help = match near {
                Some(near) => format!("did you mean {}{near}?", annotation::PREFIX),
                None => format!("remove it, or use {}", listed(known(), "or")),
            };
            (format!("{} is not one of flavorguard's annotations", shortened(key, 80)), help)
        }
    };
    report.at(field, format!("{problem}, so it has no effect on jobs"), help).about(key).warn_only();
}

fn flavor_list(value: &str) -> Result<(), InvalidValue> {
    let problem = match items(value).find(|name| !is_object_name(&name.to_ascii_lowercase())) {
        Some(name) => format!("`{}` cannot be the name of a flavor", shortened(name, 60)),
        None if items(value).next().is_none() => "no flavor is named".to_owned(),
        None => return Ok(()),
    };
    Err(InvalidValue { problem, help: "list ResourceFlavors by name, with commas between: spot,on-demand".to_owned() })
}

fn exception(id: &str, reason: &str) -> Result<(), InvalidValue> {
    let rule = adjustable(&id.to_ascii_lowercase())?;
    if reason.is_empty() {
        let help = format!("write one rule a line, as `{}: why it does not apply here`", rule.id);
        return Err(InvalidValue { problem: format!("no reason is given for ignoring {}", rule.id), help });
    }
    Ok(())
}

/// Returns the rule with this id, if a policy or `ignore` may change its severity.
fn adjustable(id: &str) -> Result<&'static Rule, InvalidValue> {
    let (problem, help) = match rule(id) {
        Some(rule) if !rule.fixed => return Ok(rule),
        Some(_) => (
            format!("the cluster itself refuses what the rule {id} finds, and that rule cannot be changed or ignored"),
            "remove this entry".to_owned(),
        ),
        None => (
            format!("`{}` is not a rule", shortened(id, 60)),
            match closest(id, RULES.iter().map(|rule| rule.id)) {
                Some(near) => format!("did you mean {near}?"),
                None => "name one rule by its id; `flavorguard rules` lists them".to_owned(),
            },
        ),
    };
    Err(InvalidValue { problem, help })
}
