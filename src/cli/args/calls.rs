//! The arguments of the five calls.
//!
//! A call's own flags have the call's name in their variables, so that what is exported for another
//! command, such as `NEUROND_MODEL` for `import`, cannot change it.

use std::ffi::OsString;

use clap::{Args, builder::BoolishValueParser};

use super::{Subject, parameter};
use crate::formats::text::finite;

#[derive(Args)]
pub struct Call {
    #[command(flatten)]
    pub subject: Subject,
    /// Print the reply as a line of JSON
    #[arg(long, env = "NEUROND_JSON", value_parser = BoolishValueParser::new())]
    pub json: bool,
}

#[derive(Args)]
pub struct Spawn {
    /// The group's name [default: none; selectors then take its UUID]
    pub name: Option<String>,
    /// The neurons' model [default: sigmoid]
    #[arg(long, env = "NEUROND_SPAWN_MODEL")]
    pub model: Option<String>,
    /// The number of neurons [default: the number of labels, or 1]
    #[arg(long, env = "NEUROND_SPAWN_COUNT", value_name = "N")]
    pub count: Option<u32>,
    /// A parameter or initial state of all the neurons; may be repeated
    #[arg(long, env = "NEUROND_SPAWN_PARAM", value_name = "NAME=VALUE", value_delimiter = ',', value_parser = parameter)]
    pub param: Vec<(String, f64)>,
    /// The external weights that `stimulate`'s values are multiplied by [default: 1]
    #[arg(long, env = "NEUROND_SPAWN_WEIGHTS", value_name = "W,...", value_delimiter = ',', allow_hyphen_values = true, value_parser = single)]
    pub weights: Vec<f32>,
    /// The external inputs of each neuron. Without --weights, their weights are drawn
    #[arg(long, env = "NEUROND_SPAWN_INPUTS", value_name = "N")]
    pub inputs: Option<u32>,
    /// A label for each neuron, for selectors such as worm/AVAL
    #[arg(long, env = "NEUROND_SPAWN_LABELS", value_name = "LABEL,...", value_delimiter = ',')]
    pub labels: Vec<String>,
    /// Pin the group to this node
    #[arg(long, env = "NEUROND_SPAWN_NODE", value_name = "NAME")]
    pub node: Option<String>,
    /// For level models: sum, product, max, min or mean of the synaptic inputs [default: sum]
    #[arg(long, env = "NEUROND_SPAWN_COMBINE", value_name = "WAY")]
    pub combine: Option<String>,
    /// For `leaky`: the level model that turns its state into its output [default: linear]
    #[arg(long, env = "NEUROND_SPAWN_ACTIVATION", value_name = "MODEL")]
    pub activation: Option<String>,
    #[command(flatten)]
    pub call: Call,
}

#[derive(Args)]
pub struct Connect {
    /// A selector of the sending neurons, such as n1, 'exc[0:100]' or worm/AVAL
    pub source: String,
    /// A selector of the receiving neurons
    pub target: String,
    /// The weight of every synapse [default: 0.5]
    #[arg(long, env = "NEUROND_CONNECT_WEIGHT", allow_hyphen_values = true, value_parser = finite)]
    pub weight: Option<f64>,
    /// A weight for each synapse, target by target
    #[arg(long, env = "NEUROND_CONNECT_WEIGHTS", value_name = "W,...", value_delimiter = ',', allow_hyphen_values = true, value_parser = finite, conflicts_with = "weight")]
    pub weights: Vec<f64>,
    /// The delay [default: 0 from a level neuron, and one tick from a spiking one]
    #[arg(long, env = "NEUROND_CONNECT_DELAY_MS", value_name = "MS", allow_hyphen_values = true, value_parser = finite)]
    pub delay_ms: Option<f64>,
    /// The delay, in ticks
    #[arg(
        long,
        env = "NEUROND_CONNECT_DELAY_TICKS",
        value_name = "N",
        conflicts_with = "delay_ms"
    )]
    pub delay_ticks: Option<u32>,
    /// Join no neuron to itself
    #[arg(long, env = "NEUROND_CONNECT_NO_SELF", value_parser = BoolishValueParser::new())]
    pub no_self: bool,
    #[command(flatten)]
    pub call: Call,
    #[command(flatten, next_help_heading = "The pairs to join (by default all)")]
    pub rule: Rule,
}

#[derive(Args)]
#[group(multiple = false)]
pub struct Rule {
    /// Each source to the target at the same position
    #[arg(long, env = "NEUROND_CONNECT_ONE_TO_ONE", value_parser = BoolishValueParser::new())]
    pub one_to_one: bool,
    /// Each pair with this probability
    #[arg(long, env = "NEUROND_CONNECT_PROBABILITY", value_name = "P", value_parser = finite)]
    pub probability: Option<f64>,
    /// This many random sources for each target
    #[arg(long, env = "NEUROND_CONNECT_IN_DEGREE", value_name = "N")]
    pub in_degree: Option<u32>,
    /// This many random targets for each source
    #[arg(long, env = "NEUROND_CONNECT_OUT_DEGREE", value_name = "N")]
    pub out_degree: Option<u32>,
    /// This many random pairs
    #[arg(long, env = "NEUROND_CONNECT_TOTAL", value_name = "N")]
    pub total: Option<u64>,
}

// Pass and Stimulate share these flags, so `name_feed_variables` names their variables.
#[derive(Args)]
pub struct Feed {
    /// A selector of the neurons, such as n1, 'exc[0:100]' or worm/AVAL
    pub neurons: String,
    /// Row after row, separated by spaces or commas. One neuron's values may serve all
    #[arg(required = true, value_delimiter = ',', value_parser = single)]
    pub values: Vec<f32>,
    /// Further neurons, whose values follow in each row; may be repeated
    #[arg(long, value_name = "SELECTOR")]
    pub also: Vec<String>,
    /// The outputs to print; may be repeated [default: the ends that the neurons reach]
    #[arg(long, value_name = "SELECTOR")]
    pub read: Vec<String>,
    /// The number of rows in the values [default: 1]
    #[arg(long, value_name = "N")]
    pub rows: Option<u32>,
    /// How long each row lasts; with 0 the values wait for the next tick [default: 1]
    #[arg(long, value_name = "N")]
    pub ticks: Option<u64>,
    /// How long each row lasts, in ms
    #[arg(long, value_name = "MS", value_parser = finite, conflicts_with = "ticks")]
    pub duration_ms: Option<f64>,
    #[command(flatten)]
    pub call: Call,
}

#[derive(Args)]
pub struct Stimulate {
    /// Speak for this neuron, on its synapses to the neurons
    #[arg(long, env = "NEUROND_STIMULATE_SOURCE", value_name = "SELECTOR")]
    pub source: Option<String>,
    #[command(flatten)]
    pub feed: Feed,
}

#[derive(Args)]
pub struct Terminate {
    /// Selectors of the neurons to remove
    #[arg(required = true)]
    pub neurons: Vec<String>,
    #[command(flatten)]
    pub call: Call,
}

/// Gives the flags of a [`Feed`] the variables of one call.
macro_rules! with_feed_variables {
    ($call:literal) => {
        |command: clap::Command| {
            command
                .mut_arg("also", |flag| flag.env(concat!("NEUROND_", $call, "_ALSO")))
                .mut_arg("read", |flag| flag.env(concat!("NEUROND_", $call, "_READ")))
                .mut_arg("rows", |flag| flag.env(concat!("NEUROND_", $call, "_ROWS")))
                .mut_arg("ticks", |flag| flag.env(concat!("NEUROND_", $call, "_TICKS")))
                .mut_arg("duration_ms", |flag| flag.env(concat!("NEUROND_", $call, "_DURATION_MS")))
        }
    };
}

pub fn name_feed_variables(cli: clap::Command) -> clap::Command {
    cli.mut_subcommand("pass", with_feed_variables!("PASS"))
        .mut_subcommand("stimulate", with_feed_variables!("STIMULATE"))
}

/// Pads the negative values of `pass` and `stimulate` with a space, which their parser trims. Clap
/// takes `-.5`, `-1e-3` and `-1,2` for flags, unless it is to take every later flag for a value.
pub fn shield_negative_values(
    words: impl Iterator<Item = OsString>,
) -> impl Iterator<Item = OsString> {
    words.scan(false, |takes_values, word| {
        *takes_values |= word == "pass" || word == "stimulate";
        let digits = word.to_str().and_then(|text| text.strip_prefix('-')).filter(|rest| {
            *takes_values && rest.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        });
        Some(digits.map(|digits| format!(" -{digits}").into()).unwrap_or(word))
    })
}

/// A number that stays finite as an `f32`.
fn single(text: &str) -> Result<f32, &'static str> {
    Some(finite(text)? as f32).filter(|it| it.is_finite()).ok_or("write a number below 3.4e38")
}
