//! `rules`: the rule reference, in the terminal and as the page in `docs/`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::anyhow;

use super::columns::{BOLD, table};
use super::output;
use crate::rules::{RULES, Rule, rule};
use crate::text::{closest, shortened};

#[derive(clap::Args)]
pub struct Args {
    /// The rule to explain, such as flavor-coupling; without it, list them all
    id: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Some(id) = args.id else {
        output::print(list)?;
        return Ok(ExitCode::SUCCESS);
    };
    let id = id.trim().to_lowercase();
    let rule = rule(&id).ok_or_else(|| {
        let help = closest(&id, RULES.iter().map(|rule| rule.id))
            .map_or("`flavorguard rules` lists them".to_owned(), |near| format!("did you mean {near}?"));
        anyhow!("`{}` is not a rule; {help}", shortened(&id, 60))
    })?;
    output::print(|out| manual(rule, out))?;
    Ok(ExitCode::SUCCESS)
}

fn groups() -> impl Iterator<Item = &'static [&'static Rule]> {
    RULES.chunk_by(|a, b| a.family == b.family)
}

fn default(rule: &Rule) -> String {
    format!("{}{}", rule.severity.name(), if rule.fixed { ", fixed" } else { "" })
}

fn list(out: &mut dyn Write) -> io::Result<()> {
    let rows = groups().flat_map(|rules| {
        let heading = vec![rules[0].family.title().to_owned()];
        let rows = rules.iter().map(|rule| vec![format!("  {}", rule.id), default(rule), rule.summary.to_owned()]);
        std::iter::once(heading).chain(rows)
    });
    table(out, &["RULE", "DEFAULT", "FINDS"], rows)?;
    writeln!(out, "\n`flavorguard rules ID` explains one. A FlavorPolicy can change any severity that is not fixed.")
}

fn manual(rule: &Rule, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{BOLD}{}{BOLD:#} ({})\n{}.\n", rule.id, default(rule), rule.summary)?;
    let mut in_example = false;
    for line in rule.docs.lines() {
        if line.starts_with("```") {
            in_example = !in_example;
        } else if in_example {
            writeln!(out, "    {line}")?;
        } else if let Some(heading) = line.strip_prefix("## ") {
            writeln!(out, "{BOLD}{heading}{BOLD:#}")?;
        } else {
            writeln!(out, "{line}")?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;
    use crate::dev::testing::assert_generated;

    const INTRODUCTION: &str = "\
<!-- Generated from src/rules by `UPDATE=1 cargo test generated`. -->

# Rules

A rule denies only where the harm is certain or an admin asked for it. Kueue itself refuses what the fixed rules find;
the severity of any other can be changed, as [policies.md](policies.md) describes. `flavorguard rules [ID]` prints this
page in a terminal.
";

    #[test]
    fn the_generated_reference_is_fresh() {
        let mut page = INTRODUCTION.to_owned() + "\n| Rule | Default | Finds |\n|---|---|---|\n";
        let mut manuals = String::new();
        for rules in groups() {
            writeln!(page, "| **{}** | | |", rules[0].family.title()).unwrap();
            for rule in rules {
                writeln!(page, "| [`{0}`](#{0}) | {1} | {2} |", rule.id, default(rule), rule.summary).unwrap();
                let docs = rule.docs.replace("\n## ", "\n### ");
                write!(manuals, "\n## {}\n\n{}. Default: {}.\n\n{docs}", rule.id, rule.summary, default(rule)).unwrap();
            }
        }
        assert_generated("docs/rules.md", &(page + &manuals));
    }

    #[test]
    fn the_list_and_a_manual_read_well() {
        let mut out = anstream::StripStream::new(Vec::new());
        list(&mut out).unwrap();
        manual(rule("quota-unit").unwrap(), &mut out).unwrap();
        insta::assert_snapshot!(String::from_utf8(out.into_inner()).unwrap());
    }

    #[test]
    fn an_unknown_rule_gets_the_nearest() {
        let error = run(Args { id: Some("flavour-overlap".to_owned()) }).unwrap_err();
        assert_eq!(error.to_string(), "`flavour-overlap` is not a rule; did you mean flavor-overlap?");
    }
}
