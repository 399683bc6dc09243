//! The flags that say how to reach a server, and how to log.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use tracing::level_filters::LevelFilter;

use super::DEFAULT_ADDRESS;
use crate::client::Trust;

#[derive(Args)]
pub struct Common {
    /// The cluster's secret. Prefer the variable: other users can see a process's flags
    #[arg(long, global = true, env = "NEUROND_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// Connect with TLS, and trust only the certificates in this PEM file [default for https://:
    /// the system's roots]
    #[arg(long, global = true, env = "NEUROND_TLS_CA", value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// Connect with TLS, and expect this name in the server's certificate [default: its host]
    #[arg(long, global = true, env = "NEUROND_TLS_NAME", value_name = "NAME")]
    tls_name: Option<String>,
    /// The form of the log, which goes to standard error
    #[arg(
        long,
        global = true,
        env = "NEUROND_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    pub log_format: LogFormat,
    /// One of off, error, warn, info, debug and trace [default: info for servers, else error]
    #[arg(long, global = true, env = "NEUROND_LOG_LEVEL", value_name = "LEVEL")]
    pub log_level: Option<LevelFilter>,
}

impl Common {
    pub fn trust(&self) -> Trust {
        let name = self.tls_name.clone().filter(|name| !name.is_empty());
        Trust { authority: self.tls_ca.clone(), name }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Args)]
pub struct Server {
    /// The coordinator, or any node
    #[arg(long, env = "NEUROND_SERVER", value_name = "URL", default_value = DEFAULT_ADDRESS)]
    pub server: String,
}

#[derive(Args)]
pub struct Subject {
    /// The network
    #[arg(long, env = "NEUROND_NETWORK", value_name = "NAME", default_value = "default")]
    pub network: String,
    #[command(flatten)]
    pub server: Server,
}
