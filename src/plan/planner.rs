//! Runs every strategy on one set of pods and nodes, and picks the plan that was asked for.

use super::matching;
use super::packing::{self, Budget, Cheapest, EFFORT, GRACE, IdenticalPods, NodeType, Observer, Problem};
use super::supply::Supply;
use super::{Demands, Error, Proposal, SupplyOptions};
use crate::catalog::{Baseline, GpuBaseline};
use crate::input::Notices;

/// A way to choose nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Strategy {
    /// Any mix of types.
    #[default]
    Cheapest,
    /// One type, on which the largest limit fits too.
    SingleType,
    /// An estimate of what Karpenter would launch.
    Karpenter,
}

impl Strategy {
    /// Returns the `requested` strategy or, if there is none, the one that the other options imply.
    pub fn choose(requested: Option<Self>, min_nodes: u64, supply: &SupplyOptions) -> Result<Self, Error> {
        match requested {
            Some(Self::Cheapest | Self::Karpenter) if min_nodes > 1 => Err(Error::MinNodesNeedsSingleType),
            Some(requested) => Ok(requested),
            None if min_nodes > 1 || supply.custom_shapes.is_some() => Ok(Self::SingleType),
            None => Ok(Self::Cheapest),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Cheapest => "cheapest",
            Self::SingleType => "single-type",
            Self::Karpenter => "karpenter",
        }
    }
}

/// What to plan. The default is the cheapest mix of the catalog's ordinary machines.
#[derive(Default)]
pub struct PlanOptions {
    pub strategy: Strategy,
    /// The fewest nodes in a single-type plan.
    pub min_nodes: u64,
    /// The CPU baseline that every rented machine must meet, as the user wrote it.
    pub baseline: Option<String>,
    pub tolerance: Option<String>,
    /// The CPU features that every rented machine must have, as the user wrote them.
    pub features: Vec<String>,
    /// The GPU baseline for every pod that requests a GPU, as the user wrote it.
    pub gpu_baseline: Option<String>,
    pub gpu_tolerance: Option<String>,
    pub supply: SupplyOptions,
}

/// Pods and nodes that are ready to be packed.
///
/// Preparing is a step apart from solving, so that the caller can show its notices before a search of many seconds.
pub struct Planner<'a> {
    demands: &'a Demands,
    options: &'a PlanOptions,
    baseline: Option<Baseline>,
    gpu_baseline: Option<GpuBaseline>,
    supply: Supply<'a>,
    sets: Vec<IdenticalPods>,
    types: Vec<NodeType>,
    unmodelled: Vec<String>,
}

impl<'a> Planner<'a> {
    pub fn new(demands: &'a Demands, options: &'a PlanOptions, notices: &mut Notices) -> Result<Self, Error> {
        if demands.pods.is_empty() {
            return Err(Error::NoPods);
        }
        let snapshot = &demands.snapshot;
        let clouds = options.supply.named_clouds().or(snapshot.clouds());
        let (speed, tolerance) = (options.baseline.as_deref(), options.tolerance.as_deref());
        let baseline = Baseline::of_flags(speed, tolerance, &options.features, snapshot.catalog(), clouds)?;
        let read_gpus = |text: &str| GpuBaseline::parse(text, options.gpu_tolerance.as_deref());
        let gpu_baseline = options.gpu_baseline.as_deref().map(read_gpus).transpose()?;
        let mut supply = options.supply.load(demands, baseline.as_ref(), notices)?;
        supply.acceptable_gpus = gpu_baseline.as_ref().map(|baseline| baseline.filter().accepts);

        let mut unmodelled = demands.unmodelled.clone();
        matching::note_selectors(demands, &mut unmodelled);
        if supply.is_final {
            for daemon in &demands.daemons {
                unmodelled.add("DaemonSets, as the amounts in --nodes are final", &daemon.name);
            }
        } else {
            matching::reserve_for_daemons(demands, &mut supply);
        }
        let unmodelled = unmodelled.sentences();
        for constraint in &unmodelled {
            notices.note(format_args!("the plan does not take account of {constraint}"));
        }
        let (sets, types) = matching::packing_input(demands, &supply);
        Ok(Self { demands, options, baseline, gpu_baseline, supply, sets, types, unmodelled })
    }

    /// Plans with every strategy. `observer` is told how the work stands and may end it, whereupon each strategy
    /// finishes the plan that it has.
    pub fn solve(self, observer: Observer, notices: &mut Notices) -> Result<Proposal<'a>, Error> {
        let problem = Problem::new(&self.sets, &self.types).map_err(|error| self.explained(error))?;
        let mut budget = Budget::open_ended(GRACE, observer);
        let karpenter = problem.karpenter(&mut budget);
        let single_type = problem.single_type(self.options.min_nodes, &mut budget);
        let are_others_unfinished = budget.interrupted();
        let Cheapest { plan: searched, lower_bound, interrupted } = problem.cheapest(EFFORT, observer)?;
        let timed_out = interrupted || are_others_unfinished;
        // One type can beat the search only if the search was cut short, and so can Karpenter's plan.
        let rivals = single_type.iter().chain(karpenter.iter().filter(|_| timed_out));
        let cheapest = rivals.fold(&searched, |best, rival| if rival.cost < best.cost { rival } else { best }).clone();
        let strategy = self.options.strategy;
        let plan = match strategy {
            Strategy::Cheapest => cheapest.clone(),
            Strategy::SingleType => single_type.clone().map_err(Error::StrategyFailed)?,
            Strategy::Karpenter => karpenter.clone().map_err(Error::StrategyFailed)?,
        };
        if timed_out {
            notices.note(
                "the time limit ended the search early, so a cheaper plan may exist and another run may differ; \
                 raise --time-limit to let it finish",
            );
        }
        if are_others_unfinished {
            notices.note(
                "the time limit also cut short the single-type or the karpenter strategy, whose cost may therefore \
                 be too high",
            );
        }

        let proposal = Proposal {
            strategy,
            plan,
            plans: [
                (Strategy::Cheapest, Ok(cheapest)),
                (Strategy::SingleType, single_type),
                (Strategy::Karpenter, karpenter),
            ],
            lower_bound,
            timed_out,
            baseline: self.baseline,
            gpu_baseline: self.gpu_baseline,
            demands: self.demands,
            sets: self.sets,
            candidates: self.supply.candidates,
            unmodelled: self.unmodelled,
        };
        if self.supply.is_final {
            warn_of_nodes_below_baseline(&proposal, notices);
        }
        Ok(proposal)
    }

    /// Adds the baseline to the error for pods that fit nowhere, since it may have ruled out the types that they need.
    fn explained(&self, error: packing::Error) -> Error {
        let packing::Error::Misfits(misfits) = error else { return error.into() };
        let baseline = if self.supply.is_final { None } else { self.baseline.as_ref().map(Baseline::to_string) };
        Error::NoNodeFits { misfits, baseline }
    }
}

/// The user's own list of nodes is not filtered by the baseline, so a plan may use a node that does not meet it.
fn warn_of_nodes_below_baseline(proposal: &Proposal, notices: &mut Notices) {
    let Some(baseline) = &proposal.baseline else { return };
    for pool in proposal.pools() {
        let shortfall = match pool.node.machine {
            Some(machine) => baseline.shortfall(machine),
            None => Some("meets no baseline until a MachineFamily or --catalog describes it".to_owned()),
        };
        if let Some(shortfall) = shortfall {
            notices.warning(format_args!("the plan uses {} from --nodes, which {shortfall}", pool.node.name));
        }
    }
}
