//! A network that a command makes, and takes back if the command fails.

use std::path::Path;

use super::{
    Result, in_file,
    remote::{Remote, is_taken},
};
use crate::proto::v1 as pb;

pub struct NewNetwork<'a> {
    remote: &'a Remote,
    settings: &'a pb::CreateNetworkRequest,
    pub replaces: bool,
    /// The checkpoint of the network that it replaces.
    set_aside: Option<String>,
}

/// The end of a message about work that was cut short, but whose network is kept.
pub fn stays(name: &str) -> String {
    format!("; `{name}` stays on the server")
}

impl<'a> NewNetwork<'a> {
    /// Checks that the name may be used, and changes nothing.
    pub async fn claim(
        remote: &'a Remote,
        settings: &'a pb::CreateNetworkRequest,
        may_replace: bool,
    ) -> Result<Self> {
        let name = &settings.network;
        let replaces = remote.network(name).await?.as_ref().is_some_and(is_taken);
        if replaces && !may_replace {
            return Err(format!(
                "the server already has a network `{name}`; pass --replace to delete it first, or \
                 --network to use another name"
            )
            .into());
        }
        Ok(Self { remote, settings, replaces, set_aside: None })
    }

    /// Makes it, empty. A refusal is blamed on `file`.
    pub async fn make(&mut self, file: &Path) -> Result<()> {
        if self.replaces {
            self.set_aside = Some(self.remote.set_aside(&self.settings.network).await?);
        }
        if let Err(error) = self.remote.create(self.settings).await {
            self.settle(true).await?;
            return Err(in_file(file)(error).into());
        }
        Ok(())
    }

    /// Keeps it, or after a failure puts back what was there before.
    pub async fn conclude(mut self, has_failed: bool) -> Result<()> {
        // Steps that were already on their way may have run after the one that failed.
        if has_failed {
            self.remote.abandon(&self.settings.network).await;
        }
        self.settle(has_failed).await
    }

    async fn settle(&mut self, restore: bool) -> Result<()> {
        let Some(checkpoint) = self.set_aside.take() else { return Ok(()) };
        self.remote.settle(&self.settings.network, checkpoint, restore).await
    }
}
