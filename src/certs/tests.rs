use std::fs;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;
use rustls::RootCertStore;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::UnixTime;

use super::authority::Store;
use super::pem::Certificate;
use super::{Identity, SuppliedPair};
use crate::telemetry::{Metrics, causes};

const SERVICE: &str = "flavorguard.flavorguard-system.svc";

fn day(days: i64) -> Timestamp {
    Timestamp::constant(1_800_000_000, 0) + SignedDuration::from_hours(24 * days)
}

fn renewed(store: &Store, names: &[&str], now: Timestamp) -> Store {
    let mut store = store.clone();
    store.renew(&names.iter().map(ToString::to_string).collect::<Vec<_>>(), now).unwrap();
    store
}

fn fresh(now: Timestamp) -> Store {
    renewed(&Store::default(), &[SERVICE], now)
}

/// Whether a TLS client with the bundle of `trusting` accepts the pair of `serving` as `name`.
fn accepts(trusting: &Store, serving: &Store, name: &str, now: Timestamp) -> bool {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(Certificate::all(trusting.bundle()).unwrap().into_iter().map(|ca| ca.der));
    let verifier =
        WebPkiServerVerifier::builder_with_provider(Arc::new(roots), super::pem::provider()).build().unwrap();
    let at = UnixTime::since_unix_epoch(Duration::from_secs(now.as_second().unsigned_abs()));
    verifier.verify_server_cert(&serving.pair(now).unwrap().leaf.der, &[], &name.try_into().unwrap(), &[], at).is_ok()
}

#[test]
fn a_new_pair_is_valid_for_its_names_and_no_other() {
    let store = renewed(&Store::default(), &[SERVICE, "127.0.0.1", "::1"], day(0));
    assert!([SERVICE, "127.0.0.1", "::1"].iter().all(|name| accepts(&store, &store, name, day(0))));
    assert!(!accepts(&store, &store, "other.svc", day(0)));
    assert_eq!(renewed(&store, &[SERVICE, "127.0.0.1", "::1"], day(59)), store);
}

#[test]
fn a_ca_is_written_back_byte_for_byte() {
    let store = fresh(day(0));
    assert_eq!(Certificate::all(store.bundle()).unwrap()[0].to_pem().as_bytes(), store.bundle());
}

#[test]
fn over_ten_years_a_pair_is_always_trusted_and_never_near_expiry() {
    let mut store = fresh(day(0));
    let mut ca_changes = 0;
    for now in (10..3650).step_by(10).map(day) {
        store.retire_old_cas(now);
        assert_eq!(Certificate::all(store.bundle()).unwrap().len(), 1);
        let next = renewed(&store, &[SERVICE], now);
        assert!(accepts(&next, &store, SERVICE, now) && accepts(&next, &next, SERVICE, now), "at {now}");
        assert!(next.pair(now).unwrap().leaf.not_after.duration_since(now).as_hours() >= 29 * 24);
        ca_changes += usize::from(next.bundle() != store.bundle());
        store = next;
    }
    assert_eq!(ca_changes, 2);
}

#[test]
fn any_damaged_key_is_repaired_without_distrusting_the_pair_being_served() {
    let before = fresh(day(0));
    for key in ["ca.crt", "ca.key", "tls.crt", "tls.key"] {
        let mut damaged = before.clone();
        damaged.0.get_mut(key).unwrap().0.truncate(100);
        damaged.inherit(before.bundle());
        let after = renewed(&damaged, &[SERVICE], day(1));
        assert!(accepts(&after, &after, SERVICE, day(1)) && accepts(&after, &before, SERVICE, day(1)), "{key}");
    }
}

#[test]
fn the_ca_of_a_deleted_secret_is_trusted_for_an_hour() {
    let before = fresh(day(0));
    let mut empty = Store::default();
    empty.inherit(before.bundle());
    let mut after = renewed(&empty, &[SERVICE], day(1));
    for (minutes, trusted) in [(59, true), (61, false)] {
        after.retire_old_cas(day(1) + SignedDuration::from_mins(minutes));
        assert_eq!(accepts(&after, &before, SERVICE, day(1)), trusted);
        assert!(accepts(&after, &after, SERVICE, day(1)));
    }
}

#[test]
fn replicas_that_want_different_names_agree_after_one_renewal() {
    let both = renewed(&renewed(&Store::default(), &["a.test"], day(0)), &["b.test"], day(0));
    assert_eq!(renewed(&both, &["a.test"], day(0)), both);
    assert_eq!(renewed(&both, &["b.test"], day(0)), both);
}

#[test]
fn only_an_empty_secret_or_one_in_our_format_may_be_written() {
    let mut store = fresh(day(0));
    assert!(store.is_ours() && Store::default().is_ours());
    assert_eq!(store.0.keys().collect::<Vec<_>>(), ["ca.crt", "ca.key", "format", "tls.crt", "tls.key"]);
    store.0.insert("format".into(), ByteString(b"2".into()));
    assert!(!store.is_ours());
    store.0.remove("format");
    assert!(!store.is_ours());
}

#[test]
fn a_bad_supplied_pair_is_named_and_leaves_the_last_good_one_serving() {
    let folder = tempfile::tempdir().unwrap();
    let files = SuppliedPair { certificate: folder.path().join("tls.crt"), key: folder.path().join("tls.key") };
    let identity = Identity::new(&Metrics::new([], []));
    let load = |certificate: &[u8], key: &[u8]| {
        fs::write(&files.certificate, certificate).unwrap();
        fs::write(&files.key, key).unwrap();
        files.load(&identity).map_err(|error| causes(&error))
    };
    let now = Timestamp::now();
    let [good, other, expired] = [now, now, now - SignedDuration::from_hours(24 * 100)].map(fresh);
    let [crt, key] = ["tls.crt", "tls.key"].map(|name| move |store: &Store| store.0[name].0.clone());

    let from_windows = format!("\u{feff}{}", String::from_utf8(crt(&good)).unwrap().replace('\n', "\r\n"));
    load(from_windows.as_bytes(), &key(&good)).unwrap();
    for (certificate, key, cause) in [
        (crt(&other), key(&good), "does not belong"),
        (crt(&other)[..200].to_vec(), key(&other), "no complete PEM certificate"),
        (crt(&other), Vec::new(), "private key"),
        (crt(&expired), key(&expired), "expired at"),
    ] {
        let error = load(&certificate, &key).unwrap_err();
        assert!(error.contains(cause) && error.contains("tls.crt"), "{error}");
        assert!(identity.serves(&good.pair(now).unwrap()));
    }
}
