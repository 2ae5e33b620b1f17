//! What the watches depend on changing under them: CRDs, API versions, stored objects and their own connections.

use std::{
    io::{Read, Write},
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use serde_json::{Value, json};

use super::{apply, await_metric, installed, is_kept_off_m5, job, metric, queue, submit};
use crate::harness::{
    Certificates, ControlPlane, Installation, NAMESPACE, Process, Replica, crds, eventually, free_port, stream, tool,
};

/// Kueue's CRDs with no schema, as a release that serves and stores these versions has them.
fn kueue_release(served: &[&str], stored: &str, conversion: &Value) -> Vec<Value> {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        |name| json!({"name": name, "served": served.contains(&name), "storage": name == stored, "schema": schema});
    let mut definitions = crds::kueue();
    for definition in &mut definitions {
        definition["spec"]["versions"] = json!(["v1beta1", "v1beta2"].map(version));
        definition["spec"]["conversion"] = conversion.clone();
    }
    definitions
}

/// The API versions at which a replica has watched a kind, in order.
fn await_versions(replica: &Replica, kind: &str, wanted: &[&str]) {
    eventually("a watch to start", || {
        let log = replica.process.log();
        let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let watched = lines.filter(|line| line["message"] == "watching" && line["kind"] == kind);
        let versions: Vec<_> = watched.map(|line| line["api_version"].clone()).collect();
        if versions == wanted { Ok(()) } else { Err(format!("{versions:?}")) }
    });
}

#[test]
fn kueue_installed_later_down_and_upgraded_needs_no_restart() {
    let plane = ControlPlane::start();
    let kubectl = &plane.kubectl;
    let installation = Installation::new(&plane, Certificates::Managed);
    let replica = installation.start(&plane);

    // As with v0.15 while Kueue is down: the preferred version is not the stored one, and nothing converts.
    let nobody = json!({"url": format!("https://127.0.0.1:{}/convert", free_port())});
    let down = json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": nobody}});
    crds::install(kubectl, &kueue_release(&["v1beta1", "v1beta2"], "v1beta1", &down));
    apply(kubectl, &queue("v1beta1", "old", "c6i"));
    assert!(is_kept_off_m5(&submit(kubectl, "old")));
    await_versions(&replica, "ClusterQueue", &["kueue.x-k8s.io/v1beta1"]);

    crds::install(kubectl, &kueue_release(&["v1beta2"], "v1beta2", &json!({"strategy": "None"})));
    await_versions(&replica, "ClusterQueue", &["kueue.x-k8s.io/v1beta1", "kueue.x-k8s.io/v1beta2"]);
    assert!(is_kept_off_m5(&submit(kubectl, "old")));
    apply(kubectl, &queue("v1beta2", "new", "c6i"));
    await_metric(&replica, r#"cache_objects{kind="ClusterQueue"}"#, |queues| queues == 2.0);

    crds::install(kubectl, &crds::karpenter());
    await_versions(&replica, "NodePool", &["karpenter.sh/v1"]);
    kubectl.run("delete crd clusterqueues.kueue.x-k8s.io").accepted();
    await_metric(&replica, r#"cache_objects{kind="ClusterQueue"}"#, |queues| queues == 0.0);
    assert_eq!(replica.ops("/readyz").unwrap().0, 200);
}

#[test]
fn a_malformed_object_is_named_and_stops_no_watch() {
    let plane = ControlPlane::start();
    let kubectl = &plane.kubectl;
    crds::install(kubectl, &kueue_release(&["v1beta2"], "v1beta2", &json!({"strategy": "None"})));
    let mut objects = queue("v1beta2", "broken", "c6i");
    objects[2]["spec"]["resourceGroups"] = "none".into();
    apply(kubectl, &objects);

    let replica = Installation::new(&plane, Certificates::Managed).start(&plane);
    let malformed = r#"cache_malformed_objects{kind="ClusterQueue"}"#;
    assert_eq!(metric(&replica, malformed), 1.0);
    let log = replica.process.log();
    assert!(log.lines().any(|line| line.contains(r#""name":"broken""#) && line.contains("resourceGroups")), "{log}");

    apply(kubectl, &queue("v1beta2", "broken", "c6i"));
    await_metric(&replica, malformed, |count| count == 0.0);
    assert!(is_kept_off_m5(&submit(kubectl, "broken")));
}

/// Routes replicas through a relay that swallows what watches deliver, with no error, while the flag is set.
fn relay(plane: &ControlPlane) -> (Process, Arc<AtomicBool>) {
    let kubeconfig = plane.kubeconfig_for(NAMESPACE, "flavorguard");
    let upstream = free_port();
    let mut command = Command::new(tool("kubectl"));
    command.env("KUBECONFIG", &kubeconfig).args(["proxy", &format!("--port={upstream}")]);
    let mut proxy = plane.sandbox.spawn("proxy", &mut command);
    proxy.until("kubectl proxy", || TcpStream::connect((Ipv4Addr::LOCALHOST, upstream)).map_err(|e| e.to_string()));

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let config = json!({
        "clusters": [{"name": "relay", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
        "contexts": [{"name": "relay", "context": {"cluster": "relay"}}],
        "current-context": "relay",
    });
    std::fs::write(kubeconfig, config.to_string()).unwrap();

    let silent = Arc::new(AtomicBool::new(false));
    let flag = silent.clone();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Ok(server) = TcpStream::connect((Ipv4Addr::LOCALHOST, upstream)) else { return };
            let silent = flag.clone();
            thread::spawn(move || {
                let is_watch = AtomicBool::new(false);
                thread::scope(|scope| {
                    scope.spawn(|| {
                        pump(&client, &server, |request| {
                            is_watch.store(String::from_utf8_lossy(request).contains("watch=true"), Ordering::SeqCst);
                            true
                        });
                    });
                    let mut dead = false;
                    pump(&server, &client, |_| {
                        dead |= is_watch.load(Ordering::SeqCst) && silent.load(Ordering::SeqCst);
                        !dead
                    });
                });
            });
        }
    });
    (proxy, silent)
}

fn pump(mut from: &TcpStream, mut to: &TcpStream, mut passes: impl FnMut(&[u8]) -> bool) {
    let mut buffer = [0; 16 << 10];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if passes(&buffer[..length]) && to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Both);
}

#[test]
fn a_silent_watch_changes_no_verdict_and_is_noticed() {
    let (plane, installation) = installed();
    let kubectl = &plane.kubectl;
    let (_proxy, silent) = relay(&plane);
    let replica = installation.start(&plane);
    apply(kubectl, &queue("v1beta2", "raised", "m5"));
    let queues = r#"cache_objects{kind="LocalQueue"}"#;
    await_metric(&replica, queues, |count| count == 1.0);
    assert!(!is_kept_off_m5(&submit(kubectl, "raised")));

    // A queue that is new, and one that is edited, each in one command with its Job.
    let errors = r#"watch_errors_total{kind="LocalQueue"}"#;
    let earlier_errors = metric(&replica, errors);
    silent.store(true, Ordering::SeqCst);
    for name in ["new", "raised"] {
        let mut job = job(name);
        job["metadata"]["name"] = name.into();
        kubectl.pipe("apply --validate=false", stream(queue("v1beta2", name, "c6i").iter().chain([&job]))).accepted();
        assert!(is_kept_off_m5(&kubectl.get(&format!("job/{name}"))), "{name}");
    }
    assert_eq!(metric(&replica, queues), 1.0);

    await_metric(&replica, r#"cache_age_seconds{kind="LocalQueue"}"#, |age| age > 30.0);
    await_metric(&replica, errors, |errors| errors > earlier_errors);
    assert!(is_kept_off_m5(&submit(kubectl, "raised")));
    silent.store(false, Ordering::SeqCst);
    await_metric(&replica, queues, |count| count == 2.0);
}
