//! One Session on the `default` network, with one command in flight.

use neurond::{
    client::{BoxError, Client},
    formats::network_file,
    proto::v1::{self as pb, command::Kind, command_result::Kind as Reply},
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Streaming;

pub struct Session {
    commands: mpsc::Sender<pb::Command>,
    replies: Streaming<pb::CommandResult>,
}

impl Session {
    pub async fn open(client: &Client) -> Result<Self, BoxError> {
        let (commands, queue) = mpsc::channel(1);
        let replies = client.networks().session(ReceiverStream::new(queue)).await?.into_inner();
        Ok(Self { commands, replies })
    }

    pub async fn ask(&mut self, command: Kind) -> Result<Reply, BoxError> {
        self.commands.send(pb::Command { kind: Some(command) }).await?;
        let reply = self.replies.message().await?.and_then(|reply| reply.kind);
        match reply.ok_or("the session ended")? {
            Reply::Error(error) => Err(error.message.into()),
            reply => Ok(reply),
        }
    }

    /// Takes a list of steps, written as under `commands:` in a network file.
    pub async fn follow(&mut self, steps: &str) -> Result<(), BoxError> {
        for step in network_file::parse(&format!("commands:\n{steps}"))?.steps {
            self.ask(step.command).await?;
        }
        Ok(())
    }

    /// Passes one row a tick, and gives the outputs of `read` after each.
    pub async fn pass(
        &mut self,
        neurons: &str,
        rows: usize,
        values: Vec<f32>,
        read: &str,
    ) -> Result<Vec<f32>, BoxError> {
        let pass = pb::PassRequest {
            neurons: vec![neurons.to_owned()],
            values,
            rows: Some(rows.try_into()?),
            read: vec![read.to_owned()],
            ..Default::default()
        };
        match self.ask(Kind::PassValues(pass)).await? {
            Reply::PassValues(mut reply) => Ok(reply.outputs.remove(0).values),
            _ => Err("Pass got another call's reply".into()),
        }
    }

    /// Leaves the network empty for the next session.
    pub async fn close(mut self) -> Result<(), BoxError> {
        self.follow("- delete_network: {network: default}").await
    }
}
