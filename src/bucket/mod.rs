//! Objects in S3-compatible storage. It knows bytes, not networks.

mod access;
mod failure;
mod upload;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{BoxStream, StreamExt, TryStreamExt};
use object_store::path::{Path, PathPart};
use object_store::{Attribute, GetOptions, GetResult, ObjectStore, ObjectStoreExt};
use percent_encoding::{percent_decode_str, percent_encode_byte};

use crate::error::{Error, Kind, Result};
use access::Clients;
use failure::{explain, is_absence};

const SCHEME: &str = "s3://";
const MAX_BUCKET_BYTES: usize = 255;
const MAX_KEY_BYTES: usize = 1024;
/// How long a request that carries no data may take, with its retries.
const PATIENCE: Duration = Duration::from_secs(10);

/// An object's metadata. Names and values must be printable ASCII.
pub type Labels = BTreeMap<String, String>;

/// What a store tells of an object without sending it.
pub struct Head {
    pub labels: Labels,
    /// Changes with the content, in a store that has such tags.
    pub entity_tag: Option<String>,
}

/// An object, or a prefix of objects, with the means to reach it.
#[derive(Clone)]
pub struct Location {
    clients: Clients,
    bucket: String,
    key: Path,
}

impl Location {
    pub fn is_url(text: &str) -> bool {
        text.get(..SCHEME.len()).is_some_and(|start| start.eq_ignore_ascii_case(SCHEME))
    }

    /// Checks `s3://BUCKET/PREFIX` and the AWS_* variables, and sends nothing. No error repeats
    /// the URL, which someone may have put a password in.
    pub fn open(url: &str) -> Result<Self> {
        if !Self::is_url(url) {
            return Err(Error::invalid("", "this is no S3 address; write s3://BUCKET/PREFIX"));
        }
        let rest = &url[SCHEME.len()..];
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        let is_name = bucket.starts_with(|c: char| c.is_ascii_alphanumeric())
            && bucket.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
        if !is_name || bucket.len() > MAX_BUCKET_BYTES {
            let message = "s3:// is not followed by a bucket's name; write s3://BUCKET/KEY, and \
                           give a server's address in AWS_ENDPOINT_URL";
            return Err(Error::invalid("", message));
        }
        let is_plain = key.len() <= MAX_KEY_BYTES && !key.starts_with('/');
        let key = Path::parse(key).ok().filter(|_| is_plain).ok_or_else(|| {
            let message = format!(
                "the key after s3://{bucket}/ cannot be used; give at most {MAX_KEY_BYTES} bytes, \
                 with no control character and no part that is empty, `.` or `..`"
            );
            Error::invalid("", message)
        })?;
        Ok(Self { clients: Clients::from_environment(bucket)?, bucket: bucket.into(), key })
    }

    /// The same for a URL that must name one object.
    pub fn open_object(url: &str) -> Result<Self> {
        let object = Self::open(url)?;
        if object.key.is_root() || url.ends_with('/') {
            return Err(Error::invalid("", format!("{url} names no object; add a name to it")));
        }
        Ok(object)
    }

    /// What lies one level below, under a name that may be any text but an empty one.
    pub fn child(&self, name: &str) -> Self {
        let escaped = escape(name);
        let part = PathPart::parse(&escaped).expect("an escaped name is one part of a key");
        Self { key: self.key.clone().join(part), ..self.clone() }
    }

    /// For each object below, the names that lead to it by [`Self::child`], if any do.
    pub async fn walk(&self, mut visit: impl FnMut(Vec<String>)) -> Result<()> {
        let mut objects = self.clients.plain.list(Some(&self.key));
        while let Some(object) = promptly(objects.try_next()).await?.map_err(explain)? {
            let names = (object.location.prefix_match(&self.key))
                .and_then(|parts| parts.map(|part| unescape(part.as_ref())).collect());
            if let Some(names) = names {
                visit(names);
            }
        }
        Ok(())
    }

    /// `None` if there is no such object.
    pub async fn head(&self) -> Result<Option<Head>> {
        let found = self.get(GetOptions { head: true, ..Default::default() }).await?;
        Ok(found.map(|found| {
            let labels = found.attributes.iter().filter_map(|(name, value)| match name {
                Attribute::Metadata(name) => Some((name.to_string(), value.to_string())),
                _ => None,
            });
            Head { labels: labels.collect(), entity_tag: found.meta.e_tag }
        }))
    }

    /// `None` if there is no such object.
    pub async fn read(&self) -> Result<Option<BoxStream<'static, Result<Bytes>>>> {
        let found = self.get(GetOptions::default()).await?;
        Ok(found.map(|found| found.into_stream().map_err(explain).boxed()))
    }

    pub async fn delete(&self) -> Result<()> {
        unless_absent(promptly(self.clients.plain.delete(&self.key)).await?).map(drop)
    }

    async fn get(&self, options: GetOptions) -> Result<Option<GetResult>> {
        unless_absent(promptly(self.clients.plain.get_opts(&self.key, options)).await?)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}/{}", self.bucket, self.key)
    }
}

/// Leaves out the clients, which hold secrets.
impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

async fn promptly<T>(request: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(PATIENCE, request).await.map_err(|_| {
        let cause = format!("the store gave no answer in {} s", PATIENCE.as_secs());
        Error::new(Kind::Unavailable, "", format!("{cause}; {}", failure::CHECK_THE_WAY))
    })
}

fn unless_absent<T>(outcome: object_store::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if is_absence(&error) => Ok(None),
        outcome => outcome.map(Some).map_err(explain),
    }
}

/// Stored keys depend on this, so it must never change. Other scripts stay as they are, since some
/// stores take only 255 bytes in a part. The XML of a listing cannot carry U+FFFE and U+FFFF.
fn escape(name: &str) -> String {
    let mut escaped = String::new();
    for c in name.chars() {
        let is_safe = match c {
            '.' => !escaped.is_empty(),
            '\u{fffe}' | '\u{ffff}' => false,
            _ => !c.is_ascii() || c.is_ascii_alphanumeric() || "-_".contains(c),
        };
        if is_safe {
            escaped.push(c);
        } else {
            escaped.extend(c.encode_utf8(&mut [0; 4]).bytes().map(percent_encode_byte));
        }
    }
    escaped
}

/// `None` for what [`escape`] does not write.
fn unescape(part: &str) -> Option<String> {
    let name = percent_decode_str(part).decode_utf8().ok()?;
    (escape(&name) == part).then(|| name.into_owned())
}
