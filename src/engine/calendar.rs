//! Things due in coming ticks.

use std::collections::VecDeque;

use super::prefetch::prefetch;

/// The most emptied days kept for their capacity.
const SPARE_DAYS: usize = 4;

#[derive(Clone)]
pub struct Calendar<T> {
    /// The tick of `days[0]`. The last day is never empty.
    first: u64,
    days: VecDeque<Vec<T>>,
    spare: Vec<Vec<T>>,
}

impl<T> Default for Calendar<T> {
    fn default() -> Self {
        Self { first: 0, days: VecDeque::new(), spare: Vec::new() }
    }
}

impl<T> Calendar<T> {
    pub fn is_empty(&self) -> bool {
        self.days.is_empty()
    }

    /// Catches up with the clock, which may have moved on while nothing was due.
    pub fn resume(&mut self, next_tick: u64) {
        assert!(self.is_empty() || self.first == next_tick, "ticks passed with events pending");
        self.first = next_tick;
    }

    #[inline(always)]
    pub fn file(&mut self, due: u64, event: T) {
        let day = due.checked_sub(self.first).expect("an event was filed after its tick") as usize;
        while self.days.len() <= day {
            self.days.push_back(self.spare.pop().unwrap_or_default());
        }
        let day = &mut self.days[day];
        day.push(event);
        // Dozens of days grow in turn, which is more streams than the hardware follows.
        day.spare_capacity_mut().get(3).into_iter().for_each(prefetch);
    }

    /// The events of `tick`, in the order filed. Call it for every tick, and [`Self::recycle`] after.
    #[inline]
    pub fn take(&mut self, tick: u64) -> Option<Vec<T>> {
        self.first = tick + 1;
        self.days.pop_front()
    }

    /// Every event with its tick, in the order that they will be taken.
    pub fn events(&self) -> impl Iterator<Item = (u64, &T)> {
        let days = (self.first..).zip(&self.days);
        days.flat_map(|(due, day)| day.iter().map(move |event| (due, event)))
    }

    pub fn recycle(&mut self, mut day: Vec<T>) {
        if self.spare.len() < SPARE_DAYS {
            day.clear();
            self.spare.push(day);
        }
    }
}
