//! `--watch-pods`: follows the Pods, Workloads and jobs, and exports what `report` prints as gauges.
//!
//! It has a thread and a client of its own, and only reads the cache, so neither readiness nor a review waits for it.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval};

use crate::activity::{KueueWorkload, Pod};
use crate::k8s::{Name, ParseError};
use crate::snapshot::{Kind, Snapshot};
use crate::standing::{Amount, Census, Id, JobMetadata, Standing, Survey};
use crate::telemetry::{BoundPods, Metrics};
use crate::watch::api::Scope;
use crate::watch::{ApiClient, Cache, Reflector, Store};
use crate::workload::{Role, WorkloadKind};

/// How often the gauges are worked out again, if anything has changed.
const REFRESH: Duration = Duration::from_secs(5);
/// A Pod that stops matching this is reported as deleted.
const BOUND_AND_UNFINISHED: &str = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed";

/// What the watches have gathered.
#[derive(Default)]
struct Gathered {
    census: Census,
    has_changed: bool,
    /// The kinds whose first list the gauges still wait for.
    awaited: HashSet<&'static WorkloadKind>,
    health: BTreeMap<&'static WorkloadKind, Health>,
}

struct Health {
    last_heard: Instant,
    objects: usize,
    malformed: usize,
}

/// The place where one kind's watch puts its objects.
struct KindStore {
    kind: &'static WorkloadKind,
    gathered: Arc<Mutex<Gathered>>,
}

impl KindStore {
    fn is_pod(&self) -> bool {
        self.kind.name == "Pod"
    }

    fn is_job(&self) -> bool {
        !self.is_pod() && self.kind.role != Role::Workload
    }
}

fn lock(gathered: &Mutex<Gathered>) -> MutexGuard<'_, Gathered> {
    gathered.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Store for KindStore {
    type Key = Id;

    /// Most clusters have few of the kinds of job, and nothing is refused while a new one goes unseen.
    const ABSENT_POLL: Duration = Duration::from_secs(30);

    fn scope(&self, _: Kind) -> Scope {
        if self.is_pod() {
            Scope::with_fields(BOUND_AND_UNFINISHED)
        } else if self.is_job() {
            Scope::metadata()
        } else {
            Scope::default()
        }
    }

    fn key(&self, _: Kind, namespace: Option<&str>, name: &str) -> Id {
        Id::of(self.kind.name, namespace.unwrap_or_default(), name)
    }

    fn put(&self, id: &Id, json: Option<&str>, _resource_version: &str) -> Result<(), ParseError> {
        let Gathered { census, has_changed, .. } = &mut *lock(&self.gathered);
        *has_changed = true;
        census.remove(*id);
        let Some(json) = json else { return Ok(()) };
        if self.is_job() {
            census.add_job(self.kind, &JobMetadata::parse(json)?, "");
        } else if self.is_pod() {
            Pod::parse(json, "")?.inspect(|pod| census.add_pod(pod));
        } else {
            census.add_workload(&KueueWorkload::parse(json, "")?)?;
        }
        Ok(())
    }

    fn mark_current(&self, _: Kind, objects: usize, malformed: usize) {
        let mut gathered = lock(&self.gathered);
        gathered.awaited.remove(self.kind);
        gathered.health.insert(self.kind, Health { last_heard: Instant::now(), objects, malformed });
    }

    /// Without Pods or Workloads there is nothing to say. Without a kind of job, only its own annotations are missed.
    fn mark_stale(&self, _: Kind) {
        if self.is_job() {
            lock(&self.gathered).awaited.remove(self.kind);
        }
    }
}

/// Keeps the gauges current for ever, or takes them away if a watch fails beyond repair.
pub async fn run(client: ApiClient, cache: Arc<Cache>, metrics: Arc<Metrics>) {
    cache.synced().await;
    let gathered = Arc::new(Mutex::new(Gathered::default()));
    let mut tasks = JoinSet::new();
    for kind in Census::kinds() {
        let mut all = lock(&gathered);
        all.awaited.insert(kind);
        all.health.insert(kind, Health { last_heard: Instant::now(), objects: 0, malformed: 0 });
        metrics.watch_errors(kind.name);
        let store = Arc::new(KindStore { kind, gathered: gathered.clone() });
        tasks.spawn(Reflector::new(Kind::Workload(kind), client.clone(), store).run(metrics.clone()));
    }
    tasks.spawn(export(gathered, cache, metrics.clone()));
    if let Some(Err(error)) = tasks.join_next().await {
        tracing::error!(%error, "the watch on Pods has stopped; reviews go on without its gauges");
    }
    tasks.shutdown().await;
    metrics.bound_pods.replace(Vec::new());
}

async fn export(gathered: Arc<Mutex<Gathered>>, cache: Arc<Cache>, metrics: Arc<Metrics>) {
    let mut ticks = interval(REFRESH);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut judged_by = None;
    loop {
        ticks.tick().await;
        let (cluster, _) = cache.view();
        let mut gathered = lock(&gathered);
        for (kind, health) in &gathered.health {
            metrics.set_cache(kind.name, health.last_heard.elapsed(), health.objects, health.malformed);
        }
        let is_new_cluster = judged_by.as_ref().is_none_or(|last| !Arc::ptr_eq(last, &cluster));
        if gathered.awaited.is_empty() && (std::mem::take(&mut gathered.has_changed) || is_new_cluster) {
            metrics.bound_pods.replace(series(&Survey::of(&gathered.census, &cluster, None), &cluster));
            judged_by = Some(cluster);
        }
    }
}

/// Every standing of each queue that has pods. Anyone can write a queue's name on a Pod, so only a ClusterQueue that
/// exists gets series.
fn series(survey: &Survey, cluster: &Snapshot) -> Vec<BoundPods> {
    let mut amounts: BTreeMap<(&Name, Standing), Amount> = BTreeMap::new();
    for group in survey.groups.iter().filter(|group| cluster.queue(&group.queue).is_some()) {
        for standing in Standing::ALL {
            let own = if standing == group.standing { group.amount } else { Amount::default() };
            *amounts.entry((&group.queue, standing)).or_default() += own;
        }
    }
    let one = |((queue, standing), Amount { pods, cpu }): ((&Name, Standing), Amount)| BoundPods {
        queue: queue.clone(),
        standing: standing.name(),
        pods,
        cpu_cores: cpu.milli() as f64 / 1000.0,
    };
    amounts.into_iter().map(one).collect()
}
