//! A policy that finds fault with what is already stored.

use serde_json::json;

use super::{apply, await_metric, installed, queue};
use crate::harness::{builders, eventually, items};

#[test]
fn replicas_report_stored_faults_and_agree_on_a_policys_status() {
    let (plane, installation) = installed();
    let kubectl = &plane.kubectl;
    let replicas = [(); 2].map(|()| installation.start(&plane));
    apply(kubectl, &queue("v1beta2", "batch", "c6i"));
    let policy = builders::flavor_policy("floor", json!({"cpuBaseline": {"anyOf": ["c6i"]}}));
    let await_denials = |denials: u8| {
        for replica in &replicas {
            let gauge = r#"audit_findings{rule="flavor-below-baseline",severity="deny"}"#;
            await_metric(replica, gauge, |count| count == f64::from(denials));
        }
        eventually("the policy's status", || {
            let policy = kubectl.get("flavorpolicy/floor");
            let status = &policy["status"];
            if status["denials"] == denials && status["selectedQueues"] == 1 {
                Ok(policy)
            } else {
                Err(status.to_string())
            }
        })
    };

    kubectl.apply(&policy).accepted();
    let stored = await_denials(1);
    let listed = &stored["status"]["queues"][0];
    assert_eq!(listed["name"], "batch");
    assert!(items(&listed["findings"]).iter().any(|finding| finding["rule"] == "flavor-below-baseline"), "{listed}");

    // A third replica arrives at the same status, which leaves the object as it was.
    let third = installation.start(&plane);
    await_metric(&third, r#"audit_findings{rule="flavor-below-baseline",severity="deny"}"#, |count| count == 1.0);
    assert_eq!(kubectl.get("flavorpolicy/floor"), stored);

    kubectl.patch("resourceflavor/m5", &json!({"spec": {"nodeLabels": {super::FAMILY: "m6i"}}})).accepted();
    await_denials(0);
    let log = replicas[0].process.log();
    for event in ["finding appeared", "finding cleared"] {
        assert!(log.lines().any(|line| line.contains(event) && line.contains("flavor-below-baseline")), "{log}");
    }
}
