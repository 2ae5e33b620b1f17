//! The rows that need no API server.

use serde_json::{Value, json};

use crate::{
    fixtures::{self, BASELINE, FAMILY_LABEL, Review, TERMS, assert_real_verdicts, cluster},
    growth, hardware,
    harness::{Sandbox, builders::flavor, items},
    measured::{self, Run},
    meter::{Load, against, costs, median, ratio},
    servers::{Host, Server},
    table::Table,
};

pub fn reviews(table: &mut Table) {
    let host = Host::new();
    let (ours, floor) = (host.serving(&cluster(1000), &[]), host.floor());
    assert_real_verdicts(&ours);
    over_the_floor(table, "", [Review::queue(), Review::job()], &ours, &floor);
    let detail = format!("the floor has {:.1} MiB", floor.peak_mib());
    table.at_most("Peak memory with 1,000 queues, loading included", ours.peak_mib(), 30.0, " MiB", detail);

    for fleet in [hardware::gpus(), hardware::racks()] {
        let ours = host.serving(&fleet.cluster(1000), &[]);
        fleet.assert_real_verdicts(&ours);
        over_the_floor(table, fleet.setting, fleet.reviews(), &ours, &floor);
    }
}

fn over_the_floor(table: &mut Table, setting: &str, reviews: [Review; 2], ours: &Server, floor: &Server) {
    for review in reviews {
        let [cost, least] = costs([ours, floor].map(|server| Load::new(server, &review)));
        let measure = format!("CPU for `{}` of the {}{setting}, over the floor", review.path, review.name);
        table.at_most(&measure, ratio(&cost, &least), 2.5, "x", against(&cost, &least));
    }
}

pub fn scale(table: &mut Table) {
    let host = Host::new();
    let servers = [10_000, 1000].map(|queues| host.serving(&cluster(queues), &[]));
    servers.iter().for_each(assert_real_verdicts);
    for review in [Review::queue(), Review::job()] {
        let [large, small] = costs(servers.each_ref().map(|server| Load::new(server, &review)));
        let measure = format!("The {} among 10,000 queues, over 1,000", review.name);
        table.at_most(&measure, ratio(&large, &small), 1.2, "x", against(&large, &small));
    }
    table.report("Peak memory with 10,000 queues", format!("{:.1} MiB", servers[0].peak_mib()), String::new());
}

pub fn largest(table: &mut Table) {
    let host = Host::new();
    let [(largest, flavors), (tenth, _)] = [256, 26].map(fixtures::wide_queue);
    let server = host.serving(&(cluster(1000) + &fixtures::yaml(&flavors)), &[]);
    assert_real_verdicts(&server);
    let [large, small] = costs([&largest, &tenth].map(|review| Load::new(&server, review)));
    table.at_most("A queue of 256 flavors, over one of 26", ratio(&large, &small), 15.0, "x", against(&large, &small));
}

pub fn check(table: &mut Table) {
    const SIZES: [usize; 2] = [10_000, 1000];
    let sandbox = Sandbox::new();
    for queues in SIZES {
        sandbox.write(&format!("{queues}.yaml"), cluster(queues));
    }
    let runs = [(); 3].map(|()| SIZES.map(|queues| run_check(&sandbox, queues)));
    let seconds = median(&runs.each_ref().map(|[_, small]| small.cpu_seconds));
    table.at_most("`check` on 1,000 queues", seconds, 1.0, " s", String::new());
    growth::compare(table, "`check` on 10,000 queues, over 1,000", &runs);
}

fn run_check(sandbox: &Sandbox, queues: usize) -> Run {
    let run = measured::run(sandbox, &["check", &format!("{queues}.yaml")]);
    assert!(run.succeeded, "{}", run.stderr);
    let warned = run.stdout.matches("slower-fallback").count();
    assert!(warned >= queues, "only {warned} of {queues} queues got their warning");
    run
}

pub fn bytes(table: &mut Table) {
    let host = Host::new();
    let spot = || vec![flavor("spot", json!({"karpenter.sh/capacity-type": "spot"}))];
    let pool = |name: &str| {
        let mut pool = flavor(name, json!({"pool": name}));
        pool["metadata"]["annotations"] = json!({"flavorguard.dev/instance-families": name});
        pool
    };
    let families = ["m5", "c6i"].map(|name| flavor(name, json!({FAMILY_LABEL: name}))).into();
    for (platform, note, baseline, flavors) in [
        ("karpenter-aws", "", "c6i", families),
        ("eks-auto", "", "c6i", spot()),
        ("gke", "", "n2", vec![flavor("spot", json!({"cloud.google.com/gke-spot": "true"}))]),
        ("karpenter-azure", "", "Dads_v5", spot()),
        ("generic", ", families known", "c6i", ["m5", "c6i", "c7i"].map(pool).into()),
        ("generic", ", nothing known", "c6i", vec![flavor("any", json!({}))]),
    ] {
        let mut objects = fixtures::cluster_objects(1);
        objects.retain(|object| object["kind"] != "ResourceFlavor");
        objects.last_mut().unwrap()["spec"]["resourceGroups"] =
            json!([fixtures::resource_group(&["cpu", "memory"], &flavors)]);
        let server = host.serving(&fixtures::yaml(&[objects, flavors].concat()), &["--platform", platform]);
        let review = Review::job().edited(|job| job["metadata"]["annotations"][BASELINE] = baseline.into());
        let stored = review.patched_by(&server);

        let size = |value: &Value| value.to_string().len();
        let list = stored.pointer(&format!("{TERMS}/0/matchExpressions/0/values")).expect("the Job got no affinity");
        let record = size(&stored["metadata"]["annotations"]["flavorguard.dev/applied"]);
        table.report(
            &format!("Added to a Job on `{platform}`{note}"),
            format!("{} bytes", size(&stored) - size(review.object())),
            format!("{baseline}: {} names in {}, `applied` in {record}", items(list).len(), size(list)),
        );
    }
}
