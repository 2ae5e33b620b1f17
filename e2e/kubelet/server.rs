//! The Deployment from `manifests/`, reached through its Service.

use serde_json::json;

use super::{container, name, replicas, system, traffic, under_kubelets};
use crate::{
    harness::{NAMESPACE, REGISTRATIONS, Scenario, await_enforcing, items, stream},
    scenarios::{cpu_queue, family_flavors, with},
};

#[test]
#[ignore = "needs kind; run `make e2e-kind`"]
fn the_replicas_are_ready_on_their_own_certificate_under_restricted_pod_security_and_their_memory_limit() {
    let scenario = under_kubelets(Scenario::new());
    let kubectl = system(&scenario);
    let namespace = kubectl.get(&format!("namespace/{NAMESPACE}"));
    assert_eq!(namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"], "restricted");

    let pods = replicas(&scenario);
    assert_ne!(pods[0]["spec"]["nodeName"], pods[1]["spec"]["nodeName"]);
    for pod in &pods {
        // The status has the limit that the container runtime reports to be in force.
        assert_eq!(container(pod)["resources"]["limits"]["memory"], "256Mi", "{pod}");
        assert_eq!(container(pod)["restartCount"], 0, "{pod}");
    }

    let authority = &kubectl.get("secret/flavorguard-tls")["data"]["ca.crt"];
    let registrations = kubectl.get(&REGISTRATIONS.join(" "));
    let webhooks = Vec::from_iter(items(&registrations["items"]).iter().flat_map(|one| items(&one["webhooks"])));
    assert!(authority.is_string() && !webhooks.is_empty());
    for webhook in webhooks {
        assert_eq!(webhook["clientConfig"]["caBundle"], *authority, "in {}", webhook["name"]);
    }
    await_enforcing(&scenario.kubectl);
}

#[test]
#[ignore = "needs kind; run `make e2e-kind`"]
fn a_bad_queue_is_refused_and_its_mended_form_accepted() {
    let scenario = under_kubelets(Scenario::new());
    scenario.apply(stream(&family_flavors(&["c6i", "m5a", "m6a"]))).accepted();
    let queue = |fallback| with(&cpu_queue(&["c6i", fallback]), "cpu-baseline", "c6i");
    scenario.apply(queue("m5a")).refused().saying(&["[flavorguard flavor-below-baseline]", "Fix: replace"]);
    scenario.apply(queue("m6a")).accepted();
}

#[test]
#[ignore = "needs kind; run `make e2e-kind`"]
fn replacing_the_replicas_fails_no_request() {
    let scenario = under_kubelets(Scenario::alone());
    let kubectl = system(&scenario);
    let first = replicas(&scenario);
    let traffic = traffic(&scenario);

    kubectl.run("rollout restart deployment/flavorguard").accepted();
    let second = replicas(&scenario);
    assert!(second.iter().all(|new| first.iter().all(|old| name(old) != name(new))));
    traffic.await_more();

    // A node's drain evicts a replica without starting its successor first.
    let evicted = name(&second[0]);
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": evicted}});
    kubectl.pipe(&format!("create --raw /api/v1/namespaces/{NAMESPACE}/pods/{evicted}/eviction"), eviction).accepted();
    assert!(replicas(&scenario).iter().all(|pod| name(pod) != evicted));
    assert_eq!(traffic.finish(), [""; 0]);
}
