//! Saves and restores the spikes in flight.

use super::{Contents, Flight, SpikeSynapses};
use crate::order::{Learned, Signals, Spike, SpokenSpike, repeat_each_by_its_greatest_count};

impl SpikeSynapses {
    pub fn in_flight(&self) -> (Vec<Spike>, Vec<SpokenSpike>) {
        let mut counted = Vec::new();
        for calendar in &self.calendars {
            let departure = |(due, flight): (u64, &Flight)| {
                (Spike { tick: due - u64::from(flight.delay), neuron: flight.source }, flight.delay)
            };
            let mut flights: Vec<_> = calendar.events().map(departure).collect();
            flights.sort_unstable();
            counted.extend(flights.chunk_by(|a, b| a == b).map(|same| (same[0].0, same.len())));
        }
        (repeat_each_by_its_greatest_count(counted), self.spoken.clone())
    }

    pub fn restore_learned(&mut self, piece: &Learned) {
        self.plastic.restore(piece, |source, delay| {
            let row = self.rows.get(source);
            row.runs_of(delay, 0).find_map(|(_, run)| match row.contents(run) {
                Contents::Plastic { id, strand } if id == piece.connect => Some(strand),
                _ => None,
            })
        });
    }

    /// Keeps the births of synapses apart for the sources that have a spike on its way.
    pub fn expect_flights(&mut self, signals: &Signals, now: u64) {
        let spoken = signals.spoken_spikes.iter().map(|spike| spike.source);
        for source in signals.spikes.iter().map(|spike| spike.neuron).chain(spoken) {
            self.rows.expect_flight(source, now + 1);
        }
    }

    /// Files the arrivals that are still to come. `newest_before` gives the last Connect before a tick.
    pub fn restore_flights(
        &mut self,
        signals: &Signals,
        now: u64,
        newest_before: impl Fn(u64) -> u32,
    ) {
        for &spike in &signals.spikes {
            self.file_one(spike, newest_before(spike.tick), now + 1);
        }
        self.spoken.clone_from(&signals.spoken_spikes);
    }
}
