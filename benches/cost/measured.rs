//! The flavorguard binary that is measured, and what one run of a command costs.

use std::{
    env,
    fs::{self, File},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use crate::{
    harness::{FLAVORGUARD, Sandbox},
    meter::{CpuTotal, peak_mib},
};

/// The binary that Cargo has just built, unless the variable `BENCH_BIN` names another, such as an earlier release.
pub fn flavorguard() -> Command {
    match env::var_os("BENCH_BIN") {
        Some(path) => Command::new(fs::canonicalize(path).expect("BENCH_BIN must name a file")),
        None => Command::new(FLAVORGUARD),
    }
}

/// A size divided by the variable `SHRINK`, if that is set. It lets a row be tried on a binary that does not scale.
pub fn shrunk(size: usize) -> usize {
    let divisor = env::var("SHRINK").map_or(1, |text| text.parse().expect("SHRINK must be a whole number"));
    size.div_ceil(divisor)
}

pub struct Run {
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
    pub peak_mib: f64,
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command in the sandbox's folder, and looks at its CPU time and memory every millisecond until it ends.
pub fn run(sandbox: &Sandbox, args: &[&str]) -> Run {
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| sandbox.path(name));
    let mut command = flavorguard();
    command.args(args).current_dir(sandbox.path(""));
    command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
    let (started, mut child) = (Instant::now(), command.spawn().unwrap());
    let (mut cpu, mut peak) = (CpuTotal::of(child.id()), 0.0);
    while let Some(mib) = peak_mib(child.id()) {
        peak = mib;
        cpu.seconds();
        thread::sleep(Duration::from_millis(1));
    }
    // The main thread of a process that has ended keeps its figure until it is waited for.
    let cpu_seconds = cpu.seconds();
    let succeeded = child.wait().unwrap().success();
    let wall_seconds = started.elapsed().as_secs_f64();
    let [stdout, stderr] = [stdout, stderr].map(|path| fs::read_to_string(path).unwrap());
    Run { cpu_seconds, wall_seconds, peak_mib: peak, succeeded, stdout, stderr }
}
