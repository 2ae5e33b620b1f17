//! `flavorguard plan`: from pods to the nodes that hold them, and the quota to match.

mod json;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{anyhow, bail};
use indicatif::{ProgressBar, ProgressStyle};

use super::columns::dollars;
use super::output::say;
use super::{COULD_NOT_RUN, output};
use crate::catalog::Baseline;
use crate::input::InputArgs;
use crate::plan::packing::{Cheapest, EFFORT, Error, IdenticalPods, MAX_PODS, Plan, Problem, Progress, ResourceVector};
use crate::plan::supply::{NodeCandidate, SupplyArgs};
use crate::plan::{demand, matching, queue};
use crate::text::listed;

/// A search that ends sooner shows no progress bar.
const QUIET: Duration = Duration::from_millis(400);

#[derive(Debug, clap::Args)]
#[command(mut_arg("paths", |arg| arg.help("Manifests (a file or a folder), a CSV file of name,cpu,memory,gpu,replicas, or - for either")))]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// Rent only machines that meet this CPU baseline, and set it on the ClusterQueue
    #[arg(long)]
    baseline: Option<String>,
    /// How much slower than the baseline a machine may be, from 0% to 50% [default: 15%]
    #[arg(long, value_name = "PERCENT", requires = "baseline")]
    tolerance: Option<String>,
    /// How to choose nodes [default: cheapest]
    #[arg(long, value_enum, ignore_case = true)]
    strategy: Option<Strategy>,
    /// The fewest nodes in a single-type plan; above 1 it implies --strategy single-type
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u64).range(1..=MAX_PODS))]
    min_nodes: u64,
    /// Stop searching after this long and use the best plan so far: 30, 500ms or 2m
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = duration)]
    time_limit: Duration,
    /// What to print
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: PlanFormat,
    /// The ClusterQueue's name in --format kueue, and the start of its flavors' names
    #[arg(long, value_name = "NAME", default_value = "planned", value_parser = queue::queue_name)]
    queue_name: String,
    #[command(flatten)]
    supply: SupplyArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Strategy {
    /// Any mix of types
    Cheapest,
    /// One type, on which the largest limit fits too
    SingleType,
    /// An estimate of what Karpenter would launch
    Karpenter,
}

impl Strategy {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cheapest => "cheapest",
            Self::SingleType => "single-type",
            Self::Karpenter => "karpenter",
        }
    }
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum PlanFormat {
    /// Nodes, their use and cost, and the other strategies' costs
    Text,
    /// The same, with the pods on each node
    Json,
    /// ResourceFlavors and a ClusterQueue, for kubectl apply
    Kueue,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().or_else(|| Some(text.parse::<jiff::SignedDuration>().ok()?.as_secs_f64()));
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("write seconds, or a duration such as 500ms or 2m")
}

/// Everything that the formats show.
pub struct Proposal<'a> {
    pub strategy: Strategy,
    pub plan: &'a Plan,
    /// Every strategy's plan. Only `single-type` may have none.
    pub plans: &'a [(Strategy, Result<Plan, Error>)],
    pub lower_bound: f64,
    pub timed_out: bool,
    pub sets: &'a [IdenticalPods],
    pub candidates: &'a [NodeCandidate<'a>],
    pub unmodelled: Vec<String>,
}

/// The plan's nodes of one type.
pub struct Pool<'a> {
    pub node: &'a NodeCandidate<'a>,
    pub count: u64,
    pub requests: ResourceVector,
    pub room: ResourceVector,
}

impl Proposal<'_> {
    pub fn pools(&self) -> Vec<Pool<'_>> {
        let mut pools = BTreeMap::new();
        for group in &self.plan.groups {
            let node = &self.candidates[group.node_type];
            let pool = pools.entry(group.node_type).or_insert(Pool {
                node,
                count: 0,
                requests: ResourceVector::default(),
                room: ResourceVector::default(),
            });
            pool.count += group.count;
            pool.requests = pool.requests + group.requests(self.sets).times(group.count);
            pool.room = node.breakdown.room().times(pool.count);
        }
        pools.into_values().collect()
    }

    /// How far the cost is above the lower bound, as a share of the bound.
    pub fn gap(&self) -> f64 {
        (self.plan.cost / self.lower_bound - 1.0).max(0.0)
    }

    pub fn prices(&self) -> String {
        listed(self.pools().iter().map(|pool| pool.node.price_source).collect::<BTreeSet<_>>(), "and")
    }

    /// Why a single type has the size that it has, line by line.
    pub fn rationale(&self) -> Option<[(&'static str, ResourceVector); 8]> {
        let pool = self.pools().pop().filter(|_| self.strategy == Strategy::SingleType)?;
        let limits = self.sets.iter().map(|set| set.limit.zip(set.request, u64::max));
        let node = pool.node.breakdown;
        Some([
            ("total requests", pool.requests),
            ("largest limit", limits.fold(ResourceVector::default(), |most, limit| most.zip(limit, u64::max))),
            ("node size", node.size),
            ("kernel", node.kernel),
            ("reserved", node.reserved),
            ("eviction threshold", node.eviction),
            ("system use", node.system),
            ("left for workloads", node.room()),
        ])
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let started = Instant::now();
    let strategy = match args.strategy {
        None if args.min_nodes > 1 || args.supply.is_custom() => Strategy::SingleType,
        Some(other) if args.min_nodes > 1 && other != Strategy::SingleType => {
            bail!("--min-nodes applies only to --strategy single-type")
        }
        chosen => chosen.unwrap_or(Strategy::Cheapest),
    };
    let mut demands = demand::load(&args.input)?;
    if demands.pods.is_empty() {
        bail!(
            "the input has no pods to plan for; give workloads with replicas, a CSV file with the header \
             `name,cpu,memory,gpu,replicas`, or --cluster"
        );
    }
    let mut unmodelled = std::mem::take(&mut demands.unmodelled);
    matching::note_selectors(&demands, &mut unmodelled);
    let (catalog, clouds) = (demands.snapshot.catalog(), args.supply.named_clouds().or(demands.snapshot.clouds()));
    let baseline = args
        .baseline
        .as_ref()
        .map(|text| Baseline::parse(text, args.tolerance.as_deref(), catalog, clouds))
        .transpose()?;
    let mut supply = args.supply.load(&demands, baseline.as_ref())?;
    if supply.is_final {
        demands
            .daemons
            .iter()
            .for_each(|daemon| unmodelled.add("DaemonSets, as the amounts in --nodes are final", &daemon.name));
    }
    let unmodelled = unmodelled.sentences();
    unmodelled.iter().for_each(|constraint| say("note", format_args!("not modelled: {constraint}")));

    let (sets, types) = matching::prepare(&demands, &mut supply);
    let problem = match Problem::new(&sets, &types) {
        Err(Error::Misfits(misfits)) => {
            misfits.iter().for_each(|misfit| say("error", format_args!("no node fits: {misfit}")));
            if let Some(baseline) = baseline.filter(|_| !supply.is_final) {
                say("note", format_args!("only types that meet the baseline {baseline} were tried, for GPU pods too"));
            }
            return Ok(ExitCode::from(COULD_NOT_RUN));
        }
        problem => problem?,
    };
    let (single_type, karpenter) = (problem.single_type(args.min_nodes), problem.karpenter());
    let Cheapest { plan, lower_bound, interrupted } = search(&problem, started, args.time_limit)?;
    // Only a search that was cut short loses to one type.
    let cheapest = single_type.as_ref().ok().filter(|single| single.cost < plan.cost).cloned().unwrap_or(plan);
    let plans =
        [(Strategy::Cheapest, Ok(cheapest)), (Strategy::SingleType, single_type), (Strategy::Karpenter, karpenter)];
    let plan = plans[strategy as usize].1.as_ref().map_err(|error| anyhow!("{error}; try --strategy cheapest"))?;
    if interrupted {
        say("note", "the time limit ended the search early, so a cheaper plan may exist and another run may differ");
    }

    let candidates = &supply.candidates;
    let proposal = Proposal {
        strategy,
        plan,
        plans: &plans,
        lower_bound,
        timed_out: interrupted,
        sets: &sets,
        candidates,
        unmodelled,
    };
    for Pool { node, .. } in proposal.pools() {
        let shortfall = baseline.as_ref().filter(|_| supply.is_final).and_then(|baseline| match node.machine {
            Some(machine) => baseline.shortfall(machine),
            None => Some("meets no baseline until a MachineFamily or --catalog gives it a score".to_owned()),
        });
        if let Some(shortfall) = shortfall {
            say("warning", format_args!("the plan uses {} from --nodes, which {shortfall}", node.name));
        }
    }
    match args.format {
        PlanFormat::Text => output::print(|out| text::write(out, &proposal))?,
        PlanFormat::Json => output::print(|out| json::write(out, &proposal))?,
        PlanFormat::Kueue => {
            let queue = queue::PlannedQueue::new(&args.queue_name, &proposal, baseline, &demands)?;
            output::print(|out| queue.write(out, &proposal))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn search(problem: &Problem, started: Instant, limit: Duration) -> anyhow::Result<Cheapest> {
    const STEPS: u64 = 100;
    let bar = ProgressBar::new(STEPS)
        .with_style(ProgressStyle::with_template("searching {bar:30} {elapsed}, best so far {msg} an hour")?);
    let cheapest = problem.cheapest(EFFORT, &mut |Progress { done, cost }| {
        if started.elapsed() > QUIET {
            bar.set_message(dollars(cost));
            bar.set_position((done * STEPS as f64) as u64);
        }
        if started.elapsed() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    bar.finish_and_clear();
    Ok(cheapest?)
}
