//! The rows that show whether ten times the cluster costs more than ten times as much.

use std::{collections::BTreeMap, env, thread, time::Duration};

use crate::{
    fixtures::{self, Review, assert_guarded},
    grown::{self, AXES, Axis, Grown},
    harness::{Sandbox, builders, eventually, stream},
    live::Cluster,
    measured::{self, Run, shrunk},
    meter::{CpuTotal, Load, against, costs, median, ratio},
    servers::{Host, Server},
    table::{Table, grouped},
};

/// The most that ten times the input may cost.
const IN_STEP: f64 = 12.0;

/// `check` along every axis, or along those that the variable `AXES` names.
pub fn axes(table: &mut Table) {
    let chosen: Vec<&Axis> = match env::var("AXES") {
        Ok(names) => names.split_whitespace().map(grown::named).collect(),
        Err(_) => AXES.iter().collect(),
    };
    let sandbox = Sandbox::new();
    for axis in chosen {
        let sizes = [10, 1].map(|times| times * shrunk(axis.size));
        let inputs = sizes.map(|size| {
            let (file, cluster) = (format!("{}-{size}.json", axis.name), (axis.grow)(size));
            sandbox.write(&file, stream(&cluster.objects));
            (file, cluster)
        });
        let runs = [(); 3].map(|()| inputs.each_ref().map(|(file, cluster)| check(&sandbox, file, cluster)));
        let measure = format!("`check` on {} `{}`, over {}", grouped(sizes[0]), axis.name, grouped(sizes[1]));
        compare(table, &measure, &runs);
    }
}

/// Adds the rows for the CPU time and the memory of a command. Each pair is a run on ten times the input, and one on
/// the input.
pub fn compare(table: &mut Table, measure: &str, pairs: &[[Run; 2]]) {
    let of = |figure: fn(&Run) -> f64| [0, 1].map(|size| Vec::from_iter(pairs.iter().map(|pair| figure(&pair[size]))));
    let [large, small] = of(|run| run.cpu_seconds);
    let detail = format!("{:.3} s against {:.3}", median(&large), median(&small));
    table.at_most(&format!("{measure}: time"), ratio(&large, &small), IN_STEP, "x", detail);
    let [large, small] = of(|run| run.peak_mib);
    let detail = format!("{:.1} MiB against {:.1}", median(&large), median(&small));
    table.at_most(&format!("{measure}: memory"), ratio(&large, &small), IN_STEP, "x", detail);
}

/// Checks a file, and fails unless it gets exactly the findings that `cluster` expects.
fn check(sandbox: &Sandbox, file: &str, cluster: &Grown) -> Run {
    let run = measured::run(sandbox, &["check", file]);
    let mut found = BTreeMap::new();
    for line in run.stdout.lines() {
        let heading = line.strip_prefix("warning[").or(line.strip_prefix("error["));
        if let Some((rule, _)) = heading.and_then(|rest| rest.split_once(']')) {
            *found.entry(rule).or_default() += 1;
        }
    }
    assert_eq!(found, BTreeMap::from_iter(cluster.findings.iter().copied()), "the findings for {file}; {}", run.stderr);
    run
}

/// The benchmark's Job, sent to the first queue of a grown cluster.
fn job_in_first_queue() -> Review {
    Review::job().edited(|job| *job = builders::queued(job.take(), "q0"))
}

pub fn borrowing(table: &mut Table) {
    let (host, review, sizes) = (Host::new(), job_in_first_queue(), [10_000, 1000].map(shrunk));
    let servers = sizes.map(|queues| host.serving(&fixtures::yaml(&grown::queues::borrowing(queues).objects), &[]));
    let oversized = review.edited(|job| {
        (job["spec"]["parallelism"], job["spec"]["completions"]) = (100_000.into(), 100_000.into());
    });
    for server in &servers {
        assert_guarded(&review.patched_by(server));
        let is_warned = |job: &Review| !server.verdict(&job.after_mutation_by(server)).warnings.is_empty();
        assert!(!is_warned(&review), "a Job that can borrow enough got a warning");
        assert!(is_warned(&oversized), "a Job larger than the cohort got no warning");
    }
    // The affinity is worked out in one review, and whether the quota could ever suffice in the other.
    let validation = review.after_mutation_by(&servers[0]);
    for review in [review, validation] {
        let [large, small] = costs(servers.each_ref().map(|server| Load::new(server, &review)));
        let [many, few] = sizes.map(grouped);
        let measure = format!("`{}` of the Job among {many} queues that only borrow, over {few}", review.path);
        table.at_most(&measure, ratio(&large, &small), 1.2, "x", against(&large, &small));
    }
}

/// The server's start on a real API server, beside NodePools.
pub fn start(table: &mut Table) {
    let (host, sizes) = (Host::new(), [200, 20].map(shrunk));
    let clusters = sizes.map(|pools| {
        let cluster = Cluster::empty();
        cluster.create(grown::queues::only_pools(pools).objects);
        // The audit's finding about this LocalQueue shows that it has run.
        cluster.create([builders::in_namespace(builders::local_queue("stray", "missing"), "default")]);
        cluster
    });
    let start = |cluster: &Cluster| {
        let server = host.watching(cluster.kubeconfig());
        let seconds = cpu_until_audited(&server);
        assert_guarded(&job_in_first_queue().patched_by(&server));
        seconds
    };
    let rounds = [(); 3].map(|()| clusters.each_ref().map(start));
    let [large, small] = [0, 1].map(|size| rounds.map(|round| round[size]));
    let measure = format!("CPU for the server's start, {} NodePools over {}", sizes[0], sizes[1]);
    let detail = format!("{:.3} s against {:.3}", median(&large), median(&small));
    table.at_most(&measure, ratio(&large, &small), IN_STEP, "x", detail);
}

/// All the seconds of CPU that a server has used by the time it has logged a finding of its audit and then fallen idle.
fn cpu_until_audited(server: &Server) -> f64 {
    const PAUSE: Duration = Duration::from_millis(250);
    const IDLE_SECONDS: f64 = 0.005;
    let mut total = CpuTotal::of(server.process.id());
    eventually("the first audit", || {
        let before = total.seconds();
        thread::sleep(PAUSE);
        let (has_reported, after) = (server.process.log().contains("finding appeared"), total.seconds());
        match (has_reported, after - before < IDLE_SECONDS) {
            (true, true) => Ok(after),
            (true, false) => Err("the server is still busy".to_owned()),
            (false, _) => Err("the server has logged no finding".to_owned()),
        }
    })
}
