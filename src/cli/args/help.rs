//! The list of commands in `neurond --help`, under headings, which clap has only for flags.

use clap::Command;

/// Each heading, and the first command under it.
const HEADINGS: [(&str, &str); 6] = [
    ("Servers", "serve"),
    ("Files", "run"),
    ("The five calls", "spawn"),
    ("Looking", "ps"),
    ("Keeping state", "save"),
    ("Other", "drain"),
];

/// `cli` with a help that lists its commands in the order of `declared`.
pub fn with_headings(cli: Command, declared: &Command) -> Command {
    let style = *cli.get_styles().get_header();
    let width = declared.get_subcommands().map(|it| it.get_name().len()).max().unwrap_or(0);
    let entry = |command: &Command| {
        let (name, about) = (command.get_name(), command.get_about().cloned().unwrap_or_default());
        let heading = HEADINGS.iter().find(|(_, first)| *first == name);
        let heading = heading.map(|(heading, _)| format!("\n{style}{heading}:{style:#}\n"));
        format!("{}  {name:width$}  {about}\n", heading.unwrap_or_default())
    };
    let commands: String = declared.get_subcommands().map(entry).collect();
    cli.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n{commands}\n{style}Options:{style:#}\n{{options}}\n"
    ))
}
