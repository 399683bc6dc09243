//! Gives back the space of dead records.
//!
//! Only the oldest segment is ever dropped, after its living records are copied to the log's end.
//! The head's two numbers then name every segment, and a removal never needs copying.

use super::Writer;
use super::lane::Job;
use crate::error::{Error, Kind, Result};
use crate::store::lock;
use crate::store::read::{self, Scan};

impl Writer {
    /// Does a segment's worth of work, or on a full disk all of it. Returns whether more is due.
    pub(super) async fn upkeep(&mut self) -> bool {
        let dead = std::mem::take(&mut lock(&self.shared.index).dead);
        dead.into_iter().for_each(|spot| self.log.bury(spot));
        let mut outcome = self.reclaim().await;
        if outcome.as_ref().is_err_and(|error| error.kind == Kind::Exhausted) {
            self.is_cramped = true;
            self.reserve.give_up().await;
            outcome = self.reclaim().await;
        }
        if self.is_cramped {
            // Before something else takes the room. The next ordinary write reports a failure.
            let _ = self.reserve.fill().await;
        }
        outcome.inspect_err(|error| self.note_failure(error)).is_ok() && self.is_wasteful()
    }

    pub(super) fn note_failure(&mut self, error: &Error) {
        let is_full = error.kind == Kind::Exhausted;
        if !(is_full && self.is_cramped) {
            tracing::warn!("{error}");
        }
        self.is_cramped |= is_full;
    }

    async fn reclaim(&mut self) -> Result<()> {
        self.empty_trash().await?;
        while self.is_wasteful() {
            self.evacuate_oldest().await?;
            self.empty_trash().await?;
            if !self.is_cramped {
                break;
            }
        }
        Ok(())
    }

    /// Copying waits until most bytes are dead, which bounds its cost by the bytes written.
    fn is_wasteful(&self) -> bool {
        let total = self.log.total();
        let slack = 2 * self.sizes.segment as u64;
        let tolerated = if self.is_cramped { total.live / 16 } else { total.live + slack };
        total.written - total.live > tolerated && self.unreadable != Some(self.log.head().oldest)
    }

    async fn empty_trash(&mut self) -> Result<()> {
        while self.log.is_oldest_dead() {
            self.log.drop_oldest();
        }
        let trash = self.log.take_trash().await?;
        if self.is_cramped {
            trash.into_iter().for_each(|name| self.volume.discard(name));
        } else if !trash.is_empty() {
            self.send(Job::Delete(trash));
        }
        Ok(())
    }

    /// Leaves nothing alive in the oldest segment.
    async fn evacuate_oldest(&mut self) -> Result<()> {
        let head = self.log.head();
        if head.oldest == head.newest {
            self.log.start_segment().await?;
        }
        let mut scan = Scan::new(&self.volume, head.salt, head.oldest).inspect_err(|error| {
            self.unreadable = (error.kind == Kind::Internal).then_some(head.oldest);
        })?;
        let index = &self.shared.index;
        let (living, old_spots): (Vec<_>, Vec<_>) = scan
            .by_ref()
            .filter(|(record, spot)| lock(index).spot_mut(record).is_some_and(|at| at == spot))
            .unzip();
        let new_spots = self.log.commit(&living).await?;
        for ((record, old), new) in living.iter().zip(old_spots).zip(new_spots) {
            *lock(index).spot_mut(record).expect("only the writer ends a record's life") = new;
            self.log.vacate(old);
        }
        if !self.log.is_oldest_dead() {
            self.unreadable = Some(head.oldest);
            return Err(read::damage(&self.volume, head.oldest, scan.end));
        }
        Ok(())
    }
}
