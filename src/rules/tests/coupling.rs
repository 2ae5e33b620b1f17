use serde_json::json;

use super::setup::{Setup, families, flavor};
use super::{findings, run};
use crate::dev::builders;
use crate::dev::testing::value;

fn capacities() -> Setup {
    flavor("spot", "capacity=spot").flavor("on-demand", "capacity=on-demand")
}

fn v1alpha1_resources(lists: &[(&str, &[&str])]) -> Setup {
    let resources = lists.iter().map(|(name, flavors)| {
        let quota = if *name == "memory" { json!({"min": "32Gi", "max": "48Gi"}) } else { json!({"min": 8}) };
        json!({"name": name, "flavors": Vec::from_iter(flavors.iter().map(|name| json!({"name": name, "quota": quota})))})
    });
    let spec = json!({"namespaceSelector": {}, "cohort": "all", "resources": Vec::from_iter(resources)});
    capacities().object("kueue.x-k8s.io/v1alpha1", "ClusterQueue", "batch", spec)
}

#[test]
#[rustfmt::skip]
fn resources_share_all_flavors_or_none() {
    let gpus = capacities().flavor("a100", "accelerator=a100").flavor("t4", "accelerator=t4");
    let both: &[&str] = &["spot", "on-demand"];
    let cases = vec![
        ("GPUs have flavors of their own", gpus.clone().queue("spot, on-demand; gpu: a100, t4"), ""),
        ("equal lists are in separate groups", capacities().queue("cpu: spot, on-demand; memory: spot, on-demand"), "deny flavor-coupling"),
        ("a chain ties three groups", gpus.clone().queue("cpu: spot; memory: spot, on-demand; gpu: on-demand"), "deny flavor-conflict, deny flavor-coupling, deny flavor-coupling"),
        ("a resource is in two groups", gpus.queue("spot; cpu gpu: a100"), "deny flavor-coupling"),
        ("a Cohort has the fault", capacities().cohort("all", "", "cpu: spot; memory: spot"), "deny flavor-coupling"),
        ("the first form is well made", v1alpha1_resources(&[("cpu", both), ("nvidia.com/gpu", &["a100"]), ("memory", both)]), "warn retired-api"),
        ("the first form's lists differ", v1alpha1_resources(&[("cpu", both), ("memory", &["spot", "default"])]), "deny flavor-coupling, warn retired-api"),
    ];
    insta::assert_snapshot!(run(cases));
}

#[test]
#[rustfmt::skip]
fn flavors_of_different_groups_share_a_machine() {
    let gke = |family: &str| flavor("hosts", &format!("gke={family}")).flavor("t4", "cloud.google.com/gke-accelerator=nvidia-tesla-t4");
    let cases = vec![
        ("the cpu flavor has no labels", families("g5").flavor("any", "").queue("any; gpu: g5"), ""),
        ("n1 attaches GPUs", gke("n1").queue("hosts; gpu: t4"), ""),
        ("n2 attaches none", gke("n2").queue("hosts; gpu: t4"), "deny flavor-conflict"),
        ("an architecture holds unscored GPU families too", families("p5en").flavor("x86", "arch=amd64").queue("x86; gpu: p5en"), ""),
        ("a type is not of the other flavor's family", families("c6i").flavor("m", "type=m6i.large").queue("cpu: c6i; memory: m"), "deny flavor-conflict"),
        ("two platforms' words disagree", flavor("a", "capacity=spot").flavor("b", "eks.amazonaws.com/capacityType=ON_DEMAND").queue("a; gpu: b"), "deny flavor-conflict"),
        ("one cpu flavor fits", families("c6i g5").flavor("a10", "accelerator=a10").queue("c6i, g5; gpu: a10"), "warn flavor-conflict"),
        ("the clashing GPU flavor has no quota", families("c6i g5").queue("c6i; gpu: g5 0"), ""),
        ("a flavor that may fit is missing", families("c6i g5").queue("c6i, any; gpu: g5"), "warn flavor-conflict, warn missing-reference"),
        ("two kinds of accelerator never meet", families("g5 inf2").flavor("any", "").queue("any; gpu: g5; aws.amazon.com/neuron: inf2"), ""),
        ("only Nodes say that the pool has no GPUs", flavor("a", "pool=a").flavor("b", "accelerator=t4").node("n", "pool=a type=c6i.large").queue("a; gpu: b"), ""),
        ("cpu and memory apart are legal", capacities().flavor("any", "").queue("cpu: spot; memory: any"), ""),
    ];
    insta::assert_snapshot!(run(cases));
}

#[test]
#[rustfmt::skip]
fn cpu_and_memory_come_together() {
    let cases = vec![
        ("memory has no cpu", families("c6i").queue("c6i 0 32Gi"), "warn lopsided-quota"),
        ("memory may be borrowed and cpu may not", families("c6i").member("a", "all", "c6i 8/0 32Gi"), "warn lopsided-quota"),
        ("neither may be borrowed", families("c6i").member("a", "all", "c6i 8/0 32Gi/0"), ""),
        ("a flavor is switched off", families("c6i c5").queue("c6i, c5 0 0"), ""),
    ];
    insta::assert_snapshot!(run(cases));
}

#[test]
#[rustfmt::skip]
fn members_of_a_cohort_agree() {
    let pools = || ["a", "b", "c", "d"].into_iter().fold(Setup::default(), |all, name| all.flavor(name, &format!("pool={name}")));
    let three = "warn cohort-mismatch, warn cohort-mismatch, warn cohort-mismatch";
    let next = json!({"flavorFungibility": {"whenCanBorrow": "TryNextFlavor"}});
    let cases = vec![
        ("three borrow in a ring", pools().member("x", "all", "b 0 0, a").member("y", "all", "c 0 0, b").member("z", "all", "a 0 0, c"), three),
        ("all keep one order", pools().member("w", "all", "a").member("x", "all", "a 0 0, b").member("y", "all", "a 0 0, b 0 0, c").member("z", "all", "a 0 0, b 0 0, c 0 0, d"), ""),
        ("one tries its own before borrowing", pools().member("x", "all", "b 0 0, a").member("y", "all", "a 0 0, b").spec(next), ""),
        ("one covers a resource more", pools().member("x", "all", "a").member("y", "all", "cpu memory gpu: a"), ""),
        ("cousins couple differently", pools().flavor("any", "").cohort("left", "top", "").cohort("right", "top", "").member("x", "left", "a").member("y", "right", "cpu: a; memory: any"), "warn cohort-mismatch, warn cohort-mismatch"),
        ("strangers couple differently", pools().flavor("any", "").member("x", "left", "a").member("y", "right", "cpu: a; memory: any"), ""),
    ];
    insta::assert_snapshot!(run(cases));
}

#[test]
fn the_names_in_a_suggested_resource_group_read_back_as_written() {
    let long = "long name ".repeat(30);
    for name in
        ["on", "no", "y", "true", "null", "4090", "1e3", "0x10", "1_000", "2026-01-01", "a,b", "a: b", "[a]", &long]
    {
        let groups = ["cpu", name].map(|resource| builders::resource_group(&[name], &[(resource, "8")]));
        let found = findings(&builders::cluster_queue("batch", &groups).to_string());
        let finding = found.iter().find(|finding| finding.rule == "flavor-coupling").unwrap();
        let (_, example) = finding.help.split_once('\n').unwrap();

        let quotas = json!([{"name": "cpu", "nominalQuota": 8}, {"name": name, "nominalQuota": 8}]);
        let group = json!({"coveredResources": ["cpu", name], "flavors": [{"name": name, "resources": quotas}]});
        assert_eq!(value(example), json!({"resourceGroups": [group]}), "{example}");
    }
}
