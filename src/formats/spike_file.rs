//! Spikes as CSV: `time_ms,group,index`, in order of time, then creation.

use std::{borrow::Cow, cmp::Reverse, collections::BinaryHeap, fmt::Write as _, io};

use crate::proto::v1 as pb;

/// Writes spikes as they arrive, holding none back.
pub struct SpikeFile<W: io::Write> {
    csv: csv::Writer<W>,
}

impl<W: io::Write> SpikeFile<W> {
    pub fn new(out: W) -> io::Result<Self> {
        let mut csv = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(out);
        csv.write_record(["time_ms", "group", "index"])?;
        Ok(Self { csv })
    }

    /// Merges the groups of one message, each of which is in order already.
    pub fn write(&mut self, groups: &[pb::Spikes]) -> io::Result<()> {
        // Times are positive, so their bits sort as they do.
        let head = |group: usize, next: usize| {
            groups[group].times_ms.get(next).map(|time| Reverse((time.to_bits(), group, next)))
        };
        let mut heads: BinaryHeap<_> = (0..groups.len()).filter_map(|g| head(g, 0)).collect();
        let mut index_text = String::new();
        while let Some(Reverse((time, group, first))) = heads.pop() {
            let pb::Spikes { group: name, indices, times_ms } = &groups[group];
            let count = times_ms[first..].iter().take_while(|t| t.to_bits() == time).count();
            let (time, name) = (times_ms[first].to_string(), as_text(name));
            for index in indices.iter().skip(first).take(count) {
                index_text.clear();
                write!(index_text, "{index}").map_err(io::Error::other)?;
                self.csv.write_record([&time, &*name, &index_text])?;
            }
            heads.extend(head(group, first + count));
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.csv.flush()
    }
}

/// Keeps a spreadsheet from taking a name for a formula.
fn as_text(name: &str) -> Cow<'_, str> {
    if name.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{name}").into()
    } else {
        name.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_merge_by_time_and_names_stay_text() {
        let group = |name: &str, indices: &[u32], times_ms: &[f64]| pb::Spikes {
            group: name.into(),
            indices: indices.into(),
            times_ms: times_ms.into(),
        };
        let mut out = Vec::new();
        let mut file = SpikeFile::new(&mut out).unwrap();
        file.write(&[
            group("z\"", &[4, 5, 0], &[0.2, 0.2, 10.0]),
            group("=a", &[1, 2], &[0.1, 0.2]),
        ])
        .unwrap();
        drop(file);
        let expected = "time_ms,group,index\n0.1,'=a,1\n0.2,\"z\"\"\",4\n0.2,\"z\"\"\",5\n\
                        0.2,'=a,2\n10,\"z\"\"\",0\n";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
