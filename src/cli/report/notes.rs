//! What the reader of a report should know about what it rests on.

use crate::activity::Coverage;
use crate::input::Input;
use crate::snapshot::Kind;
use crate::standing::{Standing, Survey};
use crate::text::{counted, listed};

/// `is_given` tells whether flags have replaced the baselines that are set.
pub fn about(survey: &Survey, input: &Input, is_given: bool) -> Vec<String> {
    let Input { snapshot: cluster, activity, .. } = input;
    let has = |standing| survey.groups.iter().any(|group| group.standing == standing);
    let mut notes = Vec::new();
    if activity.pod_coverage == Coverage::Files && activity.pods().next().is_none() {
        notes.push("the files hold no Pod of a queued workload; --cluster reads the live ones".to_owned());
    }
    if activity.pod_coverage != Coverage::Files
        && activity.workloads().any(|one| one.is_admitted() && !activity.pod_coverage.includes(&one.namespace))
    {
        notes.push("the pods that you may not list are counted from their admitted Workloads, bound or not".into());
    }
    if survey.without_node > 0 {
        let pods = counted(survey.without_node, "pod");
        notes.push(format!("the Node is not known for {pods}, so only the flavor tells the hardware"));
    }
    if survey.without_workload > 0 {
        let pods = counted(survey.without_workload, "pod");
        notes.push(format!("no admitted Workload is known for {pods}, so labels tell the queue and the flavor"));
    }
    if survey.without_queue > 0 {
        let pods = counted(survey.without_queue, "pod");
        notes.push(format!("the report leaves out {pods} with no known Workload or LocalQueue to tell the queue"));
    }
    if has(Standing::Unknown) && survey.without_node == 0 {
        notes.push(
            "to say what unknown hardware is, annotate its flavor with flavorguard.dev/instance-families or \
             flavorguard.dev/gpu-models, or add a MachineFamily"
                .to_owned(),
        );
    }
    if is_given {
        if has(Standing::NoBaseline) {
            notes.push(
                "--baseline and --features leave out workloads with an accelerator, and --gpu-baseline binds only the \
                 pods that request whole GPUs"
                    .to_owned(),
            );
        }
        return notes;
    }

    let queues = || survey.groups.iter().filter_map(|group| cluster.queue(&group.queue));
    let audited = cluster.audit_policies().filter(|policy| queues().any(|queue| policy.selects(queue)));
    let audited = listed(audited.map(|policy| &policy.metadata.name), "and");
    if !audited.is_empty() {
        notes.push(format!("the baselines of FlavorPolicy {audited} count here, although Audit mode enforces none"));
    }
    if !survey.unreadable.is_empty() {
        let sources = listed(&survey.unreadable, "and");
        notes.push(format!("a baseline on {sources} cannot be read and judges nothing; `flavorguard check` says why"));
    }
    let holders = [Kind::FlavorPolicy, Kind::ClusterQueue, Kind::LocalQueue, Kind::Namespace].into_iter();
    let hidden = holders.filter(|kind| cluster.is_unreadable(*kind) && cluster.of_kind(*kind).next().is_none());
    let hidden = listed(hidden.map(Kind::plural), "or");
    if !hidden.is_empty() && !survey.groups.is_empty() {
        notes.push(format!("any baseline that is set on {hidden} is missed, since you may not read them"));
    }
    if !survey.groups.is_empty() && survey.groups.iter().all(|group| group.standing == Standing::NoBaseline) {
        notes.push("to see what a baseline would mean, name the slowest CPU that will do, as in --baseline c6i".into());
    }
    notes
}
