//! The two webhook configurations, as YAML.

use super::conditions::Condition;
use super::{HEADER, by_group, conditions};
use crate::snapshot::Kind;
use crate::workload::{KINDS, Role, WorkloadKind};

/// Namespaces whose objects never reach the server, so that the cluster, Kueue and flavorguard can always recover.
/// OpenShift's Kueue runs in `openshift-kueue-operator`.
const EXEMPT_NAMESPACES: &str = "kube-system, kueue-system, openshift-kueue-operator, flavorguard-system";

/// One entry of a configuration's `webhooks`.
struct WebhookEntry {
    name: &'static str,
    rules: String,
    conditions: Vec<Condition>,
    fails_closed: bool,
}

pub fn validating() -> String {
    use Kind::{ClusterQueue, Cohort, FlavorPolicy, LocalQueue, MachineFamily, ResourceFlavor};
    let configuration = WebhookEntry {
        name: "queues",
        rules: rules("CREATE, UPDATE", [ClusterQueue, ResourceFlavor, Cohort, LocalQueue, FlavorPolicy, MachineFamily]),
        conditions: conditions::configuration(),
        fails_closed: true,
    };
    let namespaces = WebhookEntry {
        name: "namespaces",
        rules: rules("CREATE, UPDATE", [Kind::Namespace]),
        conditions: conditions::namespace(),
        fails_closed: true,
    };
    let warnings = WebhookEntry {
        name: "warnings",
        rules: rules("CREATE", KINDS.iter().filter(|kind| kind.role != Role::Queued).map(Kind::Workload))
            + &rules("DELETE", [ResourceFlavor]),
        conditions: conditions::warning(),
        fails_closed: false,
    };
    let webhooks = [configuration, workloads(KINDS.iter(), true), namespaces, node_pools(true), warnings];
    document(
        "ValidatingWebhookConfiguration",
        "flavorguard",
        webhooks.iter().map(|webhook| webhook.render("validate", "")),
    )
}

/// Mutation fails open, because the validator confirms its result. Mutators run in the order of their configurations'
/// names, and ours must follow Kueue's to see the label of a default LocalQueue.
pub fn mutating() -> String {
    let changed = KINDS.iter().filter(|kind| !matches!(kind.role, Role::Parent(_)));
    let webhooks = [workloads(changed, false), node_pools(false)];
    let rendered = webhooks.iter().map(|webhook| webhook.render("mutate", "    reinvocationPolicy: IfNeeded\n"));
    document("MutatingWebhookConfiguration", "zz-flavorguard", rendered)
}

fn workloads(kinds: impl Iterator<Item = &'static WorkloadKind> + Clone, fails_closed: bool) -> WebhookEntry {
    WebhookEntry {
        name: "workloads",
        rules: rules("CREATE, UPDATE", kinds.clone().map(Kind::Workload)),
        conditions: super::workloads::conditions(kinds),
        fails_closed,
    }
}

fn node_pools(fails_closed: bool) -> WebhookEntry {
    let rules = rules("CREATE, UPDATE", [Kind::NodePool]);
    WebhookEntry { name: "nodepools", rules, conditions: conditions::node_pool(), fails_closed }
}

/// Renders rules that match every API version, so that each object arrives as it was sent. Naming one version would
/// have the API server convert the others through Kueue's webhook, and fail while Kueue is down.
fn rules(operations: &str, kinds: impl IntoIterator<Item = Kind>) -> String {
    let rule = |(group, plurals): (&str, String)| {
        format!(
            "      - operations: [{operations}]
        apiGroups: [\"{group}\"]
        apiVersions: [\"*\"]
        resources: [{plurals}]\n"
        )
    };
    by_group(kinds).map(rule).collect()
}

fn document(kind: &str, name: &str, webhooks: impl Iterator<Item = String>) -> String {
    let webhooks: String = webhooks.collect();
    format!(
        "{HEADER}apiVersion: admissionregistration.k8s.io/v1
kind: {kind}
metadata:
  name: {name}
  annotations:
    # Without this, AKS edits each namespaceSelector, and the next server-side apply conflicts with its edit.
    admissions.enforcer/disabled: \"true\"
webhooks:
{webhooks}"
    )
}

impl WebhookEntry {
    fn render(&self, route: &str, extra_fields: &str) -> String {
        let Self { name, rules, .. } = self;
        let failure_policy = if self.fails_closed { "Fail" } else { "Ignore" };
        let condition = |Condition { name, expression }: &Condition| {
            format!(
                "      - name: {name}\n        expression: |-\n          {}\n",
                expression.replace('\n', "\n          ")
            )
        };
        let conditions: String = self.conditions.iter().map(condition).collect();
        format!(
            "  - name: {name}.flavorguard.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {failure_policy}
    timeoutSeconds: 5
{extra_fields}    clientConfig:
      service:
        namespace: flavorguard-system
        name: flavorguard
        path: /{route}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [{EXEMPT_NAMESPACES}]
    rules:
{rules}    matchConditions:
{conditions}"
        )
    }
}
