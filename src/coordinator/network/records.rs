//! Turns a horizon's spikes and samples into one stream's records.

use std::ops::Range;

use super::clock::Outcome;
use crate::coordinator::outbox::Queue;
use crate::order::Spike;
use crate::plan::{Plan, Reading, Recording};
use crate::proto::v1 as pb;

/// Upper bounds on encoded sizes.
const TIME_BYTES: usize = 8;
const VALUE_BYTES: usize = 4;
const SPIKE_BYTES: usize = TIME_BYTES + 5;
const ENTRY_BYTES: usize = 32;

/// Adds a horizon to a stream whose probes are those from `first_probe` on.
pub fn write(
    queue: &mut Queue,
    recording: &Recording,
    plan: &Plan,
    outcome: &Outcome,
    first_probe: usize,
) {
    queue.time_ms = plan.time_ms(outcome.end);
    write_spikes(queue, recording, plan, &outcome.spikes);
    for (slot, (reading, interval)) in recording.samples.iter().enumerate() {
        let samples = samples_between(outcome.start, outcome.end, *interval);
        let len = reading.neurons.len() as usize;
        let mut rows = vec![0.0; samples.clone().count() * len];
        outcome.gather(first_probe + slot, len, &mut rows);
        for (sample, row) in samples.zip(rows.chunks_exact(len.max(1))) {
            write_sample(queue, slot, reading, plan.time_ms(sample * interval), row);
        }
    }
    queue.parcel();
}

/// Counts a horizon's records as missed.
pub fn miss(queue: &mut Queue, recording: &Recording, plan: &Plan, outcome: &Outcome) {
    let spikes = recorded(recording, &outcome.spikes).count() as u64;
    let values = sampled(recording, outcome.start, outcome.end, |len| len);
    let (from_ms, to_ms) = (plan.time_ms(outcome.start), plan.time_ms(outcome.end));
    // A gap comes before the records of its message.
    queue.seal_records();
    queue.time_ms = to_ms;
    let parcel = queue.parcel();
    if spikes + values > 0 {
        let gap = parcel.missed.get_or_insert(pb::Gap { from_ms, to_ms, spikes: 0, values: 0 });
        // A Reset may have turned the clock back within the gap.
        (gap.from_ms, gap.to_ms) = (gap.from_ms.min(from_ms), gap.to_ms.max(to_ms));
        gap.spikes += spikes;
        gap.values += values;
    }
}

/// The size of the samples taken while the clock goes from `start` to `end`.
pub fn sample_bytes(recording: &Recording, start: u64, end: u64) -> u64 {
    sampled(recording, start, end, |len| TIME_BYTES as u64 + len * VALUE_BYTES as u64)
}

/// Sums, over all samples, the `size` of one with that many values.
fn sampled(recording: &Recording, start: u64, end: u64, size: impl Fn(u64) -> u64) -> u64 {
    let sizes = recording.samples.iter().map(|(reading, interval)| {
        let samples = samples_between(start, end, *interval);
        (samples.end - samples.start).saturating_mul(size(reading.neurons.len().into()))
    });
    sizes.fold(0, u64::saturating_add)
}

/// The multiples of `interval` that the clock reaches, as factors.
fn samples_between(start: u64, end: u64, interval: u64) -> Range<u64> {
    start / interval + 1..(end / interval).saturating_add(1)
}

/// The spikes that a stream wants, each with the position of its group.
fn recorded<'a>(
    recording: &'a Recording,
    spikes: &'a [Spike],
) -> impl Iterator<Item = (usize, &'a Spike)> {
    let groups = &recording.spikes;
    let spikes = if groups.is_empty() { &[] } else { spikes };
    spikes.iter().filter_map(move |spike| {
        let slot = groups.partition_point(|group| group.first <= spike.neuron).checked_sub(1)?;
        groups[slot].neurons.contains(spike.neuron).then_some((slot, spike))
    })
}

fn write_spikes(queue: &mut Queue, recording: &Recording, plan: &Plan, spikes: &[Spike]) {
    let mut spikes = recorded(recording, spikes).peekable();
    while let Some(&(slot, &Spike { tick, .. })) = spikes.peek() {
        let (group, time_ms) = (&recording.spikes[slot], plan.time_ms(tick));
        let limit = queue.parcel_bytes;
        let parcel = queue.parcel_with_room(SPIKE_BYTES);
        let entry = parcel.spikes.entry(slot).or_insert_with(|| {
            parcel.bytes += ENTRY_BYTES + group.label.len();
            pb::Spikes { group: group.label.clone(), ..Default::default() }
        });
        while let Some((_, spike)) = spikes.next_if(|(it, spike)| *it == slot && spike.tick == tick)
        {
            entry.indices.push(spike.neuron - group.first);
            entry.times_ms.push(time_ms);
            parcel.bytes += SPIKE_BYTES;
            if parcel.bytes + SPIKE_BYTES > limit {
                break;
            }
        }
    }
}

fn write_sample(queue: &mut Queue, slot: usize, reading: &Reading, time_ms: f64, row: &[f32]) {
    let part_len = queue.parcel_bytes / VALUE_BYTES;
    for (index, part) in row.chunks(part_len).enumerate() {
        let bytes = TIME_BYTES + part.len() * VALUE_BYTES;
        // A sample's first part fills a message, so parts never share an entry.
        let parcel = queue.parcel_with_room(bytes);
        let entry = parcel.samples.entry(slot).or_insert_with(|| {
            parcel.bytes += ENTRY_BYTES + reading.label.len() + reading.variable.len();
            pb::Samples {
                neurons: reading.label.clone(),
                variable: reading.variable.clone(),
                offset: (index * part_len) as u32,
                ..Default::default()
            }
        });
        entry.times_ms.push(time_ms);
        entry.values.extend_from_slice(part);
        parcel.bytes += bytes;
    }
}
