//! The planner from YAML text to a proposal, in process.

use std::ops::ControlFlow;

use super::*;
use crate::input::{LoadOptions, Notice, Notices};

const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  template:
    spec:
      nodeSelector: {team: shop}
      containers: [{name: main, resources: {requests: {cpu: 1, memory: 1Gi}}}]
";

fn options(strategy: Strategy, family: &str) -> PlanOptions {
    let supply = SupplyOptions { families: vec![family.to_owned()], ..SupplyOptions::default() };
    PlanOptions { strategy, baseline: Some("c6i".to_owned()), supply, ..PlanOptions::default() }
}

fn solve<'a>(demands: &'a Demands, options: &'a PlanOptions, notices: &mut Notices) -> Result<Proposal<'a>, Error> {
    Planner::new(demands, options, notices)?.solve(&mut |_| ControlFlow::Continue(()), notices)
}

#[test]
fn yaml_becomes_nodes_quota_and_notes() {
    let mut notices = Notices::default();
    let demands = Demands::load(LoadOptions::of_text(WEB), &mut notices).unwrap();
    let options = options(Strategy::SingleType, "c6i.xlarge");
    let proposal = solve(&demands, &options, &mut notices).unwrap();
    let queue = PlannedQueue::new("shop", &proposal, &mut notices).unwrap();

    let flavors = Vec::from_iter(queue.flavors.iter().map(|flavor| (&*flavor.name, flavor.nodes, flavor.quota("cpu"))));
    assert_eq!(flavors, [("shop-c6i-xlarge", 1, "3920m".to_owned())]);
    assert_eq!(notices.0, [Notice::Note("the plan does not take account of the node label team (on web)".to_owned())]);
}

#[test]
fn only_the_chosen_strategy_needs_a_plan() {
    let notices = &mut Notices::default();
    let yaml = WEB.replace("requests:", "limits: {memory: 1Ti}, requests:");
    let demands = Demands::load(LoadOptions::of_text(&yaml), notices).unwrap();
    for strategy in [Strategy::Cheapest, Strategy::Karpenter] {
        assert_eq!(solve(&demands, &options(strategy, "c6i.large"), notices).unwrap().plan.nodes(), 3);
    }
    let single_type = options(Strategy::SingleType, "c6i.large");
    assert!(matches!(solve(&demands, &single_type, notices), Err(Error::StrategyFailed(_))));
}

#[test]
fn the_pods_of_one_daemon_set_take_their_room_once() {
    let pod = |name: &str| {
        let owners = "[{apiVersion: apps/v1, kind: DaemonSet, name: agent}]";
        let spec = "{containers: [{name: main}]}";
        format!("---\napiVersion: v1\nkind: Pod\nmetadata: {{name: {name}, ownerReferences: {owners}}}\nspec: {spec}\n")
    };
    let yaml = [WEB, &pod("agent-a"), &pod("agent-b")].concat();
    let demands = Demands::load(LoadOptions::of_text(&yaml), &mut Notices::default()).unwrap();
    assert_eq!([demands.pods.len(), demands.daemons.len()], [1, 1]);
}
