//! What Kueue's scheduler would do with one workload if it looked at it now.
//!
//! ```text
//! ledger of quota in use -> a flavor for each pod set -> whom it may evict -> who comes before it
//! ```
//!
//! Which flavors a pod set may have is taken from its placement's outcomes, and only their quota is weighed here. This is
//! one step of the scheduler for one workload. It does not model fair sharing's shares or the room on a topology's nodes,
//! and callers say so where those apply.

mod assignment;
mod demand;
mod eviction;
mod holders;
mod line;

pub use assignment::{Assignment, Attempt, Choice, Mode, Need};
pub use demand::{Demand, GroupDemand, PodSetDemand, Rank};
pub use holders::Holder;

use crate::activity::{Activity, Coverage, KueueWorkload};
use crate::k8s::Quantity;
use crate::kueue::{FlavorResource, Ledger};
use crate::snapshot::Snapshot;
use holders::Holders;
use line::Lines;

/// The state of every queue, from which any number of workloads can be forecast, each as if it were the only new one.
pub struct Forecaster<'a> {
    cluster: &'a Snapshot,
    ledger: Ledger,
    /// The same quota with nothing in use.
    idle: Ledger,
    holders: Holders<'a>,
    lines: Lines<'a>,
}

pub struct Forecast<'a> {
    pub outlook: Outlook<'a>,
    pub assignment: Assignment,
}

#[derive(Debug)]
pub enum Outlook<'a> {
    /// There is room for the assignment now.
    Fits,
    /// There is room once these are evicted, and the queue's policy allows that.
    Evicts(Vec<&'a KueueWorkload>),
    /// There would be room, and Kueue keeps it for the first Workload of another StrictFIFO queue.
    KeptFor(&'a KueueWorkload),
    /// It has to wait for quota to be given back.
    NoRoom,
    /// There would be no room even if nothing else were running. The assignment is the one that fails then.
    TooLarge,
}

impl<'a> Forecaster<'a> {
    pub fn new(cluster: &'a Snapshot, activity: &'a Activity) -> Self {
        let idle = Ledger::new(cluster.queues(), cluster.quota_tree());
        let mut ledger = idle.clone();
        let mut holders = Holders::new(activity, &ledger, cluster);
        holders.all().iter().for_each(|holder| holder.charge(&mut ledger));
        if activity.workload_coverage != Coverage::Complete {
            charge_unseen_workloads(&mut ledger, cluster, activity);
        }
        holders.index(&ledger);
        Self { cluster, lines: Lines::new(activity, cluster), ledger, idle, holders }
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn forecast(&mut self, demand: &Demand) -> Forecast<'a> {
        let forecast = self.forecast_alone(demand);
        match forecast.outlook {
            Outlook::Fits => match self.claimant_of_room(demand, &forecast.assignment) {
                Some(first) => Forecast { outlook: Outlook::KeptFor(first), ..forecast },
                None => forecast,
            },
            Outlook::NoRoom => {
                let assignment = self.assign_when_idle(&demand.shrunk_by(demand.slack()));
                if assignment.mode() == Mode::Fits {
                    forecast
                } else {
                    Forecast { outlook: Outlook::TooLarge, assignment }
                }
            }
            _ => forecast,
        }
    }

    /// The forecast if no other Workload were waiting. A job that may start with fewer pods gets as many as there is
    /// room for.
    fn forecast_alone(&mut self, demand: &Demand) -> Forecast<'a> {
        let mut best = self.forecast_at_size(demand);
        if !matches!(best.outlook, Outlook::NoRoom) {
            return best;
        }
        let (mut too_few, mut enough) = (0, demand.slack() + 1);
        while enough - too_few > 1 {
            let dropped = too_few + (enough - too_few) / 2;
            let smaller = self.forecast_at_size(&demand.shrunk_by(dropped));
            let has_room = !matches!(smaller.outlook, Outlook::NoRoom);
            // If no size has room, the smallest tells how much more is needed.
            if has_room || matches!(best.outlook, Outlook::NoRoom) {
                best = smaller;
            }
            if has_room { enough = dropped } else { too_few = dropped }
        }
        best
    }

    fn forecast_at_size(&mut self, demand: &Demand) -> Forecast<'a> {
        let assignment = self.assign(demand);
        let outlook = match assignment.mode() {
            Mode::Fits => Outlook::Fits,
            Mode::NoFit => Outlook::NoRoom,
            Mode::NoVictims | Mode::Preempts | Mode::Reclaims => {
                let victims = self.victims(demand, &assignment.amounts(), &assignment.scarce());
                let victims =
                    victims.map(|victims| victims.into_iter().map(|index| self.holders.all()[index].workload));
                victims.map_or(Outlook::NoRoom, |victims| Outlook::Evicts(victims.collect()))
            }
        };
        Forecast { outlook, assignment }
    }
}

/// Charges what the queues' own status shows to be in use beyond the Workloads that could be read.
fn charge_unseen_workloads(ledger: &mut Ledger, cluster: &Snapshot, activity: &Activity) {
    for name in cluster.queues().map(|queue| &queue.metadata.name) {
        let Some((queue, status)) = ledger.queue(name).zip(activity.queue_use(name)) else { continue };
        for (flavor, resource, total) in status.reserved() {
            let key = FlavorResource::new(flavor, resource);
            ledger.charge(queue, &key, (total - ledger.used(queue, &key)).max(Quantity::ZERO));
        }
    }
}
