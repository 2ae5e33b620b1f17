//! What `manifests/` and `certs/` install.

use std::{fs, process::Command};

use base64::prelude::*;
use serde_json::{Value, json};

use crate::harness::{
    Certificates, ControlPlane, Installation, NAMESPACE, Outcome, REGISTRATIONS, SERVICE_NAME, crds, items, project,
    render,
};

fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let found = objects.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("no {kind} {name}"))
}

#[test]
fn a_development_pair_serves_a_restricted_installation_with_least_privilege() {
    let plane = ControlPlane::start();
    crds::install(&plane.kubectl, &crds::kueue());
    let folder = plane.sandbox.path("development certificates");
    let generate =
        || Outcome::of(Command::new(project("certs/generate.sh")).arg(&folder).env_remove("NAMESPACE")).accepted();
    generate();
    let ca_bundle = BASE64_STANDARD.encode(fs::read(folder.join("ca.crt")).unwrap());
    // A second run renews the pair, which the first run's CA must still vouch for.
    generate();
    let certificates = Certificates::Supplied { cert: folder.join("tls.crt"), key: folder.join("tls.key"), ca_bundle };
    let _replica = Installation::new(&plane, certificates).start(&plane);

    let kubectl = plane.kubectl.in_namespace(NAMESPACE);
    let mut pod = kubectl.get("deployment/flavorguard")["spec"]["template"].take();
    json_patch::merge(&mut pod, &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "replica"}}));
    kubectl.pipe("create --dry-run=server", &pod).accepted().not_saying("Warning");
    pod["spec"]["securityContext"].take();
    kubectl.pipe("create --dry-run=server", &pod).refused().saying(&["restricted"]);

    let [validating, mutating] = REGISTRATIONS;
    for (request, expected) in [
        ("update secret/flavorguard-tls", true),
        ("get secret/other", false),
        ("list secrets", false),
        ("create secrets --namespace=default", false),
        (&format!("patch {validating}"), true),
        (&format!("patch {mutating}"), true),
        (&format!("delete {validating}"), false),
        ("patch validatingwebhookconfiguration/other", false),
        ("get jobs --namespace=default", true),
        ("list pods --namespace=default", false),
        ("patch jobs --namespace=default", false),
        ("patch clusterqueues", false),
        ("patch flavorpolicies", false),
        ("patch flavorpolicies --subresource=status", true),
    ] {
        let answer = kubectl.run(&format!("auth can-i --as=system:serviceaccount:{NAMESPACE}:flavorguard {request}"));
        assert_eq!(answer.stdout.trim(), if expected { "yes" } else { "no" }, "{answer}");
    }
}

#[test]
fn the_cert_manager_overlay_wires_one_certificate_to_the_server_and_both_registrations() {
    assert!(render("manifests").iter().all(|object| !object["apiVersion"].as_str().unwrap().contains("cert-manager")));
    let objects = render("certs/cert-manager");
    let certificate = &find(&objects, "Certificate", "flavorguard-serving")["spec"];
    assert_eq!(certificate["dnsNames"], json!([SERVICE_NAME]));
    find(&objects, "Issuer", certificate["issuerRef"]["name"].as_str().unwrap());

    let pod = &find(&objects, "Deployment", "flavorguard")["spec"]["template"]["spec"];
    assert_eq!(pod["volumes"][0]["secret"]["secretName"], certificate["secretName"]);
    let mount = pod["containers"][0]["volumeMounts"][0]["mountPath"].as_str().unwrap();
    for argument in [format!("--tls-cert={mount}/tls.crt"), format!("--tls-key={mount}/tls.key")] {
        assert!(items(&pod["containers"][0]["args"]).contains(&argument.into()));
    }
    for (kind, name) in
        [("ValidatingWebhookConfiguration", "flavorguard"), ("MutatingWebhookConfiguration", "zz-flavorguard")]
    {
        let source = &find(&objects, kind, name)["metadata"]["annotations"]["cert-manager.io/inject-ca-from"];
        assert_eq!(*source, format!("{NAMESPACE}/flavorguard-serving"));
    }
    assert!(objects.iter().all(|object| object["metadata"]["name"] != "flavorguard-certificates"));
}
