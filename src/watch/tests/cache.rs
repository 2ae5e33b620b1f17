use std::collections::HashSet;
use std::time::Duration;

use futures_util::FutureExt;

use super::{flavor, key};
use crate::dev::testing;
use crate::snapshot::{Key, Kind, Object};
use crate::watch::Cache;

fn unwatched() -> Cache {
    Cache::new(testing::cluster(""), &[])
}

fn store(cache: &Cache, name: &str, resource_version: &str) {
    let object = Object::parse(Kind::ResourceFlavor, &flavor(name, resource_version).to_string()).unwrap();
    cache.apply(&key(name), Some(object), resource_version);
    cache.publish();
}

#[test]
fn the_cache_is_synced_once_every_kind_is_listed_and_stays_so_when_a_watch_fails() {
    let cache = Cache::new(testing::cluster(""), &[Kind::Node, Kind::ResourceFlavor]);
    cache.mark_current(Kind::ResourceFlavor, 0, 0);
    assert_eq!((cache.is_synced(), cache.unsynced()), (false, vec!["Node"]));
    cache.mark_current(Kind::Node, 0, 0);
    assert!(cache.is_synced() && cache.view().1.is_empty());

    cache.mark_stale(Kind::ResourceFlavor);
    let (_, stale_keys) = cache.view();
    assert!(cache.is_synced());
    assert!(stale_keys.contains(&key("any")) && !stale_keys.contains(&Key::new(Kind::Node, None, "any")));
}

#[test]
fn a_snapshot_in_use_does_not_change() {
    let cache = unwatched();
    let (before, _) = cache.view();
    store(&cache, "spot", "1");
    assert!(before.get(&key("spot")).is_none() && cache.view().0.get(&key("spot")).is_some());
}

#[test]
fn a_list_is_published_whole_and_its_writes_stay_stale_until_then() {
    let cache = unwatched();
    cache.expect_write(key("spot"), None);
    let spot = Object::parse(Kind::ResourceFlavor, &flavor("spot", "1").to_string()).unwrap();
    cache.apply(&key("spot"), Some(spot), "1");
    let (snapshot, stale_keys) = cache.view();
    assert!(snapshot.flavor("spot").is_none() && stale_keys.contains(&key("spot")));

    cache.mark_current(Kind::ResourceFlavor, 1, 0);
    let (snapshot, stale_keys) = cache.view();
    assert!(snapshot.flavor("spot").is_some() && stale_keys.is_empty());
}

#[test]
fn the_audit_hears_only_of_changes_to_fields_that_we_read() {
    let cache = unwatched();
    let changes = || (cache.changed().now_or_never().is_some(), cache.take_changes().1);
    store(&cache, "spot", "1");
    assert_eq!(changes(), (true, HashSet::from([key("spot")])));
    store(&cache, "spot", "2");
    assert_eq!(changes(), (false, HashSet::new()));
    cache.apply(&key("spot"), None, "3");
    cache.publish();
    assert_eq!(changes(), (true, HashSet::from([key("spot")])));
}

#[test]
fn an_admitted_write_is_stale_until_a_later_version_is_delivered() {
    let cache = unwatched();
    cache.expect_write(key("spot"), Some(&flavor("spot", "7").to_string()));
    store(&cache, "spot", "7");
    assert_eq!(cache.view().1.written, [key("spot")]);
    store(&cache, "spot", "8");
    assert!(cache.view().1.is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_admitted_write_that_is_never_stored_is_stale_for_ten_seconds() {
    let cache = unwatched();
    cache.expect_write(key("spot"), None);
    tokio::time::advance(Duration::from_secs(9)).await;
    assert!(cache.view().1.contains(&key("spot")));
    tokio::time::advance(Duration::from_secs(1)).await;
    assert!(cache.view().1.is_empty());
}
