//! Turns pairs that come target by target into pairs by source.
//!
//! They go into buckets of neighbouring sources, and each bucket is then sorted within the cache.
//! A pair takes one word, and a bucket is freed before its synapses are made, so that building
//! needs little more memory than the result.

/// About the pairs that the second cache can sort.
const BUCKET_PAIRS: u64 = 1 << 16;
/// The ends of more buckets than this would not stay in cache while they are filled.
const MOST_BUCKETS: u64 = 256;

pub struct Regrouper {
    /// A pair is its member, above this many low bits of its row.
    low_bits: u32,
    buckets: Vec<Vec<u32>>,
}

impl Regrouper {
    /// For about `expected` pairs, whose rows are spread evenly.
    pub fn new(rows: u32, members: u32, expected: u64) -> Self {
        let wanted = (expected / BUCKET_PAIRS).clamp(1, MOST_BUCKETS) as u32;
        let span = rows.div_ceil(wanted).next_power_of_two();
        let low_bits = span.ilog2().min(members.max(1).leading_zeros());
        let mean = expected as f64 * f64::min(f64::from(1u32 << low_bits) / f64::from(rows), 1.0);
        let bucket = |_| Vec::with_capacity((mean + 5.0 * mean.sqrt()) as usize);
        Self { low_bits, buckets: (0..rows.div_ceil(1 << low_bits)).map(bucket).collect() }
    }

    /// Members come in ascending order.
    #[inline]
    pub fn add(&mut self, member: u32, rows: &[u32]) {
        let (high, mask) = (member << self.low_bits, (1 << self.low_bits) - 1);
        for &row in rows {
            self.buckets[(row >> self.low_bits) as usize].push(high | row & mask);
        }
    }

    /// Visits each row that has members, ascending, with its members, ascending.
    pub fn drain(self, mut visit: impl FnMut(u32, &[u32])) {
        let (mask, mut cursors, mut members) = ((1 << self.low_bits) - 1, Vec::new(), Vec::new());
        for (number, bucket) in (0..).zip(self.buckets).filter(|(_, bucket)| !bucket.is_empty()) {
            cursors.clear();
            cursors.resize(1 << self.low_bits, 0u32);
            bucket.iter().for_each(|pair| cursors[(pair & mask) as usize] += 1);
            let mut total = 0;
            for cursor in &mut cursors {
                total += std::mem::replace(cursor, total);
            }
            members.resize(bucket.len(), 0);
            for pair in bucket {
                let cursor = &mut cursors[(pair & mask) as usize];
                members[*cursor as usize] = pair >> self.low_bits;
                *cursor += 1;
            }
            let mut start = 0;
            for (row, &end) in (number << self.low_bits..).zip(&cursors) {
                if end > start {
                    visit(row, &members[start as usize..end as usize]);
                }
                start = end;
            }
        }
    }
}
