//! What a server shows over TLS, and what a client believes.

use std::fs;
use std::path::{Path, PathBuf};

use tonic::transport::{self, Certificate, ClientTlsConfig, Endpoint, Server, ServerTlsConfig};

use super::{PATIENCE, root_cause};

/// A server's certificate chain and private key, as PEM files.
#[derive(Clone, Debug)]
pub struct Identity {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Identity {
    pub(crate) fn secure(&self, server: Server) -> Result<Server, String> {
        let certificate = read_pem("--tls-cert", &self.certificate, "CERTIFICATE")?;
        let key = read_pem("--tls-key", &self.key, "PRIVATE KEY")?;
        let identity = transport::Identity::from_pem(certificate, key);
        let config = ServerTlsConfig::new().identity(identity).timeout(PATIENCE);
        server.tls_config(config).map_err(|error| {
            let cause = root_cause(&error);
            format!("cannot use --tls-cert with --tls-key: {cause}; give its own key, unencrypted")
        })
    }
}

/// How a client checks a server's certificate.
#[derive(Clone, Debug, Default)]
pub struct Trust {
    /// A PEM file of the only certificates to trust. With none, the system's roots are trusted.
    pub authority: Option<PathBuf>,
    /// The name that the certificate must bear, if not the address's host.
    pub name: Option<String>,
}

impl Trust {
    /// Whether the user has shown that they expect TLS.
    pub(crate) fn is_given(&self) -> bool {
        self.authority.is_some() || self.name.is_some()
    }

    pub(crate) fn secure(&self, endpoint: Endpoint) -> Result<Endpoint, String> {
        let host = endpoint.uri().host().unwrap_or_default().trim_matches(['[', ']']);
        let name = self.name.as_deref().unwrap_or(host).to_owned();
        let config = ClientTlsConfig::new().domain_name(&name).timeout(PATIENCE);
        let config = match &self.authority {
            Some(path) => {
                let pem = read_pem("--tls-ca", path, "CERTIFICATE")?;
                config.ca_certificate(Certificate::from_pem(pem))
            }
            None => config.with_native_roots(),
        };
        endpoint.tls_config(config).map_err(|error| {
            let cause = root_cause(&error);
            format!("cannot set up TLS for {name:?}: {cause}; check --tls-ca and --tls-name")
        })
    }
}

/// No error shows any of the file, which may be a key.
fn read_pem(flag: &str, path: &Path, label: &str) -> Result<Vec<u8>, String> {
    let blame = |cause: String| format!("{flag} {}: {cause}", path.display());
    let pem = fs::read(path).map_err(|error| blame(error.to_string()))?;
    if !String::from_utf8_lossy(&pem).contains(&format!("{label}-----")) {
        return Err(blame(format!("it holds no {}; give a PEM file", label.to_lowercase())));
    }
    Ok(pem)
}
