//! `neurond import`: an edge list or a model into a server, wholly or not at all.

mod reading;
mod upload;

pub use reading::{load, report};
use upload::Upload;

use super::{
    Result, args, console, interruption, name_from,
    remote::{Remote, describe, is_taken},
};
use crate::proto::v1 as pb;

pub async fn import(args: &args::Import, common: &args::Common) -> Result<()> {
    let remote = Remote::connect(&args.server.server, common).await?;
    let named = pb::CreateNetworkRequest { network: name_from(&args.file), ..Default::default() };
    let existing = remote.network(&args.network.over(named.clone()).network).await?;
    let kept = existing.as_ref().filter(|_| !args.network.replace);
    let settings = args.network.over(kept.map_or(named, settings_of));
    let name = &settings.network;
    let imported = load(&args.file, &args.edges, &remote.models().await?, settings.dt_ms)?;
    let upload = Upload { remote: &remote, parts: &imported.parts, stop: interruption() };

    let made = match existing {
        None => upload.as_new_network(&settings).await?,
        Some(existing) => {
            let differs = settings != settings_of(&existing);
            if args.network.replace || (differs && !is_taken(&existing)) {
                upload.rehearse(&settings).await?;
                upload.in_place_of_network(&settings, &args.file).await?
            } else if let Some(pb::Group { name: group, .. }) =
                existing.groups.iter().find(|g| imported.makes(&g.name) && g.terminated < g.count)
            {
                return Err(format!(
                    "network `{name}` already has a group `{group}`; choose another --network or, \
                     for an edge list, --group; or pass --replace to delete the network first"
                )
                .into());
            } else if differs {
                return Err(format!(
                    "network `{name}` exists{}, with dt_ms {}, seed {} and {}; drop the flags that \
                     differ, choose another --network, or pass --replace to delete it first",
                    if existing.ephemeral { "" } else { " on the disk" },
                    existing.dt_ms,
                    existing.seed,
                    existing.placement().as_str_name()
                )
                .into());
            } else {
                upload.rehearse(&settings).await?;
                upload.as_new_groups(name).await?
            }
        }
    };
    let line = format!("imported {} into network `{name}`: {}", imported.what, describe(&made));
    console::say(&line)
}

fn settings_of(network: &pb::Network) -> pb::CreateNetworkRequest {
    pb::CreateNetworkRequest {
        network: network.network.clone(),
        dt_ms: Some(network.dt_ms),
        seed: Some(network.seed),
        placement: network.placement,
        ephemeral: network.ephemeral,
        ..Default::default()
    }
}
