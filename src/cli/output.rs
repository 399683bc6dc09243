//! The values that steps and calls give, as lines of text or of JSON.

use std::ops::Range;

use serde::Serialize;
use serde_json::json;

use crate::{
    cli::{
        console::{counted, printable},
        epochs::Measures,
    },
    proto::v1 as pb,
};

/// Lines that wait to be printed.
pub struct Output {
    json: bool,
    pending: String,
}

#[derive(Serialize)]
struct Line<'a> {
    step: Option<usize>,
    time_ms: f64,
    outputs: Vec<Values<'a>>,
}

#[derive(Serialize)]
struct Values<'a> {
    neurons: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    variable: Option<&'a str>,
    /// Where in the selection the values start, if a sample came in parts.
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<u32>,
    values: &'a [f32],
}

/// Drops the noise that sums of times gather, as in 0.30000000000000004.
pub fn tidy(time_ms: f64) -> f64 {
    format!("{time_ms:.9}").parse().unwrap_or(time_ms)
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json, pending: String::new() }
    }

    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.pending)
    }

    /// The answer to a Pass, Stimulate or Read. As text it is one line for each row.
    pub fn rows(
        &mut self,
        step: Option<usize>,
        span_ms: Range<f64>,
        rows: u32,
        outputs: &[pb::Output],
    ) {
        let rows = if self.json { 1 } else { rows as usize };
        for row in (0..rows).filter(|_| !outputs.is_empty()) {
            let outputs = outputs.iter().map(|output| {
                let width = output.values.len() / rows;
                let values = &output.values[row * width..][..width];
                Values { neurons: &output.neurons, variable: None, offset: None, values }
            });
            let part = (row + 1) as f64 / rows as f64;
            self.line(
                step,
                tidy(span_ms.start + (span_ms.end - span_ms.start) * part),
                outputs.collect(),
            );
        }
    }

    /// One line for each sample.
    pub fn samples(&mut self, step: Option<usize>, samples: &pb::Samples) {
        let width = (samples.values.len() / samples.times_ms.len().max(1)).max(1);
        for (time_ms, values) in samples.times_ms.iter().zip(samples.values.chunks(width)) {
            let values = Values {
                neurons: &samples.neurons,
                variable: Some(&samples.variable),
                offset: Some(samples.offset).filter(|&offset| offset > 0),
                values,
            };
            self.line(step, *time_ms, vec![values]);
        }
    }

    /// The last epoch of a Train.
    pub fn trained(&mut self, step: Option<usize>, last: &pb::TrainResponse) {
        let (time_ms, measures) = (last.time_ms, Measures::of(last, "validation"));
        self.pending += &if self.json {
            measures.json(json!({"step": step, "time_ms": time_ms, "epochs": last.epoch}))
        } else {
            format!("{time_ms} ms  trained {}: {measures}\n", counted(last.epoch, "epoch"))
        };
    }

    fn line(&mut self, step: Option<usize>, time_ms: f64, outputs: Vec<Values<'_>>) {
        if self.json {
            let line = serde_json::to_string(&Line { step, time_ms, outputs });
            self.pending += &line.expect("plain values always serialise");
        } else {
            self.pending += &format!("{time_ms} ms");
            for Values { neurons, variable, offset, values } in outputs {
                self.pending += &format!("  {}", printable(neurons));
                self.pending.extend(variable.map(|variable| format!(" {}", printable(variable))));
                self.pending.extend(offset.map(|offset| format!(" from {offset}")));
                self.pending.push(':');
                self.pending.extend(values.iter().map(|value| match value.abs() {
                    0.0 | 1e-4..1e9 => format!(" {value}"),
                    _ => format!(" {value:e}"),
                }));
            }
        }
        self.pending.push('\n');
    }
}
