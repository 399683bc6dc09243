//! The mean firing rate of each group over time.

use std::ops::Range;

use super::{
    axis::{Frame, Timeline, brief, polyline, round_step},
    spikes::{Population, Spikes},
    svg::{Svg, colour},
};

const HEIGHT: f64 = 150.0;
/// Fewer spikes in a bin would show mostly chance.
const SPIKES_IN_BIN: u64 = 40;
const FEWEST_BINS: u64 = 20;

/// Times, and the rate if any neuron was recorded then.
type Bin = (Range<f64>, Option<f64>);

pub fn draw(svg: &mut Svg, spikes: &Spikes, timeline: &Timeline<'_>) {
    let (span_ms, populations) = (&timeline.span_ms, spikes.populations());
    let bin_ms = bin_ms(spikes, span_ms);
    let mut notes = vec![format!("Means over bins of {} ms, from every spike.", brief(bin_ms, 3))];
    if populations.iter().any(|population| population.neurons.is_none()) {
        notes[0] += " A group's size is taken from its highest index.";
    }
    notes.extend(spikes.caveats());
    svg.open_panel("rates", "Population rates", &notes);
    svg.legend(populations.iter().enumerate().map(|(nth, it)| (&*it.name, colour(nth), "")));

    let rates = populations.iter().map(|it| rates_hz(it, spikes.bin_ms(), bin_ms, span_ms));
    let rates: Vec<_> = rates.collect();
    let highest = rates.iter().flatten().filter_map(|(_, rate)| *rate).fold(0.0, f64::max);
    let frame = Frame::draw(svg, timeline, HEIGHT, "rate (Hz)");
    let scale = frame.value_axis(svg, 0.0..if highest > 0.0 { highest } else { 1.0 });
    for (nth, (population, rates)) in populations.iter().zip(&rates).enumerate() {
        let stretch = |bins: &[Bin]| {
            let known = bins.iter().filter_map(|(bin, rate)| Some((bin, scale.at((*rate)?))));
            polyline(
                known.flat_map(|(bin, y)| [bin.start, bin.end].map(|ms| (frame.time.at(ms), y))),
            )
        };
        let line: String = rates.split(|(_, rate)| rate.is_none()).map(stretch).collect();
        svg.open("line", &population.name);
        svg.path(&line, colour(nth), 1.3, r#"stroke-opacity="0.85""#);
        svg.close();
    }
    svg.close();
}

/// A whole number of ticks, or the rates would ripple with the ticks in a bin.
fn bin_ms(spikes: &Spikes, span_ms: &Range<f64>) -> f64 {
    let filled = spikes.total / SPIKES_IN_BIN;
    // The gaps between a few spikes say little.
    let tick_ms = spikes.least_gap_ms.filter(|_| filled >= FEWEST_BINS).unwrap_or(spikes.tick_ms);
    let bins = filled.clamp(FEWEST_BINS, 250) as f64;
    let round_ms = round_step(((span_ms.end - span_ms.start) / bins).max(spikes.bin_ms()));
    if tick_ms > 0.0 { (round_ms / tick_ms - 1e-6).ceil().max(1.0) * tick_ms } else { round_ms }
}

/// The bins at the ends are cut to the span.
fn rates_hz(
    population: &Population,
    counted_ms: f64,
    bin_ms: f64,
    span_ms: &Range<f64>,
) -> Vec<Bin> {
    let first = (span_ms.start / bin_ms + 1e-6).floor();
    // A sliver at the end joins the bin before it, or its few spikes would make a false peak.
    let mut counts = vec![0; ((span_ms.end / bin_ms).round() - first).max(1.0) as usize];
    let last = counts.len() - 1;
    for (&end, count) in &population.bins {
        let bin = (end as f64 - 0.5) * counted_ms / bin_ms - first;
        counts[(bin as usize).min(last)] += count;
    }
    let rate = |(bin, &count): (usize, &u64)| {
        let start = (first + bin as f64) * bin_ms;
        let times =
            start.max(span_ms.start)..if bin == last { span_ms.end } else { start + bin_ms };
        let neuron_ms = population.neuron_ms(&times);
        (times, (neuron_ms > 0.0).then(|| count as f64 * 1000.0 / neuron_ms))
    };
    counts.iter().enumerate().map(rate).collect()
}
