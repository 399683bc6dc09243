//! Ends a Pass, Stimulate or Train that is partly written.

use super::{Network, feed, training};
use crate::coordinator::stored::{Entry, Progress};

impl Network {
    /// Writes down that no call is half done any more, and gives the one that was.
    pub(super) fn end_progress(&mut self) -> Option<Progress> {
        self.progress.take().inspect(|_| self.journal.note(Entry::Progress(None)))
    }

    /// Ends a call that was interrupted half way, if there is one, as if it had been cancelled.
    pub(super) async fn close_interrupted_call(&mut self) {
        let Some(progress) = self.end_progress() else { return };
        let error = if progress.is_of_training() {
            training::cut_short("was interrupted", self.plan.epochs() - progress.start)
        } else {
            self.release().await;
            feed::cut_short("was interrupted", self.now_ms)
        };
        if let Some(claim) = progress.claim {
            self.remember(claim.answered(Err(&error)));
        }
    }
}
