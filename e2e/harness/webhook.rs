//! flavorguard installed from `manifests/`, with its replicas as local processes under its own ServiceAccount.

use std::{
    env, io,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use serde_json::{Value, json};

use super::{
    ControlPlane, FLAVORGUARD, Kubectl, Outcome, Process,
    balancer::{Balancer, Endpoint},
    builders,
    container::{self, Container},
    crds, documents, eventually, free_port, project, stream, tool,
};

pub const NAMESPACE: &str = "flavorguard-system";

/// The name that the API server expects in the serving certificate.
pub const SERVICE_NAME: &str = "flavorguard.flavorguard-system.svc";

/// Both webhook configurations, as kubectl names them.
pub const REGISTRATIONS: [&str; 2] =
    ["validatingwebhookconfiguration/flavorguard", "mutatingwebhookconfiguration/zz-flavorguard"];

pub enum Certificates {
    /// The server makes its own and registers the CA.
    Managed,
    /// The server is given these two files, and the registrations get this `caBundle`.
    Supplied { cert: PathBuf, key: PathBuf, ca_bundle: String },
}

pub struct Installation {
    kubectl: Kubectl,
    kubeconfig: PathBuf,
    certificates: Certificates,
    service: Balancer,
}

impl Installation {
    /// Applies the manifests. No replica runs yet.
    pub fn new(plane: &ControlPlane, certificates: Certificates) -> Self {
        let service = Balancer::start();
        let ca_bundle = match &certificates {
            Certificates::Managed => None,
            Certificates::Supplied { ca_bundle, .. } => Some(ca_bundle.as_str()),
        };
        let mut objects = render("manifests");
        for object in &mut objects {
            route(object, service.port, ca_bundle);
        }
        plane.kubectl.pipe("apply --validate=false", stream(&objects)).accepted();
        crds::await_established(&plane.kubectl);
        let kubeconfig = plane.kubeconfig_for(NAMESPACE, "flavorguard");
        Self { kubectl: plane.kubectl.clone(), kubeconfig, certificates, service }
    }

    /// Starts one more replica behind the Service, with more arguments to `serve`. It may not be ready yet.
    pub fn spawn(&self, plane: &ControlPlane, args: &[&str]) -> Replica {
        let endpoint = free_endpoint();
        let (container, mut command) = match (container::image(), &self.certificates) {
            (Some(image), Certificates::Managed) => {
                let (container, command) = Container::prepare(&image, &plane.sandbox, &self.kubeconfig, endpoint);
                (Some(container), command)
            }
            _ => (None, self.local_command(Path::new(FLAVORGUARD), endpoint)),
        };
        let process = plane.sandbox.spawn(&format!("flavorguard-{}", endpoint.https.port()), command.args(args));
        self.service.add(endpoint);
        Replica { process, endpoint, _container: container }
    }

    /// As [`Self::start`], with another release's binary.
    pub fn start_release(&self, plane: &ControlPlane, binary: &Path) -> Replica {
        let endpoint = free_endpoint();
        let name = format!("flavorguard-{}", endpoint.https.port());
        let process = plane.sandbox.spawn(&name, &mut self.local_command(binary, endpoint));
        self.service.add(endpoint);
        let mut replica = Replica { process, endpoint, _container: None };
        replica.await_ready();
        await_enforcing(&self.kubectl);
        replica
    }

    /// The port of the Service, to which the registrations lead.
    pub fn service_port(&self) -> u16 {
        self.service.port
    }

    fn local_command(&self, binary: &Path, endpoint: Endpoint) -> Command {
        let mut command = Command::new(binary);
        command.env("KUBECONFIG", &self.kubeconfig).env("POD_NAMESPACE", NAMESPACE);
        command.args(["serve", "--listen", &endpoint.https.to_string(), "--ops-listen", &endpoint.ops.to_string()]);
        if let Certificates::Supplied { cert, key, .. } = &self.certificates {
            command.arg("--tls-cert").arg(cert).arg("--tls-key").arg(key);
        }
        command
    }

    /// Starts one more replica, and waits until it is ready and the API server's calls get through.
    pub fn start(&self, plane: &ControlPlane) -> Replica {
        let mut replica = self.spawn(plane, &[]);
        replica.await_ready();
        await_enforcing(&self.kubectl);
        replica
    }
}

fn free_endpoint() -> Endpoint {
    let address = || SocketAddr::from((Ipv4Addr::LOCALHOST, free_port()));
    Endpoint { https: address(), ops: address() }
}

/// Waits until the API server has picked up the registrations, trusts the certificate, and is ready for workloads.
pub fn await_enforcing(kubectl: &Kubectl) {
    let probe = builders::annotated(builders::namespace("probe"), "flavorguard.dev/cpu-baseline", "no-such-family");
    eventually("flavorguard to refuse a bad annotation", || {
        let outcome = kubectl.pipe("create --dry-run=server --validate=false", &probe);
        if outcome.stderr.contains("invalid-annotation") { Ok(()) } else { Err(outcome.to_string()) }
    });
    // The API server compiles a webhook's match conditions during the first request that the webhook's rules cover. On a
    // slow host that request can run out of time, so it must not be a test's.
    eventually("the API server to accept a Job", || {
        let outcome = kubectl.run("create job probe --namespace default --image none --dry-run=server");
        if outcome.success { Ok(()) } else { Err(outcome.to_string()) }
    });
}

/// One `flavorguard serve`. Dropping it is a crash.
pub struct Replica {
    pub process: Process,
    endpoint: Endpoint,
    _container: Option<Container>,
}

impl Replica {
    pub fn address(&self) -> SocketAddr {
        self.endpoint.https
    }

    /// The status and body of `/healthz`, `/readyz` or `/metrics`.
    pub fn ops(&self, path: &str) -> io::Result<(u16, String)> {
        self.endpoint.get(path)
    }

    pub fn await_ready(&mut self) {
        let endpoint = self.endpoint;
        self.process.until("flavorguard to be ready", || match endpoint.get("/readyz") {
            Ok((200, _)) => Ok(()),
            other => Err(format!("{other:?}")),
        });
    }
}

/// The objects that a kustomization in the repository renders.
pub fn render(folder: &str) -> Vec<Value> {
    documents(&Outcome::of(Command::new(tool("kubectl")).arg("kustomize").arg(project(folder))).accepted().stdout)
}

/// Points a Service, or the webhooks that use one, at a port on loopback. Going through a Service and not a URL keeps
/// what production has: HTTP/1.1, and a certificate checked against the Service's name.
pub fn route(object: &mut Value, port: u16, ca_bundle: Option<&str>) {
    if object["kind"] == "Service" {
        object["spec"] = json!({"type": "ExternalName", "externalName": "127.0.0.1"});
    }
    for webhook in object.get_mut("webhooks").and_then(Value::as_array_mut).into_iter().flatten() {
        webhook["clientConfig"]["service"]["port"] = port.into();
        if let Some(ca_bundle) = ca_bundle {
            webhook["clientConfig"]["caBundle"] = ca_bundle.into();
        }
    }
}

/// `packaging/install`, for the cluster of `kubectl`, with `timeout` for each of its steps.
pub fn install_script(kubectl: &Kubectl, timeout: Duration) -> Command {
    let own_path = env::var_os("PATH").unwrap_or_default();
    let tools = tool("kubectl").parent().unwrap().to_owned();
    let mut command = Command::new(project("packaging/install"));
    command.env("PATH", env::join_paths([tools].into_iter().chain(env::split_paths(&own_path))).unwrap());
    command.envs(kubectl.environment()).env("INSTALL_TIMEOUT", timeout.as_secs().to_string());
    command
}
