//! Where in a file a command comes from.

use std::sync::Arc;

/// The place to show when a server refuses a step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// An entry of a network file's `commands`, counted from 1.
    Listed { number: usize, line: usize },
    /// Rows of a table.
    Rows(Arc<Places>),
    /// A part of a model, such as "node `conv1` (Conv)".
    Part(String),
}

/// The line of each entry in a command's lists. Consecutive lines take no space.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Places {
    /// The file has no lines, so these count its rows.
    pub are_rows: bool,
    /// (entry, line) wherever the lines jump.
    jumps: Vec<(usize, usize)>,
    len: usize,
}

impl Places {
    pub fn push(&mut self, line: usize) {
        if self.jumps.last().is_none_or(|&(entry, first)| first + self.len - entry != line) {
            self.jumps.push((self.len, line));
        }
        self.len += 1;
    }

    fn get(&self, entry: usize) -> Option<usize> {
        let jumps = self.jumps.partition_point(|jump| jump.0 <= entry);
        let &(start, line) = self.jumps[..jumps].last().filter(|_| entry < self.len)?;
        Some(line + entry - start)
    }
}

impl Origin {
    /// Puts the place before a server's message. One that starts with a field such as
    /// `labels[7]: ` is about a single row.
    pub fn blame(&self, message: &str) -> String {
        let places = match self {
            Self::Listed { number, line } => {
                return format!("line {line}: step {number}: {message}");
            }
            Self::Part(part) => return format!("{part}: {message}"),
            Self::Rows(places) => places,
        };
        let unit = if places.are_rows { "row" } else { "line" };
        // A table has no Connect to edit.
        let message = &message.replace(
            "give this Connect a delay, such as delay_ticks: 1",
            "give one of these edges a delay above 0, or pass --delay-column none to make every \
             delay one tick",
        );
        let one_row = message.split_once("]: ").and_then(|(field, cause)| {
            let (list, entry) = field.split_once('[').filter(|(list, _)| !list.contains(' '))?;
            let place = places.get(entry.parse().ok()?)?;
            Some(format!("{unit} {place}: {}: {cause}", list.trim_end_matches(".list.values")))
        });
        one_row.unwrap_or_else(|| match places.get(0).zip(places.get(places.len.wrapping_sub(1))) {
            Some((only, _)) if places.len == 1 => format!("{unit} {only}: {message}"),
            Some((first, last)) => format!("{unit}s {first} to {last}: {message}"),
            None => message.to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_traced_to_its_line() {
        let mut places = Places::default();
        [2, 3, 3, 7, 8].into_iter().for_each(|line| places.push(line));
        let origin = Origin::Rows(places.into());
        for (entry, line) in [(0, 2), (1, 3), (2, 3), (4, 8)] {
            let blamed = origin.blame(&format!("labels[{entry}]: odd"));
            assert_eq!(blamed, format!("line {line}: labels: odd"));
        }
        assert_eq!(origin.blame("labels[5]: odd"), "lines 2 to 8: labels[5]: odd");
        assert_eq!(Origin::Rows(Arc::default()).blame("odd"), "odd");
    }
}
