//! All the rows of a shard, and shortcuts into them.
//!
//! An arriving spike that looked up its row and then its run would miss the cache and the page
//! table twice before it came to its synapses. A shortcut leads straight there, until any row is
//! rewritten.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Extent, Form, Layout, Row, RowWriter, Run, Synapses};
use crate::engine::{directory::Family, paged::Paged, port::Port};

/// By source ordinal.
#[derive(Clone, Default)]
pub struct Rows {
    rows: Paged<Row>,
    edition: Edition,
}

/// Names one table between two rewrites. No two in a process are equal, not even a clone.
struct Edition(u64);

impl Edition {
    /// No table has it.
    const NONE: u64 = 0;
    /// The low bits count a table's rewrites, so that those need not touch a shared counter.
    const REWRITES: u64 = 1 << 16;

    fn next(&mut self) {
        self.0 += 1;
        if self.0.is_multiple_of(Self::REWRITES) {
            *self = Self::default();
        }
    }
}

impl Default for Edition {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(Edition::REWRITES);
        Self(NEXT.fetch_add(Self::REWRITES, Relaxed))
    }
}

impl Clone for Edition {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// Leads to one run that simply adds to a column, or else nowhere.
#[derive(Clone, Copy)]
pub struct Shortcut {
    edition: u64,
    payload: NonNull<u32>,
    len: u32,
    weight: f32,
    highest: u32,
    pub form: Form,
}

// SAFETY: the pointer is only read through, and only while its table is borrowed.
unsafe impl Send for Shortcut {}

impl Rows {
    #[inline(always)]
    pub fn get(&self, source: u32) -> &Row {
        self.rows.get(source)
    }

    /// The sources that have synapses here.
    pub fn sources(&self) -> impl Iterator<Item = u32> {
        self.rows.iter().filter(|(_, row)| !row.runs.is_empty()).map(|(source, _)| source)
    }

    /// Replaces a source's synapses with those written.
    pub fn rewrite(&mut self, source: u32, writer: &mut RowWriter) {
        self.edition.next();
        writer.finish(self.rows.get_mut(source));
    }

    /// Gives back the memory of a row that has no synapses left. An empty row still matters while
    /// a spike of its source is in flight.
    pub fn drop_row(&mut self, source: u32, now: u64) {
        self.edition.next();
        self.rows.take(source, |row| row.runs.is_empty() && row.busy_until <= now);
    }

    /// Notes that a spike is on its way until that tick, if the source has ever had a row.
    #[inline(always)]
    pub fn keep_busy(&mut self, source: u32, until: u64) -> bool {
        self.rows.written(source).map(|row| row.busy_until = row.busy_until.max(until)).is_some()
    }

    /// The same, for a source whose synapses are yet to be restored.
    pub fn expect_flight(&mut self, source: u32, until: u64) {
        self.rows.get_mut(source).busy_until = until;
    }

    pub fn forget_flights(&mut self) {
        self.rows.values_mut().for_each(|row| row.busy_until = 0);
    }

    /// For a source's run, by index, gives a shortcut, which leads nowhere unless it is `wanted`.
    #[inline(always)]
    pub fn shortcuts(&self, source: u32) -> impl Fn(usize, bool) -> Shortcut {
        let (row, edition) = (self.rows.get(source), self.edition.0);
        move |index, wanted| {
            let Run { form, extent: Extent { len, weight, highest, .. }, .. } = row.runs[index];
            let payload = NonNull::from(row.synapses(index).payload()).cast();
            let adds = matches!(form.layout, Layout::Stored { .. })
                && form.port != Port::Store
                && form.family != Family::LEVEL;
            let edition = if wanted && adds { edition } else { Edition::NONE };
            Shortcut { edition, payload, len, weight, highest, form }
        }
    }

    /// `None` if a row has been rewritten since.
    #[inline(always)]
    pub fn follow(&self, shortcut: &Shortcut) -> Option<Synapses<'_>> {
        let Shortcut { edition, payload, len, weight, highest, form: Form { layout, .. } } =
            *shortcut;
        (edition == self.edition.0).then(|| {
            let extent = Extent { start: 0, len, weight, highest };
            // SAFETY: the edition shows that this very table gave the shortcut, and has since freed
            // or changed no row's words. These are the words of the run that it was made from.
            let words =
                unsafe { std::slice::from_raw_parts(payload.as_ptr(), extent.words(layout)) };
            Synapses { layout, extent, words }
        })
    }
}
