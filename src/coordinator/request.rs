//! What all commands have in common.

use bytes::Bytes;

use crate::error::{Error, Result};
use crate::proto::v1 as pb;

pub type Request = pb::command::Kind;
pub type Answer = pb::command_result::Kind;

/// The network that always exists, and that an empty name means.
pub const DEFAULT_NETWORK: &str = "default";

pub fn of(command: pb::Command) -> Result<Request> {
    command.kind.ok_or_else(empty)
}

pub fn empty() -> Error {
    Error::invalid("", "the command is empty; give one such as `spawn`, `connect` or `pass`")
}

pub fn or_default(network: &str) -> &str {
    if network.is_empty() { DEFAULT_NETWORK } else { network }
}

/// The items in a page that was asked to have `wanted`.
pub fn page_size(wanted: u32, most: usize) -> usize {
    if wanted == 0 { most } else { most.min(wanted as usize) }
}

/// As a `Command` in protobuf.
pub fn encode(request: &Request) -> Bytes {
    let mut encoded = Vec::with_capacity(request.encoded_len());
    request.encode(&mut encoded);
    encoded.into()
}

/// Whether it makes, replaces or removes a whole network or checkpoint.
pub fn is_for_registry(request: &Request) -> bool {
    matches!(
        request,
        Request::CreateNetwork(_)
            | Request::DeleteNetwork(_)
            | Request::ForkNetwork(_)
            | Request::Checkpoint(_)
            | Request::Restore(_)
            | Request::DeleteCheckpoint(_)
    )
}

/// The network's name as given.
pub fn network(request: &Request) -> &str {
    header(request).0
}

/// The `request_id`; empty if there is none.
pub fn id(request: &Request) -> &str {
    header(request).1
}

fn header(request: &Request) -> (&str, &str) {
    match request {
        Request::Spawn(r) => (&r.network, &r.request_id),
        Request::Connect(r) => (&r.network, &r.request_id),
        Request::Stimulate(r) => (&r.network, &r.request_id),
        Request::PassValues(r) => (&r.network, &r.request_id),
        Request::Terminate(r) => (&r.network, &r.request_id),
        Request::Disconnect(r) => (&r.network, &r.request_id),
        Request::Update(r) => (&r.network, &r.request_id),
        Request::Reward(r) => (&r.network, &r.request_id),
        Request::Train(r) => (&r.network, &r.request_id),
        Request::Read(r) => (&r.network, ""),
        Request::Reset(r) => (&r.network, &r.request_id),
        Request::Run(r) => (&r.network, &r.request_id),
        Request::Start(r) => (&r.network, &r.request_id),
        Request::Stop(r) => (&r.network, &r.request_id),
        Request::Apply(r) => (&r.network, &r.request_id),
        Request::CreateNetwork(r) => (&r.network, &r.request_id),
        Request::GetNetwork(r) => (&r.network, ""),
        Request::DeleteNetwork(r) => (&r.network, &r.request_id),
        Request::ForkNetwork(r) => (&r.network, &r.request_id),
        Request::Checkpoint(r) => (&r.network, &r.request_id),
        Request::Restore(r) => (&r.network, &r.request_id),
        Request::DeleteCheckpoint(r) => (&r.network, &r.request_id),
    }
}
