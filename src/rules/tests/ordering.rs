use std::cell::Cell;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::json;

use super::setup::{Setup, families, flavor};
use super::{findings, run};

#[test]
#[rustfmt::skip]
fn flavors_meet_the_baseline() {
    const BELOW: &str = "deny flavor-below-baseline";
    let azure = flavor("new", "type=Standard_D4ads_v5").flavor("old", "type=Standard_D4s_v3");
    let cases = vec![
        ("GKE's n1 is slow", flavor("c3", "gke=c3").flavor("n1", "gke=n1").queue("c3, n1").baseline("c3"), BELOW),
        ("an Azure type is slow", azure.queue("new, old").baseline("Dads_v5"), BELOW),
        ("it is burstable", families("t3").queue("t3").baseline("m5"), BELOW),
        ("it is arm64", families("c7g").queue("c7g").baseline("c6i"), BELOW),
        ("the baseline allows arm64", families("c7g").queue("c7g").baseline("c6i, c7g"), ""),
        ("the annotation names slow families", flavor("old", "pool=old").annotated("instance-families", "m5,m5a").queue("old").baseline("c6i"), BELOW),
        ("the annotation names a fast one too", flavor("mix", "pool=mix").annotated("instance-families", "m5,m6i").queue("mix").baseline("c6i"), ""),
        ("only Nodes say that it is slow", flavor("old", "pool=old").node("n", "pool=old type=m5.large").queue("old").baseline("c6i"), "warn flavor-below-baseline"),
        ("nothing is known", flavor("any", "").queue("any").baseline("c6i"), ""),
        ("it has GPUs", families("c6i g4dn").queue("cpu memory gpu: c6i 8 32Gi 0, g4dn").baseline("c6i"), ""),
        ("it borrows GPUs", families("c6i g4dn").member("a", "all", "cpu memory gpu: c6i 8 32Gi 0, g4dn 0 0 0").baseline("c6i"), ""),
        ("it borrows, and can have no GPUs", families("c6i m5").member("a", "all", "cpu memory gpu: c6i 8 32Gi 0, m5 0 0 0").baseline("c6i"), BELOW),
        ("it is drained", families("c6i m5").queue("c6i, m5 0 0").baseline("c6i"), ""),
        ("the tolerance is wide", families("m5").queue("m5").baseline("c6i").annotated("cpu-tolerance", "40%"), ""),
    ];
    insta::assert_snapshot!(run(cases));
}

#[test]
#[rustfmt::skip]
fn flavors_keep_the_chosen_order() {
    const WRONG: &str = "deny misordered-flavors";
    let mix = || {
        let all = [("c6i", "spot"), ("c7a", "spot"), ("c6i", "on-demand"), ("c7a", "on-demand"), ("c6i", "reserved")];
        all.into_iter().fold(Setup::default(), |all, (family, kind)| all.flavor(&format!("{family}-{kind}"), &format!("family={family} capacity={kind}")))
    };
    let quiet = |setup: Setup| setup.annotated("ignore", "slower-fallback: not under test");
    let gke = flavor("standard", "cloud.google.com/gke-provisioning=standard").flavor("spot", "cloud.google.com/gke-provisioning=spot");
    let pools = flavor("a", "pool=a").flavor("b", "pool=b").node("m", "pool=a type=m5.large").node("n", "pool=b type=c7i.large");
    let cases = vec![
        ("no order is chosen", mix().queue("c6i-on-demand, c7a-spot"), ""),
        ("GKE's standard precedes spot", gke.clone().queue("standard, spot").order("SpotFirst"), WRONG),
        ("spot precedes on-demand", gke.queue("spot, standard").order(" ondemandfirst "), WRONG),
        ("reserved goes anywhere", mix().queue("c6i-reserved, c6i-spot, c6i-on-demand").order("SpotFirst"), ""),
        ("a later order breaks ties", quiet(mix().queue("c7a-spot, c6i-spot, c6i-on-demand, c7a-on-demand").order("SpotFirst,FastestFirst")), WRONG),
        ("a later order overrules nothing", mix().queue("c6i-spot, c7a-on-demand").order("SpotFirst,FastestFirst"), ""),
        ("the dearer is first", families("r6i c6i").queue("r6i, c6i").order("CheapestFirst"), WRONG),
        ("prices do not cross capacity types", quiet(mix().queue("c7a-spot, c6i-on-demand").order("CheapestFirst")), ""),
        ("within 5% is a tie", families("c5 c4").queue("c5, c4").order("FastestFirst"), ""),
        ("the unknown keeps its place", families("m5 c7i").flavor("any", "").annotated("ignore", "flavor-overlap: meant").queue("m5, any, c7i").order("FastestFirst"), WRONG),
        ("an architecture has no speed", flavor("arm", "arch=arm64").flavor("x86", "arch=amd64").queue("arm, x86").order("FastestFirst"), ""),
        ("a GPU flavor need not lead", families("m5 g6").queue("cpu memory gpu: m5 8 32Gi 0, g6").order("FastestFirst"), ""),
        ("only Nodes say which is faster", pools.queue("a, b").order("FastestFirst"), "warn misordered-flavors"),
    ];
    insta::assert_snapshot!(run(cases));
}

#[test]
#[rustfmt::skip]
fn fallback_holds_no_surprise() {
    let taints = json!({"nodeTaints": [{"key": "special", "effect": "NoSchedule"}]});
    let tolerations = json!({"tolerations": [{"key": "special", "operator": "Exists"}]});
    let checks = json!({"admissionChecksStrategy": {"admissionChecks": [{"name": "dws", "onFlavors": ["b"]}]}});
    let cases = vec![
        ("several are slower", families("c6i m5 c6a c5").queue("c6i, m5, c6a, c5"), "warn slower-fallback"),
        ("an older generation follows", flavor("seven", "generation=7 arch=amd64").flavor("four", "generation=4 arch=amd64").queue("seven, four"), "warn slower-fallback"),
        ("the slow one is first", families("m5 c6i").queue("m5, c6i"), ""),
        ("the slow one is tainted", families("c6i m5").spec(taints.clone()).queue("c6i, m5"), ""),
        ("a catch-all is last", families("c6i").flavor("any", "").queue("c6i, any"), ""),
        ("three have no labels", flavor("a", "").flavor("b", "").flavor("c", "").queue("a, b, c"), "warn flavor-overlap"),
        ("a toleration sets them apart", flavor("a", "").flavor("b", "pool=b").spec(tolerations).queue("a, b"), ""),
        ("a check sets them apart", flavor("a", "").flavor("b", "").kueue("AdmissionCheck", "dws", json!({})).queue("a, b").spec(checks), ""),
        ("only the later has GPUs", families("g5").flavor("any", "").queue("cpu memory gpu: any 8 32Gi 0, g5"), ""),
        ("one is keyed by type", families("c6i").flavor("big", "type=m6i.8xlarge").queue("c6i, big"), "warn uneven-labels"),
        ("the GPU flavor has keys of its own", families("c6i").flavor("t4", "accelerator=t4").queue("cpu memory gpu: c6i 8 32Gi 0, t4"), ""),
        ("TPUs are first", flavor("tpu", "gke=ct6e").flavor("n2", "gke=n2").queue("cpu memory google.com/tpu: tpu, n2 8 32Gi 0"), "warn accelerator-first"),
        ("a taint guards the GPUs", families("c6i g5").spec(taints).queue("cpu memory gpu: g5, c6i 8 32Gi 0"), ""),
        ("GKE spills to amd64", flavor("arm", "gke=c4a").flavor("x86", "gke=c4").queue("arm, x86"), "warn mixed-architecture"),
    ];
    insta::assert_snapshot!(run(cases));
}

#[test]
fn the_order_that_a_finding_gives_passes() {
    let family = prop::sample::select(&["c5", "m5", "c5a", "c6i", "c6a", "m6a", "c7i", "m7i", "r6i", "c7a", "new"][..]);
    let capacity = prop::sample::select(&["", "capacity=spot", "capacity=on-demand", "capacity=reserved"][..]);
    let orders = Just(vec!["SpotFirst", "CheapestFirst", "FastestFirst"]).prop_shuffle();
    let cases = (prop::collection::vec((family, capacity), 2..12), orders, 1..=3_usize);
    let config = ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let misordered = Cell::new(0);
    let outcome = TestRunner::new(config).run(&cases, |(flavors, orders, count)| {
        let names: Vec<_> = (0..flavors.len()).map(|index| format!("f{index}")).collect();
        let setup = names.iter().zip(flavors).fold(Setup::default(), |setup, (name, (family, capacity))| {
            setup.flavor(name, &format!("family={family} {capacity}"))
        });
        let advice = |list: &str| {
            let found = findings(&setup.clone().queue(list).order(&orders[..count].join(",")).yaml());
            let finding = found.into_iter().find(|finding| finding.rule == "misordered-flavors")?;
            Some(finding.help.split_once(": ").unwrap().1.to_owned())
        };
        if let Some(right) = advice(&names.join(", ")) {
            misordered.set(misordered.get() + 1);
            prop_assert_eq!(advice(&right), None);
        }
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(misordered.get() >= 16, "only {} of the generated queues were out of order", misordered.get());
}
