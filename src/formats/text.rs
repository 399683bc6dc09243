//! Bytes to text, and what every format does with text.

use std::{fs::File, io::Read, path::Path};

use super::{Error, Result};

/// Reads a file of at most `max_bytes` as UTF-8, or as UTF-16 if it has a byte-order mark.
pub fn read(path: &Path, max_bytes: u64) -> Result<String> {
    decode(&read_bytes(path, max_bytes)?)
}

pub fn read_bytes(path: &Path, max_bytes: u64) -> Result<Vec<u8>> {
    let unreadable = |error: std::io::Error| Error::whole(error.to_string());
    let too_large = || Error::whole(format!("the file is over {} MiB; split it", max_bytes >> 20));
    let file = File::open(path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    if size > max_bytes {
        return Err(too_large());
    }
    // A pipe has no size, so the read is bounded too.
    let mut bytes = Vec::with_capacity(size as usize);
    if file.take(max_bytes + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64 > max_bytes {
        return Err(too_large());
    }
    Ok(bytes)
}

fn decode(bytes: &[u8]) -> Result<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    match text.find(if malformed { char::REPLACEMENT_CHARACTER } else { '\0' }) {
        None => Ok(text.into_owned()),
        Some(offset) => Err(Error::at(
            1 + line_ends(&text[..offset]),
            "this is not UTF-8 text; unpack the file if it is compressed, or save it as UTF-8",
        )),
    }
}

/// Counts line ends of any kind: LF, CRLF and CR.
pub(super) fn line_ends(text: &str) -> usize {
    let bytes = text.as_bytes();
    let ends_line =
        |i: &usize| bytes[*i] == b'\n' || (bytes[*i] == b'\r' && bytes.get(i + 1) != Some(&b'\n'));
    (0..bytes.len()).filter(ends_line).count()
}

/// One line, without its line end.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    /// Counted from 1.
    pub number: usize,
    pub text: &'a str,
    /// Everything after its line end.
    pub rest: &'a str,
}

pub(super) fn lines(mut rest: &str) -> impl Iterator<Item = Line<'_>> {
    (1..).map_while(move |number| {
        if rest.is_empty() {
            return None;
        }
        let (text, end) = rest.split_at(rest.find(['\n', '\r']).unwrap_or(rest.len()));
        rest = end.strip_prefix("\r\n").or(end.get(1..)).unwrap_or("");
        Some(Line { number, text, rest })
    })
}

/// A name without its letter case, spaces and punctuation, so that `dt_ms` equals `DtMs`.
pub fn fold(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Users' text for a message: in backticks, and cut short if it is long.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("`{}...`", &text[..end]),
        None => format!("`{text}`"),
    }
}

/// The first few of some names, for a message.
pub fn excerpts<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(20).map(excerpt).collect();
    shown.join(", ") + if names.next().is_some() { ", ..." } else { "" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_order_marks_choose_the_encoding() {
        assert_eq!(decode(b"\xef\xbb\xbfa\xc3\xa9").unwrap(), "aé");
        assert_eq!(decode(b"\xff\xfea\0\xe9\0").unwrap(), "aé");
        assert_eq!(decode(b"\xfe\xff\0a\0\xe9").unwrap(), "aé");
    }

    #[test]
    fn other_encodings_are_refused_at_their_line() {
        assert_eq!(decode(b"a\r\nb\rcaf\xe9").unwrap_err().line, Some(3));
        assert_eq!(decode(b"a\0,\0b\0").unwrap_err().line, Some(1));
    }

    #[test]
    fn lines_end_in_any_way() {
        let found: Vec<_> = lines("a\r\nb\r\rc\nd").map(|line| (line.number, line.text)).collect();
        assert_eq!(found, [(1, "a"), (2, "b"), (3, ""), (4, "c"), (5, "d")]);
    }

    #[test]
    fn a_file_over_the_limit_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len((1 << 20) + 1).unwrap();
        assert!(read(file.path(), 1 << 20).unwrap_err().message.contains("over 1 MiB"));
    }
}
