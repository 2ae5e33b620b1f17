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
        notes.push("you may not list some pods, so those are counted from their admitted Workloads, whether or not they have a Node yet".into());
    }
    if survey.without_node > 0 {
        let pods = counted(survey.without_node, "pod");
        notes.push(format!("the Node is not known for {pods}, so the hardware is judged by the flavor alone"));
    }
    if survey.without_workload > 0 {
        let pods = counted(survey.without_workload, "pod");
        notes.push(format!(
            "no admitted Workload is known for {pods}, so the queue and the flavor are taken from labels"
        ));
    }
    if survey.without_queue > 0 {
        let pods = counted(survey.without_queue, "pod");
        notes.push(format!(
            "the report leaves out {pods} whose queue is unknown, because neither a Workload nor a LocalQueue was found"
        ));
    }
    if has(Standing::Unknown) && survey.without_node == 0 {
        notes.push(
            "some hardware is unknown. To tell flavorguard what it is, annotate its flavor with flavorguard.dev/instance-families or \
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
        notes.push(format!("this report applies the baselines of FlavorPolicy {audited}, although in Audit mode the webhook does not enforce them"));
    }
    if !survey.unreadable.is_empty() {
        let sources = listed(&survey.unreadable, "and");
        notes.push(format!(
            "a baseline on {sources} cannot be read, so the report ignores it; `flavorguard check` says why"
        ));
    }
    let holders = [Kind::FlavorPolicy, Kind::ClusterQueue, Kind::LocalQueue, Kind::Namespace].into_iter();
    let hidden = holders.filter(|kind| cluster.is_unreadable(*kind) && cluster.of_kind(*kind).next().is_none());
    let hidden = listed(hidden.map(Kind::plural), "or");
    if !hidden.is_empty() && !survey.groups.is_empty() {
        notes.push(format!("you may not read {hidden}, so the report misses any baseline that is set there"));
    }
    if !survey.groups.is_empty() && survey.groups.iter().all(|group| group.standing == Standing::NoBaseline) {
        notes.push("to try out a baseline, name the slowest CPU that will do, as in --baseline c6i".into());
    }
    notes
}
