//! Small checks and the wording that many errors share.

use super::limits::MAX_NAME_BYTES;
use crate::error::{Error, Kind, Result, nearest};
use crate::numeric::math;

/// The most characters of a user's text that an error repeats.
const QUOTED_CHARS: usize = 80;
/// The most names searched for a likely spelling, so that a refusal stays quick.
const SEARCHED_NAMES: usize = 5_000;
/// The most names that an error lists.
const LISTED_NAMES: usize = 32;

/// Checks the name of a network, group or node. It may be empty.
pub fn check_name(field: &str, name: &str) -> Result<()> {
    check_text(name, MAX_NAME_BYTES).map_err(|error| error.within(field))
}

pub(super) fn check_text(text: &str, max_bytes: usize) -> Result<()> {
    if text.len() > max_bytes {
        let length = text.len();
        return refuse(format!("{} has {length} bytes; use at most {max_bytes}", quote(text)));
    }
    if text.chars().any(char::is_control) {
        return refuse(format!("{} holds a control character; remove it", quote(text)));
    }
    Ok(())
}

/// An invalid value whose field the caller adds with [`Error::within`].
pub(super) fn refuse<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::invalid("", message))
}

/// Refuses an amount past one of the stated limits.
pub(super) fn at_most(field: &str, amount: u64, limit: u64, what: &str, cure: &str) -> Result<()> {
    if amount <= limit {
        return Ok(());
    }
    let message = format!("{amount} {what} exceed the limit of {limit}; {cure}");
    Err(Error::new(Kind::Exhausted, field, message))
}

/// Refuses values that are NaN or infinite.
pub(super) fn all_finite(field: &str, values: &[f32]) -> Result<()> {
    if math::all_finite(values) {
        return Ok(());
    }
    let at = values.iter().take_while(|value| value.is_finite()).count();
    let message = format!("{} is not allowed; give a finite 32-bit number", values[at]);
    Err(Error::invalid(format!("{field}[{at}]"), message))
}

/// A user's text, shortened and escaped.
pub(super) fn quote(text: &str) -> String {
    match text.char_indices().nth(QUOTED_CHARS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// A number in few characters, whatever its size.
pub(super) fn show(value: f64) -> String {
    if value == 0.0 || (1e-4..1e9).contains(&value.abs()) {
        format!("{value}")
    } else {
        format!("{value:e}")
    }
}

/// The cure for an unknown name: its likely spelling, else the choices if few, else `hint`.
pub(super) fn suggest<'a>(
    name: &str,
    choices: impl IntoIterator<Item = &'a str>,
    hint: &str,
) -> String {
    let choices: Vec<_> = choices.into_iter().take(SEARCHED_NAMES).collect();
    let short = choices.iter().copied().filter(|choice| choice.len() <= MAX_NAME_BYTES);
    match nearest(name, short) {
        Some(likely) => format!("did you mean {}?", quote(likely)),
        None if (1..=LISTED_NAMES).contains(&choices.len()) => {
            let quoted: Vec<_> = choices.into_iter().map(quote).collect();
            format!("choose from {}", quoted.join(", "))
        }
        None => hint.to_owned(),
    }
}
