//! Kueue marks the queue inactive, for a cause other than a missing object or a deliberate stop.

use crate::finding::Severity;
use crate::kueue::{self, AdmissionCheck};
use crate::rules::engine::queue::QueueContext;
use crate::rules::quota::missing_reference::INACTIVE;
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::InactiveCause;

pub const RULE: Rule = Rule {
    id: "inactive-queue",
    family: RuleFamily::Quota,
    severity: Severity::Warn,
    fixed: false,
    summary: "Kueue marks the queue inactive, for a cause other than a missing object or its `stopPolicy`",
    docs: include_str!("inactive_queue.md"),
    checks: &[Check::Queue(check)],
};

fn check(QueueContext { spec, cluster, .. }: &QueueContext<'_>, report: &mut Reporter<'_>) {
    for inactivity in cluster.inactivity(spec) {
        let (topic, help) = match inactivity.cause {
            InactiveCause::Missing { .. } => continue,
            InactiveCause::SeveralMultiKueueChecks(_) => (
                "several-multikueue".to_owned(),
                "keep one of them, and list every worker cluster in its MultiKueueConfig".to_owned(),
            ),
            InactiveCause::MultiKueueOnSomeFlavors(check) => (
                format!("on-flavors/{check}"),
                "remove onFlavors; flavors that should run in this cluster need a queue of their own".to_owned(),
            ),
            InactiveCause::MultiKueueBesideProvisioning { provisioning, .. } => (
                format!("provisioning/{provisioning}"),
                format!("remove {provisioning} here, and add it to the queues of the worker clusters"),
            ),
            InactiveCause::WrongParameters { check, needs } => (
                format!("parameters/{check}"),
                format!(
                    "in the check, set spec.parameters to apiGroup: {}, kind: {} and the name of one",
                    kueue::GROUP,
                    needs.name()
                ),
            ),
            InactiveCause::InactiveCheck(check, condition) => {
                (format!("inactive/{}", check.metadata.name), fix_for_inactive(check, condition.is_some()))
            }
            InactiveCause::Reported(condition) if condition.reason == "Terminating" => (
                condition.reason.to_string(),
                "it is being deleted, and disappears once its workloads have finished; send new jobs to another queue"
                    .to_owned(),
            ),
            InactiveCause::Reported(condition) => (
                condition.reason.to_string(),
                "fix the problem that Kueue reports; Kueue's log may say more".to_owned(),
            ),
        };
        report.at(inactivity.field.clone(), format!("{inactivity}, so {INACTIVE}"), help).about(&topic);
    }
}

fn fix_for_inactive(check: &AdmissionCheck, has_answered: bool) -> String {
    let fix = match has_answered {
        true if check.spec.is_multikueue() => {
            "connect a worker cluster (`kubectl describe multikueueclusters` says why each fails)"
        }
        true => "fix the problem that the check's controller reports",
        false if check.spec.is_provisioning() => {
            "install the cluster autoscaler's ProvisioningRequest CRD and restart Kueue, which needs it to run this check"
        }
        false => "start that controller, correct the check's controllerName",
    };
    format!("{fix}, or remove the check from the queue")
}
