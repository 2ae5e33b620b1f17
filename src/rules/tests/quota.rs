use serde_json::{Value, json};

use super::setup::{Setup, families, flavor};
use super::{findings, run};

fn any() -> Setup {
    flavor("any", "")
}

fn numbered(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(item)).join(separator)
}

#[test]
#[rustfmt::skip]
fn groups_have_the_shape_that_kueue_demands() {
    const SHAPE: &str = "deny quota-shape";
    let quotas = |names: &[&str]| {
        let quotas: Vec<Value> = names.iter().map(|name| json!({"name": name, "nominalQuota": "1G"})).collect();
        json!({"resourceGroups": [{"coveredResources": ["cpu", "memory"], "flavors": [{"name": "any", "resources": quotas}]}]})
    };
    let checks = json!({"admissionChecksStrategy": {"admissionChecks": [{"name": "dws", "onFlavors": ["anny"]}]}});
    let cases = vec![
        ("quotas are out of order", any().queue("").spec(quotas(&["memory", "cpu"])), SHAPE),
        ("a quota is not covered", any().queue("").spec(quotas(&["cpu", "memory", "pods"])), SHAPE),
        ("a quota is misspelled", any().queue("").spec(quotas(&["cpu", "mem"])), SHAPE),
        ("a flavor is listed twice", any().queue("any, any"), SHAPE),
        ("a resource is covered twice", any().queue("cpu memory cpu: any"), SHAPE),
        ("a group has no flavors", any().queue("cpu memory:"), SHAPE),
        ("a resource's name is malformed", any().queue("cpu memory a/b/c: any"), SHAPE),
        ("a flavor's name is malformed", any().queue("Any"), "deny quota-shape, warn missing-reference"),
        ("an amount is no quantity", any().queue("any 8 64GB"), SHAPE),
        ("an amount is negative", any().queue("cpu memory pods: any 8 1Gi -1"), SHAPE),
        ("limits have no cohort", any().queue("any 8/4 1Gi/1Gi"), SHAPE),
        ("a Cohort's limit has no parent", any().cohort("all", "", "any 8//4"), SHAPE),
        ("it lends more than it has", any().member("a", "all", "any 8//9"), SHAPE),
        ("a Cohort may", any().cohort("all", "top", "any 8//9"), ""),
        ("a check is on another flavor", any().kueue("AdmissionCheck", "dws", json!({})).queue("any").spec(checks), "warn quota-shape"),
        ("a label has two values", flavor("both", "pool=a,b"), "deny invalid-object"),
        ("a taint has no effect", any().spec(json!({"nodeTaints": [{"key": "a", "effect": "Never"}]})), "deny invalid-object"),
        ("a toleration has no key", any().spec(json!({"tolerations": [{"value": "a"}]})), "deny invalid-object"),
        ("a topology has no labels", any().spec(json!({"topologyName": "racks"})), "warn invalid-object, warn missing-reference"),
        ("a flavor has nine labels", flavor("nine", &numbered(9, " ", |n| format!("k{n}=v"))), "warn invalid-object"),
        ("a preference cannot apply", any().queue("any").spec(json!({"flavorFungibility": {"preference": "BorrowingOverPreemption"}})), "warn invalid-object"),
    ];
    insta::assert_snapshot!(run(cases));
}

#[test]
fn sizes_are_refused_just_past_kueues_limits() {
    let problems = |groups: usize, resources: usize, flavors: usize| {
        let group = |g| {
            format!(
                "{}: {}",
                numbered(resources, " ", |r| format!("r{g}-{r}")),
                numbered(flavors, ",", |f| format!("f{g}-{f}"))
            )
        };
        let found = findings(&Setup::default().queue(&numbered(groups, ";", group)).yaml());
        let shapes = found.into_iter().filter(|finding| finding.rule == "quota-shape");
        Vec::from_iter(shapes.map(|finding| finding.message.split(", and").next().unwrap().to_owned())).join("; ")
    };
    assert_eq!([problems(16, 16, 16), problems(4, 8, 64), problems(4, 64, 8)], ["", "", ""]);
    assert_eq!(problems(17, 1, 1), "there are 17 resource groups");
    assert_eq!(problems(1, 65, 1), "there are 65 resources in this group");
    assert_eq!(problems(1, 1, 65), "there are 65 flavors in this group");
    assert_eq!(problems(5, 1, 52), "there are 260 flavors in all");
    assert_eq!(problems(5, 52, 1), "there are 260 resources in all");
    assert_eq!(problems(1, 9, 57), "there are 513 quotas (flavors times resources) in this group");
}

#[test]
#[rustfmt::skip]
fn amounts_have_the_unit_that_was_meant() {
    const UNIT: &str = "deny quota-unit";
    let cases = vec![
        ("large amounts are meant", any().queue("cpu memory gpu: any 1G 1e30 1k"), ""),
        ("small amounts are meant", any().queue("cpu memory ephemeral-storage: any 500m 1Mi 0"), ""),
        ("memory is in thousandths", any().queue("any 8 512m"), UNIT),
        ("storage has no unit", any().queue("cpu memory ephemeral-storage: any 8 1Gi 100"), UNIT),
        ("a limit has no unit", any().member("a", "all", "any 8/8 1Gi/16384"), UNIT),
        ("a Cohort has half a TPU", any().cohort("all", "", "google.com/tpu: any 1.5"), UNIT),
    ];
    insta::assert_snapshot!(run(cases));
}

#[test]
#[rustfmt::skip]
fn flavors_can_have_nodes() {
    const NEVER: &str = "deny impossible-flavor";
    const MAYBE: &str = "warn impossible-flavor";
    let cases = vec![
        ("the family is of another architecture", flavor("a", "gke=t2a arch=amd64"), NEVER),
        ("the type is of another series", flavor("a", "karpenter.azure.com/sku-series=Dads_v5 type=Standard_D4s_v3"), NEVER),
        ("the family is of another generation", flavor("a", "family=c6i generation=7"), NEVER),
        ("capacity types disagree", flavor("a", "cloud.google.com/gke-spot=true cloud.google.com/gke-provisioning=standard"), NEVER),
        ("the family has no GPU to name", flavor("a", "gke=n2 cloud.google.com/gke-accelerator=nvidia-l4"), NEVER),
        ("labels agree", flavor("a", "family=g5 type=g5.xlarge arch=amd64 generation=5 capacity=spot"), ""),
        ("the size is new", flavor("a", "family=c6i type=c6i.64xlarge karpenter.k8s.aws/instance-cpu=256"), ""),
        ("the shape is custom", flavor("a", "gke=n2 type=n2-custom-6-8192"), ""),
        ("EKS has another word", flavor("a", "eks.amazonaws.com/capacityType=on-demand"), NEVER),
        ("the architecture has another name", flavor("a", "arch=x86_64"), NEVER),
        ("GKE labels only spot nodes", flavor("a", "cloud.google.com/gke-spot=false"), NEVER),
        ("so does AKS", flavor("a", "kubernetes.azure.com/scalesetpriority=regular"), NEVER),
        ("Karpenter on Azure labels both", flavor("a", "kubernetes.azure.com/scalesetpriority=regular capacity=on-demand"), ""),
        ("the older key has the same values", flavor("a", "beta.kubernetes.io/arch=x86_64"), NEVER),
        ("a node proves us wrong", flavor("a", "capacity=cheap").node("n", "capacity=cheap"), ""),
        ("the family is not listed", families("c6l").queue("cpu memory gpu: c6l"), MAYBE),
        ("a MachineFamily lists it", families("rack").machine_family("rack", json!({"like": "c6a"})).queue("cpu memory gpu: rack"), ""),
        ("the annotation is not what the labels say", families("c6i").annotated("instance-families", "m5"), MAYBE),
        ("n1 attaches GPUs", flavor("n1", "gke=n1").queue("cpu memory gpu: n1"), ""),
        ("Azure's N series has GPUs", flavor("nc", "type=Standard_NC24ads_A100_v4").queue("cpu memory gpu: nc"), ""),
        ("inf2 has Neuron devices", families("inf2").queue("cpu memory aws.amazon.com/neuron: inf2"), ""),
        ("inf2 has no GPUs", families("inf2").queue("cpu memory gpu: inf2"), NEVER),
        ("n2 has no TPUs", flavor("n2", "gke=n2").cohort("all", "", "google.com/tpu: n2"), NEVER),
    ];
    insta::assert_snapshot!(run(cases));
}

#[test]
#[rustfmt::skip]
fn cohorts_share_something() {
    let ring = (0..10).fold(any(), |all, n| all.cohort(&format!("c{n}"), &format!("c{}", (n + 1) % 10), ""));
    assert_eq!(super::verdicts(&findings(&ring.yaml())), ["deny cohort-cycle"; 10].join(", "));
    let two = || families("c6i c6a");
    let cases = vec![
        ("a Cohort is beneath a cycle", any().cohort("top", "top", "").cohort("leaf", "top", ""), "deny cohort-cycle, warn cohort-cycle"),
        ("a Cohort comes before its queues", any().cohort("all", "", "any"), ""),
        ("a queue is the first of its cohort", any().member("a", "all", "any"), ""),
        ("it has nothing of its own", any().member("a", "all", "any 0 0"), "warn idle-cohort"),
        ("names are close on purpose", any().member("a", "team-a", "any").member("b", "team-b", "any").member("c", "pool1", "any").member("d", "pool2", "any"), ""),
        ("a parent is misspelled", any().cohort("company", "", "").cohort("lab", "compnay", ""), "warn idle-cohort"),
        ("members have no flavor in common", two().member("a", "all", "c6i").member("b", "all", "c6a"), "warn idle-cohort, warn idle-cohort"),
        ("a cousin uses the quota", two().cohort("left", "top", "c6i").cohort("right", "top", "").member("a", "right", "c6i 0 0"), ""),
        ("no member covers the GPUs", any().cohort("all", "", "cpu memory gpu: any").member("a", "all", "any 0 0"), "warn idle-cohort"),
        ("the Cohort repeats its members' total", any().cohort("all", "", "any 16 64Gi").member("a", "all", "any").member("b", "all", "any"), "warn idle-cohort"),
    ];
    insta::assert_snapshot!(run(cases));
}

#[test]
#[rustfmt::skip]
fn jobs_can_be_admitted() {
    let local = |setup: Setup, queue: &str| setup.kueue("LocalQueue", "main", json!({"clusterQueue": queue}));
    let lender = any().member("pool", "all", "any").spec(json!({"namespaceSelector": null}));
    let tainted = |setup: Setup, key: &str| setup.spec(json!({"taints": [{"key": key, "effect": "NoSchedule"}]}));
    let pool = || flavor("a", "pool=a");
    let cases = vec![
        ("the ClusterQueue is misspelled", local(any().queue("any"), "bacth"), "warn missing-reference"),
        ("a Cohort's flavor is missing", any().cohort("all", "", "spot"), "warn missing-reference"),
        ("only GPUs are counted", any().queue("gpu: any"), ""),
        ("only memory is counted", any().queue("memory: any"), "warn uncovered-resource"),
        ("names are a ResourceQuota's", any().queue("requests.cpu memory nvidia.com/gpus: any"), "warn uncovered-resource, warn uncovered-resource"),
        ("names are close and real", any().queue("nvidia.com/vgpu npu nvidia.com/gpumem: any"), ""),
        ("every quota is zero", any().queue("any 0 0"), "warn admits-nothing"),
        ("a queue only lends", lender.clone(), ""),
        ("jobs are sent to it", local(lender, "pool"), "warn admits-nothing"),
        ("some nodes are untainted", tainted(pool().node("m", "pool=a").node("n", "pool=a"), "special"), ""),
        ("a node is not ready", tainted(pool().node("n", "pool=a"), "node.kubernetes.io/not-ready"), ""),
        ("GKE tolerates its GPU taint", tainted(pool().node("n", "pool=a gke=g2"), "nvidia.com/gpu"), ""),
        ("other clusters do not", tainted(pool().node("n", "pool=a"), "nvidia.com/gpu"), "warn flavor-taints"),
    ];
    insta::assert_snapshot!(run(cases));
}

#[test]
fn a_suggested_taint_reads_back_as_written() {
    let taint = json!({"key": "on", "value": "true", "effect": "NoSchedule"});
    let setup = flavor("a", "pool=a").node("n", "pool=a").spec(json!({"taints": [taint]}));
    let found = super::findings(&setup.yaml());
    let help = &found.iter().find(|finding| finding.rule == "flavor-taints").unwrap().help;
    let (suggested, _) = help.strip_prefix("add ").unwrap().split_once(" to the flavor's nodeTaints").unwrap();
    assert_eq!(crate::dev::testing::value(suggested), taint);
}
