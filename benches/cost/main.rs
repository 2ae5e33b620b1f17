//! What flavorguard costs, beside the least that any webhook can. `docs/performance.md` has the method and the figures.
//!
//! Arguments select groups of rows by name, and `--grow AXIS N` prints one of the grown clusters instead, for a
//! profiler. It reads `/proc`, so it runs on Linux only.

mod answers;
mod client;
mod fixtures;
mod floor;
mod grown;
mod growth;
mod hardware;
#[path = "../../e2e/harness/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod harness;
mod live;
mod measured;
mod meter;
mod offline;
mod plan;
mod pods;
mod servers;
mod stand_in;
mod table;

use std::{env, fs, process::ExitCode, thread};

use table::Table;

type Group = (&'static str, fn(&mut Table));

const GROUPS: [Group; 14] = [
    ("reviews", offline::reviews),
    ("kueue", live::kueue),
    ("scale", offline::scale),
    ("borrowing", growth::borrowing),
    ("largest", offline::largest),
    ("start", growth::start),
    ("watches", live::watches),
    ("pods", pods::memory),
    ("jobs", live::jobs),
    ("check", offline::check),
    ("axes", growth::axes),
    ("answers", answers::commands),
    ("plan", plan::cluster),
    ("bytes", offline::bytes),
];

fn main() -> ExitCode {
    // Cargo passes this flag to every benchmark.
    let args: Vec<String> = env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if let [mode, address] = &args[..]
        && mode == floor::MODE
    {
        floor::serve(address.parse().unwrap());
        return ExitCode::SUCCESS;
    }
    if let [mode, axis, size] = &args[..]
        && mode == "--grow"
    {
        let size = size.parse().ok().filter(|size| *size > 0).expect("the size must be a whole number above zero");
        print!("{}", harness::stream(&(grown::named(axis).grow)(size).objects));
        return ExitCode::SUCCESS;
    }
    let names = GROUPS.map(|(name, _)| name);
    if let Some(unknown) = args.iter().find(|arg| !names.contains(&arg.as_str())) {
        eprintln!("No rows are named {unknown}. Choose from: {}", names.join(" "));
        return ExitCode::from(2);
    }

    let (mut table, load_before) = (Table::default(), load());
    for (name, measure) in GROUPS.iter().filter(|(name, _)| args.is_empty() || args.iter().any(|arg| arg == name)) {
        eprintln!("Measuring: {name}");
        measure(&mut table);
    }
    let cores = thread::available_parallelism().unwrap();
    println!("\n{table}\n{cores} cores of {}; load average {load_before} before, {} after.", processor(), load());
    ExitCode::SUCCESS
}

fn load() -> String {
    fs::read_to_string("/proc/loadavg").expect("the benchmark needs Linux's /proc").split(' ').take(1).collect()
}

fn processor() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap();
    let model = info.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(": ")?.1));
    model.unwrap_or(env::consts::ARCH).to_owned()
}
