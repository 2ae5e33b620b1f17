//! etcd and kube-apiserver on loopback, with no kubelet.

use std::{path::PathBuf, process::Command};

use serde_json::json;

use super::{Authority, Kubectl, Process, Sandbox, free_port, tool};

const ADMIN_TOKEN: &str = "admin";

pub struct ControlPlane {
    /// Acts as the cluster's administrator.
    pub kubectl: Kubectl,
    port: u16,
    etcd_url: String,
    ca_bundle: String,
    api_server: Option<Process>,
    others: Vec<Process>,
    // Last, so that the logs are still there when the processes are dropped.
    pub sandbox: Sandbox,
}

impl ControlPlane {
    /// An empty cluster: no CRDs, controllers or Nodes.
    pub fn start() -> Self {
        let sandbox = Sandbox::new();
        let authority = Authority::new("e2e control plane");
        let serving = authority.issue("127.0.0.1");
        let signer = rcgen::KeyPair::generate().unwrap();
        sandbox.write("api.crt", serving.cert);
        sandbox.write("api.key", serving.key);
        sandbox.write("accounts.key", signer.serialize_pem());
        sandbox.write("accounts.pub", signer.public_key_pem());
        sandbox.write("tokens.csv", format!("{ADMIN_TOKEN},admin,admin,system:masters\n"));

        let etcd_url = format!("http://127.0.0.1:{}", free_port());
        let etcd = sandbox.spawn(
            "etcd",
            Command::new(tool("etcd")).args([
                "--data-dir=etcd",
                "--unsafe-no-fsync",
                &format!("--listen-client-urls={etcd_url}"),
                &format!("--advertise-client-urls={etcd_url}"),
                &format!("--listen-peer-urls=http://127.0.0.1:{}", free_port()),
            ]),
        );
        let mut plane = Self {
            kubectl: Kubectl::new(sandbox.path("admin.kubeconfig"), &sandbox),
            port: free_port(),
            etcd_url,
            ca_bundle: authority.bundle(),
            api_server: None,
            others: vec![etcd],
            sandbox,
        };
        plane.kubeconfig("admin", ADMIN_TOKEN);
        plane.start_api_server();
        plane
    }

    /// Kills the API server. What etcd holds stays.
    pub fn stop_api_server(&mut self) {
        self.api_server = None;
    }

    /// Starts the API server at the address that it had before, and waits until it is ready.
    pub fn start_api_server(&mut self) {
        let mut process = self.sandbox.spawn(
            "kube-apiserver",
            Command::new(tool("kube-apiserver")).args([
                &format!("--etcd-servers={}", self.etcd_url),
                &format!("--secure-port={}", self.port),
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                "--tls-cert-file=api.crt",
                "--tls-private-key-file=api.key",
                "--token-auth-file=tokens.csv",
                "--authorization-mode=RBAC",
                "--service-cluster-ip-range=127.9.0.0/24",
                "--service-account-issuer=https://localhost",
                "--service-account-key-file=accounts.pub",
                "--service-account-signing-key-file=accounts.key",
                // Both wait for a controller or kubelet that is not here.
                "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            ]),
        );
        process.until("the API server", || self.kubectl.run("get --raw /readyz").result());
        self.api_server = Some(process);
    }

    /// Adds the scheduler and the controllers that turn workloads into Pods.
    pub fn start_controllers(&mut self) {
        self.start_scheduler_and("job,cronjob,deployment,replicaset,statefulset,garbagecollector,namespace");
    }

    /// Adds the scheduler and only these controllers, whose names are separated by commas.
    pub fn start_scheduler_and(&mut self, controllers: &str) {
        let controllers = format!("--controllers={controllers}");
        for (name, args) in [("kube-controller-manager", &[controllers.as_str()][..]), ("kube-scheduler", &[])] {
            let mut command = Command::new(tool(name));
            command.args(["--kubeconfig=admin.kubeconfig", "--secure-port=0", "--leader-elect=false"]).args(args);
            self.others.push(self.sandbox.spawn(name, &mut command));
        }
    }

    /// A kubeconfig that acts as a ServiceAccount.
    pub fn kubeconfig_for(&self, namespace: &str, account: &str) -> PathBuf {
        let token = self.kubectl.in_namespace(namespace).run(&format!("create token {account} --duration=24h"));
        self.kubeconfig(&format!("{namespace}.{account}"), token.accepted().stdout.trim())
    }

    fn kubeconfig(&self, user: &str, token: &str) -> PathBuf {
        let server = format!("https://127.0.0.1:{}", self.port);
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "e2e", "cluster": {"server": server, "certificate-authority-data": self.ca_bundle}}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "e2e", "context": {"cluster": "e2e", "user": user}}],
            "current-context": "e2e",
        });
        self.sandbox.write(&format!("{user}.kubeconfig"), config.to_string())
    }
}
