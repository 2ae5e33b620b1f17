//! Generated clusters and workloads, played on a real Kueue and scheduler. `docs/conformance.md` is the manual.

mod case;
mod gates;
mod generate;
#[path = "../harness/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the end-to-end tests use the rest of the harness")]
mod harness;
mod play;
mod report;
mod stage;

use std::ops::Range;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Instant, SystemTime};

use clap::Parser;
use clap::builder::{FalseyValueParser, RangedU64ValueParser};

use self::generate::WORKLOADS_PER_CLUSTER;
use self::harness::kueue::Kueue;
use self::report::Case;
use self::stage::Stage;

#[derive(Parser)]
struct Settings {
    /// What the clusters and workloads are drawn from. The default is a fresh seed.
    #[arg(long, env = "SEED")]
    seed: Option<u64>,
    /// How many workloads to play.
    #[arg(long, env = "WORKLOADS", default_value_t = 300, value_parser = at_least_one())]
    workloads: usize,
    /// Play only the workload with this number, and write its file even if it passes.
    #[arg(long, env = "CASE", requires = "seed")]
    case: Option<usize>,
    /// How many control planes play at once.
    #[arg(long, env = "PLANES", default_value_t = 3, value_parser = at_least_one())]
    planes: usize,
    /// Rewrite the recording that the unit tests replay.
    #[arg(long, env = "RECORD", value_parser = FalseyValueParser::new())]
    record: bool,
}

fn at_least_one() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..)
}

/// The workloads to play, which the control planes take a cluster at a time.
struct Batch {
    seed: u64,
    numbers: Range<usize>,
    with_claims: bool,
    next_cluster: AtomicUsize,
    writes_every_case: bool,
}

fn main() -> ExitCode {
    let settings = Settings::parse();
    let kueue = match Kueue::find() {
        Ok(kueue) => kueue,
        Err(reason) => {
            eprintln!("{reason}\nThe conformance suite needs a real Kueue; docs/testing.md says how to provide one.");
            return ExitCode::FAILURE;
        }
    };
    let seed = settings.seed.unwrap_or_else(|| SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs());
    let numbers = settings.case.map_or(0..settings.workloads, |number| number..number + 1);
    let with_claims = kueue.counts_device_claims();
    let claims = if with_claims { "with" } else { "without" };
    let version = kueue.api_version();
    println!("SEED={seed}: playing {} workloads on Kueue's {version} API, {claims} device claims", numbers.len());

    let planes = settings.planes.min(numbers.len().div_ceil(WORKLOADS_PER_CLUSTER));
    let next_cluster = AtomicUsize::new(numbers.start / WORKLOADS_PER_CLUSTER);
    let batch = Batch { seed, numbers, with_claims, next_cluster, writes_every_case: settings.case.is_some() };
    let start = Instant::now();
    let mut cases: Vec<Case> = thread::scope(|scope| {
        let players: Vec<_> = (0..planes).map(|_| scope.spawn(|| batch.play_on(&Stage::start(&kueue)))).collect();
        players.into_iter().flat_map(|player| player.join().expect("a control plane broke down")).collect()
    });
    cases.sort_by_key(|case| case.number);

    println!("\nSEED={seed}: {} workloads in {} s", cases.len(), start.elapsed().as_secs());
    report::print_counts(&cases);
    if settings.record {
        report::record(&cases, seed, version);
    }
    if cases.iter().any(Case::is_failure) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

impl Batch {
    /// Plays one cluster after another until none is left.
    fn play_on(&self, stage: &Stage) -> Vec<Case> {
        let mut cases = Vec::new();
        loop {
            let index = self.next_cluster.fetch_add(1, Ordering::Relaxed);
            let first = index * WORKLOADS_PER_CLUSTER;
            if first >= self.numbers.end {
                return cases;
            }
            let (cluster, works) = generate::cluster_and_work(self.seed, index, self.with_claims);
            let start = Instant::now();
            stage.set_up(&cluster);
            for (number, work) in (first..).zip(works).filter(|(number, _)| self.numbers.contains(number)) {
                let case = Case { number, seen: play::play(stage, &cluster, &work), cluster: cluster.clone(), work };
                if case.is_failure() || self.writes_every_case {
                    println!("Case {number} {}: {}", case.outcome(), case.write(self.seed, stage.version).display());
                }
                cases.push(case);
                // Each such case has waited a minute, so a broken control plane would otherwise go on for hours.
                let unread = cases.iter().rev().take_while(|case| case.seen.is_err()).count();
                assert!(unread < 2, "two workloads in a row came to no result; their files say what was awaited");
            }
            stage.tear_down(&cluster);
            println!("Cluster {index} took {:.1} s.", start.elapsed().as_secs_f64());
        }
    }
}
