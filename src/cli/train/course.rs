//! One TrainStreamed call: its messages, its progress and its result.

use std::time::Instant;

use serde_json::json;

use super::{
    fit::{Fit, listed},
    split::Split,
};
use crate::{
    cli::{
        Result,
        args::Learning,
        console::{Progress, counted, printable, remark},
        epochs::{self, Measures, percent, rounded},
        remote::{Remote, describe, explain},
    },
    proto::v1 as pb,
};

/// About 1 MiB.
const VALUES_IN_MESSAGE: usize = 1 << 18;
/// How many epochs get a line of text.
const EPOCHS_SHOWN: u32 = 10;
/// The growth of the test loss, from its least, that is worth a note.
const OVERFITTED: f64 = 1.2;

pub struct Course {
    pub network: pb::Network,
    /// All but the samples.
    pub request: pb::TrainRequest,
    pub fit: Fit,
    pub split: Split,
    pub json: bool,
}

impl Course {
    /// Trains, counts the epochs in `finished`, and gives the summary to print.
    pub async fn take(self, remote: &Remote, finished: &mut u32) -> Result<String> {
        let (bar, started) = (Progress::start()?, Instant::now());
        if !self.json {
            bar.print(&self.introduction())?;
        }
        let Self { network, request, fit, split, json } = self;
        let (total, is_squared) = (request.epochs(), request.loss() != pb::Loss::CrossEntropy);
        let tests = split.test.len();
        let mut summary = json!({
            "network": network.network,
            "neurons": network.neurons,
            "synapses": network.synapses,
            "inputs": fit.samples.input_names,
            "targets": fit.samples.target_names,
            "classes": fit.samples.classes,
            "samples": split.training.len(),
            "test_samples": tests,
            "epochs": total,
        });
        let mut best = (f64::INFINITY, 0);
        let report = |epoch: &pb::TrainResponse| {
            *finished = epoch.epoch;
            if let Some(loss) = epoch.validation_loss.filter(|&loss| loss < best.0) {
                best = (loss, epoch.epoch);
            }
            let measures = Measures::of(epoch, "test");
            if json {
                bar.print(&measures.json(json!({"epoch": epoch.epoch})))
            } else if epoch.done || epoch.epoch.is_multiple_of(total.div_ceil(EPOCHS_SHOWN)) {
                bar.print(&format!("epoch {}: {measures}\n", epoch.epoch))
            } else {
                Ok(())
            }
        };
        let messages = tokio_stream::iter(messages(request, fit, split));
        let call = async {
            let replies = remote.client.networks().train_streamed(messages).await;
            epochs::follow(replies.map_err(explain)?.into_inner(), total, &bar, report).await
        };
        let last = call.await.map_err(|error| in_flags(&error.to_string()))?;
        let seconds = started.elapsed().as_secs_f64();
        drop(bar);
        // For classes the loss often grows while the accuracy holds.
        if last.validation_accuracy.is_none() && last.validation_loss() > best.0 * OVERFITTED {
            let (loss, epoch) = (rounded(best.0), best.1);
            let cure = "try fewer --epochs, or --weight-decay";
            remark("note", format!("the test loss was least, {loss}, after epoch {epoch}; {cure}"));
        }
        if json {
            summary["train_s"] = json!(seconds);
            return Ok(Measures::of(&last, "test").json(summary));
        }
        let tested = counted(tests, "sample");
        let verdict = match (last.validation_accuracy, last.validation_loss) {
            (Some(share), _) => format!("test accuracy {} on {tested}\n", percent(share)),
            (_, Some(loss)) if is_squared => {
                format!("test error {} (root mean square) on {tested}\n", rounded(loss.sqrt()))
            }
            (_, Some(loss)) => format!("test loss {} on {tested}\n", rounded(loss)),
            (None, None) => String::new(),
        };
        Ok(format!("trained {} in {seconds:.3} s\n{verdict}", counted(total, "epoch")))
    }

    fn introduction(&self) -> String {
        let samples = &self.fit.samples;
        let classes = match &samples.classes[..] {
            [] => String::new(),
            classes => format!(" ({})", listed(classes)),
        };
        let lesson = format!(
            "learning {}{classes} from {} of {}",
            listed(&samples.target_names),
            counted(samples.input_names.len(), "column"),
            counted(self.split.training.len(), "sample")
        );
        let (name, size) = (printable(&self.network.network), describe(&self.network));
        format!("{name}: {size}\n{}\n", printable(&lesson))
    }
}

/// The request with the first rows, then the other rows and then those of the test. Each is laid
/// out only when its turn comes, because one-hot targets can far outweigh the table.
fn messages(
    request: pb::TrainRequest,
    fit: Fit,
    split: Split,
) -> impl Iterator<Item = pb::TrainRequest> {
    let length = fit.samples.sequence_length;
    let most = (VALUES_IN_MESSAGE / fit.row_width()).max(1);
    let rows_of = move |sample: usize| sample * length..(sample + 1) * length;
    let mut training = split.training.into_iter().flat_map(rows_of).peekable();
    let mut test = split.test.into_iter().flat_map(rows_of).peekable();
    let mut first = Some(request);
    std::iter::from_fn(move || {
        let mut message = first.take().unwrap_or_default();
        if training.peek().is_some() {
            let pb::Validation { values, targets } = fit.lay_out(training.by_ref().take(most));
            message.rows = Some((values.len() / fit.samples.input_names.len()) as u32);
            (message.values, message.targets) = (values, targets);
        } else {
            test.peek()?;
            message.validation = Some(fit.lay_out(test.by_ref().take(most)));
        }
        Some(message)
    })
}

/// A refusal that starts with a field of the request, reworded to start with its flag.
fn in_flags(message: &str) -> String {
    let Some((field, cause)) = message.split_once(": ") else { return message.to_owned() };
    let cause = cause.replace("OPTIMIZER_SGD", "sgd").replace("clip_norm", "--clip-norm");
    match field.split('[').next() {
        Some("frozen") => format!("--freeze: {cause}"),
        Some(field) if Learning::FIELDS.contains(&field) => {
            format!("--{}: {cause}", field.replace('_', "-"))
        }
        _ => message.to_owned(),
    }
}
