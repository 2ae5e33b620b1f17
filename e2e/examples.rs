//! `examples/good/` applied as a folder. The cluster is its own, since the examples have fixed names.

use crate::harness::{Certificates, ControlPlane, Installation, Outcome, crds, items, project};

#[test]
fn the_good_folder_applies_to_an_empty_cluster_with_its_job_guarded() {
    let plane = ControlPlane::start();
    crds::install(&plane.kubectl, &crds::kueue());
    let _replica = Installation::new(&plane, Certificates::Managed).start(&plane);

    let mut apply = plane.kubectl.command();
    Outcome::of(apply.args(["apply", "-f"]).arg(project("examples/good"))).accepted().not_saying("Warning");

    let job = plane.kubectl.get("job/render");
    let affinity = &job["spec"]["template"]["spec"]["affinity"]["nodeAffinity"];
    let list =
        &affinity["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"][0]["matchExpressions"][0];
    assert_eq!(list["operator"], "In", "{job}");
    let is_listed = ["m6i", "c5a", "m5a"].map(|family| items(&list["values"]).contains(&family.into()));
    assert_eq!(is_listed, [true, true, false], "{job}");
}
