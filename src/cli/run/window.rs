//! Chooses the steps that are sent together, before any of them is answered.

use std::iter::Peekable;

use crate::{formats::Step, proto::v1::command::Kind};

/// The most steps in flight: enough to hide the round trip, and few enough that their answers can
/// wait for a slow reader of standard output without HTTP/2 closing the connection.
const MAX_STEPS: usize = 256;
/// The most bytes in flight, which the server must hold. A larger step goes alone.
const MAX_BYTES: usize = 4 << 20;

/// `first`, and as many of the next steps as may go with it.
pub fn fill(
    mut first: Step,
    rest: &mut Peekable<impl Iterator<Item = Step>>,
    network: &str,
) -> Vec<Step> {
    let (is_open, mut bytes) = (stays_within(&mut first, network), first.command.encoded_len());
    let mut window = vec![first];
    while let Some(next) = rest.peek_mut().filter(|_| is_open && window.len() < MAX_STEPS) {
        bytes += next.command.encoded_len();
        if bytes > MAX_BYTES || !stays_within(next, network) {
            break;
        }
        window.extend(rest.next());
    }
    window
}

/// Whether a step may be sent before those ahead of it are known to have succeeded. A failed run
/// deletes its own network, which undoes such a step; nothing would undo the others.
fn stays_within(step: &mut Step, network: &str) -> bool {
    let goes_alone = matches!(
        step.command,
        Kind::Run(_)
            | Kind::Train(_)
            | Kind::ForkNetwork(_)
            | Kind::CreateNetwork(_)
            | Kind::DeleteNetwork(_)
            | Kind::Checkpoint(_)
            | Kind::Restore(_)
            | Kind::DeleteCheckpoint(_)
    );
    !goes_alone && step.network_mut() == network
}
