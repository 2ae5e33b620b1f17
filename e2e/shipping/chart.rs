//! The Helm chart, against `manifests/`, the server's flags and a real API server.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    process::Command,
};

use serde_json::{Value, json};

use super::find;
use crate::harness::{
    Authority, ControlPlane, FLAVORGUARD, Helm, NAMESPACE, Outcome, REGISTRATIONS, documents, items, project, render,
};

const PEM: &str = "-----BEGIN CERTIFICATE-----";

/// Every value that a self-managed installation can set.
fn everything() -> Value {
    json!({
        "image": {"repository": "registry.example/flavorguard", "tag": "test"},
        "imagePullSecrets": [{"name": "registry"}],
        "exemptNamespaces": ["kube-system", "123"],
        "server": {
            "platform": "gke",
            "acceleratorResources": ["example.com/fpga", "example.com/npu"],
            "multikueueUsers": ["system:serviceaccount:kueue-system:multikueue"],
            "catalogs": {"racks": "second", "aws": "first"},
            "kueueConfig": "kueue/settings",
            "watchPods": true,
            "logLevel": "debug",
            "maxReviewSize": "32Mi",
            "shutdownDelaySeconds": 0,
            "httpsPort": 10250,
            "opsPort": 9090,
        },
        "certificates": {"extraNames": ["flavorguard.example"], "clientCA": PEM},
        "replicas": 3,
        "tolerations": [{"key": "system", "operator": "Exists"}],
        "affinity": {"nodeAffinity": {}},
        "priorityClassName": "system-cluster-critical",
        "podLabels": {"team": "batch"},
        "podAnnotations": {"team": "batch"},
    })
}

fn pod(objects: &[Value]) -> &Value {
    &find(objects, "Deployment")["spec"]["template"]
}

fn args(objects: &[Value]) -> Vec<&str> {
    items(&pod(objects)["spec"]["containers"][0]["args"]).iter().map(|arg| arg.as_str().unwrap()).collect()
}

fn webhooks(objects: &[Value]) -> Vec<&Value> {
    let webhooks: Vec<_> = objects.iter().flat_map(|object| items(&object["webhooks"])).collect();
    assert!(!webhooks.is_empty());
    webhooks
}

/// Objects by kind and name, less what only says how they were installed. Helm makes the namespace itself.
fn comparable(objects: Vec<Value>) -> BTreeMap<String, Value> {
    let entry = |mut object: Value| {
        let metadata = object["metadata"].as_object_mut().unwrap();
        let own = ["instance", "version", "managed-by"].map(|label| format!("app.kubernetes.io/{label}"));
        for field in ["labels", "annotations"] {
            let entries = metadata.entry(field).or_insert(json!({})).as_object_mut().unwrap();
            entries.retain(|key, _| !own.contains(key) && !key.starts_with("helm.sh/"));
        }
        // certs/cert-manager leaves its own objects unlabelled.
        if object["apiVersion"] == "cert-manager.io/v1" {
            object["metadata"]["labels"].take();
        }
        (format!("{} {}", object["kind"], object["metadata"]["name"]), object)
    };
    objects.into_iter().filter(|object| object["kind"] != "Namespace").map(entry).collect()
}

#[test]
#[ignore = "needs helm"]
fn the_chart_installs_what_kustomize_does() {
    let helm = Helm::find();
    let monitoring = json!({"monitoring": {"serviceMonitor": true, "alerts": true, "dashboard": true}});
    for (folders, values) in [
        (&["manifests"][..], json!({})),
        (&["certs/cert-manager"], json!({"certificates": {"mode": "certManager"}})),
        (&["manifests", "monitoring"], monitoring),
        (&["e2e/shipping/with-pod-watch"], json!({"server": {"watchPods": true}})),
    ] {
        let expected = comparable(folders.iter().flat_map(|folder| render(folder)).collect());
        let rendered = comparable(helm.objects(&values));
        assert_eq!(Vec::from_iter(rendered.keys()), Vec::from_iter(expected.keys()), "with {values}");
        for (name, object) in &expected {
            let difference = json_patch::diff(object, &rendered[name]);
            assert!(difference.is_empty(), "with {values}, the chart changes {name}: {difference}");
        }
    }
}

#[test]
fn the_chart_and_its_image_have_the_crates_version() {
    let chart = &documents(&fs::read_to_string(project("charts/flavorguard/Chart.yaml")).unwrap())[0];
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
}

#[test]
#[ignore = "needs helm"]
fn rendering_is_repeatable_and_holds_no_certificate_of_its_own() {
    let helm = Helm::find();
    let [first, second] = [(); 2].map(|()| helm.template(NAMESPACE, &everything()).accepted().stdout.clone());
    assert_eq!(first, second);
    assert!(!first.contains("caBundle"));
}

#[test]
#[ignore = "needs helm"]
fn another_namespace_replaces_the_default_everywhere_and_is_exempt() {
    let helm = Helm::find();
    let values =
        json!({"exemptNamespaces": ["123"], "certificates": {"mode": "certManager"}, "monitoring": {"alerts": true}});
    let text = helm.template("guard", &values).accepted().stdout.clone();
    assert!(!text.contains(NAMESPACE) && text.contains("flavorguard.guard.svc"));
    for webhook in webhooks(&documents(&text)) {
        assert_eq!(webhook["namespaceSelector"]["matchExpressions"][0]["values"], json!(["123", "guard"]));
    }
}

#[test]
#[ignore = "needs helm"]
fn a_supplied_pair_is_mounted_and_trusted_and_needs_no_right_to_write() {
    let helm = Helm::find();
    let objects = helm.objects(&json!({"certificates": {"mode": "supplied", "secretName": "mine", "caBundle": PEM}}));
    assert_eq!(pod(&objects)["spec"]["volumes"][0]["secret"]["secretName"], "mine");
    for webhook in webhooks(&objects) {
        assert_eq!(webhook["clientConfig"]["caBundle"], "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t");
    }
    assert!(!objects.iter().any(|object| object["metadata"]["name"] == "flavorguard-certificates"));
}

#[test]
#[ignore = "needs helm"]
fn catalogs_are_mounted_in_order_and_changing_one_replaces_the_pods() {
    let helm = Helm::find();
    let mut values = everything();
    let before = helm.objects(&values);
    let files = &find(&before, "ConfigMap")["data"];
    let catalogs = args(&before).into_iter().filter_map(|arg| arg.strip_prefix("--catalog=/config/"));
    assert_eq!(catalogs.map(|name| &files[name]).collect::<Vec<_>>(), ["first", "second"]);
    values["server"]["catalogs"]["racks"] = "changed".into();
    assert_ne!(pod(&before), pod(&helm.objects(&values)));
}

#[test]
#[ignore = "needs helm"]
fn the_values_reach_every_flag_that_a_pod_can_use_and_no_other() {
    let helm = Helm::find();
    let rendered = [everything(), json!({"certificates": {"mode": "certManager"}})].map(|values| helm.objects(&values));
    let flags = rendered.iter().flat_map(|objects| args(objects)).filter_map(|arg| Some(arg.split_once('=')?.0));
    // A Pod reads its namespace from the environment, and its objects from the cluster.
    let flags: BTreeSet<_> = flags.chain(["--namespace", "--manifests"]).collect();
    let help = Outcome::of(Command::new(FLAVORGUARD).args(["serve", "--help"])).accepted();
    let options = help.stdout.lines().filter_map(|line| line.trim().split_once(" <")?.0.rsplit(", ").next());
    assert_eq!(flags, options.filter(|option| option.starts_with("--") && !option.contains(' ')).collect());
}

#[test]
fn the_schema_lists_the_choices_that_the_server_takes() {
    let schema = fs::read(project("charts/flavorguard/values.schema.json")).unwrap();
    let schema: Value = serde_json::from_slice(&schema).unwrap();
    for (value, flag) in [("platform", "--platform"), ("logLevel", "--log-level")] {
        let choices = items(&schema["properties"]["server"]["properties"][value]["enum"]);
        let choices: Vec<_> = choices.iter().filter_map(Value::as_str).collect();
        let listed = format!("[possible values: {}]", choices.join(", "));
        Outcome::of(Command::new(FLAVORGUARD).args(["serve", flag, "?"])).refused().saying(&[&listed]);
    }
}

#[test]
#[ignore = "needs helm"]
fn mistaken_values_are_refused_by_name() {
    let helm = Helm::find();
    for (values, phrase) in [
        (json!({"exemptNamespace": ["a"]}), "exemptNamespace"),
        (json!({"exemptNamespaces": ["team-*"]}), "exemptNamespaces"),
        (json!({"server": {"platform": "eks"}}), "platform"),
        (json!({"server": {"maxReviewSize": "16"}}), "maxReviewSize"),
        (json!({"server": {"opsPort": 8443}}), "must differ"),
        (json!({"certificates": {"mode": "supplied", "secretName": "mine"}}), "--set-file certificates.caBundle"),
        (json!({"certificates": {"mode": "supplied", "secretName": "mine", "caBundle": "ca.crt"}}), "caBundle"),
        (json!({"certificates": {"secretName": "mine"}}), "only with certificates.mode=supplied"),
        (json!({"certificates": {"mode": "certManager", "extraNames": ["a"]}}), "only with certificates.mode=managed"),
        (json!({"certificates": {"clientCA": format!("{PEM}\n-----BEGIN PRIVATE KEY-----")}}), "private key"),
    ] {
        helm.template(NAMESPACE, &values).refused().saying(&[phrase]);
    }
}

#[test]
#[ignore = "needs helm"]
fn an_upgrade_keeps_the_servers_ca_bundle_and_uninstalling_keeps_the_crds() {
    let plane = ControlPlane::start();
    let kubectl = &plane.kubectl;
    let helm = Helm::on(kubectl);
    kubectl.run(&format!("apply -f {}", project("manifests/namespace.yaml").display())).accepted();
    helm.run(&["install"], NAMESPACE, &json!({})).accepted().not_saying("PodSecurity");

    let bundle = Authority::new("the server's own").bundle();
    for name in REGISTRATIONS {
        let patch = json!([{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": bundle}]);
        kubectl.patch(name, &patch).accepted();
    }
    helm.run(&["upgrade"], NAMESPACE, &everything()).accepted().not_saying("PodSecurity");
    for name in REGISTRATIONS {
        assert_eq!(kubectl.get(name)["webhooks"][0]["clientConfig"]["caBundle"], bundle);
    }

    helm.uninstall().accepted();
    kubectl.run(&format!("get {}", REGISTRATIONS[0])).refused().saying(&["NotFound"]);
    kubectl.run("get crd flavorpolicies.flavorguard.dev machinefamilies.flavorguard.dev").accepted();
}
