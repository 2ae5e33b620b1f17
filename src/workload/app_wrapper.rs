//! AppWrapper, which holds whole objects and says where their pod templates are.

use super::json::Json;
use super::pod::PodSet;
use super::{Pods, UnreachablePods, WorkloadKind, has_pod_spec, templates};
use crate::k8s::{FieldPath, ParseError};

/// Reads the pod sets of every component. Each is named by its component's index and its position in the component.
pub fn pod_sets(root: &Json<'_>, unreachable: &mut Vec<UnreachablePods>) -> Result<Vec<PodSet>, ParseError> {
    let mut pod_sets = Vec::new();
    for (index, (path, component)) in root.each("spec.components.[]", FieldPath::default()).into_iter().enumerate() {
        let found = component_pod_sets(component, path, unreachable)?;
        pod_sets.extend(found.into_iter().enumerate().map(|(position, pod_set)| PodSet {
            name: smol_str::format_smolstr!("{index}-{position}"),
            min_count: pod_set.count,
            ..pod_set
        }));
    }
    Ok(pod_sets)
}

fn component_pod_sets(
    component: &Json<'_>,
    path: FieldPath,
    unreachable: &mut Vec<UnreachablePods>,
) -> Result<Vec<PodSet>, ParseError> {
    let Some(object) = component.at("template") else { return Ok(Vec::new()) };
    let kind = object.text("kind").unwrap_or_default();
    let known = WorkloadKind::of(&object.text("apiVersion").unwrap_or_default(), &kind);

    // AppWrapper infers the templates of the kinds that it knows, so we read those even if `podSets` omits them.
    let mut found = match known {
        Some(known) => inferred_pod_sets(known, object, &path)?,
        None => Vec::new(),
    };
    for (declared_at, declared) in component.each("podSets.[]", path.clone()) {
        let count = declared.count("replicas").unwrap_or(1);
        let target = declared.text("path").unwrap_or_default();
        let Some((path, template)) = follow(component, path.clone(), &target) else {
            unreachable.push(UnreachablePods {
                field: declared_at.key("path"),
                what: format!("there is no pod template at `{target}`"),
                fix: "point the path at a pod template, such as template.spec.template",
            });
            continue;
        };
        let pod_set = PodSet::from_template(template, path, "".into(), count)?;
        match found.iter_mut().find(|other| other.path == pod_set.path) {
            Some(inferred) => *inferred = pod_set,
            None => found.push(pod_set),
        }
    }
    if found.is_empty() && (known.is_some() || holds_containers(object, 0)) {
        unreachable.push(UnreachablePods {
            field: path.key("podSets"),
            what: format!("the pod templates of this {kind} are not declared"),
            fix: "list each template's path under podSets",
        });
    }
    Ok(found)
}

/// The pod sets of a wrapped object of a known kind. All of its replicas belong to the AppWrapper's one Workload.
fn inferred_pod_sets(
    kind: &WorkloadKind,
    object: &Json<'_>,
    component_path: &FieldPath,
) -> Result<Vec<PodSet>, ParseError> {
    let Pods::Templates(slots) = kind.pods else { return Ok(Vec::new()) };
    let mut pod_sets = templates(object, slots, &component_path.clone().key("template"))?;
    let copies = kind.copies(object);
    for pod_set in &mut pod_sets {
        pod_set.count = pod_set.count.saturating_mul(copies);
    }
    Ok(pod_sets)
}

/// Finds the pod template at a `target` such as `template.spec.replicatedJobs[0].template.spec.template`, and returns
/// it with its path in the document. `path` is where `from` is.
fn follow<'a, 'j>(from: &'a Json<'j>, path: FieldPath, target: &str) -> Option<(FieldPath, &'a Json<'j>)> {
    let mut steps = target.split(['.', '[']).filter(|step| !step.is_empty());
    let (path, template) = steps.try_fold((path, from), |(path, parent), step| match step.strip_suffix(']') {
        Some(index) => index.parse().ok().and_then(|index| Some((path.index(index), parent.items().nth(index)?))),
        None => Some((path.key(step), parent.get(step)?)),
    })?;
    has_pod_spec(template).then_some((path, template))
}

/// Whether there is a list of `containers` anywhere in `value`. That tells an unknown kind that runs pods from a
/// ConfigMap or a Service.
fn holds_containers(value: &Json<'_>, depth: usize) -> bool {
    const MAX_DEPTH: usize = 12;
    let mut children = value.fields().map(|(_, child)| child).chain(value.items());
    value.get("containers").is_some_and(Json::is_list)
        || (depth < MAX_DEPTH && children.any(|child| holds_containers(child, depth + 1)))
}
