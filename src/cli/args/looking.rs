//! The arguments of the commands that show a network.

use std::{path::PathBuf, time::Duration};

use clap::{Args, ValueEnum, builder::BoolishValueParser, value_parser};

use super::{Subject, Table};
use crate::{formats::text::finite, plot::Panel};

#[derive(Args)]
pub struct Plot {
    /// A spike file, or a network file (.yaml, .yml or .json) [default: the server's network]
    pub file: Option<PathBuf>,
    /// The file to write: .svg, or .dot for the graph alone [default: the input's name with .svg]
    #[arg(long, short, visible_alias = "out", env = "NEUROND_OUTPUT", value_name = "OUT.svg")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub drawing: Drawing,
    #[command(flatten, next_help_heading = "Without a file")]
    pub subject: Subject,
    #[command(flatten, next_help_heading = "For a spike file")]
    pub table: Table,
}

#[derive(Args)]
pub struct Drawing {
    /// The panels to draw, from the top [default: all that there are data for]
    #[arg(
        long,
        env = "NEUROND_PANELS",
        value_name = "PANEL,...",
        value_delimiter = ',',
        ignore_case = true
    )]
    pub panels: Vec<Panel>,
    /// What the graph's nodes are [default: neurons if they are few, or all of one group]
    #[arg(long, env = "NEUROND_DETAIL", ignore_case = true)]
    pub detail: Option<Detail>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Detail {
    Neurons,
    Groups,
}

#[derive(Args)]
pub struct Watch {
    /// The neurons to follow, such as exc or 'exc[0:100]' [default: each group]
    pub selectors: Vec<String>,
    /// The time between updates, on the wall clock
    #[arg(long, env = "NEUROND_INTERVAL", value_name = "SECONDS", default_value = "0.5", value_parser = interval)]
    pub interval: Duration,
    /// End after this many updates [default: at Ctrl-C]
    #[arg(long, env = "NEUROND_UPDATES", value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub updates: Option<u64>,
    /// Print a line of JSON for each update
    #[arg(long, env = "NEUROND_JSON", value_parser = BoolishValueParser::new())]
    pub json: bool,
    #[command(flatten)]
    pub subject: Subject,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let seconds = finite(text).ok().filter(|seconds| (0.05..=3600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds from 0.05 to 3600")
}
