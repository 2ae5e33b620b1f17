use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{flavor, key};
use crate::dev::testing;
use crate::snapshot::Kind;
use crate::telemetry::Metrics;
use crate::watch::mock::{MockApiServer, OpenWatch, failure, settle};
use crate::watch::{Cache, Reflector};

const KIND: Kind = Kind::ResourceFlavor;
/// Only a list has this in its URI.
const LIST: &str = "limit=100";

/// A running reflector of ResourceFlavors, with the API server that it calls and the cache that it fills.
struct Replica {
    server: MockApiServer,
    cache: Arc<Cache>,
    metrics: Arc<Metrics>,
}

impl Replica {
    fn start(versions: &[&'static str]) -> Self {
        Self::following(KIND, versions)
    }

    fn following(kind: Kind, versions: &[&'static str]) -> Self {
        let server = MockApiServer::serving(versions);
        let cache = Arc::new(Cache::new(testing::cluster(""), &[kind]));
        let metrics = Arc::new(Metrics::new([], [kind.name()]));
        tokio::spawn(Reflector::new(kind, server.client.clone(), cache.clone()).run(metrics.clone()));
        Self { server, cache, metrics }
    }

    /// Starts a replica that has listed the flavor `spot`, and is watching from resource version 10.
    async fn watching() -> (Self, OpenWatch) {
        let mut replica = Self::start(&["v1beta2"]);
        replica.answer_list("10", &[flavor("spot", "1")]).await;
        let watch = replica.answer_watch("10").await;
        (replica, watch)
    }

    async fn answer_list(&mut self, resource_version: &str, items: &[Value]) {
        let list = json!({"metadata": {"resourceVersion": resource_version}, "items": items});
        self.server.expect(LIST).await.answer(&list);
    }

    async fn answer_watch(&mut self, from: &str) -> OpenWatch {
        let call = self.server.expect("watch=true").await;
        assert!(call.uri.ends_with(&format!("resourceVersion={from}")), "{}", call.uri);
        call.open_watch().await
    }

    /// Fails the next `count` lists, and returns the delay that followed each failure but the last.
    async fn fail_lists(&mut self, count: usize) -> Vec<Duration> {
        let mut times = Vec::new();
        for _ in 0..count {
            self.server.expect(LIST).await.fail(500);
            times.push(Instant::now());
        }
        times.windows(2).map(|pair| pair[1] - pair[0]).collect()
    }

    fn flavors(&self) -> Vec<String> {
        let (snapshot, _) = self.cache.view();
        let mut names: Vec<_> = snapshot.of_kind(KIND).map(|object| object.key().name.to_string()).collect();
        names.sort();
        names
    }

    fn is_stale(&self) -> bool {
        self.cache.view().1.contains(&key("spot"))
    }

    fn metric(&self, name: &str) -> u64 {
        self.cache.report(&self.metrics);
        let series = format!("flavorguard_{name}{{kind=\"ResourceFlavor\"}} ");
        self.metrics.encode().lines().find_map(|line| line.strip_prefix(&series)).unwrap().parse().unwrap()
    }
}

#[tokio::test(start_paused = true)]
async fn every_page_is_listed_before_the_cache_is_synced() {
    let mut replica = Replica::start(&["v1beta2"]);
    let first_page = json!({"metadata": {"continue": "next"}, "items": [flavor("a", "1")]});
    replica.server.expect(LIST).await.answer(&first_page);
    let second = replica.server.expect("continue=next").await;
    assert!(!replica.cache.is_synced());

    second.answer(&json!({"metadata": {"resourceVersion": "10"}, "items": [flavor("b", "2")]}));
    let _watch = replica.answer_watch("10").await;
    assert_eq!(replica.flavors(), ["a", "b"]);
    assert!(replica.cache.is_synced() && !replica.is_stale());
}

#[tokio::test(start_paused = true)]
async fn a_watch_adds_changes_and_deletes_objects() {
    let (replica, watch) = Replica::watching().await;
    watch.send("ADDED", flavor("reserved", "11")).await;
    assert_eq!(replica.flavors(), ["reserved", "spot"]);

    let mut labelled = flavor("reserved", "12");
    labelled["spec"] = json!({"nodeLabels": {"pool": "reserved"}});
    watch.send("MODIFIED", labelled).await;
    assert!(!replica.cache.view().0.flavor("reserved").unwrap().labels().is_empty());

    watch.send("DELETED", flavor("spot", "13")).await;
    assert_eq!(replica.flavors(), ["reserved"]);
    assert_eq!(replica.metric("cache_objects"), 1);
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_runs_its_length_is_renewed_from_its_bookmark_and_is_never_stale() {
    let (mut replica, watch) = Replica::watching().await;
    sleep(Duration::from_secs(30)).await;
    assert_eq!(replica.metric("cache_age_seconds"), 30);
    watch.send("BOOKMARK", json!({"metadata": {"resourceVersion": "50"}})).await;
    assert_eq!(replica.metric("cache_age_seconds"), 0);

    drop(watch);
    settle().await;
    assert!(!replica.is_stale());
    let _watch = replica.answer_watch("50").await;
    assert_eq!(replica.flavors(), ["spot"]);
    assert_eq!(replica.metric("watch_errors_total"), 0);
}

#[tokio::test(start_paused = true)]
async fn after_410_gone_a_new_list_replaces_what_was_missed() {
    let (mut replica, watch) = Replica::watching().await;
    watch.send("ERROR", failure(410)).await;
    assert!(replica.is_stale() && replica.cache.is_synced());
    assert_eq!(replica.flavors(), ["spot"]);

    replica.answer_list("90", &[flavor("reserved", "80")]).await;
    let _watch = replica.answer_watch("90").await;
    assert_eq!(replica.flavors(), ["reserved"]);
    assert!(!replica.is_stale());
}

#[tokio::test(start_paused = true)]
async fn a_broken_connection_is_resumed_without_a_list() {
    let (mut replica, watch) = Replica::watching().await;
    watch.send("ADDED", flavor("reserved", "11")).await;
    watch.reset().await;
    assert!(replica.is_stale());
    let _watch = replica.answer_watch("11").await;
    assert!(!replica.is_stale());
    assert_eq!(replica.metric("watch_errors_total"), 1);
}

#[tokio::test(start_paused = true)]
async fn a_silent_watch_is_given_up_after_forty_seconds() {
    let (mut replica, _silent) = Replica::watching().await;
    sleep(Duration::from_secs(39)).await;
    assert!(!replica.is_stale());
    sleep(Duration::from_secs(2)).await;
    assert!(replica.is_stale());
    let _watch = replica.answer_watch("10").await;
    assert!(!replica.is_stale());
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_object_counts_as_absent_until_it_is_mended() {
    let (replica, watch) = Replica::watching().await;
    let mut unreadable = flavor("spot", "11");
    unreadable["spec"] = json!({"nodeTaints": "none"});
    watch.send("MODIFIED", unreadable).await;
    assert!(replica.flavors().is_empty() && !replica.is_stale());
    assert_eq!(replica.metric("cache_malformed_objects"), 1);

    watch.send("MODIFIED", flavor("spot", "12")).await;
    assert_eq!(replica.flavors(), ["spot"]);
    assert_eq!(replica.metric("cache_malformed_objects"), 0);
}

#[tokio::test(start_paused = true)]
async fn an_absent_crd_counts_as_synced_and_is_found_within_five_seconds_of_appearing() {
    let mut replica = Replica::start(&[]);
    sleep(Duration::from_secs(61)).await;
    assert!(replica.cache.is_synced() && !replica.is_stale() && replica.server.is_idle());
    assert_eq!(replica.metric("watch_errors_total"), 0);

    replica.server.serve(&["v1beta2"]);
    let installed = Instant::now();
    replica.answer_list("10", &[flavor("spot", "1")]).await;
    assert!(installed.elapsed() <= Duration::from_secs(5));
    let _watch = replica.answer_watch("10").await;
    assert_eq!(replica.flavors(), ["spot"]);
}

#[tokio::test(start_paused = true)]
async fn a_crd_missing_from_discovery_counts_as_removed_only_once_its_list_is_not_found() {
    let (mut replica, watch) = Replica::watching().await;
    replica.server.serve(&[]);
    drop(watch);
    replica.server.expect(LIST).await.fail(503);
    let second_list = replica.server.expect(LIST).await;
    assert_eq!(replica.flavors(), ["spot"]);

    second_list.fail(404);
    settle().await;
    assert!(replica.flavors().is_empty() && !replica.is_stale());
    assert_eq!(replica.cache.resource(KIND), None);
}

#[tokio::test(start_paused = true)]
async fn a_version_that_cannot_be_listed_gives_way_to_the_next() {
    let mut replica = Replica::start(&["v1beta2", "v1beta1"]);
    replica.server.expect("/v1beta2/resourceflavors").await.fail(500);
    replica.answer_list("10", &[flavor("spot", "1")]).await;
    let _watch = replica.server.expect("/v1beta1/resourceflavors").await.open_watch().await;
    assert_eq!(replica.cache.resource(KIND).unwrap().version, "v1beta1");
    assert!(replica.cache.is_synced());
}

#[tokio::test(start_paused = true)]
async fn retries_slow_down_to_eight_seconds_and_differ_between_replicas() {
    let (mut one, mut other) = (Replica::start(&["v1beta2"]), Replica::start(&["v1beta2"]));
    let (delays, other_delays) = tokio::join!(one.fail_lists(9), other.fail_lists(9));
    for (delay, least) in delays.iter().zip([250, 500, 1000, 2000, 4000, 4000, 4000, 4000]) {
        assert!((least..=2 * least).contains(&delay.as_millis()), "{delays:?}");
    }
    assert_ne!(delays, other_delays);
    assert!(!one.cache.is_synced());
}

#[tokio::test(start_paused = true)]
async fn retries_are_quick_again_after_a_watch_has_run_its_length() {
    let mut replica = Replica::start(&["v1beta2"]);
    replica.fail_lists(6).await;
    replica.answer_list("10", &[]).await;
    let watch = replica.answer_watch("10").await;
    sleep(Duration::from_secs(30)).await;
    drop(watch);

    replica.server.expect("watch=true").await.fail(500);
    let failed = Instant::now();
    let _list = replica.server.expect(LIST).await;
    assert!(failed.elapsed() <= Duration::from_millis(500));
}

#[tokio::test(start_paused = true)]
async fn a_replica_is_ready_without_access_to_topologies_and_reads_them_once_it_has_it() {
    let mut replica = Replica::following(Kind::Topology, &["v1beta2"]);
    replica.server.expect(LIST).await.fail(403);
    settle().await;
    assert!(replica.cache.is_synced());

    let racks = json!({"metadata": {"name": "racks"}, "spec": {"levels": [{"nodeLabel": "rack"}]}});
    replica.answer_list("10", &[racks]).await;
    let _watch = replica.answer_watch("10").await;
    assert_eq!(replica.cache.view().0.of_kind(Kind::Topology).count(), 1);

    let mut without_flavors = Replica::start(&["v1beta2"]);
    without_flavors.server.expect(LIST).await.fail(403);
    settle().await;
    assert!(!without_flavors.cache.is_synced());
}
