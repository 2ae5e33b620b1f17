//! The alert rules, dashboard and ServiceMonitor, against what a running server exports.

use std::{fs, process::Command};

use serde_json::{Value, json};

use super::find;
use crate::harness::{Cluster, Outcome, items, optional_tool, project, render};

/// The start of the names of the metrics that only `--watch-pods` exports.
pub(super) const POD_GAUGES: &str = "flavorguard_bound_";

fn alert_rules() -> Value {
    find(&render("monitoring"), "PrometheusRule")["spec"].clone()
}

/// Every query in the alert rules and the dashboard, with Grafana's variables filled in.
pub(super) fn queries() -> Vec<String> {
    let dashboard = fs::read_to_string(project("monitoring/dashboard.json")).unwrap();
    let dashboard = dashboard.replace("$__rate_interval", "5m").replace("$__range", "6h");
    let (rules, dashboard): (Value, Value) = (alert_rules(), serde_json::from_str(&dashboard).unwrap());
    let rules = items(&rules["groups"]).iter().flat_map(|group| items(&group["rules"]));
    let targets = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    let variables = items(&dashboard["templating"]["list"])
        .iter()
        .filter_map(|variable| Some(variable["query"].as_str()?.strip_prefix("label_values(")?.split_once(',')?.0));
    let (rules, targets): (Vec<_>, Vec<_>) = (rules.collect(), targets.collect());
    assert!(!rules.is_empty() && !targets.is_empty(), "no alert or no panel was found");
    let expressions = rules.into_iter().chain(targets).map(|query| query["expr"].as_str().unwrap());
    expressions.chain(variables).map(Into::into).collect()
}

/// Each metric of ours in a query, with the `label="value"` pairs that select from it. Prometheus adds `job` itself.
fn selectors(query: &str) -> Vec<(&str, Vec<String>)> {
    let selector = |(start, _)| {
        let text = &query[start..];
        let (name, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
        let matchers = rest.strip_prefix('{').map_or("", |rest| rest.split_once('}').unwrap().0);
        let pairs = matchers.split_terminator(',').filter(|matcher| !matcher.starts_with("job="));
        (name, pairs.map(|matcher| matcher.replace("!=", "=")).collect())
    };
    query.match_indices("flavorguard_").map(selector).collect()
}

#[test]
fn every_metric_and_label_that_is_queried_is_exported() {
    let replica = Cluster::shared().replica().expect("only the scenarios can run on the cluster in E2E_KUBECONFIG");
    let (_, exported) = replica.ops("/metrics").unwrap();
    assert!(!exported.contains(POD_GAUGES), "the gauges of --watch-pods are exported without it");
    assert_exported(queries().into_iter().filter(|query| !query.contains(POD_GAUGES)), &exported);
}

/// Fails unless `exported` has every metric and label that `queries` name.
pub(super) fn assert_exported(queries: impl Iterator<Item = String>, exported: &str) {
    for query in queries {
        let selectors = selectors(&query);
        assert!(!selectors.is_empty(), "`{query}` names no metric of ours");
        let grouped = query.split_once("by (").map_or("", |(_, rest)| rest.split_once(')').unwrap().0);
        for (name, mut labels) in selectors {
            labels.extend(grouped.split_terminator(", ").map(|label| format!("{label}=")));
            let mut series = exported.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
            let found = series.any(|line| labels.iter().all(|label| line.contains(label)));
            assert!(found, "`{query}` needs {name} with {labels:?}, which /metrics does not have");
        }
    }
}

#[test]
#[ignore = "needs promtool"]
fn every_query_parses_and_each_alert_fires_for_its_fault_alone() {
    let promtool = optional_tool("promtool");
    let folder = tempfile::tempdir().unwrap();
    let write = |name, contents: Value| fs::write(folder.path().join(name), contents.to_string()).unwrap();
    let run = |args: [&str; 3]| Outcome::of(Command::new(&promtool).args(args).current_dir(&folder)).accepted();

    let rules = queries().into_iter().enumerate().map(|(n, expr)| json!({"record": format!("q{n}"), "expr": expr}));
    write("queries.json", json!({"groups": [{"name": "queries", "rules": rules.collect::<Vec<_>>()}]}));
    run(["check", "rules", "queries.json"]);

    write("rules.json", alert_rules());
    fs::copy(project("e2e/shipping/alerts.yaml"), folder.path().join("alerts.yaml")).unwrap();
    run(["test", "rules", "alerts.yaml"]);
}

#[test]
fn the_service_monitor_selects_the_services_ops_port() {
    let (monitoring, manifests) = (render("monitoring"), render("manifests"));
    let (monitor, service) = (find(&monitoring, "ServiceMonitor"), find(&manifests, "Service"));
    assert_eq!(monitor["metadata"]["namespace"], service["metadata"]["namespace"]);
    assert_eq!(monitor["spec"]["selector"]["matchLabels"], service["metadata"]["labels"]);
    let scraped = &monitor["spec"]["endpoints"][0]["port"];
    let port = items(&service["spec"]["ports"]).iter().find(|port| port["name"] == *scraped).unwrap();
    assert_eq!(port["targetPort"], "ops");
    // The operator names the scrape job after the Service, and the alerts name that job.
    assert!(queries().iter().any(|query| query.contains(&format!("up{{job={}}}", service["metadata"]["name"]))));
}
