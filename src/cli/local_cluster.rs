//! The temporary cluster of `neurond run`, `train` and `plot`.

use std::{
    env,
    net::Ipv4Addr,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use super::{
    Result,
    args::{self, Common, LogFormat},
    remote::Remote,
    serve::available_cores,
};
use crate::{
    client::Client,
    server::{self, Server},
};

const JOIN_TIMEOUT: Duration = Duration::from_secs(60);

/// A server in this process and any node processes, on loopback, with a token of their own so that
/// other users of the machine cannot reach them. It stores nothing, and dropping it ends the nodes.
pub struct LocalCluster {
    nodes: Vec<Child>,
    _server: Server,
}

impl LocalCluster {
    /// Connects to the server that the flags name, or else to a cluster started for the purpose.
    pub async fn unless_given(
        args: &args::Cluster,
        common: &Common,
    ) -> Result<(Option<Self>, Remote)> {
        if let Some(url) = &args.server {
            return Ok((None, Remote::connect(url, common).await?));
        }
        let (cluster, remote) = Self::start(args.nodes, args.threads, common).await?;
        Ok((Some(cluster), remote))
    }

    pub async fn start(
        nodes: Option<u16>,
        threads: Option<u16>,
        common: &Common,
    ) -> Result<(Self, Remote)> {
        let token = uuid::Uuid::new_v4().simple().to_string();
        let mut options = server::Options::new((Ipv4Addr::LOCALHOST, 0).into());
        options.token = Some(token.clone());
        let server = match nodes {
            Some(_) => server::coordinator(options).await?,
            None => server::serve(options, args::Hosting { name: None, threads }.into()).await?,
        };
        let url = format!("http://{}", server.address());
        let remote = Remote { client: Client::connect(&url, Some(&token)).await? };
        let mut cluster = Self { nodes: Vec::new(), _server: server };
        if let Some(count) = nodes.map(usize::from) {
            let threads = threads.map_or((available_cores() / count).max(1), usize::from);
            for number in 1..=count {
                let mut command = node_command(&url, number, threads, common)?;
                let child = command.env("NEUROND_TOKEN", &token).spawn();
                cluster.nodes.push(child.map_err(|error| format!("cannot start a node: {error}"))?);
            }
            cluster.wait_for_nodes(&remote).await?;
        }
        Ok((cluster, remote))
    }

    async fn wait_for_nodes(&mut self, remote: &Remote) -> Result<()> {
        let start = Instant::now();
        while remote.nodes().await?.len() < self.nodes.len() {
            for node in &mut self.nodes {
                if let Some(status) = node.try_wait()? {
                    return Err(format!("a node ended before it joined ({status})").into());
                }
            }
            if start.elapsed() > JOIN_TIMEOUT {
                return Err("the nodes did not join in time; --log-level info shows why".into());
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        Ok(())
    }
}

fn node_command(url: &str, number: usize, threads: usize, common: &Common) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command
        .args(["node", "--coordinator", url, "--listen", "127.0.0.1:0", "--exit-with-stdin"])
        .args(["--name", &format!("node-{number}"), "--threads", &threads.to_string()])
        .args(["--log-format", if common.log_format == LogFormat::Json { "json" } else { "text" }])
        .args(common.log_level.map(|level| format!("--log-level={level}")))
        .stdin(Stdio::piped())
        .stdout(Stdio::null());
    // What is set for the user's own cluster does not hold for this one.
    for setting in ["TLS_CA", "TLS_NAME", "TLS_CERT", "TLS_KEY", "READ_TOKEN"] {
        command.env_remove(format!("NEUROND_{setting}"));
    }
    // Ctrl-C must reach only this process, which stops the run before it ends the nodes.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    Ok(command)
}

impl Drop for LocalCluster {
    fn drop(&mut self) {
        // Nodes keep nothing worth a clean stop. These calls fail only for one that has ended.
        for node in &mut self.nodes {
            node.kill().ok();
        }
        for node in &mut self.nodes {
            node.wait().ok();
        }
    }
}
