//! The way to a bucket, from the AWS_* variables. No error shows a variable's value.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{env, fs};

use http::header::{HeaderMap, HeaderValue, IF_NONE_MATCH};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{Certificate, ClientOptions, RetryConfig};
use reqwest::Url;

use crate::error::{Error, Result};
use crate::transport::{is_loopback, root_cause};

/// How long one part of an upload may take, and a download may stand still.
const STALL: Duration = Duration::from_secs(60);
const RETRIES: usize = 3;

const KEYS: [&str; 2] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"];
/// With none of these sets of variables, object_store would ask the machine's metadata address.
const CREDENTIALS: [&[&str]; 4] = [
    &KEYS,
    &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
    &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
    &["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
];
/// The first that is set counts.
const ENDPOINTS: [&str; 3] = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];
const OTHER_URLS: [&str; 3] =
    ["AWS_ENDPOINT_URL_STS", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_METADATA_ENDPOINT"];
const REGIONS: [&str; 2] = ["AWS_REGION", "AWS_DEFAULT_REGION"];
const TOKENS: [&str; 3] =
    ["AWS_SESSION_TOKEN", "AWS_TOKEN", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"];

#[derive(Clone)]
pub struct Clients {
    pub plain: AmazonS3,
    /// Completes an upload only if its key is free, which object_store has no call for. `None` for
    /// a store without conditional writes.
    pub exclusive: Option<AmazonS3>,
}

impl Clients {
    pub fn from_environment(bucket: &str) -> Result<Self> {
        let variables = Variables::from_environment();
        variables.check_text()?;
        variables.check_credentials()?;
        // An error means that there is a provider already, which serves as well.
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but tonic uses it too"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let (builder, options) = variables.configure()?;
        let builder = builder.with_bucket_name(bucket);
        let plain = build(builder.clone(), options.clone())?;
        if variables.is("AWS_CONDITIONAL_PUT", "disabled") {
            return Ok(Self { plain, exclusive: None });
        }
        let condition = HeaderMap::from_iter([(IF_NONE_MATCH, HeaderValue::from_static("*"))]);
        let builder = builder.with_credentials(plain.credentials().clone());
        Ok(Self {
            plain,
            exclusive: Some(build(builder, options.with_default_headers(condition))?),
        })
    }
}

fn build(builder: AmazonS3Builder, options: ClientOptions) -> Result<AmazonS3> {
    builder.with_client_options(options).build().map_err(|error| {
        let cause = root_cause(&error);
        Error::invalid("", format!("cannot set up S3: {cause}; check the AWS_* variables"))
    })
}

/// Those that begin with `AWS_` and are not empty.
struct Variables(BTreeMap<String, String>);

impl Variables {
    fn from_environment() -> Self {
        let all = env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self(all.filter(|(name, value)| name.starts_with("AWS_") && !value.is_empty()).collect())
    }

    fn is(&self, name: &str, value: &str) -> bool {
        self.0.get(name).is_some_and(|it| it.eq_ignore_ascii_case(value))
    }

    fn has(&self, names: &[&str]) -> bool {
        names.iter().all(|name| self.0.contains_key(*name))
    }

    fn endpoint(&self) -> Option<(&str, &String)> {
        ENDPOINTS.into_iter().find_map(|name| Some((name, self.0.get(name)?)))
    }

    /// object_store panics over a value that cannot stand in a URL or a header.
    fn check_text(&self) -> Result<()> {
        let check = |names: &[&str], is_fit: fn(&str) -> bool, message: &str| {
            let unfit = names.iter().find(|name| self.0.get(**name).is_some_and(|it| !is_fit(it)));
            unfit.map_or(Ok(()), |name| Err(Error::invalid("", format!("{name} {message}"))))
        };
        check(
            &[&KEYS[..], &TOKENS[..]].concat(),
            |text| text.bytes().all(|it| it.is_ascii_graphic()),
            "holds a space, a line break or a character outside ASCII; remove it",
        )?;
        check(
            &REGIONS,
            |text| text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it)),
            "is no region; give one such as us-east-1",
        )?;
        check(
            &[ENDPOINTS, OTHER_URLS].concat(),
            |text| web_address(text).is_some(),
            "is no plain URL; write https://HOST:PORT, with no user, password or query",
        )
    }

    fn check_credentials(&self) -> Result<()> {
        let has_half_a_key = self.has(&KEYS[..1]) != self.has(&KEYS[1..]);
        let has_a_source = CREDENTIALS.iter().any(|names| self.has(names))
            || self.is("AWS_EC2_METADATA_DISABLED", "false");
        if has_a_source && !has_half_a_key {
            return Ok(());
        }
        let message = "S3 needs credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or \
                       AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN, or for this machine's own role \
                       AWS_EC2_METADATA_DISABLED=false";
        Err(Error::invalid("", message))
    }

    /// Whether the endpoint is `http://`, which beyond loopback must have been asked for.
    fn is_unencrypted(&self) -> Result<bool> {
        let Some((name, text)) = self.endpoint() else { return Ok(false) };
        let Some(url) = web_address(text).filter(|url| url.scheme() == "http") else {
            return Ok(false);
        };
        if url.host_str().is_some_and(is_loopback) || self.is("AWS_ALLOW_HTTP", "true") {
            return Ok(true);
        }
        let message = format!(
            "{name} would send networks to another machine unencrypted; use https://, or set \
             AWS_ALLOW_HTTP=true"
        );
        Err(Error::invalid("", message))
    }

    fn configure(&self) -> Result<(AmazonS3Builder, ClientOptions)> {
        let retry =
            RetryConfig { max_retries: RETRIES, retry_timeout: STALL, ..Default::default() };
        // Not every store has the call that deletes in bulk.
        let mut builder = AmazonS3Builder::new().with_retry(retry).with_disable_bulk_delete(true);
        let mut options = ClientOptions::new().with_timeout_disabled().with_read_timeout(STALL);
        for (name, value) in &self.0 {
            match name.to_ascii_lowercase().parse() {
                Ok(AmazonS3ConfigKey::Client(key)) => options = options.with_config(key, value),
                Ok(key) => builder = builder.with_config(key, value),
                Err(_) => {}
            }
        }
        if let Some((_, endpoint)) = self.endpoint() {
            builder = builder.with_config(AmazonS3ConfigKey::S3Endpoint, endpoint);
        }
        let (is_unencrypted, authorities) = (self.is_unencrypted()?, self.authorities()?);
        // Where nothing needs the system's roots, a system that has none will do.
        if !authorities.is_empty() || is_unencrypted && self.has(&KEYS) {
            options = options.with_no_system_certificates(true);
        }
        let options = authorities.into_iter().fold(options, ClientOptions::with_root_certificate);
        Ok((builder, options.with_allow_http(is_unencrypted)))
    }

    fn authorities(&self) -> Result<Vec<Certificate>> {
        let Some(path) = self.0.get("AWS_CA_BUNDLE") else { return Ok(Vec::new()) };
        let refuse = |cause: &str| {
            Error::invalid("", format!("AWS_CA_BUNDLE: {cause}; give a PEM file of certificates"))
        };
        let pem = fs::read(path).map_err(|error| refuse(&error.to_string()))?;
        let certificates = Certificate::from_pem_bundle(&pem).ok().filter(|it| !it.is_empty());
        certificates.ok_or_else(|| refuse("it holds no certificate"))
    }
}

fn web_address(text: &str) -> Option<Url> {
    text.parse::<http::Uri>().ok()?.authority()?;
    let url = Url::parse(text).ok()?;
    (matches!(url.scheme(), "http" | "https") && !text.contains(['@', '?', '#'])).then_some(url)
}

/// These make no client, so that not even a broken check can reach the network.
#[cfg(test)]
mod tests {
    use super::*;

    fn variables(pairs: &[(&str, &str)]) -> Variables {
        Variables(pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect())
    }

    #[test]
    fn the_metadata_address_needs_a_choice() {
        let admits = |pairs: &[(&str, &str)]| variables(pairs).check_credentials().is_ok();
        let role = ("AWS_ROLE_ARN", "role");
        assert!(!admits(&[]));
        assert!(!admits(&[role]));
        assert!(!admits(&[("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://127.0.0.1")]));
        assert!(!admits(&[("AWS_EC2_METADATA_DISABLED", "true")]));
        assert!(admits(&[("AWS_EC2_METADATA_DISABLED", "false")]));
        assert!(admits(&[role, ("AWS_WEB_IDENTITY_TOKEN_FILE", "token")]));
    }

    #[test]
    fn plain_http_beyond_loopback_needs_a_choice() {
        let verdict = |url, choice| {
            let pairs = [("AWS_ENDPOINT_URL", url), ("AWS_ALLOW_HTTP", choice)];
            variables(&pairs).is_unencrypted().ok()
        };
        assert_eq!(verdict("http://[::1]:9000", "false"), Some(true));
        assert_eq!(verdict("http://localhost:9000", "false"), Some(true));
        assert_eq!(verdict("http://127.0.0.1.invalid", "false"), None);
        assert_eq!(verdict("http://store.invalid", "true"), Some(true));
        assert_eq!(verdict("https://store.invalid", "true"), Some(false));
    }
}
