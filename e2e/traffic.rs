//! A steady stream of Job creates, to run while something breaks.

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

use super::{is_kept_off_m5, job};
use crate::harness::{Kubectl, eventually, items};

pub struct Traffic {
    kubectl: Kubectl,
    created: Arc<AtomicUsize>,
    stop: Arc<AtomicBool>,
    failures: JoinHandle<Vec<String>>,
}

impl Traffic {
    /// Submits to `queue` about twenty times a second. No request is retried.
    pub fn start(kubectl: &Kubectl, queue: &str) -> Self {
        let kubeconfig = Kubeconfig::read_from(kubectl.kubeconfig()).unwrap();
        let body = job(queue).to_string();
        let (created, stop) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
        let (count, stopped) = (created.clone(), stop.clone());
        let submit = async move {
            let config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
            let mut config = config.unwrap();
            config.default_retry = false;
            let client = kube::Client::try_from(config).unwrap();
            let jobs = Request::new("/apis/batch/v1/namespaces/default/jobs");
            let mut failures = Vec::new();
            // A test that fails drops its `Traffic` without stopping it.
            while !stopped.load(Ordering::Relaxed) && Arc::strong_count(&stopped) > 1 {
                match client.request_text(jobs.create(&PostParams::default(), body.clone().into()).unwrap()).await {
                    Ok(_) => drop(count.fetch_add(1, Ordering::Relaxed)),
                    Err(error) => failures.push(error.to_string()),
                }
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            failures
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let failures = thread::spawn(move || runtime.block_on(submit));
        let traffic = Self { kubectl: kubectl.clone(), created, stop, failures };
        traffic.await_more();
        traffic
    }

    /// Waits until ten more Jobs have been created.
    pub fn await_more(&self) {
        let target = self.created.load(Ordering::Relaxed) + 10;
        eventually("more Jobs to be created", || match self.created.load(Ordering::Relaxed) {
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
        assert!(items(&stored["items"]).len() >= self.created.load(Ordering::Relaxed));
        for job in items(&stored["items"]) {
            assert!(is_kept_off_m5(job), "stored unguarded: {job}");
        }
        failures
    }
}
