use serde_json::json;

use super::run;
use super::setup::{Setup, families, flavor};

const BAD: &str = "deny invalid-annotation";
const UNREAD: &str = "warn invalid-annotation";

#[test]
#[rustfmt::skip]
fn annotations_can_be_read() {
    let queue = || flavor("any", "").queue("any");
    let namespace = || Setup::default().object("v1", "Namespace", "team", json!({}));
    let cases = vec![
        ("spaces and capitals do no harm", queue().baseline(" C6i , c7g ").order("spotfirst, CheapestFirst"), ""),
        ("a name is in two clouds", namespace().baseline("c3"), BAD),
        ("the queue's flavors settle it", flavor("c3", "gke=c3").queue("c3").kueue("LocalQueue", "main", json!({"clusterQueue": "batch"})).baseline("c3"), ""),
        ("both values are bad", queue().baseline("fast").annotated("cpu-tolerance", "80%"), "deny invalid-annotation, deny invalid-annotation"),
        ("a tolerance stands alone", queue().annotated("cpu-tolerance", "5%"), UNREAD),
        ("an order is misspelled", queue().order("spot-first"), BAD),
        ("orders contradict", queue().order("SpotFirst,OnDemandFirst"), BAD),
        ("a family is misspelled", flavor("a", "").annotated("instance-families", "m5,m5q"), BAD),
        ("an exception has no reason", queue().annotated("ignore", "flavor-overlap"), BAD),
        ("an exception names no rule", queue().annotated("ignore", "flavour-overlap: meant"), BAD),
        ("an exception names a fixed rule", queue().annotated("ignore", "quota-shape: meant"), BAD),
        ("a tenant makes an exception", namespace().annotated("ignore", "unguarded-workload: mine"), UNREAD),
        ("a baseline is on a flavor", flavor("a", "").baseline("c6i"), UNREAD),
        ("a key is misspelled", queue().annotated("baseline", "c6i"), UNREAD),
    ];
    insta::assert_snapshot!(run(cases));
}

#[test]
#[rustfmt::skip]
fn our_resources_can_be_used() {
    let policy = |spec| Setup::default().policy("all", spec);
    let family = |spec| Setup::default().machine_family("rack", spec);
    let selector = |operator: &str| json!({"clusterQueueSelector": {"matchExpressions": [{"key": "tier", "operator": operator}]}});
    let cases = vec![
        ("the baseline is unknown", policy(json!({"cpuBaseline": {"anyOf": ["c6l"]}})), BAD),
        ("a MachineFamily declares it", family(json!({"like": "c6a"})).policy("all", json!({"cpuBaseline": {"anyOf": ["rack"]}})), ""),
        ("the tolerance is too wide", policy(json!({"cpuBaseline": {"anyOf": ["c6i"], "tolerancePercent": 60}})), BAD),
        ("orders contradict", policy(json!({"flavorOrder": ["SpotFirst", "OnDemandFirst"]})), BAD),
        ("a set is written as one name", policy(json!({"coupledResources": [["cpu, memory"]]})), BAD),
        ("a rule is unknown", policy(json!({"rules": {"slow-fallback": "Deny"}})), BAD),
        ("a fixed rule is lowered", policy(json!({"rules": {"flavor-coupling": "Warn", "quota-shape": "Deny"}})), BAD),
        ("an operator is unknown", policy(selector("Equals")), BAD),
        ("In has no values", policy(selector("In")), BAD),
        ("a selector is sound", policy(selector("Exists")), ""),
        ("it is like nothing known", family(json!({"like": "c6q"})), BAD),
        ("it has no architecture", family(json!({"score": 90})), BAD),
        ("its score is negative", family(json!({"arch": "amd64", "score": -1})), BAD),
        ("its types are one string", family(json!({"like": "c6a", "types": ["a.big, a.small"]})), BAD),
    ];
    insta::assert_snapshot!(run(cases));
}

#[test]
#[rustfmt::skip]
fn policies_and_exceptions_settle_severity() {
    let slow = || families("c6i m5").queue("c6i, m5");
    let set = |setting: &str| json!({"rules": {"slower-fallback": setting}});
    let meant = |setup: Setup| setup.annotated("ignore", "flavor-overlap: other\r\nSlower-Fallback: it is meant\r\n");
    let tier = |tier: &str| json!({"clusterQueueSelector": {"matchLabels": {"tier": tier}}});
    let batch = || slow().merge(json!({"metadata": {"labels": {"tier": "batch"}}}));
    let orders = |a: &[&str], b: &[&str]| {
        let flavors = flavor("spot", "capacity=spot").flavor("on-demand", "capacity=on-demand");
        flavors.queue("on-demand, spot").policy("a", json!({"flavorOrder": a})).policy("b", json!({"flavorOrder": b}))
    };
    let cases = vec![
        ("a policy raises a rule", slow().policy("a", set("Deny")), "deny slower-fallback"),
        ("a policy silences one", slow().policy("a", set("Ignore")), ""),
        ("the strictest wins", slow().policy("a", set("Ignore")).policy("b", set("Warn")), "warn slower-fallback"),
        ("a policy selects other queues", batch().policy("a", set("Ignore")).spec(tier("web")), "warn slower-fallback"),
        ("a policy sets the baseline", batch().policy("a", json!({"cpuBaseline": {"anyOf": ["c6i"]}})).spec(tier("batch")), "deny flavor-below-baseline"),
        ("a policy lowers a denial", slow().baseline("c6i").policy("a", json!({"rules": {"flavor-below-baseline": "Warn"}})), "warn flavor-below-baseline"),
        ("an exception beats the default", meant(slow()), ""),
        ("an exception does not beat Deny", meant(slow()).policy("a", set("Deny")), "deny slower-fallback"),
        ("a flavor has the exception", meant(families("c6i m5")).queue("c6i, m5"), ""),
        ("it hides no other flavor", meant(families("c6i c5 m5")).queue("c6i, m5, c5"), "warn slower-fallback"),
        ("orders conflict", orders(&["SpotFirst"], &["OnDemandFirst"]), "warn misordered-flavors"),
        ("one order extends the other", orders(&["SpotFirst"], &["SpotFirst", "FastestFirst"]), "deny misordered-flavors"),
        ("capacity and price can both hold", orders(&["CheapestFirst"], &["SpotFirst"]), "deny misordered-flavors"),
    ];
    insta::assert_snapshot!(run(cases));
}
