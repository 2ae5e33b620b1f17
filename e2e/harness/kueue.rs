//! A real Kueue on the loopback control plane, where `e2e/kueue.sh` finds one.

use std::{fs, path::PathBuf, process::Command};

use base64::prelude::*;
use serde_json::{Value, json};

use super::{ControlPlane, Outcome, Process, builders, crds, documents, free_port, items, project, route, stream};

const NAMESPACE: &str = "kueue-system";
const SERVICE: &str = "kueue-webhook-service";
const SECRET: &str = "kueue-webhook-server-cert";

/// The kinds whose versions differ enough for Kueue to convert them in a webhook.
const CONVERTED: [&str; 5] = ["ClusterQueue", "Cohort", "LocalQueue", "MultiKueueCluster", "Workload"];

/// Every integration. Kueue starts one for a custom kind once its CRD exists, and needs no operator to build Workloads.
const FRAMEWORKS: &str = "pod deployment statefulset batch/job jobset.x-k8s.io/jobset
    leaderworkerset.x-k8s.io/leaderworkerset ray.io/raycluster ray.io/rayjob ray.io/rayservice kubeflow.org/mpijob
    kubeflow.org/pytorchjob kubeflow.org/tfjob kubeflow.org/xgboostjob kubeflow.org/paddlejob kubeflow.org/jaxjob
    trainer.kubeflow.org/trainjob sparkoperator.k8s.io/sparkapplication workload.codeflare.dev/appwrapper";

pub struct Kueue {
    binary: PathBuf,
    /// Kueue's `config/components` folder.
    components: PathBuf,
}

impl Kueue {
    /// Returns the Kueue that `e2e/kueue.sh` finds, or the script's reason why there is none.
    pub fn find() -> Result<Self, String> {
        let found = Outcome::of(&mut Command::new(project("e2e/kueue.sh"))).accepted();
        match found.stdout.trim_end().split_once('\n') {
            Some((binary, components)) => Ok(Self { binary: binary.into(), components: components.into() }),
            None => Err(found.stderr.trim_end().to_owned()),
        }
    }

    /// The newest version of Kueue's API that this release serves, which is also that of its Configuration.
    pub fn api_version(&self) -> &'static str {
        let queues = fs::read_to_string(self.components.join("crd/bases/kueue.x-k8s.io_clusterqueues.yaml")).unwrap();
        if queues.contains("name: v1beta2") { "v1beta2" } else { "v1beta1" }
    }

    /// Whether this release charges quota for device claims by default. Those that do may also read ResourceSlices.
    #[allow(dead_code, reason = "only the conformance suite asks")]
    pub fn counts_device_claims(&self) -> bool {
        fs::read_to_string(self.components.join("rbac/role.yaml")).is_ok_and(|role| role.contains("resourceslices"))
    }

    /// The integrations that this release has. The path of each one's webhook ends in its kind.
    fn frameworks(&self) -> Vec<&'static str> {
        let webhooks = fs::read_to_string(self.components.join("webhook/manifests.yaml")).unwrap();
        let has_webhook =
            |framework: &&str| webhooks.contains(&format!("-{}\n", framework.rsplit('/').next().unwrap()));
        FRAMEWORKS.split_whitespace().filter(has_webhook).collect()
    }

    /// Installs Kueue's CRDs and webhooks, and starts it.
    pub fn install(&self, plane: &ControlPlane) -> Process {
        self.install_with(plane, &json!({}))
    }

    /// Like [`Self::install`], with `settings` merged into Kueue's Configuration.
    pub fn install_with(&self, plane: &ControlPlane, settings: &Value) -> Process {
        let port = free_port();
        let mut definitions = crds::read(&self.components.join("crd/bases"));
        for crd in &mut definitions {
            let has_several_versions = items(&crd["spec"]["versions"]).len() > 1;
            if has_several_versions && CONVERTED.iter().any(|kind| crd["spec"]["names"]["kind"] == *kind) {
                let service = json!({"namespace": NAMESPACE, "name": SERVICE, "port": port, "path": "/convert"});
                let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"service": service}});
                crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
            }
        }
        crds::install(&plane.kubectl, &definitions);

        let mut objects = vec![
            builders::namespace(NAMESPACE),
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": NAMESPACE, "name": SECRET}}),
            json!({"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": NAMESPACE, "name": SERVICE}}),
        ];
        objects.extend(self.registrations());
        for object in &mut objects {
            route(object, port, None);
        }
        plane.kubectl.pipe("create --validate=false", stream(&objects)).accepted();

        let frameworks = self.frameworks();
        let mut configuration = json!({
            "apiVersion": format!("config.kueue.x-k8s.io/{}", self.api_version()),
            "kind": "Configuration",
            "namespace": NAMESPACE,
            "health": {"healthProbeBindAddress": "0"},
            "metrics": {"bindAddress": "0"},
            "webhook": {"host": "127.0.0.1", "port": port, "certDir": plane.sandbox.path("kueue-certs")},
            "leaderElection": {"leaderElect": false},
            "clientConnection": {"qps": 300, "burst": 500},
            "featureGates": {"VisibilityOnDemand": false},
            "integrations": {"frameworks": frameworks},
        });
        // Kueue refuses to start with a feature gate that it does not know.
        if frameworks.contains(&"sparkoperator.k8s.io/sparkapplication") {
            configuration["featureGates"]["SparkApplicationIntegration"] = true.into();
        }
        json_patch::merge(&mut configuration, settings);
        plane.sandbox.write("kueue.json", configuration.to_string());
        self.start(plane)
    }

    /// Starts Kueue where it is installed, and waits until its webhooks answer.
    pub fn start(&self, plane: &ControlPlane) -> Process {
        let mut command = Command::new(&self.binary);
        let mut process =
            plane.sandbox.spawn("kueue", command.args(["--config=kueue.json", "--kubeconfig=admin.kubeconfig"]));

        // Kueue writes its key pair to a Secret and waits for a kubelet to mount it.
        process.until("Kueue's certificate", || {
            let secret = plane.kubectl.in_namespace(NAMESPACE).get(&format!("secret/{SECRET}"));
            for file in ["tls.key", "tls.crt"] {
                let encoded = secret["data"][file].as_str().ok_or("its Secret is empty")?;
                plane.sandbox.write(&format!("kueue-certs/{file}"), BASE64_STANDARD.decode(encoded).unwrap());
            }
            Ok(())
        });
        let spec = json!({"containers": [{"name": "main", "image": "probe"}]});
        let probe = builders::in_namespace(builders::object("v1", "Pod", "probe", spec), "default");
        process.until("Kueue's webhooks", || {
            plane.kubectl.pipe("create --dry-run=server --validate=false", &probe).result()
        });
        process
    }

    /// Kueue's webhook configurations, named as its releases name them.
    fn registrations(&self) -> Vec<Value> {
        let mut registrations = documents(&fs::read_to_string(self.components.join("webhook/manifests.yaml")).unwrap());
        for registration in &mut registrations {
            let name = format!("kueue-{}", registration["metadata"]["name"].as_str().unwrap());
            registration["metadata"]["name"] = name.into();
            for webhook in registration["webhooks"].as_array_mut().unwrap() {
                webhook["clientConfig"]["service"]["namespace"] = NAMESPACE.into();
                webhook["clientConfig"]["service"]["name"] = SERVICE.into();
            }
        }
        registrations
    }
}
