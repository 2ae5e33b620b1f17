//! The one cluster that scenarios share, with flavorguard installed and enforcing.

use std::sync::LazyLock;

use serde_json::json;

use super::{
    Certificates, ControlPlane, Installation, Kubectl, Process, Replica, Sandbox, await_enforcing, builders, crds,
    kueue::Kueue, path_from_env, stream,
};

pub struct Cluster {
    /// Acts as the cluster's administrator.
    pub kubectl: Kubectl,
    /// Whether Kueue, the controllers and the scheduler run, so that workloads become bound Pods.
    schedules: bool,
    host: Host,
}

/// Held so that it keeps running.
enum Host {
    Existing { _sandbox: Sandbox },
    Loopback { replica: Replica, _kueue: Option<Process>, _plane: Box<ControlPlane> },
}

impl Cluster {
    /// The cluster in `E2E_KUBECONFIG`, where Kueue and flavorguard are already installed, or else one on loopback.
    pub fn shared() -> &'static Self {
        static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| match path_from_env("E2E_KUBECONFIG") {
            Some(kubeconfig) => {
                let sandbox = Sandbox::new();
                let kubectl = Kubectl::new(kubeconfig, &sandbox);
                await_enforcing(&kubectl);
                // The scenarios with NodePools and ComputeClasses need only the CRDs, which most clusters lack.
                for crd in [crds::karpenter(), crds::gke()].concat() {
                    if !kubectl.run(&format!("get crd {}", crd["metadata"]["name"].as_str().unwrap())).success {
                        crds::install(&kubectl, &[crd]);
                    }
                }
                Cluster { kubectl, schedules: true, host: Host::Existing { _sandbox: sandbox } }
            }
            None => Cluster::on_loopback(),
        });
        &CLUSTER
    }

    fn on_loopback() -> Self {
        let mut plane = ControlPlane::start();
        crds::install(&plane.kubectl, &crds::others());
        let kueue = Kueue::find().ok().map(|kueue| kueue.install(&plane));
        match kueue {
            Some(_) => plane.start_controllers(),
            None => crds::install(&plane.kubectl, &crds::kueue()),
        }
        let workers = [("worker-1", "m5"), ("worker-2", "c6i"), ("worker-3", "c7i")].map(|(name, family)| {
            let resources = json!({"cpu": "16", "memory": "32Gi", "pods": "250"});
            let labels = json!({
                "kubernetes.io/hostname": name,
                "kubernetes.io/arch": "amd64",
                "kubernetes.io/os": "linux",
                "node.kubernetes.io/instance-type": format!("{family}.4xlarge"),
                "karpenter.k8s.aws/instance-family": family,
            });
            let mut node = builders::node(name, labels);
            node["status"] = json!({"capacity": resources, "conditions": [{"type": "Ready", "status": "True"}]});
            node
        });
        plane.kubectl.pipe("create --validate=false", stream(&workers)).accepted();
        let replica = Installation::new(&plane, Certificates::Managed).start(&plane);
        Self {
            kubectl: plane.kubectl.clone(),
            schedules: kueue.is_some(),
            host: Host::Loopback { replica, _kueue: kueue, _plane: Box::new(plane) },
        }
    }

    /// Fails at once a test that needs Kueue and was started without it, where it would otherwise wait in vain.
    #[track_caller]
    pub fn require_kueue(&self) {
        assert!(self.schedules, "this test needs a real Kueue; docs/testing.md says how to provide one");
    }

    /// Whether the tests started this cluster themselves, with every CRD that they know.
    pub fn is_on_loopback(&self) -> bool {
        matches!(self.host, Host::Loopback { .. })
    }

    /// The server, unless it runs as Pods.
    pub fn replica(&self) -> Option<&Replica> {
        match &self.host {
            Host::Existing { .. } => None,
            Host::Loopback { replica, .. } => Some(replica),
        }
    }
}
