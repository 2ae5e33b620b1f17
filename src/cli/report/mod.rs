//! `report`: where the pods of queued workloads are bound now, against today's baselines.

mod notes;
mod text;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::process::ExitCode;

use serde_json::{Value, json};

use super::input::{InputArgs, exit_status};
use super::{columns, gpus, output};
use crate::activity::{Coverage, KueueWorkload, Pod};
use crate::catalog::{Baseline, GpuBaseline};
use crate::finding::ObjectRef;
use crate::input::{Content, Input, Purpose};
use crate::k8s::Name;
use crate::snapshot::Snapshot;
use crate::standing::{Amount, Baselines, Census, JobMetadata, Standing, Survey};
use crate::workload::Role;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// Compare pods with this CPU baseline, such as c6i or icelake, instead of with the baselines that are set
    #[arg(long)]
    baseline: Option<String>,
    /// How much slower than the baseline a machine may be, from 0% to 50% [default: 15%]
    #[arg(long, value_name = "PERCENT", requires = "baseline")]
    tolerance: Option<String>,
    /// Compare pods with these CPU features, such as avx512f,amx, instead of with the baselines that are set
    #[arg(long, value_name = "FEATURES", visible_alias = "feature")]
    features: Vec<String>,
    /// Compare GPU pods with this GPU baseline, such as a100-40gb, instead of with the baselines that are set
    #[arg(long, value_name = "GPU", visible_alias = "gpu")]
    gpu_baseline: Option<String>,
    /// How much less bandwidth and throughput a GPU may have, from 0% to 50% [default: 15%]
    #[arg(long, value_name = "PERCENT", requires = "gpu_baseline")]
    gpu_tolerance: Option<String>,
    /// How to print the report
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A sentence, then bars by queue and machine
    Text,
    /// One JSON object, with a list of `rows`
    Json,
}

/// What sets one row apart from the others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RowKey<'a> {
    queue: &'a Name,
    flavor: Option<&'a Name>,
    machine: Option<&'a Name>,
    standing: Standing,
}

type Rows<'a> = BTreeMap<RowKey<'a>, Amount>;

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let input = args.input.load_for(Purpose::Answer, &args.input.paths, &[])?;
    let instead = args.baselines(&input.snapshot)?;
    let survey =
        Survey::of(&census(&input, args.input.load_options().namespace.as_deref()), &input.snapshot, instead.as_ref());
    let rows = rows(&survey);
    if rows.is_empty() && !input.errors.is_empty() {
        // The pods may well be in a file that could not be read, so an empty report would mislead.
        return Ok(exit_status(&input, false));
    }
    output::print(|out| match args.format {
        Format::Text => text::write(out, &rows, &survey, instead.as_ref(), &input.activity),
        Format::Json => columns::json(out, &to_json(&rows)),
    })?;
    for note in notes::about(&survey, &input, instead.is_some()) {
        output::say("note", note);
    }
    Ok(exit_status(&input, false))
}

impl Args {
    /// The baselines that the flags give. None if they give none.
    fn baselines(&self, cluster: &Snapshot) -> anyhow::Result<Option<Baselines>> {
        let (catalog, speed) = (cluster.catalog(), self.baseline.as_deref());
        if let Some(name) = speed.filter(|name| Baseline::parse(name, None, catalog, cluster.clouds()).is_err()) {
            anyhow::ensure!(GpuBaseline::parse(name, None).is_err(), "{name} is a GPU; give it with --gpu-baseline");
        }
        let cpu = Baseline::of_flags(speed, self.tolerance.as_deref(), &self.features, catalog, cluster.clouds())
            .map_err(|error| gpus::with_nearest_gpu(error, speed.unwrap_or_default(), catalog))?;
        let gpu = self.gpu_baseline.as_deref().map(|text| GpuBaseline::parse(text, self.gpu_tolerance.as_deref()));
        if cpu.is_none() && gpu.is_none() {
            return Ok(None);
        }
        let source = |flag: &str| ObjectRef { kind: "flag".into(), namespace: None, name: flag.into() };
        let mut baselines = Baselines::default();
        if let Some(cpu) = cpu {
            baselines.cpu.add(Ok(cpu), source(if speed.is_some() { "--baseline" } else { "--features" }), catalog);
        }
        if let Some(gpu) = gpu {
            baselines.gpu.add(Ok(gpu?), source("--gpu-baseline"));
        }
        Ok(Some(baselines))
    }
}

/// Takes the census of `only_namespace` or of all, and warns of each object that it has to do without.
fn census(input: &Input, only_namespace: Option<&str>) -> Census {
    let (activity, mut census) = (&input.activity, Census::default());
    let is_wanted = |namespace: &str| only_namespace.is_none_or(|only| only == namespace);
    let warn = |object: &dyn Display, why: &dyn Display| output::say("warning", format!("{object} is left out: {why}"));
    activity.pods().filter(|pod| is_wanted(&pod.namespace)).for_each(|pod| census.add_pod(pod));
    for workload in activity.workloads().filter(|workload| is_wanted(&workload.namespace)) {
        if let Err(error) = census.add_workload(workload) {
            warn(&format_args!("Workload {}/{}", workload.namespace, workload.name), &error);
        }
        let has_hidden_pods =
            activity.pod_coverage != Coverage::Files && !activity.pod_coverage.includes(&workload.namespace);
        if has_hidden_pods
            && workload.is_admitted()
            && let Some(read) = workload.read(&input.snapshot)
        {
            census.add_admitted_pods(workload, &read.pod_sets);
        }
    }
    // A file's job comes after the stored one, and so replaces it.
    for item in input.stored_workloads.iter().chain(&input.items) {
        let (namespace, name) = (&Name::from(item.namespace()), &item.object.name);
        let error = match item.workload() {
            None if matches!(item.content, Content::Unreadable) => {
                warn(&item.object, &"it cannot be read; `flavorguard check` says why");
                None
            }
            Some((kind, json)) if kind.role == Role::Workload => {
                activity.workload(namespace, name).is_none().then(|| KueueWorkload::parse(json, "").err()).flatten()
            }
            Some((kind, json)) if kind.forms_groups => {
                activity.pod(namespace, name).is_none().then(|| Pod::parse(json, "").err()).flatten()
            }
            Some((kind, json)) => JobMetadata::parse(json).map(|job| census.add_job(kind, &job, namespace)).err(),
            None => None,
        };
        error.inspect(|error| warn(&item.object, error));
    }
    census
}

fn rows(survey: &Survey) -> Rows<'_> {
    let mut rows = Rows::new();
    for group in &survey.groups {
        let (flavor, machine) = (group.flavor.as_ref(), group.machine.as_ref());
        *rows.entry(RowKey { queue: &group.queue, flavor, machine, standing: group.standing }).or_default() +=
            group.amount;
    }
    rows
}

fn to_json(rows: &Rows<'_>) -> Value {
    let row = |(key, amount): (&RowKey<'_>, &Amount)| {
        json!({
            "queue": key.queue,
            "flavor": key.flavor,
            "machine": key.machine,
            "standing": key.standing,
            "pods": amount.pods,
            "cpu": amount.cpu.to_string(),
        })
    };
    json!({"rows": rows.iter().map(row).collect::<Vec<_>>()})
}
