//! One test's share of the common cluster: a namespace, a prefix for cluster-wide names, and their removal.

use std::{
    fmt,
    sync::{
        Mutex, OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard,
        atomic::{AtomicU32, Ordering},
    },
    thread,
};

use serde_json::{Value, json};

use super::{Cluster, Kubectl, Outcome, items};

static TURNS: RwLock<()> = RwLock::new(());

/// In everything passed to a scenario's methods, `$id` stands for its id. That is its namespace's name, and the name
/// of every cluster-wide object that it makes must start with it.
pub struct Scenario {
    pub id: String,
    pub cluster: &'static Cluster,
    /// Acts in the scenario's namespace, and leaves `$id` as it is.
    pub kubectl: Kubectl,
    /// The cluster-wide kinds that have been written, so that only those are searched at the end.
    kinds: Mutex<Vec<&'static str>>,
    _turn: Turn,
}

enum Turn {
    Shared { _guard: RwLockReadGuard<'static, ()> },
    Alone { _guard: RwLockWriteGuard<'static, ()> },
}

const CLUSTER_WIDE: [&str; 8] = [
    "ClusterQueue",
    "Cohort",
    "ResourceFlavor",
    "AdmissionCheck",
    "FlavorPolicy",
    "MachineFamily",
    "NodePool",
    "ClusterTrainingRuntime",
];

impl Scenario {
    /// Runs beside other scenarios.
    pub fn new() -> Self {
        Self::with(Turn::Shared { _guard: TURNS.read().unwrap_or_else(PoisonError::into_inner) })
    }

    /// Has the cluster to itself, as it must to change Nodes or NodePools, which bear on every verdict.
    pub fn alone() -> Self {
        Self::with(Turn::Alone { _guard: TURNS.write().unwrap_or_else(PoisonError::into_inner) })
    }

    fn with(turn: Turn) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let id = format!("e2e-{}-{:03}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let cluster = Cluster::shared();
        cluster.kubectl.run(&format!("create namespace {id}")).accepted();
        Self { kubectl: cluster.kubectl.in_namespace(&id), id, cluster, kinds: Mutex::default(), _turn: turn }
    }

    pub fn expand(&self, text: impl fmt::Display) -> String {
        text.to_string().replace("$id", &self.id)
    }

    pub fn run(&self, args: &str) -> Outcome {
        self.kubectl.run(&self.expand(args))
    }

    pub fn pipe(&self, args: &str, input: impl fmt::Display) -> Outcome {
        let input = self.expand(input);
        self.kinds.lock().unwrap().extend(CLUSTER_WIDE.iter().filter(|kind| input.contains(**kind)));
        self.kubectl.pipe(args, input)
    }

    pub fn apply(&self, input: impl fmt::Display) -> Outcome {
        self.pipe("apply", input)
    }

    pub fn patch(&self, what: &str, patch: &Value) -> Outcome {
        self.kubectl.patch(&self.expand(what), &serde_json::from_str(&self.expand(patch)).unwrap())
    }

    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        self.kubectl.get(&self.expand(what))
    }

    /// Sets or, with null, removes one of flavorguard's annotations.
    pub fn annotate(&self, what: &str, key: &str, value: impl Into<Value>) -> Outcome {
        self.patch(what, &json!({"metadata": {"annotations": {format!("flavorguard.dev/{key}"): value.into()}}}))
    }

    /// Whether the cluster has a kind's CRD.
    pub fn serves(&self, kind: &str) -> bool {
        static RESOURCES: OnceLock<String> = OnceLock::new();
        let resources = RESOURCES.get_or_init(|| self.run("api-resources --no-headers").stdout);
        resources.lines().any(|line| line.ends_with(&format!(" {kind}")))
    }

    fn leftovers(&self) -> Vec<String> {
        let written = self.kinds.lock().unwrap_or_else(PoisonError::into_inner);
        let kinds: Vec<_> = CLUSTER_WIDE.into_iter().filter(|kind| written.contains(kind)).collect();
        if kinds.is_empty() {
            return Vec::new();
        }
        let listing = self.kubectl.run(&format!("get {} -o json", kinds.join(",")));
        let listing: Value = serde_json::from_str(&listing.stdout).unwrap_or_default();
        let named = |object: &Value| {
            Some((object["kind"].as_str()?.to_owned(), object["metadata"]["name"].as_str()?.to_owned()))
        };
        let objects = items(&listing["items"]).iter().filter_map(named);
        objects.filter(|(_, name)| name.starts_with(&self.id)).map(|(kind, name)| format!("{kind}/{name}")).collect()
    }
}

impl Drop for Scenario {
    fn drop(&mut self) {
        if let Some(replica) = self.cluster.replica().filter(|_| thread::panicking()) {
            replica.process.show_log();
        }
        let _ = self.run(&format!("delete --wait=false namespace/$id {}", self.leftovers().join(" ")));
    }
}
