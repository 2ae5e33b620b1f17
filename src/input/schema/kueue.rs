//! The fields of Kueue's configuration kinds, as of [`crate::kueue::NEWEST_RELEASE`].
//!
//! Each release since v0.14 has only added fields and values and raised limits, so this accepts the files of all of them.
//! A test holds it to Kueue's real CRDs.

use super::shape::{
    Pattern, Shape, anything, integer, list, list_by, map, matching, object, object_name, one_of, quantity, set, text,
};
use crate::kueue::{MAX_FLAVOR_ITEMS, MAX_FLAVORS, MAX_GROUPS, MAX_RESOURCES};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Version {
    V1beta1,
    V1beta2,
}

use Version::{V1beta1, V1beta2};

/// The versions that Kueue serves, with the newest last.
pub(super) const VERSIONS: [(&str, Version); 2] = [("v1beta1", V1beta1), ("v1beta2", V1beta2)];

/// Each entry is a field, and the field that takes its place in the versions that lack it.
pub(super) const RENAMED: [(&str, &str); 6] = [
    ("resources", "resourceGroups"),
    ("cohort", "cohortName"),
    ("cohortName", "cohort"),
    ("parent", "parentName"),
    ("admissionChecks", "admissionChecksStrategy"),
    ("kubeConfig", "clusterSource.kubeConfig"),
];

pub(super) type Fields = Vec<(&'static str, Shape)>;

/// Returns each kind with its fields, other than `apiVersion`, `kind` and `metadata`.
pub(super) fn kinds(version: Version) -> [(&'static str, Fields); 10] {
    let with_status = |spec| vec![("spec", spec), ("status", anything())];
    [
        ("AdmissionCheck", with_status(admission_check(version))),
        ("ClusterQueue", with_status(cluster_queue(version))),
        ("Cohort", with_status(cohort())),
        ("LocalQueue", with_status(local_queue())),
        ("MultiKueueCluster", with_status(multikueue_cluster(version))),
        ("MultiKueueConfig", vec![("spec", multikueue_config(version))]),
        ("ProvisioningRequestConfig", vec![("spec", provisioning_request_config(version))]),
        ("ResourceFlavor", vec![("spec", resource_flavor())]),
        ("Topology", vec![("spec", topology())]),
        ("WorkloadPriorityClass", priority_class(version)),
    ]
}

impl Version {
    /// Applies limits that v1beta2 has and v1beta1 lacks.
    fn limited(self, shape: Shape, limit: impl FnOnce(Shape) -> Shape) -> Shape {
        if self == V1beta2 { limit(shape) } else { shape }
    }

    /// Refuses empty text, which v1beta1 allows.
    fn not_empty(self, shape: Shape) -> Shape {
        self.limited(shape, |shape| shape.at_least(1))
    }
}

fn cluster_queue(version: Version) -> Shape {
    let mut fields = vec![
        ("resourceGroups", resource_groups()),
        ("namespaceSelector", label_selector()),
        ("queueingStrategy", one_of(&["BestEffortFIFO", "StrictFIFO"])),
        ("flavorFungibility", flavor_fungibility(version)),
        ("preemption", preemption()),
        ("admissionChecksStrategy", admission_checks_strategy(version)),
        ("stopPolicy", stop_policy()),
        ("fairSharing", fair_sharing()),
    ];
    let scope = |mode: Shape| object([("admissionMode", mode.required())]);
    fields.extend(match version {
        V1beta1 => [
            ("cohort", object_name()),
            ("admissionScope", scope(text().filled_in())),
            ("admissionChecks", list(text().at_most(316))),
        ],
        V1beta2 => [
            ("cohortName", object_name()),
            ("admissionScope", scope(one_of(&["UsageBasedAdmissionFairSharing", "NoAdmissionFairSharing"]))),
            ("concurrentAdmissionPolicy", concurrent_admission_policy()),
        ],
    });
    object(fields)
}

fn cohort() -> Shape {
    object([("parentName", object_name()), ("resourceGroups", resource_groups()), ("fairSharing", fair_sharing())])
}

fn local_queue() -> Shape {
    object([("clusterQueue", object_name()), ("stopPolicy", stop_policy()), ("fairSharing", fair_sharing())])
}

fn resource_groups() -> Shape {
    let up_to = |max, list: Shape| list.at_least(1).at_most(max).required().left_to_rules();
    let quota = object([
        ("name", text().required()),
        ("nominalQuota", quantity().required().filled_in()),
        ("borrowingLimit", quantity()),
        ("lendingLimit", quantity()),
    ]);
    let flavor = object([
        ("name", object_name().required().left_to_rules()),
        ("resources", up_to(MAX_RESOURCES, list_by("name", quota))),
    ]);
    let group = object([
        ("coveredResources", up_to(MAX_RESOURCES, list(text()))),
        ("flavors", up_to(MAX_FLAVORS, list_by("name", flavor))),
    ]);
    list(group).at_most(MAX_GROUPS).left_to_rules()
}

fn label_selector() -> Shape {
    let expression = object([("key", text().required()), ("operator", text().required()), ("values", list(text()))]);
    object([("matchLabels", map(text())), ("matchExpressions", list(expression))])
}

fn flavor_fungibility(version: Version) -> Shape {
    let [borrow, preempt]: [&[&str]; 2] = match version {
        V1beta1 => [&["MayStopSearch", "TryNextFlavor", "Borrow"], &["MayStopSearch", "TryNextFlavor", "Preempt"]],
        V1beta2 => [&["MayStopSearch", "TryNextFlavor"]; 2],
    };
    object([
        ("whenCanBorrow", one_of(borrow)),
        ("whenCanPreempt", one_of(preempt)),
        ("preference", one_of(&["BorrowingOverPreemption", "PreemptionOverBorrowing"])),
    ])
}

fn preemption() -> Shape {
    let to_borrow = object([("policy", one_of(&["Never", "LowerPriority"])), ("maxPriorityThreshold", integer(32))]);
    object([
        ("reclaimWithinCohort", one_of(&["Never", "LowerPriority", "Any"])),
        ("borrowWithinCohort", to_borrow),
        ("withinClusterQueue", one_of(&["Never", "LowerPriority", "LowerOrNewerEqualPriority"])),
    ])
}

fn admission_checks_strategy(version: Version) -> Shape {
    let name = text().at_most(316).required();
    let checks = match version {
        V1beta1 => list(object([("name", name.filled_in()), ("onFlavors", list(object_name()))])),
        V1beta2 => {
            let check = object([("name", name.at_least(1)), ("onFlavors", set(object_name()).at_most(64))]);
            list_by("name", check).at_least(1).at_most(64).required()
        }
    };
    object([("admissionChecks", checks)])
}

fn concurrent_admission_policy() -> Shape {
    let migration = object([
        ("mode", one_of(&["TryPreferredFlavors", "RetainFirstAdmission"]).required()),
        ("constraints", object([("lastAcceptableFlavorName", object_name())])),
    ]);
    object([("migration", migration.required())])
}

fn stop_policy() -> Shape {
    one_of(&["None", "Hold", "HoldAndDrain"])
}

fn fair_sharing() -> Shape {
    object([("weight", quantity())])
}

fn resource_flavor() -> Shape {
    let few = |entries: Shape| entries.at_most(MAX_FLAVOR_ITEMS).left_to_rules();
    let taint = object([
        ("key", text().required()),
        ("value", text()),
        ("effect", text().required().left_to_rules()),
        ("timeAdded", matching(Pattern::Time)),
    ]);
    let toleration = object([
        ("key", text()),
        ("operator", text()),
        ("value", text()),
        ("effect", text()),
        ("tolerationSeconds", integer(64)),
    ]);
    object([
        ("nodeLabels", few(map(text()))),
        ("nodeTaints", few(list(taint))),
        ("tolerations", few(list(toleration))),
        ("topologyName", object_name()),
    ])
}

fn topology() -> Shape {
    let level = object([("nodeLabel", matching(Pattern::LabelKey).at_least(1).at_most(316).required())]);
    object([("levels", list_by("nodeLabel", level).at_least(1).at_most(16).required())])
}

fn admission_check(version: Version) -> Shape {
    let parameters = object([
        ("apiGroup", version.not_empty(object_name()).required()),
        ("kind", version.not_empty(matching(Pattern::KindName).at_most(63)).required()),
        ("name", version.not_empty(matching(Pattern::DnsLabel).at_most(63)).required()),
    ]);
    let controller = version.limited(text(), |name| name.at_least(1).at_most(253));
    let retry_delay = (version == V1beta1).then(|| ("retryDelayMinutes", integer(64)));
    object([("controllerName", controller.required()), ("parameters", parameters)].into_iter().chain(retry_delay))
}

fn provisioning_request_config(version: Version) -> Shape {
    let selector = object([
        ("key", matching(Pattern::LabelKey).at_least(1).at_most(317).required()),
        ("valueFromProvisioningClassDetail", text().at_least(1).at_most(32768).required()),
    ]);
    let selectors = if version == V1beta1 { list(selector) } else { list_by("key", selector) };
    let retries = ["backoffLimitCount", "backoffBaseSeconds", "backoffMaxSeconds"].map(|name| (name, integer(32)));
    object([
        ("provisioningClassName", version.not_empty(object_name()).required()),
        ("parameters", map(text().at_most(255)).at_most(100)),
        ("managedResources", set(text()).at_most(100)),
        ("retryStrategy", object(retries)),
        ("podSetUpdates", object([("nodeSelector", selectors.at_most(8))])),
        ("podSetMergePolicy", one_of(&["IdenticalPodTemplates", "IdenticalWorkloadSchedulingRequirements"])),
    ])
}

fn multikueue_config(version: Version) -> Shape {
    let clusters = set(version.limited(text(), |name| name.at_most(256))).at_least(1).at_most(20);
    let quota_management = (version == V1beta2).then(|| ("quotaManagement", one_of(&["Manual", "Automated"])));
    object([("clusters", clusters.required())].into_iter().chain(quota_management))
}

fn multikueue_cluster(version: Version) -> Shape {
    let location = version.limited(text(), |location| location.at_least(1).at_most(256));
    let kubeconfig = object([("location", location.required()), ("locationType", one_of(&["Secret", "Path"]))]);
    let profile = ("clusterProfileRef", object([("name", text().at_least(1).at_most(256).required())]));
    match version {
        V1beta1 => object([("kubeConfig", kubeconfig.required()), profile]),
        V1beta2 => object([("clusterSource", object([("kubeConfig", kubeconfig), profile]).required())]),
    }
}

fn priority_class(version: Version) -> Fields {
    vec![("value", integer(32).required()), ("description", version.limited(text(), |text| text.at_most(2048)))]
}
