//! `flavorguard plan`: from pods to the nodes that hold them, and the quota to match.

mod json;
mod kueue;
mod supply;
mod text;

use std::ops::ControlFlow;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::columns::dollars;
use super::input::InputArgs;
use super::output::{say, with_notices};
use super::{COULD_NOT_RUN, output};
use crate::k8s::is_label_value;
use crate::plan::packing::{MAX_PODS, Progress};
use crate::plan::{Demands, Error, PlanOptions, PlannedQueue, Planner, Strategy};
use supply::SupplyArgs;

/// A search that ends sooner than this shows no progress bar.
const QUIET: Duration = Duration::from_millis(400);
const PROGRESS_STEPS: u64 = 100;

#[derive(Debug, clap::Args)]
#[command(mut_arg("paths", |arg| arg.help("The pods to plan for: a file or folder of manifests, a CSV file with the columns name,cpu,memory,gpu,replicas, or - to read standard input")))]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// Rent only machines that meet this CPU baseline, and set it on the ClusterQueue
    #[arg(long)]
    baseline: Option<String>,
    /// How much slower than the baseline a machine may be, from 0% to 50% [default: 15%]
    #[arg(long, value_name = "PERCENT", requires = "baseline")]
    tolerance: Option<String>,
    /// Rent only machines with these CPU features, such as avx512f,amx, and set them on the ClusterQueue
    #[arg(long, value_name = "FEATURES", visible_alias = "feature")]
    features: Vec<String>,
    /// Give pods only GPUs that meet this GPU baseline, such as a100-40gb, and set it on the ClusterQueue
    #[arg(long, value_name = "GPU", visible_alias = "gpu")]
    gpu_baseline: Option<String>,
    /// How much less bandwidth and throughput than the baseline a GPU may have, from 0% to 50% [default: 15%]
    #[arg(long, value_name = "PERCENT", requires = "gpu_baseline")]
    gpu_tolerance: Option<String>,
    /// How to choose nodes [default: cheapest]
    #[arg(long, value_enum, ignore_case = true)]
    strategy: Option<StrategyFlag>,
    /// Plan at least this many nodes. A number above 1 implies --strategy single-type
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u64).range(1..=MAX_PODS))]
    min_nodes: u64,
    /// Stop searching this long after the command starts, such as 30s or 2m, and print the best plan so far. The input
    /// is always read in full
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = duration)]
    time_limit: Duration,
    /// What to print
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: PlanFormat,
    /// The name of the ClusterQueue that --format kueue writes. The names of its flavors start with it too
    #[arg(long, value_name = "NAME", default_value = "planned", value_parser = queue_name)]
    queue_name: String,
    #[command(flatten)]
    supply: SupplyArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum StrategyFlag {
    /// The cheapest mix of machine types that the search can find
    Cheapest,
    /// Nodes of one machine type, which is large enough for any pod to grow to its limits
    SingleType,
    /// An estimate of what Karpenter would launch
    Karpenter,
}

impl From<StrategyFlag> for Strategy {
    fn from(flag: StrategyFlag) -> Self {
        match flag {
            StrategyFlag::Cheapest => Self::Cheapest,
            StrategyFlag::SingleType => Self::SingleType,
            StrategyFlag::Karpenter => Self::Karpenter,
        }
    }
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum PlanFormat {
    /// The nodes, how full they are and what they cost, beside the costs of the other strategies
    Text,
    /// The nodes and costs as JSON, with the pods on each node
    Json,
    /// ResourceFlavors and a ClusterQueue, for kubectl apply
    Kueue,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().or_else(|| Some(text.parse::<jiff::SignedDuration>().ok()?.as_secs_f64()));
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("write a number of seconds, or a duration such as 500ms or 2m")
}

/// Parses `--queue-name`. The limit leaves room for a machine type's name after it, in the names of the flavors.
fn queue_name(text: &str) -> Result<String, &'static str> {
    let valid = !text.is_empty()
        && is_label_value(text)
        && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    valid
        .then(|| text.to_owned())
        .ok_or("use up to 63 lower-case letters, digits and dashes, with no dash at either end")
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let started = Instant::now();
    let supply = args.supply.into_options();
    let options = PlanOptions {
        strategy: Strategy::choose(args.strategy.map(Strategy::from), args.min_nodes, &supply)?,
        min_nodes: args.min_nodes,
        baseline: args.baseline,
        tolerance: args.tolerance,
        features: args.features,
        gpu_baseline: args.gpu_baseline,
        gpu_tolerance: args.gpu_tolerance,
        supply,
    };
    let demands = with_notices(|notices| Demands::load(args.input.load_options(), notices))?;
    let planner = with_notices(|notices| Planner::new(&demands, &options, notices))?;

    let style = ProgressStyle::with_template("searching {bar:30} {elapsed}, best so far {msg} an hour")?;
    let bar = ProgressBar::new(PROGRESS_STEPS).with_style(style);
    let mut observer = |Progress { done, cost }| {
        if let Some(cost) = cost.filter(|_| started.elapsed() > QUIET) {
            bar.set_message(dollars(cost));
            bar.set_position((done * PROGRESS_STEPS as f64) as u64);
        }
        if started.elapsed() < args.time_limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let solved = with_notices(|notices| {
        let solved = planner.solve(&mut observer, notices);
        bar.finish_and_clear();
        solved
    });
    let proposal = match solved {
        Err(Error::NoNodeFits { misfits, baseline }) => {
            for misfit in misfits {
                say("error", format_args!("no node fits: {misfit}"));
            }
            if let Some(baseline) = baseline {
                say(
                    "note",
                    format_args!(
                        "only types that meet the baseline {baseline} were tried; it applies to pods with GPUs too"
                    ),
                );
            }
            return Ok(ExitCode::from(COULD_NOT_RUN));
        }
        solved => solved?,
    };

    match args.format {
        PlanFormat::Text => output::print(|out| text::write(out, &proposal))?,
        PlanFormat::Json => output::print(|out| json::write(out, &proposal))?,
        PlanFormat::Kueue => {
            let queue = with_notices(|notices| PlannedQueue::new(&args.queue_name, &proposal, notices))?;
            output::print(|out| kueue::write(out, &queue, &proposal))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
