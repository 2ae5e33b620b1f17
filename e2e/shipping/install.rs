//! An installation that goes wrong must not leave webhooks that no server answers.

use std::time::Duration;

use serde_json::json;

use crate::{
    harness::{
        Certificates, ControlPlane, Helm, Installation, Kubectl, NAMESPACE, Outcome, Process, REGISTRATIONS, Sandbox,
        builders, eventually, free_port, install_script, items, patience, project, render, stream,
    },
    objects,
};

const STARTING_KUEUE: &str = "mutatingwebhookconfiguration/kueue";

/// How long the script waits where a test means it to give up.
const BRIEFLY: Duration = Duration::from_secs(5);

/// A control plane on which Kueue's webhook for Deployments is registered and does not answer yet.
fn while_kueue_starts() -> ControlPlane {
    let plane = ControlPlane::start();
    let rule = json!({"operations": ["CREATE", "UPDATE"], "apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"]});
    let registration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "kueue"},
        "webhooks": [{
            "name": "mdeployment.kb.io",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": format!("https://127.0.0.1:{}", free_port())},
            "rules": [rule],
        }],
    });
    plane.kubectl.apply(registration).accepted();
    await_deployments(&plane.kubectl, false);
    plane
}

fn await_deployments(kubectl: &Kubectl, accepted: bool) {
    eventually("the API server to follow its webhooks", || {
        let outcome = kubectl.pipe("create --dry-run=server", objects::deployment().object);
        if outcome.success == accepted { Ok(()) } else { Err(outcome.to_string()) }
    });
}

fn registered(kubectl: &Kubectl) -> usize {
    let names = kubectl.run(&format!("get {} --ignore-not-found -o name", REGISTRATIONS.join(" ")));
    names.accepted().stdout.lines().count()
}

/// Reports the Deployment as rolled out, which no controller on this control plane would do.
fn mark_ready(kubectl: &Kubectl) {
    let kubectl = kubectl.in_namespace(NAMESPACE);
    let status = json!({
        "observedGeneration": kubectl.get("deployment/flavorguard")["metadata"]["generation"],
        "replicas": 2,
        "updatedReplicas": 2,
        "readyReplicas": 2,
        "availableReplicas": 2,
    });
    kubectl.patch("deployment/flavorguard --subresource=status", &json!({"status": status})).accepted();
}

#[test]
fn the_script_waits_for_kueue_and_then_for_the_server_before_it_registers() {
    let plane = while_kueue_starts();
    let kubectl = &plane.kubectl;
    assert!(Outcome::of(&mut install_script(kubectl, BRIEFLY)).result().unwrap_err().contains("mdeployment.kb.io"));
    assert_eq!(registered(kubectl), 0);

    // An overlay may bring a policy, which cannot be applied before its CRD.
    let policy = builders::flavor_policy("fleet", json!({"cpuBaseline": {"anyOf": ["c6i"]}}));
    plane.sandbox.write("overlay/policy.yaml", policy.to_string());
    plane.sandbox.write("overlay/base.yaml", stream(&render("manifests")).replace('\n', "\n---\n"));
    plane.sandbox.write("overlay/kustomization.yaml", "resources: [base.yaml, policy.yaml]");
    let mut script = plane.sandbox.spawn("install", install_script(kubectl, patience()).arg("overlay"));
    let await_line = |script: &Process, line: &str| {
        eventually(line, || if script.log().contains(line) { Ok(()) } else { Err(script.log()) });
    };
    await_line(&script, "Waiting for another webhook");
    kubectl.run(&format!("delete {STARTING_KUEUE}")).accepted();
    await_line(&script, "deployment.apps/flavorguard created");
    assert_eq!(registered(kubectl), 0);

    mark_ready(kubectl);
    await_line(&script, "validatingwebhookconfiguration.admissionregistration.k8s.io/flavorguard created");
    // This leads the registrations to a server on loopback.
    let _replica = Installation::new(&plane, Certificates::Managed).start(&plane);
    assert!(script.wait().success());
    await_line(&script, "flavorguard is installed and enforcing.");
    kubectl.run("get flavorpolicy/fleet").accepted();
}

#[test]
fn the_script_names_a_mistake_in_its_arguments_before_it_changes_anything() {
    let sandbox = Sandbox::new();
    let no_cluster = Kubectl::new(sandbox.write("kubeconfig", ""), &sandbox);
    let crds = project("crds").display().to_string();
    for (args, phrase) in [
        (&["no-such-folder"][..], "no-such-folder could not be built"),
        (&[crds.as_str()], "lacks flavorguard's Deployment"),
        (&["--context=lab", "overlay"], "Give the kustomization, overlay, before any option"),
        (&["--dry-run=server"], "kubectl diff"),
        (&["-n", "other"], "The kustomization decides the namespace"),
    ] {
        Outcome::of(install_script(&no_cluster, BRIEFLY).args(args)).refused().saying(&[phrase]);
    }
}

#[test]
fn the_script_registers_nothing_for_a_server_that_is_not_ready_or_cannot_be_called() {
    let plane = ControlPlane::start();
    let kubectl = &plane.kubectl;
    let failure = || Outcome::of(&mut install_script(kubectl, BRIEFLY)).result().unwrap_err();
    assert!(failure().contains("The server is not ready, so no webhook was registered"));
    assert_eq!(registered(kubectl), 0);

    mark_ready(kubectl);
    assert!(failure().contains("cannot call the server, so the webhooks were removed again"));
    assert_eq!(registered(kubectl), 0);

    // Removing webhooks that were there before would let workloads in unguarded, which is for the admin to decide.
    Installation::new(&plane, Certificates::Managed);
    assert!(failure().contains("queued workloads are being refused"));
    assert_eq!(registered(kubectl), 2);
}

#[test]
#[ignore = "needs helm"]
fn nothing_is_installed_with_helm_until_kueue_answers() {
    let plane = while_kueue_starts();
    let kubectl = &plane.kubectl;
    let install = || Helm::on(kubectl).run(&["upgrade", "--install", "--create-namespace"], NAMESPACE, &json!({}));
    assert!(install().result().unwrap_err().contains("mdeployment.kb.io"));
    assert_eq!(registered(kubectl), 0);

    kubectl.run(&format!("delete {STARTING_KUEUE}")).accepted();
    await_deployments(kubectl, true);
    install().accepted();
    assert_eq!(registered(kubectl), 2);
    let deployments = kubectl.in_namespace(NAMESPACE).run("get deployments -o name").accepted();
    assert_eq!(deployments.stdout, "deployment.apps/flavorguard\n");
}

/// Tools that gather objects, and `kubectl get -o yaml`, write a List. kubectl checks its items in another way.
#[test]
fn the_manifests_apply_as_one_list_and_a_null_architecture_counts_as_none() {
    let plane = ControlPlane::start();
    let kubectl = &plane.kubectl;
    let objects = render("manifests").into_iter().filter(|object| items(&object["webhooks"]).is_empty());
    kubectl.apply(json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(objects)})).accepted();

    let family = |arch| builders::machine_family("rack", json!({"like": "c6a", "arch": arch}));
    eventually("the CRD", || kubectl.pipe("create --dry-run=server", family(json!("arm64"))).result());
    for command in ["create", "apply", "apply --server-side"] {
        let stored = kubectl.pipe(&format!("{command} --dry-run=server -o json"), family(json!(null))).json();
        assert_eq!(stored["spec"]["arch"], json!(null), "with {command}");
    }
    kubectl.apply(family(json!("x86"))).refused().saying(&["spec.arch", "must be amd64 or arm64"]);
}
