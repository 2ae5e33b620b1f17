//! A process's CPU time and memory, and what one review costs it.

use std::{collections::HashMap, ffi::OsString, fs, time::Instant};

use base64::prelude::*;
use serde_json::Value;

use crate::{client::Connection, fixtures::Review, harness::items, servers::Server};

const CONNECTIONS: usize = 8;
const ROUNDS: usize = 21;
/// Short, so that the rounds that are compared meet the same disturbances.
const ROUND_SECONDS: f64 = 0.1;

/// Counts a process's time on a CPU, in the kernel too.
pub struct CpuClock {
    pid: u32,
    start: HashMap<OsString, u64>,
}

impl CpuClock {
    pub fn start(pid: u32) -> Self {
        Self { pid, start: nanoseconds_by_thread(pid) }
    }

    pub fn micros(&self) -> f64 {
        let threads = nanoseconds_by_thread(self.pid);
        threads.iter().map(|(thread, now)| now - self.start.get(thread).unwrap_or(&0)).sum::<u64>() as f64 / 1e3
    }
}

/// Counts all the CPU time of a process. A thread that ends takes its figure with it, so the last one seen is kept.
pub struct CpuTotal {
    pid: u32,
    threads: HashMap<OsString, u64>,
}

impl CpuTotal {
    pub fn of(pid: u32) -> Self {
        Self { pid, threads: HashMap::new() }
    }

    pub fn seconds(&mut self) -> f64 {
        self.threads.extend(nanoseconds_by_thread(self.pid));
        self.threads.values().sum::<u64>() as f64 / 1e9
    }
}

/// The process's own total comes only in steps of 10 ms.
fn nanoseconds_by_thread(pid: u32) -> HashMap<OsString, u64> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten().filter_map(|thread| {
        let stat = fs::read_to_string(thread.path().join("schedstat")).ok()?;
        Some((thread.file_name(), stat.split(' ').next()?.parse().ok()?))
    });
    let threads: HashMap<_, _> = threads.collect();
    assert!(!threads.is_empty(), "the kernel gives no schedstat for process {pid}");
    threads
}

/// The most memory that a process has had resident. None once it has ended.
pub fn peak_mib(pid: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(kib.trim().parse::<f64>().ok()? / 1024.0)
}

pub fn percentile(samples: &[f64], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() * percent / 100]
}

pub fn median(samples: &[f64]) -> f64 {
    percentile(samples, 50)
}

/// The median of the ratios between samples that were taken side by side.
pub fn ratio(samples: &[f64], others: &[f64]) -> f64 {
    median(&samples.iter().zip(others).map(|(sample, other)| sample / other).collect::<Vec<_>>())
}

/// How many microseconds `work` takes by the wall clock.
pub fn timed<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e6
}

/// What a response says, whatever its uid and the order of its patch.
#[derive(Debug, PartialEq)]
pub struct Verdict {
    pub allowed: bool,
    pub warnings: Vec<Value>,
    pub patch: Vec<Value>,
}

impl Verdict {
    pub fn of(response: &str) -> Self {
        let response = &serde_json::from_str::<Value>(response).unwrap()["response"];
        let patch = response["patch"].as_str().map(|patch| BASE64_STANDARD.decode(patch).unwrap());
        let mut patch: Vec<Value> = patch.map(|patch| serde_json::from_slice(&patch).unwrap()).unwrap_or_default();
        patch.sort_by_key(|operation| operation["path"].to_string());
        Self { allowed: response["allowed"] == true, warnings: items(&response["warnings"]).to_vec(), patch }
    }
}

/// One review, sent to one server over and over with a new uid. Every answer must agree with the first.
pub struct Load<'a> {
    pid: u32,
    path: &'a str,
    review: &'a Review,
    connections: Vec<Connection>,
    first: String,
    sent: usize,
}

impl<'a> Load<'a> {
    pub fn new(server: &Server, review: &'a Review) -> Self {
        Self::at(server, review.path, review)
    }

    pub fn at(server: &Server, path: &'a str, review: &'a Review) -> Self {
        let mut connections: Vec<_> = (0..CONNECTIONS).map(|_| server.endpoint.connect().unwrap()).collect();
        let first = connections[0].call("POST", path, &review.body(&uid(0)));
        assert!(Verdict::of(&first).allowed, "the review was refused: {first}");
        Self { pid: server.process.id(), path, review, connections, first, sent: 0 }
    }

    /// Sends a review on each of `connections` at once, and waits for the answers.
    pub fn volley(&mut self, connections: usize) {
        let uids: Vec<_> = (1..=connections).map(|offset| uid(self.sent + offset)).collect();
        self.sent += connections;
        for (connection, uid) in self.connections.iter_mut().zip(&uids) {
            connection.send("POST", self.path, &self.review.body(uid));
        }
        for (connection, own) in self.connections.iter_mut().zip(&uids) {
            let answer = connection.receive();
            let (before, after) = answer.split_once(own).expect("an answer has the uid of its review");
            if !(self.first.starts_with(before) && self.first[before.len() + own.len()..] == *after) {
                assert_eq!(Verdict::of(&answer), Verdict::of(&self.first));
            }
        }
    }

    fn round(&mut self) -> f64 {
        let (clock, start, before) = (CpuClock::start(self.pid), Instant::now(), self.sent);
        while start.elapsed().as_secs_f64() < ROUND_SECONDS {
            self.volley(CONNECTIONS);
        }
        clock.micros() / (self.sent - before) as f64
    }
}

pub fn uid(number: usize) -> String {
    format!("00000000-0000-4000-8000-{number:012x}")
}

/// For each load, the server's microseconds of CPU for a review in each round. The loads take turns, after a warm-up.
pub fn costs<const N: usize>(mut loads: [Load<'_>; N]) -> [Vec<f64>; N] {
    let rounds: Vec<[f64; N]> = (0..=ROUNDS).map(|_| loads.each_mut().map(Load::round)).collect();
    std::array::from_fn(|load| rounds[1..].iter().map(|round| round[load]).collect())
}

/// The medians behind a ratio of costs.
pub fn against(micros: &[f64], others: &[f64]) -> String {
    format!("{:.1} µs against {:.1}", median(micros), median(others))
}
