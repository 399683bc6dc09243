//! Bytes to text, and what every format does with text.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use flate2::read::MultiGzDecoder;

use super::{Error, Result};

const BLOCK_BYTES: u64 = 1 << 20;

/// Text that is decoded a block at a time: UTF-8, or UTF-16 if it has a byte-order mark.
pub struct Stream<'a> {
    bytes: Box<dyn Read + 'a>,
    block: Vec<u8>,
    /// Gone once the text has ended.
    decoder: Option<encoding_rs::Decoder>,
    bytes_read: u64,
    max_bytes: u64,
}

impl<'a> Stream<'a> {
    pub fn new(bytes: impl Read + 'a, max_bytes: u64) -> Self {
        let decoder = Some(encoding_rs::UTF_8.new_decoder());
        Self { bytes: Box::new(bytes), block: Vec::new(), decoder, bytes_read: 0, max_bytes }
    }

    /// Unpacks a file whose name ends in `.gz`. `max_bytes` counts what is unpacked.
    pub fn open(path: &Path, max_bytes: u64) -> Result<Self> {
        let file = open(path, max_bytes)?;
        Ok(match has_extension(path, "gz") {
            true => Self::new(MultiGzDecoder::new(file), max_bytes),
            false => Self::new(file, max_bytes),
        })
    }

    /// Adds a block to `text`, which begins on `line`, and says whether more may follow.
    pub(super) fn append(&mut self, text: &mut String, line: usize) -> Result<bool> {
        let Some(decoder) = &mut self.decoder else { return Ok(false) };
        self.block.clear();
        let len = self.bytes.by_ref().take(BLOCK_BYTES).read_to_end(&mut self.block);
        let len = len.map_err(unreadable)?;
        self.bytes_read += len as u64;
        if self.bytes_read > self.max_bytes {
            return Err(too_large(self.max_bytes));
        }
        let (start, is_last) = (text.len(), (len as u64) < BLOCK_BYTES);
        text.reserve(decoder.max_utf8_buffer_length(len).expect("a block is small"));
        let (_, _, malformed) = decoder.decode_to_string(&self.block, text, is_last);
        if let Some(offset) =
            text[start..].find(if malformed { char::REPLACEMENT_CHARACTER } else { '\0' })
        {
            return Err(Error::at(
                line + line_ends(&text[..start + offset]),
                "this is not UTF-8 text; save it as UTF-8, or if it is gzip or Parquet, end its \
                 name with .gz or .parquet",
            ));
        }
        if is_last {
            self.decoder = None;
        }
        Ok(!is_last)
    }

    fn into_text(mut self) -> Result<String> {
        let mut text = String::new();
        while self.append(&mut text, 1)? {}
        Ok(text)
    }
}

/// Reads a whole [`Stream`].
pub fn read(path: &Path, max_bytes: u64) -> Result<String> {
    Stream::open(path, max_bytes)?.into_text()
}

pub fn read_bytes(path: &Path, max_bytes: u64) -> Result<Vec<u8>> {
    // A pipe has no size, so the read is bounded too.
    let (mut file, mut bytes) = (open(path, max_bytes)?.take(max_bytes + 1), Vec::new());
    if file.read_to_end(&mut bytes).map_err(unreadable)? as u64 > max_bytes {
        return Err(too_large(max_bytes));
    }
    Ok(bytes)
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

pub(super) fn open(path: &Path, max_bytes: u64) -> Result<File> {
    let file = File::open(path).map_err(unreadable)?;
    if file.metadata().map_err(unreadable)?.len() > max_bytes {
        return Err(too_large(max_bytes));
    }
    Ok(file)
}

fn unreadable(error: io::Error) -> Error {
    // Errors that are not the system's come from unpacking.
    Error::whole(match error.raw_os_error() {
        Some(_) => error.to_string(),
        None => format!(
            "this is not a whole gzip file ({error}); fetch it again, or if it is already \
             unpacked, drop .gz from its name"
        ),
    })
}

fn too_large(max_bytes: u64) -> Error {
    Error::whole(format!("the file is over {} MiB; split it", max_bytes >> 20))
}

/// Counts line ends of any kind: LF, CRLF and CR.
pub(super) fn line_ends(text: &str) -> usize {
    let bytes = text.as_bytes();
    let Some((last, _)) = bytes.split_last() else { return 0 };
    let ends_line =
        |(&byte, &next): (&u8, &u8)| (byte == b'\n') | ((byte == b'\r') & (next != b'\n'));
    let inner = bytes.iter().zip(&bytes[1..]).filter(|&pair| ends_line(pair)).count();
    inner + usize::from(ends_line((last, &0)))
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

/// A number as a flag gives it.
pub fn finite(text: &str) -> std::result::Result<f64, &'static str> {
    let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or("write a finite number, with a decimal point")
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

    fn decode(bytes: &[u8]) -> Result<String> {
        Stream::new(bytes, u64::MAX).into_text()
    }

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
