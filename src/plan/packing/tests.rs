//! The strategies against brute force, against each other, and against known costs.

use std::ops::ControlFlow;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// Enough for the small inputs here, and quick without optimisation.
const TEST_EFFORT: u64 = 2_000_000;

fn set(name: &str, [cpu, gib, gpus]: [u64; 3], count: u64) -> IdenticalPods {
    let request = ResourceVector::new(cpu, gib * GIB, gpus, 1);
    IdenticalPods {
        name: name.to_owned(),
        request,
        limit: ResourceVector::default(),
        count,
        excluded: FixedBitSet::new(),
    }
}

fn node(name: &str, [cpu, gib, gpus]: [u64; 3], price: f64) -> NodeType {
    NodeType {
        name: name.to_owned(),
        room: ResourceVector::new(cpu, gib * GIB, gpus, ResourceVector::NO_POD_LIMIT),
        price,
    }
}

fn single_type(problem: &Problem, min_nodes: u64) -> Result<Plan, Error> {
    problem.single_type(min_nodes, &mut Budget::open_ended(0, &mut |_| ControlFlow::Continue(())))
}

fn cheapest(problem: &Problem) -> Cheapest {
    problem.cheapest(TEST_EFFORT, &mut |_| ControlFlow::Continue(())).unwrap()
}

/// Random pods and nodes. The first node type is expensive and holds any pod, so that there is always a plan.
fn inputs(sets: usize, replicas: u64) -> impl Strategy<Value = (Vec<IdenticalPods>, Vec<NodeType>)> {
    let pods = (0..4000_u64, 0..8_u64, prop_oneof![3 => Just(0), 1 => 1..3_u64], 0..=replicas, 0..12_usize);
    let nodes = (1000..12_000_u64, 1..24_u64, 0..4_u64, prop_oneof![Just(u64::MAX), 1..6_u64], 1..300_u32);
    (prop::collection::vec(pods, 0..=sets), prop::collection::vec(nodes, 0..6)).prop_map(|(pods, nodes)| {
        let sets = pods.into_iter().map(|(cpu, gib, gpus, count, banned)| IdenticalPods {
            excluded: (1..6).contains(&banned).then_some(banned).into_iter().collect(),
            // Rounding makes some sets equal, so that they are merged and named apart again.
            ..set("pod", [cpu / 500 * 500, gib / 2 * 2, gpus], count)
        });
        let types = nodes.into_iter().map(|(cpu, gib, gpus, pods, cents)| NodeType {
            room: ResourceVector::new(cpu, gib * GIB, gpus, pods),
            ..node("node", [0; 3], f64::from(cents) / 100.0)
        });
        (sets.collect(), [node("large", [9000, 17, 2], 3.5)].into_iter().chain(types).collect())
    })
}

/// Checks a plan pod by pod, without the planner's own arithmetic.
fn assert_sound(plan: &Plan, sets: &[IdenticalPods], types: &[NodeType]) {
    let (mut placed, mut cost) = (vec![0; sets.len()], 0.0);
    for group in &plan.groups {
        for _ in 0..group.count {
            let mut free = types[group.node_type].room.0.map(i128::from);
            for &(set, each) in &group.pods {
                assert!(!sets[set].excluded.contains(group.node_type));
                (0..4).for_each(|resource| free[resource] -= i128::from(sets[set].request.0[resource] * each));
                placed[set] += each;
            }
            assert!(free.iter().all(|free| *free >= 0), "overfilled: {group:?}");
            cost += types[group.node_type].price;
        }
    }
    assert_eq!(placed, sets.iter().map(|set| set.count).collect::<Vec<_>>());
    assert!((cost - plan.cost).abs() < 1e-6);
}

/// The lowest cost over every way to split the pods among nodes.
fn optimum(sets: &[IdenticalPods], types: &[NodeType]) -> f64 {
    let pods: Vec<&IdenticalPods> = sets.iter().flat_map(|set| std::iter::repeat_n(set, set.count as usize)).collect();
    let one_node = |subset: usize| {
        let on_it = || pods.iter().enumerate().filter(|(pod, _)| subset >> pod & 1 == 1).map(|(_, pod)| pod);
        let fits = |(index, node): &(usize, &NodeType)| {
            node.room.holds(on_it().map(|pod| pod.request).sum()) && on_it().all(|pod| !pod.excluded.contains(*index))
        };
        types.iter().enumerate().filter(fits).map(|(_, node)| node.price).fold(f64::INFINITY, f64::min)
    };
    let mut best = vec![0.0];
    for all in 1..1_usize << pods.len() {
        let splits = (1..all).filter(|part| part & all == *part).map(|part| best[part] + best[all ^ part]);
        best.push(splits.fold(one_node(all), f64::min));
    }
    best[best.len() - 1]
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_pod_is_placed_once_and_no_node_is_overfilled((sets, types) in inputs(10, 30), min_nodes in 1..4_u64) {
        let problem = Problem::new(&sets, &types).unwrap();
        let (best, karpenter) = (cheapest(&problem), problem.karpenter_in_full().unwrap());
        let single = single_type(&problem, min_nodes).unwrap();
        for plan in [&best.plan, &single, &karpenter] {
            assert_sound(plan, &sets, &types);
            prop_assert!(best.lower_bound <= plan.cost);
        }
        prop_assert!(best.plan.cost <= karpenter.cost + 1e-9);
        prop_assert!(single.nodes() >= min_nodes);
        prop_assert!(single.groups.iter().all(|group| group.node_type == single.groups[0].node_type));
    }

    #[test]
    fn bound_and_cost_bracket_the_optimum((sets, types) in inputs(4, 2)) {
        let best = cheapest(&Problem::new(&sets, &types).unwrap());
        let optimum = optimum(&sets, &types);
        prop_assert!(best.lower_bound <= optimum, "{} > {optimum}", best.lower_bound);
        prop_assert!((best.plan.cost - optimum).abs() < 1e-9, "{} is not {optimum}", best.plan.cost);
    }

    #[test]
    fn the_heap_gives_the_plan_that_sorting_gives((sets, types) in inputs(10, 30)) {
        let problem = Problem::new(&sets, &types).unwrap();
        prop_assert_eq!(problem.karpenter_in_full().unwrap(), problem.karpenter_by_sorting().unwrap());
    }

    #[test]
    fn the_tree_finds_the_request_that_a_scan_finds(
        requests in prop::collection::vec([0..9_u64, 0..9, 0..2, 1..2], 0..40),
        rooms in prop::collection::vec([0..9_u64, 0..9, 0..2, 0..9], 60),
    ) {
        let mut left: Vec<_> = requests.into_iter().map(ResourceVector).enumerate().collect();
        let mut unplaced = unplaced::Unplaced::new(left.iter().map(|(_, request)| *request));
        for free in rooms.into_iter().map(ResourceVector) {
            let scanned = left.iter().position(|(_, request)| free.holds(*request)).map(|at| left.remove(at).0);
            prop_assert_eq!(unplaced.first_fitting(free), scanned);
            scanned.into_iter().for_each(|position| unplaced.remove(position));
        }
    }
}

fn varied(shapes: u64) -> (Vec<IdenticalPods>, Vec<NodeType>) {
    let sets = (0..shapes).map(|n| set("pod", [300 + n * 7919 % 6000, 1 + n % 13, 0], 1 + n % 5)).collect();
    (
        sets,
        vec![node("c", [15_890, 27, 0], 0.612), node("m", [31_850, 115, 0], 1.3824), node("r", [7910, 58, 0], 0.4536)],
    )
}

/// The name, the amounts and the last cell of each row of a file in `tests/data/packing`.
fn rows(csv: &str, pods: u64) -> impl Iterator<Item = (String, ResourceVector, f64)> {
    let amount = |cell: &str, unit: u64| {
        let mut suffixes = [("m", 1), ("Mi", MIB), ("Gi", GIB), ("", unit)].into_iter();
        suffixes.find_map(|(suffix, size)| Some(cell.strip_suffix(suffix)?.parse::<u64>().ok()? * size)).unwrap()
    };
    csv.lines().skip(1).map(move |line| {
        let cells: Vec<&str> = line.split(',').collect();
        let amounts = ResourceVector::new(amount(cells[1], 1000), amount(cells[2], 1), amount(cells[3], 1), pods);
        (cells[0].to_owned(), amounts, cells[4].parse().unwrap())
    })
}

#[test]
fn a_fiftieth_of_the_effort_comes_within_a_tenth_of_a_per_cent_on_a_real_trace() {
    const BEST_KNOWN: f64 = 786.0672;
    let sets = rows(include_str!("../../../tests/data/packing/openb-cpu.csv"), 1);
    let sets: Vec<_> =
        sets.map(|(name, request, count)| IdenticalPods { request, ..set(&name, [0; 3], count as u64) }).collect();
    let types = rows(include_str!("../../../tests/data/packing/nodes.csv"), ResourceVector::NO_POD_LIMIT);
    let types: Vec<_> = types.map(|(name, room, price)| NodeType { name, room, price }).collect();
    let best = Problem::new(&sets, &types).unwrap().cheapest(EFFORT / 50, &mut |_| ControlFlow::Continue(())).unwrap();
    assert_sound(&best.plan, &sets, &types);
    assert!(best.lower_bound <= BEST_KNOWN && best.plan.cost <= BEST_KNOWN * 1.001, "{}", best.plan.cost);
}

#[test]
fn equal_input_gives_an_equal_plan() {
    let (sets, types) = varied(20);
    let problem = Problem::new(&sets, &types).unwrap();
    assert_eq!(cheapest(&problem).plan, cheapest(&problem).plan);
}

#[test]
fn a_search_that_is_stopped_at_any_point_still_places_every_pod() {
    for (shapes, reports) in [(40, 0), (40, 1), (40, 4), (1100, 2)] {
        let (sets, types) = varied(shapes);
        let mut left = 0..reports;
        let mut observer = |_| left.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()));
        let best = Problem::new(&sets, &types).unwrap().cheapest(EFFORT, &mut observer).unwrap();
        assert!(best.interrupted && best.lower_bound > 0.0 && best.lower_bound <= best.plan.cost);
        assert_sound(&best.plan, &sets, &types);
    }
}

#[test]
fn single_type_tries_no_further_type_once_its_budget_is_ended() {
    // By their total the pods need six small nodes, so that type is tried first. But each fills one by itself.
    let (sets, types) =
        ([set("web", [600, 1, 0], 10)], [node("small", [1000, 8, 0], 1.0), node("large", [6000, 16, 0], 7.0)]);
    let problem = Problem::new(&sets, &types).unwrap();
    let plan_within = |grace| {
        let stop = &mut |_| ControlFlow::Break(());
        let mut budget = Budget::open_ended(grace, stop);
        let plan = problem.single_type(1, &mut budget).unwrap();
        assert_sound(&plan, &sets, &types);
        (plan.cost, budget.interrupted())
    };
    assert_eq!([plan_within(0), plan_within(GRACE)], [(10.0, true), (7.0, false)]);
}

#[test]
fn karpenter_goes_back_to_no_old_node_once_its_budget_is_ended() {
    // Each small pod would fit beside a large one, on one of the 100 nodes that those have opened.
    let (sets, types) =
        ([set("large", [600, 1, 0], 100), set("small", [400, 1, 0], 100)], [node("one", [1000, 8, 0], 1.0)]);
    let problem = Problem::new(&sets, &types).unwrap();
    let late = problem.karpenter(&mut Budget::open_ended(0, &mut |_| ControlFlow::Break(()))).unwrap();
    assert_sound(&late, &sets, &types);
    // The 16 newest nodes take one each, and the other 84 pods go in pairs.
    assert_eq!((problem.karpenter_in_full().unwrap().nodes(), late.nodes()), (100, 142));
}

#[test]
fn karpenter_does_not_offer_each_shape_to_each_node() {
    let (sets, types) = varied(4000);
    let stop = &mut |_| ControlFlow::Break(());
    // Offering 4,000 shapes to over a thousand nodes would take hundreds of millions of steps.
    let mut budget = Budget::open_ended(10_000_000, stop);
    let plan = Problem::new(&sets, &types).unwrap().karpenter(&mut budget).unwrap();
    assert!(plan.nodes() > 1000 && !budget.interrupted());
}

#[test]
fn karpenter_gives_the_same_plan_among_more_selectors_than_it_keeps_lines_for() {
    let types = Vec::from_iter((1..=8).map(|size| node("node", [4000 * size, 16 * size, 0], size as f64)));
    let (mut sets, _) = varied(300);
    for (number, set) in sets.iter_mut().enumerate() {
        // Every pod may use the largest type.
        set.excluded = (0..7).filter(|bit| (number >> bit) & 1 == 1).collect();
    }
    let problem = Problem::new(&sets, &types).unwrap();
    assert_eq!(problem.karpenter_in_full().unwrap(), problem.karpenter_by_sorting().unwrap());
}

#[test]
fn a_pod_that_fits_nowhere_is_named_with_the_resource() {
    let types = [node("wide", [64_000, 128, 0], 2.0), node("gpu", [8000, 32, 1], 1.0)];
    let picky = IdenticalPods { excluded: [0, 1].into_iter().collect(), ..set("picky", [1, 1, 0], 1) };
    let sets = [set("fine", [1000, 1, 0], 1), set("tall", [1000, 200, 0], 1), set("trainer", [16_000, 1, 1], 1), picky];
    let expected = "`trainer` needs 16 cpu, but the largest node of those that have room for its 1 gpu \
        has only 8 (gpu); \
        `tall` needs 200Gi memory, but the largest node has only 128Gi (wide); \
        `picky` has a node selector, an affinity or a baseline that no candidate node meets";
    assert_eq!(Problem::new(&sets, &types).err().unwrap().to_string(), expected);
}

#[test]
fn a_single_type_must_hold_the_largest_limit() {
    let types = [node("small", [2000, 4, 0], 1.0), node("large", [8000, 16, 0], 5.0)];
    let plan = |limit_gib| {
        let sets =
            [IdenticalPods { limit: ResourceVector::new(0, limit_gib * GIB, 0, 0), ..set("web", [1000, 1, 0], 4) }];
        single_type(&Problem::new(&sets, &types).unwrap(), 1).map(|plan| plan.cost).map_err(|error| error.to_string())
    };
    assert_eq!((plan(4), plan(5)), (Ok(2.0), Ok(5.0)));
    assert!(plan(17).unwrap_err().ends_with("memory limit (17Gi) of `web`"));
}

#[test]
fn custom_shapes_span_what_gke_sells() {
    let terms = custom::Terms {
        usd_per_vcpu_hour: 0.03,
        usd_per_gib_hour: 0.004,
        kernel_share: 0.05,
        system: ResourceVector::new(1000, 900 * MIB, 0, 0),
        reservations: allocatable::Reservations::Gke,
        max_pods: None,
    };
    let shapes: Vec<_> = custom::shapes(terms).collect();
    let names: Vec<&str> = shapes.iter().map(|(name, ..)| name.as_str()).collect();
    assert_eq!(names[..2], ["e2-custom-2-1024", "e2-custom-2-1280"]);
    assert_eq!(names[60..62], ["e2-custom-2-16384", "e2-custom-4-2048"]);
    assert_eq!(names.last(), Some(&"e2-custom-32-131072"));
    let (_, breakdown, price) = shapes.iter().find(|(name, ..)| name == "e2-custom-4-8192").unwrap();
    assert_eq!(breakdown.room(), ResourceVector::new(2920, (8192 - 410 - 1844 - 100 - 900) * MIB, 0, 110));
    assert!((price - 0.152).abs() < 1e-12);
}
