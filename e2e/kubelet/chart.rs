//! The Helm chart, with its Pods running. Each test takes the installation from `manifests/` away for its length.

use std::{env, fs, path::Path, process::Command, thread};

use serde_json::{Value, json};

use super::{container, name, replicas, system, traffic, under_kubelets};
use crate::{
    harness::{
        Helm, NAMESPACE, Outcome, REGISTRATIONS, Sandbox, Scenario, await_enforcing, builders, eventually,
        install_script, items, path_from_env, patience, project, tries_at_a_write,
    },
    scenarios::job,
    traffic::is_kept_off_m5,
};

/// The cluster without flavorguard. Dropping this installs `manifests/` again.
struct Uninstalled {
    scenario: Scenario,
    helm: Helm,
}

impl Uninstalled {
    fn new() -> Self {
        let scenario = under_kubelets(Scenario::alone());
        let uninstalled = Self { helm: Helm::on(&scenario.kubectl), scenario };
        // These are the steps under "Uninstall" in docs/operations.md.
        let kubectl = &uninstalled.scenario.cluster.kubectl;
        kubectl.run(&format!("delete {}", REGISTRATIONS.join(" "))).accepted();
        let timeout = format!("--timeout={}s", patience().as_secs());
        let mut delete = kubectl.command();
        Outcome::of(delete.args(["delete", "--ignore-not-found", &timeout, "-k"]).arg(project("manifests"))).accepted();
        uninstalled
    }

    /// Installs or upgrades the release, and returns its Pods once they enforce.
    fn release(&self, helm: &Helm, values: &Value) -> Vec<Value> {
        // Given no values, Helm would keep those of the last release.
        let apply = || helm.run(&["upgrade", "--install", "--create-namespace", "--reset-values"], NAMESPACE, values);
        // Under emulation, the API server can run out of time while it compiles the match conditions of both webhook
        // configurations, which Helm sends at once. The next try has only one left to change.
        let is_idempotent = true;
        Outcome::with_more_time(tries_at_a_write(), is_idempotent, apply).accepted();
        let pods = replicas(&self.scenario);
        await_enforcing(&self.scenario.kubectl);
        pods
    }
}

impl Drop for Uninstalled {
    fn drop(&mut self) {
        // The release is gone already if the test went as far as uninstalling it.
        let _ = self.helm.uninstall();
        let installed = Outcome::of(&mut install_script(&self.scenario.kubectl, patience()));
        if !thread::panicking() {
            assert!(installed.success, "could not restore the installation: {installed}");
            await_enforcing(&self.scenario.kubectl);
        }
    }
}

fn image_of(pod: &Value) -> &Value {
    &container(pod)["imageID"]
}

#[test]
#[ignore = "needs kind; run `make e2e-kind`"]
fn the_previous_release_upgrades_without_a_failed_request_and_then_uninstalls() {
    let chart = path_from_env("PREVIOUS_RELEASE_CHART").expect("this test needs PREVIOUS_RELEASE_CHART");
    let image = env::var("PREVIOUS_RELEASE_IMAGE").expect("this test needs PREVIOUS_RELEASE_IMAGE");
    let (repository, tag) = image.rsplit_once(':').unwrap();
    let cluster = Uninstalled::new();
    let Uninstalled { scenario, helm } = &cluster;

    let old_pods = cluster.release(&helm.with_chart(chart), &json!({"image": {"repository": repository, "tag": tag}}));
    let traffic = traffic(scenario);
    let family = json!({"like": "c6a", "arch": "amd64", "types": [scenario.expand("$id.big")]});
    scenario.apply(builders::machine_family("$id", family.clone())).accepted();
    scenario.apply(job("stored").object).accepted();
    let certificates = || system(scenario).get("secret/flavorguard-tls")["data"].take();
    let before = certificates();

    for pod in cluster.release(helm, &json!({})) {
        assert_ne!(image_of(&pod), image_of(&old_pods[0]));
    }
    assert_eq!(traffic.finish(), [""; 0]);
    assert_eq!(certificates(), before);
    scenario.apply(job("stored").object).accepted();

    helm.uninstall().accepted();
    assert_eq!(scenario.run(&format!("get {} --ignore-not-found", REGISTRATIONS.join(" "))).accepted().stdout, "");
    eventually("the Pods to go", || match items(&system(scenario).get("pods")["items"]) {
        [] => Ok(()),
        pods => Err(format!("{} are left", pods.len())),
    });
    assert!(!is_kept_off_m5(&scenario.pipe("create --dry-run=server -o json", job("later").object).json()));
    assert!(is_kept_off_m5(&scenario.get("job/stored")));
    assert_eq!(scenario.get("machinefamily/$id")["spec"], family);
}

/// Makes a new CA and a pair in `folder`, and returns the CA as PEM.
fn generate_pair(folder: &Path) -> String {
    Outcome::of(Command::new(project("certs/generate.sh")).arg(folder).env_remove("NAMESPACE")).accepted();
    fs::read_to_string(folder.join("ca.crt")).unwrap()
}

fn store_pair(scenario: &Scenario, folder: &Path) {
    let [cert, key] = ["tls.crt", "tls.key"].map(|file| fs::read_to_string(folder.join(file)).unwrap());
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "supplied"},
        "type": "kubernetes.io/tls",
        "stringData": {"tls.crt": cert, "tls.key": key},
    });
    system(scenario).apply(secret).accepted();
}

/// The line of a replica's metrics that says when the certificate which it serves expires.
fn served_expiry(scenario: &Scenario, pod: &Value) -> String {
    let path = format!("/api/v1/namespaces/{NAMESPACE}/pods/{}:8080/proxy/metrics", name(pod));
    let metrics = scenario.run(&format!("get --raw {path}")).accepted();
    let line = metrics.stdout.lines().find(|line| line.starts_with("flavorguard_certificate_expiry_timestamp_seconds"));
    line.unwrap().to_owned()
}

#[test]
#[ignore = "needs kind; run `make e2e-kind`"]
fn a_supplied_pair_reloads_through_its_secret_volume_under_a_user_that_openshift_might_assign() {
    let cluster = Uninstalled::new();
    let Uninstalled { scenario, helm } = &cluster;
    let trusting = |bundle: &str| {
        json!({
            "certificates": {"mode": "supplied", "secretName": "supplied", "caBundle": bundle},
            "podSecurityContext": {"runAsUser": 1_000_680_000, "runAsGroup": 0, "fsGroup": 1_000_680_000},
        })
    };
    let sandbox = Sandbox::new();
    let (old, new) = (sandbox.path("old"), sandbox.path("new"));
    let old_ca = generate_pair(&old);
    scenario.run(&format!("create namespace {NAMESPACE}")).accepted();
    store_pair(scenario, &old);
    let pods = cluster.release(helm, &trusting(&old_ca));
    let old_expiry = served_expiry(scenario, &pods[0]);
    let traffic = traffic(scenario);

    // This is the change of CA that docs/operations.md describes: trust both, replace the pair, trust the new one.
    let new_ca = generate_pair(&new);
    cluster.release(helm, &trusting(&format!("{old_ca}{new_ca}")));
    store_pair(scenario, &new);
    eventually("both replicas to serve the new pair", || {
        pods.iter().find(|pod| served_expiry(scenario, pod) == old_expiry).map_or(Ok(()), |pod| Err(name(pod).into()))
    });
    let pods_after = cluster.release(helm, &trusting(&new_ca));
    assert_eq!(traffic.finish(), [""; 0]);

    let containers = |pods: &[Value]| Vec::from_iter(pods.iter().map(|pod| container(pod)["containerID"].clone()));
    assert_eq!(containers(&pods_after), containers(&pods), "a replica was restarted");
}
