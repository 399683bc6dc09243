//! The flags of the commands that start servers.

use std::{
    io,
    net::{SocketAddr, ToSocketAddrs},
    path::PathBuf,
    time::Duration,
};

use clap::{Args, builder::BoolishValueParser, value_parser};

use super::{DEFAULT_ADDRESS, MAX_THREADS};
use crate::{api::DEFAULT_MAX_CALLS, server::DEFAULT_MAX_CONNECTIONS};

/// A day. Longer waits are slips, such as milliseconds given for seconds.
const MAX_SECONDS: f64 = 86_400.0;
/// A living node is heard every second, so a shorter timeout would give up healthy ones.
const MIN_NODE_TIMEOUT_SECONDS: f64 = 2.0;

#[derive(Args)]
pub struct Leading {
    /// Where to serve the API. Any address but loopback needs a token
    #[arg(long, env = "NEUROND_LISTEN", value_name = "ADDR", default_value = DEFAULT_ADDRESS, value_parser = address)]
    pub listen: SocketAddr,
    /// The folder that keeps the networks [default: `neurond` in the platform's data folder]
    #[arg(long, env = "NEUROND_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// Store nothing: the networks end with this process
    #[arg(long, env = "NEUROND_IN_MEMORY", value_parser = BoolishValueParser::new())]
    pub in_memory: bool,
    /// Keep named checkpoints under this s3://BUCKET/PREFIX, reached as the AWS_* variables say
    /// [default: in the data folder]
    #[arg(long, env = "NEUROND_CHECKPOINT_STORE", value_name = "URL")]
    pub checkpoint_store: Option<String>,
    /// How long a pinned group waits for its lost node before it moves [default: 30]
    #[arg(long, env = "NEUROND_PIN_WAIT", value_name = "SECONDS", value_parser = seconds(0.0))]
    pub pin_wait: Option<Duration>,
    /// Memory for requests in flight [default: 1024, or a quarter of the free memory if less]
    #[arg(long, env = "NEUROND_REQUEST_MEMORY", value_name = "MIB", value_parser = value_parser!(u64).range(1..=1 << 18))]
    pub request_memory: Option<u64>,
    #[command(flatten)]
    pub serving: Serving,
}

#[derive(Args)]
pub struct Following {
    /// The coordinator to join. It may start later
    #[arg(long, env = "NEUROND_COORDINATOR", value_name = "URL")]
    pub coordinator: String,
    /// Where to serve the API. Any address but loopback needs a token
    #[arg(long, env = "NEUROND_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:0", value_parser = address)]
    pub listen: SocketAddr,
    /// How long to wait, after SIGTERM, for the neurons to move to other nodes [default: 25]
    #[arg(long, env = "NEUROND_DRAIN_TIMEOUT", value_name = "SECONDS", value_parser = seconds(0.0))]
    pub drain_timeout: Option<Duration>,
    #[command(flatten)]
    pub serving: Serving,
}

#[derive(Args)]
pub struct Serving {
    /// A second secret, which admits only the calls that change nothing. Prefer the variable
    #[arg(long, env = "NEUROND_READ_TOKEN", hide_env_values = true)]
    pub read_token: Option<String>,
    /// Serve TLS with this certificate chain, in PEM
    #[arg(long, env = "NEUROND_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, env = "NEUROND_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// The silence after which a coordinator gives up a node. Other peers get twice as long, and
    /// at least 10 [default: 5]
    #[arg(long, env = "NEUROND_NODE_TIMEOUT", value_name = "SECONDS", value_parser = seconds(MIN_NODE_TIMEOUT_SECONDS))]
    pub node_timeout: Option<Duration>,
    /// Open connections, those of nodes included; further ones wait
    #[arg(long, env = "NEUROND_MAX_CONNECTIONS", value_name = "N", default_value_t = DEFAULT_MAX_CONNECTIONS as u32, value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub max_connections: u32,
    /// Open calls and streams; further ones are refused
    #[arg(long, env = "NEUROND_MAX_CALLS", value_name = "N", default_value_t = DEFAULT_MAX_CALLS as u32, value_parser = value_parser!(u32).range(1..=10_000_000))]
    pub max_calls: u32,
    /// Exit when standard input closes, so as never to outlive a parent that holds it
    #[arg(long, env = "NEUROND_EXIT_WITH_STDIN", value_parser = BoolishValueParser::new())]
    pub exit_with_stdin: bool,
}

#[derive(Args)]
pub struct Hosting {
    /// The node's name [default: the first free of node-1, node-2, ...]
    #[arg(long, env = "NEUROND_NAME")]
    pub name: Option<String>,
    /// Simulation threads [default: the available cores]
    #[arg(long, env = "NEUROND_THREADS", value_name = "N", value_parser = value_parser!(u16).range(1..=MAX_THREADS))]
    pub threads: Option<u16>,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let first =
        text.to_socket_addrs().and_then(|mut all| all.next().ok_or(io::ErrorKind::NotFound.into()));
    first.map_err(|error| format!("{error}; write host:port, as in {DEFAULT_ADDRESS}"))
}

fn seconds(least: f64) -> impl Fn(&str) -> Result<Duration, String> + Clone {
    move |text| match text.strip_suffix('s').unwrap_or(text).parse() {
        Ok(seconds) if (least..=MAX_SECONDS).contains(&seconds) => {
            Ok(Duration::from_secs_f64(seconds))
        }
        _ => Err(format!("give a number of seconds from {least} to {MAX_SECONDS}")),
    }
}
