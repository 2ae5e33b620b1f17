//! Every rule's suggested fixes, followed.
//!
//! `tests/fixes/RULE.yaml` lists what the rule's findings tell their reader to do, each with the edit that does it. An
//! edit is a JSON Patch on the objects of the rule's bad example, which are named as in `/ClusterQueue batch/spec`.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::Deserialize;
use serde_json::Value;

use super::setup::Setup;
use super::{example, findings, render};
use crate::dev::testing::{documents, value};
use crate::finding::{Finding, Severity};
use crate::rules::{RULES, Rule};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fix {
    /// Words of the finding that suggest the fix.
    says: String,
    /// Turns the bad example into another case of the rule.
    #[serde(default)]
    given: Vec<Value>,
    /// The edit. The value `$example` stands for the YAML under the finding's help.
    follow: Vec<Value>,
}

fn patched(objects: &Value, edits: Vec<Value>) -> Result<Value, String> {
    let mut objects = objects.clone();
    let patch: json_patch::Patch = serde_json::from_value(edits.into()).map_err(|error| error.to_string())?;
    json_patch::patch(&mut objects, &patch).map_err(|error| error.to_string())?;
    Ok(objects)
}

fn findings_on(objects: &Value) -> Vec<Finding> {
    findings(&String::from_iter(objects.as_object().unwrap().values().map(|object| format!("---\n{object}\n"))))
}

/// A fix passes if the rule then finds nothing, nothing is denied, and no other rule starts to warn.
fn follow(rule: &Rule, Fix { says, given, mut follow }: Fix) -> Result<(), String> {
    let named = documents(example(rule.docs, "Bad")).into_iter().map(|document| {
        let object: Value = serde_json::from_str(&document.json).unwrap();
        (format!("{} {}", document.kind, object["metadata"]["name"].as_str().unwrap_or_default()), object)
    });
    let objects = patched(&named.collect(), given)?;
    let before = findings_on(&objects);
    let suggests = |one: &&Finding| one.rule == rule.id && (one.help.contains(&says) || one.message.contains(&says));
    let finding = before.iter().find(suggests).ok_or_else(|| render("no finding says that", &before))?;
    for edit in follow.iter_mut().filter(|edit| edit["value"] == "$example") {
        let yaml = value(finding.help.split_once('\n').ok_or("the help has no example")?.1);
        edit["value"] = yaml.as_object().and_then(|fields| fields.values().next()).cloned().unwrap_or_default();
    }

    let mut after = findings_on(&patched(&objects, follow)?);
    let is_old = |left: &Finding| before.iter().any(|old| old.identity() == left.identity());
    after.retain(|left| left.rule == rule.id || left.severity == Severity::Deny || !is_old(left));
    if after.is_empty() { Ok(()) } else { Err(render("following it gives", &after)) }
}

#[test]
fn every_rule_has_fixes_that_pass_when_followed() {
    let mut faults = String::new();
    for rule in RULES {
        let path = format!("tests/fixes/{}.yaml", rule.id);
        let text = std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap_or_default();
        let fixes = serde_saphyr::from_str::<Option<Vec<Fix>>>(&text).unwrap_or_else(|error| panic!("{path}: {error}"));
        let fixes = fixes.unwrap_or_default();
        if fixes.is_empty() {
            faults += &format!("{path} has to follow at least one fix that {} suggests\n", rule.id);
        }
        for fix in fixes {
            let says = fix.says.clone();
            faults.extend(follow(rule, fix).err().map(|fault| format!("{path}: `{says}`: {fault}\n")));
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

/// Flavors `f0`, `f1` and so on, each with a NodePool of the given families and capacity type, and a queue over them.
fn pooled(pools: &[(Vec<&str>, &str)], order: &[&str]) -> Setup {
    let with_pool = |setup: Setup, (index, (families, capacity)): (usize, &(Vec<&str>, &str))| {
        let name = format!("f{index}");
        let requirements = format!("family={} capacity={capacity}", families.join(","));
        setup.pool(&name, &requirements).flavor(&name, &format!("karpenter.sh/nodepool={name}"))
    };
    pools.iter().enumerate().fold(Setup::default(), with_pool).queue(&order.join(","))
}

fn pools() -> impl Strategy<Value = Vec<(Vec<&'static str>, &'static str)>> {
    let families = vec!["m5a", "m5", "c5", "c5a", "c6i", "r6i", "c7i", "c7a", "t3", "m6g", "c7g", "c8g"];
    let capacity = prop::sample::select(vec!["spot", "on-demand", "spot,on-demand"]);
    prop::collection::vec((prop::sample::subsequence(families, 1..3), capacity), 1..5)
}

const NAMES: [&str; 4] = ["f0", "f1", "f2", "f3"];

fn rules_of(findings: &[Finding]) -> BTreeSet<&'static str> {
    findings.iter().map(|finding| finding.rule).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_suggested_baseline_is_accepted(pools in pools()) {
        let setup = pooled(&pools, &NAMES[..pools.len()]);
        for finding in findings(&setup.yaml()).iter().filter(|finding| finding.rule == "slower-fallback") {
            prop_assert!(finding.help.contains("such as") || finding.help.contains("cpu-baseline to"), "{}", finding.help);
            let baseline = finding.help.rsplit(' ').next().unwrap();
            let after = findings(&setup.clone().baseline(baseline).yaml());
            prop_assert!(rules_of(&after).is_subset(&["mixed-architecture"].into()), "{}", render(baseline, &after));
        }
    }

    #[test]
    fn a_suggested_order_is_accepted(
        pools in pools(),
        orders in prop::sample::select(vec!["SpotFirst", "SpotFirst,CheapestFirst", "OnDemandFirst,FastestFirst", "FastestFirst,SpotFirst", "CheapestFirst"]),
    ) {
        let misordered = |order: &[&str]| {
            let mut found = findings(&pooled(&pools, order).order(orders).yaml());
            found.retain(|finding| finding.rule == "misordered-flavors");
            found
        };
        for finding in misordered(&NAMES[..pools.len()]) {
            let order: Vec<&str> = finding.help.split_once(": ").unwrap().1.split(", ").collect();
            let after = misordered(&order);
            prop_assert!(after.is_empty(), "{}", render(&finding.help, &after));
        }
    }
}
