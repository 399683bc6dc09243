//! Connections to a neurond server.

use std::error::Error;
use std::fmt;
use std::task::{Context, Poll};
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::uri::Scheme;
use http::{Request, Uri};
use tonic::Status;
use tonic::body::Body;
use tonic::transport::{Channel, Endpoint};
use tonic_health::pb::health_client::HealthClient;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus};
use tower::Service;

use crate::link::wire;
use crate::proto::link::link_service_client::LinkServiceClient;
use crate::proto::v1::cluster_service_client::ClusterServiceClient;
use crate::proto::v1::network_service_client::NetworkServiceClient;
use crate::proto::v1::neuron_service_client::NeuronServiceClient;
use crate::token::Token;
use crate::transport;
pub use crate::transport::tls::Trust;

pub type BoxError = Box<dyn Error + Send + Sync>;

/// The server limits its replies, so the client need not.
const MAX_REPLY_BYTES: usize = usize::MAX;
const HEALTH_TIMEOUT: Duration = Duration::from_secs(5);

/// A checked address and token, not yet dialled.
#[derive(Clone)]
pub struct Remote {
    endpoint: Endpoint,
    token: Option<Token>,
}

impl Remote {
    /// Takes `http://host:port`, `https://host:port`, or `host:port`, which means TLS if anything
    /// of `trust` is given.
    pub fn new(url: &str, token: Option<&str>, trust: &Trust) -> Result<Self, BoxError> {
        let mut endpoint = transport::endpoint(parse_url(url, trust.is_given())?);
        if endpoint.uri().scheme() == Some(&Scheme::HTTPS) {
            endpoint = trust.secure(endpoint)?;
        }
        Ok(Self { endpoint, token: Token::parse(token)? })
    }

    /// Sets the silence after which a connection is given up.
    pub(crate) fn with_patience(self, patience: Duration) -> Self {
        Self { endpoint: transport::with_patience(self.endpoint, patience), ..self }
    }

    /// Opens a connection of its own.
    pub async fn connect(&self) -> Result<Client, BoxError> {
        let channel = self.endpoint.connect().await.map_err(|error| {
            let cause = transport::root_cause(&error);
            let cure = if cause.contains("certificate") {
                "give its authority with --tls-ca, and with --tls-name a name that it bears"
            } else if self.endpoint.uri().scheme() == Some(&Scheme::HTTPS) {
                "check the address, and that neurond runs there with --tls-cert"
            } else {
                "check the address and that neurond runs there"
            };
            format!("cannot reach {self}: {cause}; {cure}")
        })?;
        Ok(Client { channel, token: self.token.clone() })
    }

    /// A connection that dials whenever a call needs it, and adds no token.
    pub(crate) fn bare_channel(&self) -> Channel {
        self.endpoint.connect_lazy()
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.endpoint.uri().authority().map_or("", |authority| authority.as_str()))
    }
}

/// The server's own words, or what went wrong on the way there.
pub(crate) fn explain(status: &Status) -> String {
    let Some(source) = status.source() else { return status.message().to_owned() };
    format!(
        "lost the connection to the server: {}; check that it runs, and write https:// if it \
         serves TLS",
        transport::root_cause(source)
    )
}

fn parse_url(url: &str, expects_tls: bool) -> Result<Uri, String> {
    let implied = if expects_tls { "https" } else { "http" };
    let (scheme, rest) = url.trim().split_once("://").unwrap_or((implied, url.trim()));
    if rest.contains('@') {
        return Err("a server's address takes no user or password; set NEUROND_TOKEN".to_owned());
    }
    let scheme = scheme.to_ascii_lowercase();
    if scheme != "http" && scheme != "https" {
        return Err(format!("{url:?}: write http://HOST:PORT, or https://HOST:PORT for TLS"));
    }
    if scheme == "http" && expects_tls {
        return Err(format!(
            "{url:?} is not encrypted, though --tls-ca or --tls-name is set; write https://HOST:PORT"
        ));
    }
    let uri = format!("{scheme}://{rest}").parse::<Uri>().ok();
    uri.filter(|uri| uri.port().is_some() && uri.host() != Some("") && uri.path() == "/")
        .ok_or_else(|| format!("{url:?} is no address; write HOST:PORT, such as 127.0.0.1:50051"))
}

/// One connection, which sends the token with every call. Clones share it.
#[derive(Clone)]
pub struct Client {
    channel: Channel,
    token: Option<Token>,
}

impl Client {
    /// Takes what [`Remote::new`] does, and trusts the system's roots.
    pub async fn connect(url: &str, token: Option<&str>) -> Result<Self, BoxError> {
        Remote::new(url, token, &Trust::default())?.connect().await
    }

    pub fn neurons(&self) -> NeuronServiceClient<Self> {
        NeuronServiceClient::new(self.clone()).max_decoding_message_size(MAX_REPLY_BYTES)
    }

    pub fn networks(&self) -> NetworkServiceClient<Self> {
        NetworkServiceClient::new(self.clone()).max_decoding_message_size(MAX_REPLY_BYTES)
    }

    pub fn cluster(&self) -> ClusterServiceClient<Self> {
        ClusterServiceClient::new(self.clone()).max_decoding_message_size(MAX_REPLY_BYTES)
    }

    pub(crate) fn link(&self) -> LinkServiceClient<Self> {
        LinkServiceClient::new(self.clone()).max_decoding_message_size(wire::MAX_BATCH_BYTES)
    }

    /// Whether the server says SERVING, and does so promptly.
    pub async fn is_healthy(&self) -> bool {
        matches!(tokio::time::timeout(HEALTH_TIMEOUT, self.is_serving()).await, Ok(Ok(true)))
    }

    pub(crate) async fn is_serving(&self) -> Result<bool, Status> {
        let mut health = HealthClient::new(self.channel.clone());
        let reply = health.check(HealthCheckRequest::default()).await?;
        Ok(reply.get_ref().status() == ServingStatus::Serving)
    }
}

impl Service<Request<Body>> for Client {
    type Response = <Channel as Service<Request<Body>>>::Response;
    type Error = <Channel as Service<Request<Body>>>::Error;
    type Future = <Channel as Service<Request<Body>>>::Future;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.channel.poll_ready(cx)
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        if let Some(token) = &self.token {
            request.headers_mut().insert(AUTHORIZATION, token.header());
        }
        self.channel.call(request)
    }
}

#[cfg(test)]
mod tests {
    use super::parse_url;

    #[test]
    fn addresses_need_no_scheme() {
        for url in ["host:1", "http://host:1", "HTTP://host:1/", " host:1\n"] {
            assert_eq!(parse_url(url, false).unwrap(), "http://host:1/");
        }
        assert_eq!(parse_url("[::1]:2", false).unwrap(), "http://[::1]:2/");
    }

    #[test]
    fn a_client_that_expects_tls_never_goes_without() {
        assert_eq!(parse_url("HTTPS://host:1", false).unwrap(), "https://host:1/");
        assert_eq!(parse_url("host:1", true).unwrap(), "https://host:1/");
        assert!(parse_url("http://host:1", true).unwrap_err().contains("not encrypted"));
    }

    #[test]
    fn bad_addresses_get_a_cure() {
        for url in ["", "host", ":1", "host:99999", "host:1/path", "a b:1", "ftp://host:1"] {
            assert!(parse_url(url, false).unwrap_err().contains("HOST:PORT"), "{url}");
        }
        assert!(!parse_url("http://me:secret@host:1", false).unwrap_err().contains("secret"));
    }
}
