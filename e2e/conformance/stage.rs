//! A control plane with Kueue, the scheduler and flavorguard, which holds one generated cluster at a time.

use serde_json::{Value, json};

use crate::case::{Cluster, manifests};
use crate::harness::api::{Api, condition, path, poll};
use crate::harness::{self, Certificates, ControlPlane, Installation, Process, Replica, crds, kueue::Kueue};

/// Kueue manages this namespace and flavorguard is never asked about it, so controls are played there.
pub const EXEMPT_NAMESPACE: &str = harness::NAMESPACE;

pub struct Stage {
    pub api: Api,
    /// The version of Kueue's API.
    pub version: &'static str,
    flavorguard: Replica,
    _kueue: Process,
    _installation: Installation,
    _plane: ControlPlane,
}

impl Stage {
    pub fn start(kueue: &Kueue) -> Self {
        let mut plane = ControlPlane::start();
        let (api, version) = (Api::new(plane.kubectl.kubeconfig()), kueue.api_version());
        let mut job_sets = crds::workloads();
        job_sets.retain(|crd| crd["spec"]["names"]["kind"] == "JobSet");
        crds::install(&plane.kubectl, &job_sets);
        let process = kueue.install_with(&plane, &manifests::kueue_settings());
        assert_eq!(api.create(&manifests::kueue_config_map(version)).status, 201);
        plane.start_scheduler_and("job-controller,resourceclaim-controller");
        let installation = Installation::new(&plane, Certificates::Managed);
        let flavorguard = installation.start(&plane);
        // The controls are the same plain pods as the workloads, which the namespace's restricted profile would refuse.
        let labels = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": null}}});
        assert_eq!(api.merge(&format!("/api/v1/namespaces/{EXEMPT_NAMESPACE}"), &labels).status, 200);
        assert_eq!(api.create(&manifests::claim_template(EXEMPT_NAMESPACE)).status, 201);
        Self { api, version, flavorguard, _kueue: process, _installation: installation, _plane: plane }
    }

    fn objects(&self, cluster: &Cluster) -> Vec<Value> {
        let mut objects = manifests::cluster(cluster, self.version);
        objects.push(manifests::local_queue(cluster, EXEMPT_NAMESPACE, self.version));
        objects
    }

    /// Creates the cluster's objects, and waits until Kueue and flavorguard have taken them in.
    pub fn set_up(&self, cluster: &Cluster) {
        let objects = self.objects(cluster);
        for object in &objects {
            let answer = self.api.create(object);
            assert_eq!(answer.status, 201, "could not create {object}: {}", answer.body["message"]);
        }
        for queue in objects.iter().filter(|object| object["kind"] == "ClusterQueue" || object["kind"] == "LocalQueue")
        {
            let is_active = || match condition(&self.api.get(&path(queue)).body, "Active") {
                active if active["status"] == "True" => Ok(()),
                other => Err(format!("{} is not active: {other}", path(queue))),
            };
            poll(is_active).unwrap();
        }
        self.await_cache(&objects);
    }

    /// Removes all of the cluster but its namespace, which is empty and whose name is not used again.
    pub fn tear_down(&self, cluster: &Cluster) {
        let mut objects = self.objects(cluster);
        objects.retain(|object| object["kind"] != "Namespace");
        for object in objects.iter().rev() {
            self.api.delete(&path(object));
        }
        for object in objects.iter().rev() {
            self.api.remove(&path(object));
        }
        self.await_cache(&[]);
    }

    /// Waits until flavorguard's cache holds as many objects of each kind as `objects` does.
    fn await_cache(&self, objects: &[Value]) {
        let is_current = || {
            let (_, metrics) = self.flavorguard.ops("/metrics").map_err(|error| error.to_string())?;
            for kind in ["Node", "MachineFamily", "Topology", "ResourceFlavor", "ClusterQueue"] {
                let expected = objects.iter().filter(|object| object["kind"] == kind).count().to_string();
                let gauge = format!("flavorguard_cache_objects{{kind=\"{kind}\"}} ");
                let cached = metrics.lines().find_map(|line| line.strip_prefix(&gauge));
                // A kind that flavorguard does not watch has no gauge, but it always watches Nodes.
                if cached != Some(&expected) && (cached.is_some() || kind == "Node") {
                    return Err(format!("flavorguard's cache has {cached:?} of kind {kind}, and not {expected}"));
                }
            }
            Ok(())
        };
        poll(is_current).unwrap();
    }
}
