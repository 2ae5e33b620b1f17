//! The report as a page: the answer in a sentence, bars by queue and by machine, and the workloads that are below.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use super::Rows;
use crate::activity::{Activity, Coverage, KueueWorkload};
use crate::cli::columns::{self, BOLD, or_dash};
use crate::finding::ObjectRef;
use crate::k8s::Name;
use crate::standing::{Amount, Baselines, Id, Standing, Survey};
use crate::text::{counted, grouped, listed, printable};

const BAR_WIDTH: usize = 20;
/// The most shortfalls that are spelled out. The bars show the rest.
const MAX_SHORTFALLS: usize = 10;

pub fn write(
    out: &mut dyn Write,
    rows: &Rows<'_>,
    survey: &Survey,
    instead: Option<&Baselines>,
    activity: &Activity,
) -> io::Result<()> {
    if rows.is_empty() && activity.pod_coverage == Coverage::Forbidden {
        return writeln!(out, "{BOLD}No Pod and no admitted Workload could be read.{BOLD:#}");
    }
    let totals = Totals::of(rows.iter().map(|(key, amount)| (key.standing, *amount)));
    writeln!(out, "{BOLD}{}{BOLD:#}", printable(&headline(&totals, instead)))?;
    if rows.is_empty() {
        return Ok(());
    }
    let mut by_queue: BTreeMap<&Name, Totals> = BTreeMap::new();
    for (key, amount) in rows {
        by_queue.entry(key.queue).or_default().add(key.standing, *amount);
    }
    write_queues(out, rows, &by_queue)?;
    if by_queue.len() > 1 {
        write_machines(out, rows, totals.all())?;
    }
    write_shortfalls(out, survey, activity)
}

/// The amount of each standing.
#[derive(Default)]
struct Totals(BTreeMap<Standing, Amount>);

impl Totals {
    fn of(amounts: impl Iterator<Item = (Standing, Amount)>) -> Self {
        let mut totals = Self::default();
        amounts.for_each(|(standing, amount)| totals.add(standing, amount));
        totals
    }

    fn add(&mut self, standing: Standing, amount: Amount) {
        *self.0.entry(standing).or_default() += amount;
    }

    fn pods(&self, standing: Standing) -> u64 {
        self.0.get(&standing).map_or(0, |amount| amount.pods)
    }

    fn all(&self) -> u64 {
        self.0.values().map(|amount| amount.pods).sum()
    }
}

fn headline(totals: &Totals, instead: Option<&Baselines>) -> String {
    let (all, [below, unknown, meets, free]) = (totals.all(), Standing::ALL.map(|standing| totals.pods(standing)));
    let baseline =
        instead.map_or(format!("{} baseline", if below > 1 { "their" } else { "its" }), |Baselines { cpu, gpu }| {
            let cpu = cpu.sources.iter().map(|sourced| sourced.baseline.to_string());
            listed(cpu.chain(gpu.sources.iter().map(|(baseline, _)| baseline.to_string())), "or")
        });
    let verb = |pods: u64, one: &'static str, many: &'static str| if pods == 1 { one } else { many };
    let pods = counted(all, "pod");
    let first = if all == 0 {
        return "No pod of a queued workload is bound to a Node.".to_owned();
    } else if free == all {
        return format!("Queued workloads have {pods} running, and no baseline applies.");
    } else if below > 0 {
        let (count, share, run) = (grouped(below), percent(below, all), verb(below, "runs", "run"));
        format!("{count} of {pods} ({share}) {run} on hardware below {baseline}.")
    } else if unknown > 0 {
        format!("Of {pods}, none is known to run on hardware below {baseline}.")
    } else {
        format!("Of {pods}, none runs on hardware below {baseline}.")
    };
    let rest = [
        (meets, format!("{} it", verb(meets, "meets", "meet"))),
        (unknown, format!("{} on unknown hardware", verb(unknown, "runs", "run"))),
        (free, format!("{} no baseline", verb(free, "has", "have"))),
    ];
    let rest = rest.into_iter().filter(|(pods, _)| *pods > 0 && *pods < all);
    match listed(rest.map(|(pods, what)| format!("{} {what}", grouped(pods))), "and") {
        rest if rest.is_empty() => first,
        rest => format!("{first} {rest}."),
    }
}

/// A share that is neither nothing nor everything is never rounded to either.
fn percent(part: u64, whole: u64) -> String {
    match (part as f64 * 100.0 / whole as f64).round() {
        0.0 if part > 0 => "<1%".to_owned(),
        100.0 if part < whole => ">99%".to_owned(),
        share => format!("{share}%"),
    }
}

/// The queues with the most pods below a baseline come first.
fn write_queues(out: &mut dyn Write, rows: &Rows<'_>, by_queue: &BTreeMap<&Name, Totals>) -> io::Result<()> {
    let mut rows: Vec<_> = rows.iter().collect();
    rows.sort_by_key(|(key, amount)| {
        (Reverse(by_queue[key.queue].pods(Standing::Below)), key.queue, key.standing, Reverse(amount.pods))
    });
    let mut previous = None;
    let lines = rows.into_iter().map(|(key, amount)| {
        let queue = if previous.replace(key.queue) == Some(key.queue) { String::new() } else { key.queue.to_string() };
        let names = vec![queue, or_dash(key.flavor), or_dash(key.machine)];
        line(names, key.standing, *amount, by_queue[key.queue].all())
    });
    write_bars(out, &["QUEUE", "FLAVOR", "MACHINE"], "SHARE OF THE QUEUE'S PODS", lines.collect())
}

fn write_machines(out: &mut dyn Write, rows: &Rows<'_>, all: u64) -> io::Result<()> {
    let mut machines: BTreeMap<(Standing, Option<&Name>), Amount> = BTreeMap::new();
    for (key, amount) in rows {
        *machines.entry((key.standing, key.machine)).or_default() += *amount;
    }
    let mut machines: Vec<_> = machines.into_iter().collect();
    machines.sort_by_key(|((standing, _), amount)| (*standing, Reverse(amount.pods)));
    let lines = machines.into_iter().map(|((standing, name), amount)| line(vec![or_dash(name)], standing, amount, all));
    write_bars(out, &["MACHINE"], "SHARE OF ALL PODS", lines.collect())
}

/// The cells of one line: `names`, and then how much of the `whole` number of pods it has.
fn line(mut names: Vec<String>, standing: Standing, amount: Amount, whole: u64) -> (Standing, Vec<String>) {
    // The smallest share still gets one cell, or a few pods below the baseline would not be seen.
    let share = (amount.pods as f64 / whole as f64).max(1.0 / BAR_WIDTH as f64);
    let bar = format!("{} {:>4}", columns::bar(share, BAR_WIDTH), percent(amount.pods, whole));
    let milli = amount.cpu.milli();
    let cpu = if milli < 100_000 { (milli as f64 / 1000.0).to_string() } else { grouped(milli.unsigned_abs() / 1000) };
    names.extend([standing.name().to_owned(), grouped(amount.pods), cpu, bar]);
    (standing, names)
}

/// Writes a table whose bars have the colour of their line's standing.
fn write_bars(out: &mut dyn Write, names: &[&str], share: &str, lines: Vec<(Standing, Vec<String>)>) -> io::Result<()> {
    let (standings, cells): (Vec<_>, Vec<_>) = lines.into_iter().unzip();
    let mut table = Vec::new();
    columns::table(&mut table, &[names, &["STANDING", ">PODS", ">CPU", share]].concat(), cells)?;
    let table = String::from_utf8_lossy(&table);
    let mut lines = table.lines();
    writeln!(out, "\n{}", lines.next().unwrap_or_default())?;
    for (line, standing) in lines.zip(standings) {
        let style = match standing {
            Standing::Below => AnsiColor::Red.on_default(),
            Standing::Unknown => AnsiColor::Yellow.on_default(),
            Standing::Meets => AnsiColor::Green.on_default(),
            Standing::NoBaseline => Style::new(),
        };
        let (figures, bar) = line.split_at(line.trim_end_matches(|c| c != '█').trim_end_matches('█').len());
        writeln!(out, "{figures}{style}{bar}{style:#}")?;
    }
    Ok(())
}

/// Says why each machine is below a baseline, and names the workloads that have the most pods there.
fn write_shortfalls(out: &mut dyn Write, survey: &Survey, activity: &Activity) -> io::Result<()> {
    let mut by_reason: BTreeMap<&str, Vec<(Id, u32)>> = BTreeMap::new();
    for group in &survey.groups {
        if let Some(shortfall) = &group.shortfall {
            by_reason.entry(shortfall).or_default().extend(&group.members);
        }
    }
    let pods = |members: &[(Id, u32)]| members.iter().map(|(_, count)| u64::from(*count)).sum::<u64>();
    let mut reasons: Vec<_> =
        by_reason.into_iter().map(|(reason, members)| (pods(&members), reason, members)).collect();
    reasons.sort_by_key(|(pods, ..)| Reverse(*pods));
    let job_of = if reasons.is_empty() { HashMap::new() } else { jobs(activity) };
    for (pods, reason, members) in reasons.iter().take(MAX_SHORTFALLS) {
        let mut jobs: BTreeMap<&ObjectRef, u64> = BTreeMap::new();
        for (job, count) in members.iter().filter_map(|(id, count)| Some((job_of.get(id)?, *count))) {
            *jobs.entry(job).or_default() += u64::from(count);
        }
        let mut jobs: Vec<_> = jobs.into_iter().collect();
        jobs.sort_by_key(|(_, pods)| Reverse(*pods));
        let verb = if *pods == 1 { "is" } else { "are" };
        writeln!(out, "\n{} {verb} {}.", counted(*pods, "pod"), printable(reason))?;
        let jobs = listed(jobs.iter().map(|(job, pods)| format!("{job} ({})", counted(*pods, "pod"))), "and");
        writeln!(out, "  {}", printable(&jobs))?;
    }
    let unlisted: u64 = reasons.iter().skip(MAX_SHORTFALLS).map(|(pods, ..)| pods).sum();
    if unlisted > 0 {
        let pods = counted(unlisted, "more pod");
        writeln!(
            out,
            "\nThe bars also show {pods} below a baseline, not listed here. Add -n NAMESPACE to narrow the report."
        )?;
    }
    Ok(())
}

/// The object by which its author knows each Pod and each admitted pod set.
fn jobs(activity: &Activity) -> HashMap<Id, ObjectRef> {
    let mut jobs = HashMap::new();
    for pod in activity.pods() {
        let (kind, name) = pod.controller.as_ref().map_or(("Pod", &pod.name), |owner| (&owner.kind, &owner.name));
        let by_itself = || ObjectRef { kind: kind.into(), namespace: Some(pod.namespace.clone()), name: name.clone() };
        jobs.insert(Id::of_pod(pod), activity.workload_of_pod(pod).map_or_else(by_itself, KueueWorkload::job));
    }
    for workload in activity.workloads() {
        jobs.extend(workload.assignments.iter().map(|one| (Id::of_pod_set(workload, &one.pod_set), workload.job())));
    }
    jobs
}
