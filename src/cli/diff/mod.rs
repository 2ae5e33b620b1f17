//! `diff`: what applying some files would change.

mod json;
mod markdown;
mod text;

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;

use super::explain::flavors::OutcomeLine;
use super::input::InputArgs;
use super::{COULD_NOT_RUN, columns, output};
use crate::diff::{Context, Diff, Side};
use crate::finding::{Finding, ObjectRef};
use crate::input::{Input, Item, Purpose};
use crate::report::Entry;
use crate::text::listed;

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("against").args(["cluster", "before"]).required(true),
    mut_arg("paths", |paths| paths.required(true).help(
        "The files to apply: a YAML or JSON file, a folder of them, or - for standard input"
    )),
    mut_arg("cluster", |cluster| cluster.help("Compare with the live cluster")),
    mut_arg("namespace", |namespace| namespace.help(
        "The namespace for objects that do not name one, and the only namespace whose stored workloads are compared"
    )),
)]
pub struct Args {
    /// Compare with the objects in this file or folder, instead of with a cluster; may be repeated
    #[arg(long, value_name = "PATH")]
    before: Vec<PathBuf>,
    /// Treat the objects that are in --before and not in PATH as deleted, instead of as left in place
    #[arg(long, conflicts_with = "cluster")]
    prune: bool,
    /// How to print the changes
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A summary in Markdown, which can be posted on a pull request
    Text,
    /// One JSON object, with every queue, workload and finding that changes
    Json,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let load = |paths| args.input.load_for(Purpose::Answer, paths, &[]);
    let earlier = (!args.before.is_empty()).then(|| load(&args.before)).transpose()?;
    let mut input = load(&args.input.paths)?;
    // The difference made by some of the files would pass for that of all of them.
    if earlier.iter().chain([&input]).any(|input| !input.errors.is_empty()) {
        return Ok(ExitCode::from(COULD_NOT_RUN));
    }
    if let Some(earlier) = earlier.as_ref().filter(|_| !args.prune) {
        note_kept(earlier, &input);
        input.lay_over(earlier);
    }

    let (cluster_before, items_before, activity) = match &earlier {
        Some(earlier) => (&earlier.snapshot, &earlier.items, &earlier.activity),
        None => (input.live_snapshot.as_ref().unwrap_or(&input.snapshot), &input.stored_workloads, &input.activity),
    };
    let kept = items_before.iter().filter(|_| !args.prune);
    let before = Side::new(cluster_before, items_before);
    let after = Side::new(&input.snapshot, kept.chain(&input.items));
    let context =
        Context { activity, reason: |flavor, placed, catalog| OutcomeLine::new(flavor, placed, false, catalog).reason };
    let mut diff = Diff::between(&before, &after, context);

    let findings = std::mem::take(&mut diff.findings);
    let (new, cleared) = (located(findings.new, &after), located(findings.cleared, &before));
    output::print(|out| match args.format {
        Format::Text => text::write(&diff, &new, &cleared, out),
        Format::Json => columns::json(out, &json::Document::new(&diff, &new, &cleared)),
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Says that the objects which only the earlier files have are kept. With one file laid over a whole folder, that is
/// most of them and needs no saying, so the note comes only where the new files seem to be a later copy of the old.
fn note_kept(earlier: &Input, input: &Input) {
    let in_files: HashSet<&ObjectRef> = input.items.iter().map(|item| &item.object).collect();
    let (repeated, kept): (Vec<&Item>, Vec<&Item>) =
        earlier.items.iter().partition(|item| in_files.contains(&item.object));
    if !kept.is_empty() && kept.len() < repeated.len() {
        let objects = listed(kept.iter().map(|item| &item.object), "and");
        output::say(
            "note",
            format_args!(
                "only --before has {objects}. Applying the files would not delete anything; add --prune to see what deleting would do"
            ),
        );
    }
}

fn located(findings: Vec<Finding>, side: &Side<'_>) -> Vec<Entry> {
    let origin = |finding: &Finding| side.items.get(&finding.object).and_then(|item| item.origin.as_ref());
    Entry::locate(findings.into_iter().map(|finding| (origin(&finding), finding)).collect())
}

/// An object's name, after its namespace if it has one.
fn path_of(object: &ObjectRef) -> String {
    object
        .namespace
        .as_ref()
        .map_or_else(|| object.name.to_string(), |namespace| format!("{namespace}/{}", object.name))
}
