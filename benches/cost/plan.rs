//! What `plan --cluster` costs when no two pods are alike, and whether it keeps to `--time-limit`.

use serde_json::{Value, json};

use crate::{
    growth,
    harness::{Sandbox, builders, items},
    measured::{self, Run, shrunk},
    stand_in::Lists,
    table::{Table, grouped},
};

/// Long enough to read the pods, and far too short for the whole search.
const LIMIT_SECONDS: f64 = 2.0;
/// How long a run may go on past its limit, to finish the plan that it has and print it.
const GRACE_SECONDS: f64 = 0.5;

pub fn cluster(table: &mut Table) {
    let (sandbox, sizes) = (Sandbox::new(), [20_000, 2000].map(shrunk));
    for pods in sizes {
        let mut lists = Lists::default();
        lists.extend((0..pods).map(pod));
        sandbox.write(&format!("kubeconfig-{pods}"), lists.serve());
    }
    // Each run takes seconds, so one is enough.
    let pair = sizes.map(|pods| {
        let (run, plan) = plan(&sandbox, pods, "cheapest", "1h");
        assert_eq!(plan["timed_out"], false);
        let [cheapest, karpenter] = ["cheapest", "karpenter"].map(|name| plan["strategies"][name].as_f64().unwrap());
        let is_optimal = plan["gap"].as_f64().unwrap() < 0.001;
        assert!(cheapest < karpenter || is_optimal, "the search found nothing cheaper than Karpenter's plan");
        run
    });
    let measure = format!("`plan --cluster` on {} distinct pods", grouped(sizes[0]));
    growth::compare(table, &format!("{measure}, over {}", grouped(sizes[1])), &[pair]);

    let limit = format!("{LIMIT_SECONDS}s");
    let seconds =
        ["cheapest", "single-type", "karpenter"].map(|name| plan(&sandbox, sizes[0], name, &limit).0.wall_seconds);
    let slowest = seconds.into_iter().fold(0.0, f64::max);
    let detail = "by the wall clock, the slowest of the three strategies".to_owned();
    table.at_most(
        &format!("{measure} with `--time-limit {limit}`"),
        slowest,
        LIMIT_SECONDS + GRACE_SECONDS,
        " s",
        detail,
    );
}

/// A running Pod of 0.1 to 4 CPUs and 128 MiB to 16 GiB. The steps and the ranges share no factor, so no two are alike.
fn pod(number: usize) -> Value {
    let (millicores, mib) = (100 + number * 7919 % 3901, 128 + number * 104_729 % 16_256);
    let spec = builders::pod_spec(json!({"cpu": format!("{millicores}m"), "memory": format!("{mib}Mi")}));
    let mut pod = builders::in_namespace(builders::object("v1", "Pod", &format!("pod-{number}"), spec), "default");
    pod["status"] = json!({"phase": "Running"});
    pod
}

/// Plans the cluster of this many pods, and fails unless the plan places them all at a cost that can be true.
fn plan(sandbox: &Sandbox, pods: usize, strategy: &str, limit: &str) -> (Run, Value) {
    let flags = format!("--kubeconfig=kubeconfig-{pods} --format=json --strategy={strategy} --time-limit={limit}");
    let run = measured::run(sandbox, &Vec::from_iter(["plan", "--cluster"].into_iter().chain(flags.split(' '))));
    assert!(run.succeeded, "plan {flags} failed: {}", run.stderr);
    let plan: Value = serde_json::from_str(&run.stdout).unwrap();
    let in_group = |group: &Value| {
        let on_each: u64 = group["pods"].as_object().unwrap().values().filter_map(Value::as_u64).sum();
        on_each * group["count"].as_u64().unwrap()
    };
    assert_eq!(items(&plan["nodes"]).iter().map(in_group).sum::<u64>(), pods as u64);
    let [bound, cost] = ["lower_bound", "cost_per_hour"].map(|field| plan[field].as_f64().unwrap());
    assert!(0.0 < bound && bound <= cost, "the plan costs {cost}, and its lower bound is {bound}");
    (run, plan)
}
