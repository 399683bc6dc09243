//! Turns a store's errors into ours.
//!
//! A store's refusal may quote the request, session token included. So only its status and its
//! code are passed on, which object_store gives as text alone.

use crate::error::{Error, Kind};
use crate::transport::root_cause;

pub const CHECK_THE_WAY: &str = "check AWS_ENDPOINT_URL, and that the store is running";
const NO_BUCKET: &str = "NoSuchBucket";

/// Whether the object is missing, rather than its bucket.
pub fn is_absence(error: &object_store::Error) -> bool {
    matches!(error, object_store::Error::NotFound { .. })
        && code(&error.to_string()) != Some(NO_BUCKET)
}

pub fn explain(error: object_store::Error) -> Error {
    use object_store::Error::{AlreadyExists, Precondition};
    if matches!(error, AlreadyExists { .. } | Precondition { .. }) {
        let message = "another writer has made this object meanwhile; choose another name";
        return Error::new(Kind::AlreadyExists, "", message);
    }
    let text = error.to_string();
    let (status, code) = (status(&text), code(&text));
    let (kind, cure) = match (status, code) {
        (None, None) if text.contains("Received redirect") => {
            let message = "the bucket is in another region; set AWS_REGION to it";
            return Error::new(Kind::Precondition, "", message);
        }
        (None, None) => {
            let message = format!("the store failed: {}; {CHECK_THE_WAY}", root_cause(&error));
            return Error::new(Kind::Unavailable, "", message);
        }
        (Some(404), _) => (Kind::Precondition, "check the bucket's name, or make the bucket"),
        (Some(401 | 403), _) => {
            (Kind::Precondition, "check the AWS_* credentials, and their rights to the bucket")
        }
        (Some(501), _) => (Kind::Precondition, "try AWS_CONDITIONAL_PUT=disabled"),
        (Some(408 | 429 | 500..) | None, _) => (Kind::Unavailable, "try again"),
        _ => (Kind::Precondition, "check AWS_REGION, AWS_ENDPOINT_URL and the credentials"),
    };
    let answer = status.map(|it| it.to_string()).into_iter().chain(code.map(str::to_owned));
    let answer = answer.collect::<Vec<_>>().join(" ");
    Error::new(kind, "", format!("the store answered {answer}; {cure}"))
}

fn status(text: &str) -> Option<u16> {
    text.split_once("non-2xx status code: ")?.1.get(..3)?.parse().ok()
}

fn code(text: &str) -> Option<&str> {
    Some(text.split_once("<Code>")?.1.split_once("</Code>")?.0)
}
