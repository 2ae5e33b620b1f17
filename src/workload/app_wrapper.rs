//! AppWrapper, which holds whole objects and says where their pod templates are.

use super::json::Json;
use super::pod::PodSet;
use super::{Pods, UnreachablePods, WorkloadKind, templates};
use crate::k8s::{FieldPath, ParseError};

pub fn pod_sets(root: &Json<'_>, unreachable: &mut Vec<UnreachablePods>) -> Result<Vec<PodSet>, ParseError> {
    let mut pod_sets = Vec::new();
    for (index, (path, component)) in root.each("spec.components.[]", FieldPath::default()).into_iter().enumerate() {
        let Some(object) = component.at("template") else { continue };
        let kind = object.text("kind").unwrap_or_default();
        let mut found = Vec::new();

        // The templates of a kind that we know are guarded whether or not they are declared: AppWrapper infers them too.
        let known = WorkloadKind::of(&object.text("apiVersion").unwrap_or_default(), &kind);
        if let Some(known @ WorkloadKind { pods: Pods::Templates(slots), .. }) = known {
            found = templates(object, slots, &path.clone().key("template"))?;
            let copies = known.copies(object);
            for pod_set in &mut found {
                pod_set.count = pod_set.count.saturating_mul(copies);
            }
        }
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
        pod_sets.extend(found.into_iter().enumerate().map(|(position, pod_set)| PodSet {
            name: smol_str::format_smolstr!("{index}-{position}"),
            min_count: pod_set.count,
            ..pod_set
        }));
    }
    Ok(pod_sets)
}

/// Follows a path such as `template.spec.replicatedJobs[0].template.spec.template`.
fn follow<'a, 'j>(from: &'a Json<'j>, path: FieldPath, target: &str) -> Option<(FieldPath, &'a Json<'j>)> {
    let mut steps = target.split(['.', '[']).filter(|step| !step.is_empty());
    let (path, template) = steps.try_fold((path, from), |(path, parent), step| match step.strip_suffix(']') {
        Some(index) => index.parse().ok().and_then(|index| Some((path.index(index), parent.items().nth(index)?))),
        None => Some((path.key(step), parent.get(step)?)),
    })?;
    template.at("spec").is_some_and(Json::is_object).then_some((path, template))
}

/// Tells an unknown kind that runs pods from a ConfigMap or a Service.
fn holds_containers(value: &Json<'_>, depth: usize) -> bool {
    const DEEPEST: usize = 12;
    let mut children = value.fields().map(|(_, child)| child).chain(value.items());
    value.get("containers").is_some_and(Json::is_list)
        || (depth < DEEPEST && children.any(|child| holds_containers(child, depth + 1)))
}
