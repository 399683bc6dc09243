//! The undo log, and the changes to maps that write to it.

use std::collections::BTreeMap;
use std::ops::Range;

use rangemap::RangeMap;
use smallvec::SmallVec;

use super::Plan;
use super::ranges::overlaps;
use crate::error::Result;

/// Room that the log keeps after a commit.
const KEPT_ENTRIES: usize = 1024;

type Entry = Box<dyn FnOnce(&mut Plan) + Send + Sync>;

/// How to undo each change since the last commit, oldest first.
#[derive(Default)]
pub(super) struct Log(Vec<Entry>);

impl Clone for Log {
    /// A copy of a plan counts as committed.
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Plan {
    /// Makes the changes so far final.
    pub fn commit(&mut self) {
        self.undo.0.clear();
        self.undo.0.shrink_to(KEPT_ENTRIES);
    }

    /// Undoes every change since the last commit.
    pub fn rollback(&mut self) {
        self.unwind(0);
    }

    fn unwind(&mut self, mark: usize) {
        for entry in self.undo.0.split_off(mark).into_iter().rev() {
            entry(self);
        }
    }

    pub(super) fn on_undo(&mut self, entry: impl FnOnce(&mut Plan) + Send + Sync + 'static) {
        self.undo.0.push(Box::new(entry));
    }

    /// Runs an edit, which may change the tally freely, and undoes it if it fails.
    pub(super) fn edit<T>(&mut self, edit: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (mark, tally) = (self.undo.0.len(), self.tally);
        self.on_undo(move |plan| plan.tally = tally);
        edit(self).inspect_err(|_| self.unwind(mark))
    }

    /// Sets an entry of a map, or with `None` removes it.
    pub(super) fn put<K, V>(
        &mut self,
        map: impl Fn(&mut Plan) -> &mut BTreeMap<K, V> + Send + Sync + 'static,
        key: K,
        value: Option<V>,
    ) where
        K: Ord + Copy + Send + Sync + 'static,
        V: Send + Sync + 'static,
    {
        let swap = move |map: &mut BTreeMap<K, V>, value| match value {
            Some(value) => map.insert(key, value),
            None => map.remove(&key),
        };
        let old = swap(map(self), value);
        self.on_undo(move |plan| drop(swap(map(plan), old)));
    }

    /// Gives a range of neurons a value, or with `None` removes theirs.
    pub(super) fn paint<V>(
        &mut self,
        map: impl Fn(&mut Plan) -> &mut RangeMap<u32, V> + Send + Sync + 'static,
        neurons: Range<u32>,
        value: Option<V>,
    ) where
        V: PartialEq + Clone + Send + Sync + 'static,
    {
        let painted = map(self);
        let old: SmallVec<[_; 1]> =
            overlaps(painted, neurons.clone()).map(|(part, value)| (part, value.clone())).collect();
        match value {
            Some(value) => painted.insert(neurons.clone(), value),
            None if old.is_empty() => return,
            None => painted.remove(neurons.clone()),
        }
        self.on_undo(move |plan| {
            map(plan).remove(neurons);
            map(plan).extend(old);
        });
    }
}
