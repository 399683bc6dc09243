//! A file that only takes up room, so that a full disk still has some for freeing more.

use super::disk::{Name, Volume};
use crate::error::Result;

const CHUNK_BYTES: u64 = 64 << 10;

pub struct Reserve {
    volume: Volume,
    held: u64,
    wanted: u64,
}

impl Reserve {
    pub fn new(volume: Volume, held: u64, wanted: u64) -> Self {
        Self { volume, held, wanted }
    }

    /// Takes the room that is missing, or as much of it as there is.
    pub async fn fill(&mut self) -> Result<()> {
        if self.held >= self.wanted {
            return Ok(());
        }
        let file = self.volume.open(Name::Reserve)?;
        // Zeros would take no room on a file system that compresses.
        let mut state = self.volume.0.random() | 1;
        while self.held < self.wanted {
            let words = (self.wanted - self.held).min(CHUNK_BYTES).div_ceil(8);
            let noise = (0..words).map(|_| {
                state = (state ^ (state >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
                state
            });
            file.write(self.held, bytemuck::cast_slice(&noise.collect::<Vec<_>>()))?;
            self.held += words * 8;
        }
        // Some file systems admit only now that they are full.
        file.sync().await.inspect_err(|_| self.held = 0)
    }

    pub async fn give_up(&mut self) {
        self.held = 0;
        self.volume.discard(Name::Reserve);
        // Freed blocks may be unusable until their release is durable. If this fails, so will
        // the write that needs them.
        let _ = self.volume.sync_folder().await;
    }
}
