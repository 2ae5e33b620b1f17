//! A real Kueue on the loopback control plane, where `e2e/kueue.sh` finds one.

use std::{fs, path::PathBuf, process::Command};

use base64::prelude::*;
use serde_json::{Value, json};

use super::{ControlPlane, Outcome, Process, builders, crds, documents, free_port, project, route, stream};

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

    /// Installs Kueue's CRDs and webhooks, and starts it.
    pub fn install(&self, plane: &ControlPlane) -> Process {
        let port = free_port();
        let mut definitions = crds::read(&self.components.join("crd/bases"));
        for crd in &mut definitions {
            if CONVERTED.iter().any(|kind| crd["spec"]["names"]["kind"] == *kind) {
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

        let configuration = json!({
            "apiVersion": "config.kueue.x-k8s.io/v1beta2",
            "kind": "Configuration",
            "namespace": NAMESPACE,
            "health": {"healthProbeBindAddress": "0"},
            "metrics": {"bindAddress": "0"},
            "webhook": {"host": "127.0.0.1", "port": port, "certDir": plane.sandbox.path("kueue-certs")},
            "leaderElection": {"leaderElect": false},
            "clientConnection": {"qps": 300, "burst": 500},
            "featureGates": {"VisibilityOnDemand": false, "SparkApplicationIntegration": true},
            "integrations": {"frameworks": FRAMEWORKS.split_whitespace().collect::<Vec<_>>()},
        });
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
