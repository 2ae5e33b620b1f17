//! `serve` alone, from files, as its callers meet it: TLS, HTTP, bad input and signals. No control plane is needed.

pub mod client;
mod input;
mod lifecycle;

use std::{net::SocketAddr, process::Command};

use serde_json::{Value, json};

use self::client::{Answer, Client};
use crate::harness::{Authority, FLAVORGUARD, KeyPair, Process, SERVICE_NAME, Sandbox, builders};

struct Server {
    process: Process,
    client: Client,
    ops: SocketAddr,
    authority: Authority,
    sandbox: Sandbox,
}

impl Server {
    fn start(args: &[&str]) -> Self {
        Self::start_in(Sandbox::new(), args)
    }

    fn start_in(sandbox: Sandbox, args: &[&str]) -> Self {
        let authority = Authority::new("first");
        mount(&sandbox, "first", &authority.issue(SERVICE_NAME));
        sandbox.write("cluster.yaml", builders::namespace("default").to_string());
        let mut command = Command::new(FLAVORGUARD);
        command.args(["serve", "--listen=127.0.0.1:0", "--ops-listen=127.0.0.1:0", "--manifests=cluster.yaml"]);
        command.args(["--tls-cert=mounted/tls.crt", "--tls-key=mounted/tls.key"]).args(args);
        let mut process = sandbox.spawn("serve", &mut command);
        let listening = await_line(&mut process, "listening");
        let address = |field: &str| listening[field].as_str().unwrap().parse().unwrap();
        let client = Client::new(address("listen"), &authority.pem());
        Self { process, client, ops: address("ops_listen"), authority, sandbox }
    }

    fn ops(&self, path: &str) -> (u16, String) {
        crate::harness::Endpoint { https: self.client.address, ops: self.ops }.get(path).unwrap()
    }
}

/// The first line of the log with this message.
fn await_line(process: &mut Process, message: &str) -> Value {
    crate::harness::eventually(message, || {
        let log = process.log();
        let mut lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        lines.find(|line| line["message"] == message).ok_or(log.clone())
    })
}

/// Puts a pair under `mounted/` as the kubelet does: in a new folder, and then by swapping a symlink.
fn mount(sandbox: &Sandbox, folder: &str, pair: &KeyPair) {
    sandbox.write(&format!("{folder}/tls.crt"), &pair.cert);
    sandbox.write(&format!("{folder}/tls.key"), &pair.key);
    std::os::unix::fs::symlink(folder, sandbox.path("mounting")).unwrap();
    std::fs::rename(sandbox.path("mounting"), sandbox.path("mounted")).unwrap();
}

/// The review of a new Job that sets its own baseline.
fn job_review(baseline: &str) -> Value {
    let container = json!({"name": "main", "image": "work", "env": [{"name": "TOKEN", "value": "hunter2"}]});
    let job = builders::in_namespace(builders::job("work", json!({"containers": [container]})), "default");
    let mut review =
        builders::review(&builders::annotated(job, "flavorguard.dev/cpu-baseline", baseline), None, "tenant");
    review["request"]["uid"] = "the-uid".into();
    review["request"]["resource"] = json!({"group": "batch", "version": "v1", "resource": "jobs"});
    review
}

/// The `response` of an answer that must be a proper one.
#[track_caller]
fn response(answer: &Answer) -> Value {
    assert_eq!(answer.status, 200, "{answer:?}");
    let review: Value = serde_json::from_str(&answer.body).unwrap();
    assert_eq!((&review["kind"], &review["response"]["uid"]), (&json!("AdmissionReview"), &json!("the-uid")));
    review["response"].clone()
}

#[track_caller]
fn assert_patches(client: &Client) {
    let answer = client.post("/mutate?timeout=5s", job_review("c6i").to_string()).unwrap();
    assert_eq!(response(&answer)["patchType"], "JSONPatch");
}
