//! Standard output and standard error, safe against closed pipes and users' control characters.

use std::{
    fmt::Display,
    io::{self, Write},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};

use super::Result;

/// Writes to standard output. A reader that has gone, such as `head`, is no reason to stop work.
pub fn print(text: &str) -> Result<()> {
    offer(text).map(drop)
}

/// Writes to standard output, and tells whether it still has a reader.
pub fn offer(text: &str) -> Result<bool> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write to standard output: {error}").into())
        }
        written => Ok(written.is_ok()),
    }
}

/// Writes one line that holds users' text to standard output.
pub fn say(line: &str) -> Result<()> {
    print(&format!("{}\n", printable(line)))
}

/// Writes one line to standard error, such as `note: ...`.
pub fn remark(kind: &str, message: impl Display) {
    // There is nowhere left to report that this failed.
    writeln!(io::stderr(), "{kind}: {}", printable(&message.to_string())).ok();
}

/// A bar on standard error, if that is a terminal. It vanishes when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    /// The length of the bar, in its own units.
    const UNITS: f64 = 10_000.0;

    pub fn start() -> Result<Self> {
        let style = ProgressStyle::with_template("{elapsed:>4} [{bar:30}] {wide_msg}")?;
        let bar = ProgressBar::new(Self::UNITS as u64).with_style(style.progress_chars("=> "));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Ok(Self(bar))
    }

    pub fn is_hidden(&self) -> bool {
        self.0.is_hidden()
    }

    pub fn show(&self, fraction: f64, message: String) {
        if !self.is_hidden() {
            self.0.set_position((fraction * Self::UNITS) as u64);
            self.0.set_message(message);
        }
    }

    /// Writes to standard output, above the bar.
    pub fn print(&self, text: &str) -> Result<()> {
        if text.is_empty() { Ok(()) } else { self.0.suspend(|| print(text)) }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

/// Text that cannot move the cursor or recolour a terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// `1 node`, `2 nodes`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Aligns rows under their headings.
pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let rows = rows.map(|row| row.map(|cell| printable(&cell)));
    let rows: Vec<_> = std::iter::once(headings.map(str::to_owned)).chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells: Vec<_> =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
