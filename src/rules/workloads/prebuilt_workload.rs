//! The part of `unguarded-workload` for a job that joins a Workload by name: a prebuilt one, or that of its pod group.

use crate::k8s::Name;
use crate::placement::{JoinConflict, JoinedState, Placement};
use crate::rules::Reporter;
use crate::rules::engine::workload::WorkloadContext;
use crate::snapshot::Snapshot;
use crate::text::listed;
use crate::workload::Joins;

pub fn check(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let Some(placement) = context.created() else { return };
    let Some(joins) = &placement.guard.workload.joins else { return };
    let kind = placement.guard.workload.kind.name;
    let workload = match joins.is_prebuilt {
        true => format!("the prebuilt Workload `{}`", joins.workload),
        false => format!("its pod group's Workload `{}`", joins.workload),
    };
    for conflict in placement.join_conflicts(&context.outcomes, cluster) {
        let finding = match conflict {
            JoinConflict::OtherQueue(queue) => {
                let message = format!(
                    "{workload} is in ClusterQueue {queue}, and this {kind}'s node affinity is based on a different queue, so its pods could be admitted where they cannot be scheduled, or run below a baseline"
                );
                report.at(joins.field.clone(), message, format!("give the {kind} the same queue as the Workload"))
            }
            JoinConflict::Flavors { placed, flavors, state } => {
                let pods = match placement.pod_sets.len() {
                    1 if placement.guard.workload.kind.forms_groups => "this Pod".to_owned(),
                    1 => format!("this {kind}'s pods"),
                    _ => format!("this {kind}'s `{}` pods", placed.pod_set.name),
                };
                let cause = cause(&workload, &flavors, state);
                let message = format!("{cause}, where {pods} would hold quota and never be scheduled");
                report.at(joins.field.clone(), message, fix(placement, joins, state)).about(&placed.pod_set.name)
            }
        };
        finding.warn_only();
    }
}

fn cause(workload: &str, flavors: &[Name], state: JoinedState) -> String {
    let flavors = |conjunction| listed(flavors.iter().map(|name| format!("`{name}`")), conjunction);
    match state {
        JoinedState::Missing => format!(
            "Kueue picks the flavor for {workload}, which was not found. Unless that Workload has the same flavorguard.dev annotations, it may get {}",
            flavors("or")
        ),
        JoinedState::Waiting => format!("Kueue picks the flavor for {workload}, and may give it {}", flavors("or")),
        JoinedState::Admitted => format!("Kueue has already given {workload} the flavor {}", flavors("and")),
    }
}

fn fix(placement: &Placement<'_>, joins: &Joins, state: JoinedState) -> String {
    let kind = placement.guard.workload.kind.name;
    let has_fast_admission = joins.member.as_ref().is_some_and(|member| member.has_fast_admission);
    match (joins.is_prebuilt, state) {
        (true, JoinedState::Missing) => format!("create the Workload first, with this {kind}'s flavorguard.dev annotations"),
        (true, _) => format!(
            "delete the Workload and create it again, with this {kind}'s flavorguard.dev annotations and node selectors"
        ),
        (false, _) if has_fast_admission => {
            "delete the group's Pods and create them again, all with the same flavorguard.dev annotations or without fast admission".to_owned()
        }
        (false, _) => "delete all of the group's Pods and create them again, so that Kueue picks new flavors".to_owned(),
    }
}
