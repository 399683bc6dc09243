//! The records of a Run or Watch, however they were cut into messages.

use std::collections::BTreeMap;

use neurond::proto::v1 as pb;

/// For each group its spikes as (time, index), and for each probe its values as (time, bits).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Records(BTreeMap<String, Vec<(f64, u32)>>);

impl Records {
    pub fn add(&mut self, spikes: &[pb::Spikes], samples: &[pb::Samples]) {
        for part in spikes {
            let events = part.times_ms.iter().copied().zip(part.indices.iter().copied());
            self.0.entry(part.group.clone()).or_default().extend(events);
        }
        for part in samples {
            let rows = part.values.chunks(part.values.len() / part.times_ms.len());
            let series = self.0.entry(format!("{} {}", part.neurons, part.variable)).or_default();
            for (&time_ms, row) in part.times_ms.iter().zip(rows) {
                series.extend(row.iter().map(|value| (time_ms, value.to_bits())));
            }
        }
    }

    pub fn len(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn series(&self, name: &str) -> &[(f64, u32)] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// Asserts that `parts` hold these records, in order and once each. Some may be missing between
    /// two parts, as those are that were on their way when a coordinator died, but nowhere else.
    #[track_caller]
    pub fn assert_told_by(&self, parts: &[Self], what: &str) {
        let last = parts.len() - 1;
        for name in self.0.keys().chain(parts.iter().flat_map(|part| part.0.keys())) {
            let mut rest = self.series(name);
            for (number, part) in parts.iter().map(|part| part.series(name)).enumerate() {
                let latest = rest.len().saturating_sub(part.len());
                let mut starts =
                    if number == last { latest } else { 0 }..=if number == 0 { 0 } else { latest };
                let Some(start) = starts.find(|&start| rest[start..].starts_with(part)) else {
                    let same = rest.iter().zip(part).take_while(|(a, b)| a == b).count();
                    panic!(
                        "{what:.600}: {name} differs in part {number} of 0..={last}, where {} \
                         records came of {} left; after {same}, expected {:?} and got {:?}",
                        part.len(),
                        rest.len(),
                        rest.get(same),
                        part.get(same)
                    );
                };
                rest = &rest[start + part.len()..];
            }
        }
    }
}
