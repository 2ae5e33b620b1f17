//! What managed control planes do to an installation, played by the tests on an ordinary API server.

use serde_json::{Value, json};

use super::find;
use crate::harness::{ControlPlane, Helm, Kubectl, NAMESPACE, REGISTRATIONS, items, render};

const AKS_OPT_OUT: &str = "admissions.enforcer/disabled";

/// Exempts AKS's own namespaces from each registration that has not opted out, as its Admissions Enforcer does.
fn enforce_as_aks_does(kubectl: &Kubectl) {
    for name in REGISTRATIONS {
        let registration = kubectl.get(name);
        if registration["metadata"]["annotations"][AKS_OPT_OUT] == "true" {
            continue;
        }
        let exemption = json!({"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]});
        let add = |index| json!({"op": "add", "path": format!("/webhooks/{index}/namespaceSelector/matchExpressions/-"), "value": exemption});
        let patch: Value = (0..items(&registration["webhooks"]).len()).map(add).collect();
        kubectl.patch(&format!("{name} --field-manager=admissionsenforcer"), &patch).accepted();
    }
}

#[test]
#[ignore = "needs helm"]
fn an_upgrade_with_helm_meets_no_conflict_on_aks() {
    let plane = ControlPlane::start();
    let kubectl = &plane.kubectl;
    let helm = Helm::on(kubectl);
    let upgrade = |args: &[&str]| {
        enforce_as_aks_does(kubectl);
        helm.run(&[&["upgrade"], args].concat(), NAMESPACE, &json!({}))
    };
    helm.run(&["install", "--create-namespace"], NAMESPACE, &json!({})).accepted();
    upgrade(&[]).accepted();

    // An installation that had not opted out was edited, and needs the documented flag once.
    kubectl.run(&format!("annotate {} {AKS_OPT_OUT}-", REGISTRATIONS.join(" "))).accepted();
    upgrade(&[]).refused().saying(&["conflict", "admissionsenforcer"]);
    upgrade(&["--force-conflicts"]).accepted();
    upgrade(&[]).accepted();
}

/// `the_chart_installs_what_kustomize_does` carries this test and the next over to the chart.
#[test]
fn both_registrations_opt_out_of_aks_edits_also_with_cert_manager() {
    for objects in ["manifests", "certs/cert-manager"].map(render) {
        for kind in ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"] {
            assert_eq!(find(&objects, kind)["metadata"]["annotations"][AKS_OPT_OUT], "true");
        }
    }
}

/// OpenShift's restricted SCC gives each namespace a range of ids, and refuses a Pod that names one outside it.
#[test]
fn the_pods_leave_their_user_and_groups_to_openshift() {
    let objects = render("manifests");
    let pod = &find(&objects, "Deployment")["spec"]["template"]["spec"];
    assert_eq!(pod["securityContext"]["runAsNonRoot"], true);
    for context in [&pod["securityContext"], &pod["containers"][0]["securityContext"]] {
        for field in ["runAsUser", "runAsGroup", "fsGroup", "supplementalGroups", "seLinuxOptions"] {
            assert_eq!(context[field], Value::Null, "{field} is set");
        }
    }
}
