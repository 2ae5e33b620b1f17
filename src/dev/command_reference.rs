//! Writes the command reference from the same definitions as `--help`.

use std::fmt::Write;

use clap::{Arg, Command, CommandFactory};

use crate::cli::Cli;

fn section(command: &mut Command, page: &mut String) {
    if !command.has_subcommands() {
        let name = command.get_bin_name().unwrap().trim_start_matches("flavorguard ").to_owned();
        let usage = command.render_usage().to_string().replace("Usage: ", "");
        let about = command.get_long_about().or(command.get_about()).unwrap().to_string();
        write!(page, "\n## `{name}`\n\n{}.\n\n```text\n{usage}\n```\n\n", about.trim_end_matches('.')).unwrap();
        page.push_str("| Argument | Meaning | Default |\n|---|---|---|\n");
        let mut arguments: Vec<_> =
            command.get_arguments().filter(|arg| arg.get_id() != "help" && !arg.is_hide_set()).collect();
        arguments.sort_by_key(|argument| !argument.is_positional());
        page.extend(arguments.into_iter().map(row));
    }
    command.get_subcommands_mut().filter(|inner| inner.get_name() != "help").for_each(|inner| section(inner, page));
}

fn row(argument: &Arg) -> String {
    let short = argument.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
    let mut meaning = argument.get_help().map(ToString::to_string).unwrap_or_default();
    let mut default = String::new();
    if argument.get_action().takes_values() {
        let values: Vec<_> =
            argument.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())).collect();
        if !values.is_empty() {
            write!(meaning, ". One of {}", values.join(", ")).unwrap();
        }
        let variable = argument.get_env().map(|name| format!("`${}`", name.display()));
        let values = argument.get_default_values().iter().map(|value| format!("`{}`", value.display()));
        default = variable.into_iter().chain(values).collect::<Vec<_>>().join(", else ");
    }
    format!("| `{short}{argument}` | {} | {default} |\n", meaning.replace('|', "\\|").replace('\n', " "))
}

#[test]
fn the_generated_command_reference_is_fresh() {
    let mut page = "<!-- Generated from the command-line definitions by `make generate`. -->\n\n# Commands\n\n\
                    The exit status is 0 if all is well, 1 if the cluster would refuse something in the input, and 2 if \
                    the command could not run.\n"
        .to_owned();
    let mut command = Cli::command();
    command.build();
    section(&mut command, &mut page);
    crate::dev::testing::assert_generated("docs/commands.md", &page);
}
