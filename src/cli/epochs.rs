//! Follows a Train call, and words what it measures.

use std::fmt;

use serde_json::{Value, json};
use tonic::Streaming;

use super::{Result, console::Progress, remote::explain};
use crate::proto::v1 as pb;

/// Shows and visits each of `total` epochs, and gives the last.
pub async fn follow(
    mut replies: Streaming<pb::TrainResponse>,
    total: u32,
    bar: &Progress,
    mut visit: impl FnMut(&pb::TrainResponse) -> Result<()>,
) -> Result<pb::TrainResponse> {
    while let Some(reply) = replies.message().await.map_err(explain)? {
        let (epoch, loss) = (reply.epoch, rounded(reply.loss()));
        let fraction = f64::from(epoch) / f64::from(total);
        bar.show(fraction, format!("epoch {epoch} of {total}, loss {loss}"));
        visit(&reply)?;
        if reply.done {
            return Ok(reply);
        }
    }
    Err("the server ended the training before its last epoch".into())
}

/// Four significant digits, or nearly.
pub fn rounded(number: f64) -> String {
    match number.abs() {
        0.0 | 0.01..10.0 => format!("{number:.4}"),
        10.0..1e6 => format!("{number:.2}"),
        _ => format!("{number:.3e}"),
    }
}

pub fn percent(share: f64) -> String {
    // Rounding must not hide the last few mistakes.
    format!("{:.1}%", if share < 1.0 { (share * 100.0).min(99.9) } else { 100.0 })
}

/// An epoch's losses and accuracies.
pub struct Measures<'a> {
    epoch: &'a pb::TrainResponse,
    /// What the user calls the samples that are not learnt from.
    held_out: &'static str,
}

impl<'a> Measures<'a> {
    pub fn of(epoch: &'a pb::TrainResponse, held_out: &'static str) -> Self {
        Self { epoch, held_out }
    }

    /// A line of JSON: the object `fields`, with the measures added.
    pub fn json(&self, mut fields: Value) -> String {
        let Self { epoch, held_out } = self;
        fields["loss"] = json!(epoch.loss);
        fields["accuracy"] = json!(epoch.accuracy);
        fields[format!("{held_out}_loss")] = json!(epoch.validation_loss);
        fields[format!("{held_out}_accuracy")] = json!(epoch.validation_accuracy);
        format!("{fields}\n")
    }
}

impl fmt::Display for Measures<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { epoch, held_out } = self;
        write!(f, "loss {}", rounded(epoch.loss()))?;
        if let Some(accuracy) = epoch.accuracy {
            write!(f, ", accuracy {}", percent(accuracy))?;
        }
        if let Some(loss) = epoch.validation_loss {
            write!(f, ", {held_out} loss {}", rounded(loss))?;
        }
        if let Some(accuracy) = epoch.validation_accuracy {
            write!(f, ", {held_out} accuracy {}", percent(accuracy))?;
        }
        Ok(())
    }
}
