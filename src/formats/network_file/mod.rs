//! Network files: the API's `NetworkFile` message, written as YAML or JSON.

mod schema;
#[cfg(test)]
mod tests;

use serde_saphyr::{Error as Yaml, MessageFormatter, UserMessageFormatter};

use super::{
    Error, Result, Step,
    text::{excerpt, lines},
};
use crate::proto::v1 as pb;

/// The largest network file.
pub const MAX_BYTES: u64 = 256 << 20;
/// The deepest nesting. The schema itself needs about ten levels.
const MAX_DEPTH: usize = 32;
/// The values that aliases may repeat, plus one for each byte of the file, so that the time to read
/// or refuse a file follows its size.
const MAX_REPEATED_VALUES: usize = 250_000;
/// The text that aliases may repeat.
const MAX_REPEATED_BYTES: usize = 64 << 20;

/// A network to create, and the steps to take in it.
#[derive(Clone, Debug, PartialEq)]
pub struct NetworkFile {
    pub settings: pb::CreateNetworkRequest,
    pub steps: Vec<Step>,
}

/// Parses YAML, and so JSON too.
pub fn parse(text: &str) -> Result<NetworkFile> {
    check_opening(text)?;
    // What is written out is bounded by the file's size; only what aliases add needs a limit.
    let repeats = MAX_REPEATED_VALUES + text.len();
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        alias_limits: serde_saphyr::alias_limits! {
            max_total_replayed_events: repeats,
        },
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_aliases: usize::MAX,
            max_merge_keys: usize::MAX,
            max_recorded_anchor_events: repeats,
            max_total_scalar_bytes: 2 * text.len() + MAX_REPEATED_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    };
    let file = serde_saphyr::with_deserializer_from_str_with_options(text, options, |yaml| {
        schema::network_file(yaml)
    })
    .map_err(|error| explain(text, &error))?;
    if file.steps.is_empty() {
        return Err(Error::whole("the file has no steps; list them under `commands:`"));
    }
    Ok(file)
}

/// YAML would blame a title on the line after it.
fn check_opening(text: &str) -> Result<()> {
    let is_content = |line: &str| !line.is_empty() && !line.starts_with(['#', '%']);
    let Some(line) = lines(text).find(|line| is_content(line.text.trim())) else {
        return Err(Error::whole("the file is empty; a network file lists `commands:`"));
    };
    let opening = line.text.trim_matches([' ', '\t']);
    let has_key = opening.ends_with(':') || opening.contains(": ") || opening.contains(":\t");
    if has_key || opening.starts_with(['{', '[']) || opening.starts_with("---") {
        return Ok(());
    }
    let cure = if opening.contains(':') {
        "put a plain space after the colon"
    } else {
        "if it is a title, remove it or start it with #. A network file is YAML or JSON; \
         `neurond import` reads edge lists"
    };
    Err(Error::at(line.number, format!("{} is not `key: value`; {cure}", excerpt(opening))))
}

fn explain(text: &str, error: &serde_saphyr::Error) -> Error {
    let line = error.location().map(|location| location.line() as usize);
    let cause = error.original_error();
    let mut message = UserMessageFormatter.format_message(cause).into_owned();
    if cause.budget_breach().is_some() || matches!(cause, Yaml::AliasReplayLimitExceeded { .. }) {
        message = format!(
            "the file nests more than {MAX_DEPTH} levels deep, or its aliases repeat far more \
             than it holds; write it out plainly ({message})"
        );
    } else if !matches!(cause, Yaml::Message { .. })
        && let Some(source) = lines(text).find(|source| Some(source.number) == line)
    {
        message = format!("{message}, in {}{}", excerpt(source.text.trim()), hint(source.text));
    }
    Error { line, message }
}

/// The likely cause of a syntax error in this line.
fn hint(line: &str) -> &'static str {
    let has_bare_selector = line.split([' ', ',', '{']).any(|word| {
        let word = word.trim_start_matches('[');
        word.starts_with(char::is_alphanumeric) && word.contains('[')
    });
    if line.contains('\u{a0}') {
        "; the line has a no-break space, where YAML needs a plain one"
    } else if line.starts_with('\t') {
        "; YAML is indented with spaces, not tabs"
    } else if has_bare_selector {
        "; a selector with brackets needs quotes, as in \"exc[0:10]\""
    } else {
        ""
    }
}
