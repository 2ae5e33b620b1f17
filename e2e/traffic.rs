//! A steady stream of Job creates, to run while something breaks or is replaced.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use kube::{
    api::PostParams,
    config::{KubeConfigOptions, Kubeconfig},
    core::Request,
};
use serde_json::Value;

use crate::harness::{Kubectl, eventually, items, scaled, tries_at_a_write};

/// Whether every term of a Job's affinity has a list of machines with c6i in it and m5 not.
pub fn is_kept_off_m5(job: &Value) -> bool {
    let affinity = &job["spec"]["template"]["spec"]["affinity"]["nodeAffinity"];
    let terms = items(&affinity["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]);
    let guards = |expression: &Value| {
        let lists =
            |family| items(&expression["values"]).iter().any(|v| v.as_str().unwrap().split('.').next() == family);
        expression["operator"] == "In" && lists(Some("c6i")) && !lists(Some("m5"))
    };
    !terms.is_empty() && terms.iter().all(|term| items(&term["matchExpressions"]).iter().any(guards))
}

/// Sends a request up to `tries` times, for as long as the API server answers that it ran out of time.
///
/// A webhook that is down, or that misses its own time-out, makes the API server answer with 500 instead. That is never
/// tried again.
async fn with_more_time<F: Future<Output = kube::Result<Value>>>(
    tries: u32,
    send: impl Fn() -> F,
) -> kube::Result<Value> {
    for _ in 1..tries {
        match send().await {
            Err(kube::Error::Api(status)) if status.code == 504 => {
                eprintln!("The API server ran out of time, so a Job is sent again.");
            }
            answer => return answer,
        }
    }
    send().await
}

pub struct Traffic {
    kubectl: Kubectl,
    dry_run: bool,
    created: Arc<AtomicUsize>,
    stop: Arc<AtomicBool>,
    failures: JoinHandle<Vec<String>>,
}

impl Traffic {
    /// Creates `job` about twenty times a second. It needs a namespace and a `generateName`. No request is retried.
    pub fn start(kubectl: &Kubectl, job: &Value) -> Self {
        Self::send(kubectl, job, false, Duration::from_millis(50))
    }

    /// Like [`Self::start`], but slower and as dry runs. Those pass every webhook, and give Kueue nothing to do.
    /// On a slow cluster, one that the API server gives up on is [sent again](with_more_time).
    pub fn dry_runs(kubectl: &Kubectl, job: &Value) -> Self {
        Self::send(kubectl, job, true, scaled(Duration::from_millis(125)))
    }

    fn send(kubectl: &Kubectl, job: &Value, dry_run: bool, pause: Duration) -> Self {
        let kubeconfig = Kubeconfig::read_from(kubectl.kubeconfig()).unwrap();
        let namespace = job["metadata"]["namespace"].as_str().unwrap();
        let jobs = Request::new(format!("/apis/batch/v1/namespaces/{namespace}/jobs"));
        let (body, params) = (job.to_string(), PostParams { dry_run, ..PostParams::default() });
        let (created, stop) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
        let (count, stopped) = (created.clone(), stop.clone());
        let tries = if dry_run { tries_at_a_write() } else { 1 };
        let submit = async move {
            let config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
            let mut config = config.unwrap();
            config.default_retry = false;
            let client = kube::Client::try_from(config).unwrap();
            let mut failures = Vec::new();
            // A test that fails drops its `Traffic` without stopping it.
            while !stopped.load(Ordering::Relaxed) && Arc::strong_count(&stopped) > 1 {
                let create = || client.request::<Value>(jobs.create(&params, body.clone().into()).unwrap());
                match with_more_time(tries, create).await {
                    Ok(job) if is_kept_off_m5(&job) => drop(count.fetch_add(1, Ordering::Relaxed)),
                    Ok(job) => panic!("accepted unguarded: {job}"),
                    Err(error) => failures.push(error.to_string()),
                }
                tokio::time::sleep(pause).await;
            }
            failures
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let failures = thread::spawn(move || runtime.block_on(submit));
        let traffic = Self { kubectl: kubectl.in_namespace(namespace), dry_run, created, stop, failures };
        traffic.await_more();
        traffic
    }

    /// Waits until ten more Jobs have been created.
    pub fn await_more(&self) {
        let target = self.created.load(Ordering::Relaxed) + 10;
        eventually("more Jobs to be created", || match self.created.load(Ordering::Relaxed) {
            _ if self.failures.is_finished() => panic!("the stream of Jobs has stopped"),
            created if created >= target => Ok(()),
            created => Err(format!("{created} of {target}")),
        });
    }

    /// Stops, checks that every stored Job is guarded, and returns the errors of the requests that failed.
    pub fn finish(self) -> Vec<String> {
        self.await_more();
        self.stop.store(true, Ordering::Relaxed);
        let failures = self.failures.join().unwrap();
        let stored = self.kubectl.get("jobs");
        assert!(self.dry_run || items(&stored["items"]).len() >= self.created.load(Ordering::Relaxed));
        for job in items(&stored["items"]) {
            assert!(is_kept_off_m5(job), "stored unguarded: {job}");
        }
        failures
    }
}

#[tokio::test]
async fn only_the_api_servers_own_time_out_is_tried_again() {
    for (tries, code, expected) in [(4, 504, 4), (1, 504, 1), (4, 500, 1), (4, 403, 1)] {
        let sent = AtomicUsize::new(0);
        let send = || {
            sent.fetch_add(1, Ordering::Relaxed);
            std::future::ready(Err(kube::Error::Api(kube::core::Status { code, ..Default::default() }.into())))
        };
        assert!(with_more_time(tries, send).await.is_err());
        assert_eq!(sent.into_inner(), expected, "with {tries} tries, for status {code}");
    }
}
