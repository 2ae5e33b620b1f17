//! A planned queue as YAML for `kubectl apply`. It is written line by line, so that it can carry comments.

use std::io::{self, Write};

use serde_saphyr::DoubleQuoted;

use crate::catalog::{ARCH_LABEL, DEFAULT_TOLERANCE, GpuBaseline};
use crate::cli::columns::dollars;
use crate::k8s::annotation::{CPU_BASELINE, CPU_FEATURES, CPU_TOLERANCE, GPU_BASELINE, GPU_TOLERANCE, IGNORE};
use crate::plan::{PlannedQueue, Proposal};
use crate::text::counted;

pub(super) fn write(out: &mut dyn Write, queue: &PlannedQueue, proposal: &Proposal) -> io::Result<()> {
    let (nodes, cost) = (counted(proposal.plan.nodes(), "node"), dollars(proposal.plan.cost));
    let strategy = proposal.strategy.name();
    writeln!(out, "# Quota for {nodes} at {cost} an hour, from `flavorguard plan --strategy {strategy}`.")?;
    writeln!(out, "# Prices are {}.", proposal.prices())?;
    write_flavors(out, queue)?;
    write_cluster_queue(out, queue, proposal.gpu_baseline.as_ref())
}

fn write_flavors(out: &mut dyn Write, queue: &PlannedQueue) -> io::Result<()> {
    for flavor in &queue.flavors {
        write_head(out, "ResourceFlavor", &flavor.name)?;
        if !flavor.is_in_catalog() {
            let exception = quoted("impossible-flavor: a type of our own, from --nodes")?;
            writeln!(out, "  annotations:\n    {IGNORE}: {exception}")?;
        }
        writeln!(out, "spec:\n  nodeLabels:\n    {}: {}", queue.label, quoted(flavor.label_value)?)?;
        if let Some(arch) = queue.arch_label(flavor) {
            writeln!(out, "    {ARCH_LABEL}: {arch}")?;
        }
    }
    Ok(())
}

fn write_cluster_queue(
    out: &mut dyn Write,
    queue: &PlannedQueue,
    gpu_baseline: Option<&GpuBaseline>,
) -> io::Result<()> {
    write_head(out, "ClusterQueue", queue.name)?;
    if queue.baseline.is_some() || gpu_baseline.is_some() {
        writeln!(out, "  annotations:")?;
    }
    if let Some(baseline) = &queue.baseline {
        let names: Vec<&str> = baseline.any_of.iter().map(|term| term.name.as_str()).collect();
        for (key, names) in [(CPU_BASELINE, names), (CPU_FEATURES, baseline.features.names().collect())] {
            if !names.is_empty() {
                writeln!(out, "    {key}: {}", quoted(&names.join(","))?)?;
            }
        }
        if baseline.tolerance != DEFAULT_TOLERANCE {
            writeln!(out, "    {CPU_TOLERANCE}: {}", quoted(&format!("{}%", baseline.tolerance))?)?;
        }
    }
    if let Some(baseline) = gpu_baseline {
        let names: Vec<&str> = baseline.any_of.iter().map(|term| term.name.as_str()).collect();
        writeln!(out, "    {GPU_BASELINE}: {}", quoted(&names.join(","))?)?;
        if baseline.tolerance != DEFAULT_TOLERANCE {
            writeln!(out, "    {GPU_TOLERANCE}: {}", quoted(&format!("{}%", baseline.tolerance))?)?;
        }
    }
    let covered = queue.covered_resources();
    writeln!(out, "spec:\n  namespaceSelector: {{}}\n  resourceGroups:")?;
    writeln!(out, "    - coveredResources: [{}]\n      flavors:", covered.join(", "))?;
    for flavor in &queue.flavors {
        writeln!(out, "        - name: {} # {}", quoted(&flavor.name)?, counted(flavor.nodes, "node"))?;
        writeln!(out, "          resources:")?;
        for resource in &covered {
            writeln!(out, "            - {{name: {resource}, nominalQuota: {}}}", quoted(&flavor.quota(resource))?)?;
        }
    }
    Ok(())
}

fn write_head(out: &mut dyn Write, kind: &str, name: &str) -> io::Result<()> {
    writeln!(out, "---\napiVersion: kueue.x-k8s.io/v1beta2\nkind: {kind}\nmetadata:\n  name: {}", quoted(name)?)
}

/// Quotes text on one line, so that a name such as `on` or `1e3` is read back as text. Everything that is not one of
/// our own constants goes through here.
fn quoted(text: &str) -> io::Result<String> {
    let document = serde_saphyr::to_string(&DoubleQuoted(text)).map_err(io::Error::other)?;
    Ok(document.trim_end().to_owned())
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;

    use serde_json::Value;

    use super::*;
    use crate::dev::testing::documents;
    use crate::input::{LoadOptions, Notices};
    use crate::plan::{Demands, PlanOptions, Planner, SupplyOptions};

    fn objects(yaml: &str) -> Vec<Value> {
        documents(yaml).iter().map(|document| serde_json::from_str(&document.json).unwrap()).collect()
    }

    #[test]
    fn names_and_label_values_are_read_back_as_the_same_text() {
        let folder = tempfile::tempdir().unwrap();
        let (nodes, notices) = (folder.path().join("nodes.csv"), &mut Notices::default());
        let demands = Demands::load(LoadOptions::of_text("name,cpu,memory\nweb,1,1Gi\n"), notices).unwrap();
        let supply = SupplyOptions { nodes_file: Some(nodes.clone()), ..SupplyOptions::default() };
        let options = PlanOptions { supply, ..PlanOptions::default() };
        for name in ["on", "no", "1e3", "010", "null"] {
            std::fs::write(&nodes, format!("name,cpu,memory,price\n{name},2,4Gi,1\n")).unwrap();
            let planner = Planner::new(&demands, &options, notices).unwrap();
            let proposal = planner.solve(&mut |_| ControlFlow::Break(()), notices).unwrap();
            let mut yaml = Vec::new();
            write(&mut yaml, &PlannedQueue::new(name, &proposal, notices).unwrap(), &proposal).unwrap();

            let [flavor, queue] = &objects(str::from_utf8(&yaml).unwrap())[..] else { panic!("not two objects") };
            assert_eq!(flavor["spec"]["nodeLabels"]["node.kubernetes.io/instance-type"], name);
            assert_eq!(queue["metadata"]["name"], name);
            assert_eq!(queue["spec"]["resourceGroups"][0]["flavors"][0]["name"], flavor["metadata"]["name"]);
        }
    }

    #[test]
    fn any_text_is_quoted_on_one_line() {
        for text in ["", "a\"b", "a\\b", "a\nb", "a # b", &"word ".repeat(100)] {
            let quoted = quoted(text).unwrap();
            assert_eq!(quoted.lines().count(), 1, "{quoted}");
            assert_eq!(objects(&format!("kind: A\nname: {quoted} # a comment"))[0]["name"], text);
        }
    }
}
