//! The states of the optimisers that last trained a network.

use super::wiring::{Body, Wiring};
use super::{decode, encode};
use crate::error::Result;
use crate::order::training::Moments;

/// Enough for a few parts that are trained in turn.
const KEPT: usize = 4;

impl Wiring {
    pub fn keep_moments(&mut self, moments: &Moments) {
        let outdated = self.moments.iter().position(|(known, _)| *known == moments.fingerprint);
        if let Some(at) = outdated.or((self.moments.len() == KEPT).then_some(0)) {
            let (_, body) = self.moments.remove(at);
            self.release(&body);
        }
        let body = self.body(encode(moments));
        self.moments.push((moments.fingerprint, body));
    }

    /// Where the state for a blueprint is, to be read by [`Self::read_moments`].
    pub fn moments(&self, fingerprint: u64) -> Option<&Body> {
        self.moments.iter().find(|(known, _)| *known == fingerprint).map(|(_, body)| body)
    }

    pub fn read_moments(encoded: &[u8]) -> Result<Moments> {
        decode(encoded)
    }
}
