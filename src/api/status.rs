//! The one place where an [`Error`] becomes a gRPC status.

use std::collections::HashMap;

use bytes::Bytes;
use http_body::Frame;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::error::{Error, Kind};
use crate::proto::v1 as pb;

/// A status travels in headers, of which common clients take 8 KiB. Its message goes there once
/// escaped (up to three times as long) and twice more in the details.
const MAX_MESSAGE_BYTES: usize = 1024;
const MAX_FIELD_BYTES: usize = 256;

pub fn code(kind: Kind) -> Code {
    classify(kind).0
}

/// The status code, and the stable reason for programs.
fn classify(kind: Kind) -> (Code, &'static str) {
    match kind {
        Kind::Invalid => (Code::InvalidArgument, "INVALID_ARGUMENT"),
        Kind::NotFound => (Code::NotFound, "NOT_FOUND"),
        Kind::AlreadyExists => (Code::AlreadyExists, "ALREADY_EXISTS"),
        Kind::Precondition => (Code::FailedPrecondition, "FAILED_PRECONDITION"),
        Kind::Exhausted => (Code::ResourceExhausted, "LIMIT_EXCEEDED"),
        Kind::NonFinite => (Code::OutOfRange, "NON_FINITE_STATE"),
        Kind::Aborted => (Code::Aborted, "ABORTED"),
        Kind::Unavailable => (Code::Unavailable, "UNAVAILABLE"),
        Kind::Internal => (Code::Internal, "INTERNAL"),
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let (code, reason) = classify(error.kind);
        let mut details = ErrorDetails::with_error_info(reason, "neurond", HashMap::new());
        if !error.field.is_empty() {
            let field = shorten(&error.field, MAX_FIELD_BYTES);
            details.add_bad_request_violation(field, shorten(&error.message, MAX_MESSAGE_BYTES));
        }
        Self::with_error_details(code, shorten(&error.to_string(), MAX_MESSAGE_BYTES), details)
    }
}

impl From<Error> for pb::CommandError {
    fn from(error: Error) -> Self {
        let message = shorten(&error.to_string(), MAX_MESSAGE_BYTES);
        Self { code: code(error.kind).into(), message }
    }
}

/// The frame that ends a stream of replies with `status`.
pub(super) fn ending(status: Status) -> Result<Frame<Bytes>, Status> {
    let mut trailers = http::HeaderMap::new();
    status.add_header(&mut trailers).map(|()| Frame::trailers(trailers))
}

/// Cuts out the middle, since a message begins with the field and ends with the cure.
fn shorten(text: &str, max_bytes: usize) -> String {
    const GAP: &str = " ... ";
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let kept = (max_bytes - GAP.len()) / 2;
    let head = (0..=kept).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0);
    let tail = (text.len() - kept..).find(|&at| text.is_char_boundary(at)).unwrap_or(text.len());
    format!("{}{GAP}{}", &text[..head], &text[tail..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn details_name_the_reason_and_the_field() {
        let status = Status::from(Error::new(Kind::NonFinite, "values", "too large"));
        assert_eq!((status.code(), status.message()), (Code::OutOfRange, "values: too large"));
        assert_eq!(status.get_details_error_info().unwrap().reason, "NON_FINITE_STATE");
        let violation = &status.get_details_bad_request().unwrap().field_violations[0];
        assert_eq!((&*violation.field, &*violation.description), ("values", "too large"));
    }

    #[test]
    fn a_long_message_fits_the_headers_and_keeps_its_cure() {
        let name = "神\r\n".repeat(100_000);
        let error = Error::invalid(format!("params.{name}"), format!("no {name}; try tau_m"));
        let status = Status::from(error);
        assert!(status.message().starts_with("params.") && status.message().ends_with("try tau_m"));
        let mut headers = http::HeaderMap::new();
        status.add_header(&mut headers).unwrap();
        let bytes: usize = headers.iter().map(|(k, v)| k.as_str().len() + v.len() + 32).sum();
        assert!(bytes < 7 << 10, "{bytes}");
    }
}
