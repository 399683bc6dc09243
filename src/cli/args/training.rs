//! The arguments of `neurond train`.

use std::path::PathBuf;

use clap::{Args, ValueEnum, builder::BoolishValueParser, value_parser};

use super::{Cluster, Network, Table};
use crate::{
    formats::{samples::Task, table::Column},
    proto::v1 as pb,
};

#[derive(Args)]
pub struct Train {
    /// A table with one sample a row, such as a CSV file
    pub samples: PathBuf,
    #[command(flatten)]
    pub cluster: Cluster,
    /// Write the trained network to this file, for `neurond load`
    #[arg(long, env = "NEUROND_SAVE", value_name = "FILE")]
    pub save: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, env = "NEUROND_OVERWRITE", value_parser = BoolishValueParser::new())]
    pub overwrite: bool,
    /// Print JSON lines: one for each epoch, and then the summary
    #[arg(long, env = "NEUROND_JSON", value_parser = BoolishValueParser::new())]
    pub json: bool,
    #[command(flatten, next_help_heading = "The samples")]
    pub data: Data,
    #[command(flatten, next_help_heading = "What to train")]
    pub model: Model,
    #[command(flatten, next_help_heading = "How to learn")]
    pub learning: Learning,
    #[command(flatten, next_help_heading = "The network")]
    pub network: Network,
}

#[derive(Args)]
pub struct Data {
    /// The columns to predict: names, or numbers from 1 [default: `target`, `label`, `class` or `y`]
    #[arg(long, env = "NEUROND_TARGET", value_name = "COLUMN,...", value_delimiter = ',')]
    pub target: Vec<Column>,
    /// The columns to predict from [default: all others but ids]
    #[arg(long, env = "NEUROND_INPUT", value_name = "COLUMN,...", value_delimiter = ',')]
    pub input: Vec<Column>,
    /// Columns to leave out
    #[arg(long, env = "NEUROND_IGNORE_COLUMN", value_name = "COLUMN,...", value_delimiter = ',')]
    pub ignore_column: Vec<Column>,
    /// classify or regress [default: classify text, or a few whole numbers]
    #[arg(long, env = "NEUROND_TASK")]
    pub task: Option<Task>,
    /// Test on this table, which has the same columns
    #[arg(long, env = "NEUROND_TEST", value_name = "FILE", conflicts_with = "test_share")]
    pub test: Option<PathBuf>,
    /// Test on this share of the samples, and train on the rest [default: 0.2]
    #[arg(long, env = "NEUROND_TEST_SHARE", value_name = "SHARE", value_parser = share)]
    pub test_share: Option<f64>,
    /// The successive rows that make one sample, for a network with memory
    #[arg(long, env = "NEUROND_SEQUENCE_LENGTH", value_name = "ROWS", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    pub sequence_length: u32,
    #[command(flatten)]
    pub table: Table,
}

#[derive(Args)]
pub struct Model {
    /// Build a network with hidden layers of these sizes, or 0 for none [default: 64]
    #[arg(
        long,
        env = "NEUROND_HIDDEN",
        value_name = "N,...",
        value_delimiter = ',',
        conflicts_with = "file", value_parser = value_parser!(u32).range(..=1_000_000)
    )]
    pub hidden: Vec<u32>,
    /// Build the network from this network file
    #[arg(long, env = "NEUROND_FILE")]
    pub file: Option<PathBuf>,
    /// The neurons that take the input columns; may be repeated [default: input]
    #[arg(long, env = "NEUROND_INPUTS", value_name = "SELECTOR")]
    pub inputs: Vec<String>,
    /// The neurons that should give the targets; may be repeated [default: output]
    #[arg(long, env = "NEUROND_OUTPUTS", value_name = "SELECTOR")]
    pub outputs: Vec<String>,
    /// Leave the biases and incoming weights of these neurons alone; may be repeated
    #[arg(long, env = "NEUROND_FREEZE", value_name = "SELECTOR")]
    pub freeze: Vec<String>,
}

#[derive(Args)]
pub struct Learning {
    /// The passes over the samples [default: enough for 5,000 steps, from 10 to 1,000]
    #[arg(long, env = "NEUROND_EPOCHS", value_name = "N", value_parser = value_parser!(u32).range(1..))]
    epochs: Option<u32>,
    /// The samples in a step [default: 32, and 1 for the perceptron rule]
    #[arg(long, env = "NEUROND_BATCH", value_name = "N", value_parser = value_parser!(u32).range(1..))]
    batch: Option<u32>,
    /// The size of a step [default: 0.001 for adam, 0.01 for sgd, 0.1 for perceptron]
    #[arg(long, env = "NEUROND_LEARNING_RATE", value_name = "RATE")]
    learning_rate: Option<f64>,
    /// How gradients become steps [default: adam, and perceptron for `threshold` outputs]
    #[arg(long, env = "NEUROND_OPTIMIZER", ignore_case = true)]
    optimizer: Option<Optimizer>,
    /// What to make small [default: cross-entropy for classes on softmax or sigmoid, else mse]
    #[arg(long, env = "NEUROND_LOSS", ignore_case = true)]
    loss: Option<Loss>,
    /// For sgd: the share of the last step that is kept
    #[arg(long, env = "NEUROND_MOMENTUM", value_name = "SHARE", default_value_t = 0.0)]
    momentum: f64,
    /// Pulls weights towards 0
    #[arg(long, env = "NEUROND_WEIGHT_DECAY", value_name = "RATE", default_value_t = 0.0)]
    weight_decay: f64,
    /// Scales a longer gradient down to this length; 0 does not
    #[arg(long, env = "NEUROND_CLIP_NORM", value_name = "LENGTH", default_value_t = 0.0)]
    clip_norm: f64,
    /// The rows of a sequence through which a gradient goes back [default: 100]
    #[arg(long, env = "NEUROND_TRUNCATE", value_name = "ROWS", value_parser = value_parser!(u32).range(1..))]
    truncate: Option<u32>,
}

impl Learning {
    /// The fields of a Train that have a flag of the same name.
    pub const FIELDS: [&str; 12] = [
        "epochs",
        "batch",
        "learning_rate",
        "optimizer",
        "loss",
        "momentum",
        "weight_decay",
        "clip_norm",
        "truncate",
        "sequence_length",
        "inputs",
        "outputs",
    ];

    /// A request for this many samples, with `suited` as the loss unless a flag names one.
    pub fn request(&self, samples: usize, suited: pb::Loss) -> pb::TrainRequest {
        let steps_in_epoch = samples.div_ceil(self.batch.unwrap_or(32) as usize).max(1);
        let enough = 5_000_usize.div_ceil(steps_in_epoch).clamp(10, 1_000) as u32;
        let optimizer = match self.optimizer {
            Some(Optimizer::Adam) => pb::Optimizer::Adam,
            Some(Optimizer::Sgd) => pb::Optimizer::Sgd,
            Some(Optimizer::Perceptron) => pb::Optimizer::Perceptron,
            None => pb::Optimizer::Unspecified,
        };
        let loss = match self.loss {
            Some(Loss::Mse) => pb::Loss::MeanSquaredError,
            Some(Loss::CrossEntropy) => pb::Loss::CrossEntropy,
            None => suited,
        };
        pb::TrainRequest {
            epochs: Some(self.epochs.unwrap_or(enough)),
            batch: self.batch,
            learning_rate: self.learning_rate,
            optimizer: optimizer.into(),
            loss: loss.into(),
            momentum: self.momentum,
            weight_decay: self.weight_decay,
            clip_norm: self.clip_norm,
            truncate: self.truncate,
            ..Default::default()
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Optimizer {
    Adam,
    Sgd,
    Perceptron,
}

#[derive(Clone, Copy, ValueEnum)]
enum Loss {
    #[value(aliases = ["mean-squared-error", "mean_squared_error"])]
    Mse,
    #[value(alias = "cross_entropy")]
    CrossEntropy,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let share = text.parse().ok().filter(|share| (0.0..1.0).contains(share));
    share.ok_or("write a number from 0 to below 1, such as 0.2")
}
