//! Level synapses: adding, finding, changing and removing them.

use smallvec::SmallVec;

use super::{
    Levels,
    cells::KEPT,
    taps::{Reader, Tap},
};
use crate::engine::pattern::{NONE, Pattern, Verdict};

/// One entry in a cell's inputs.
#[derive(Clone, Copy)]
pub enum Input {
    /// `reader` is its place among the tap's readers, so that removal searches nothing.
    Synapse {
        tap: u32,
        weight: f32,
        reader: u32,
    },
    Block {
        block: u32,
        column: u32,
    },
    Removed,
}

#[derive(Clone, Default)]
pub struct Inputs {
    /// In order of creation, which is the order of the sum.
    pub list: Vec<Input>,
    pub synapses: u32,
    removed: u32,
}

/// A pattern of synapses, and the taps that it reads.
#[derive(Clone)]
pub struct Block {
    pub pattern: Pattern,
    /// By row; [`NONE`] for a source without synapses here.
    pub taps: Vec<u32>,
    pub synapses: u64,
}

/// A cell whose sum has reached a block.
#[derive(Clone, Copy)]
pub struct Waiting {
    /// Its place among the stage's due cells.
    pub index: u32,
    /// The input after the block.
    pub resume: u32,
    pub column: u32,
}

/// A level synapse, however it is stored.
#[derive(Clone, Copy)]
pub struct Found {
    pub tap: u32,
    pub delay: u32,
    pub cell: u32,
    pub weight: f32,
    pub connect: u32,
    /// Its place among the synapses that its Connect gave the cell.
    pub place: u32,
}

impl Levels {
    pub fn block(&self, block: u32) -> &Block {
        self.blocks[block as usize].as_ref().expect("inputs and taps name only open blocks")
    }

    pub(super) fn block_mut(&mut self, block: u32) -> &mut Block {
        self.blocks[block as usize].as_mut().expect("inputs and taps name only open blocks")
    }

    /// Notes that a cell has a new incoming synapse, which ends a kept Pass.
    pub fn note_connected(&mut self, cell: u32) {
        self.cells.flags[cell as usize] &= !KEPT;
        self.cells.mark(cell);
    }

    pub fn add_synapse(&mut self, tap: u32, cell: u32, weight: f32, connect: u32) {
        let (inputs, readers) =
            (self.inputs.get_mut(cell), &mut self.taps.taps[tap as usize].readers);
        inputs.list.push(Input::Synapse { tap, weight, reader: readers.len() as u32 });
        inputs.synapses += 1;
        readers.push(Reader { cell, place: inputs.list.len() as u32 - 1, connect });
        self.note_connected(cell);
    }

    /// Adds a pattern, opening a tap for each row that has a living source and a synapse here.
    /// Returns the number of synapses.
    pub fn add_block(
        &mut self,
        pattern: Pattern,
        sources: impl Iterator<Item = Option<u32>>,
        mut open_tap: impl FnMut(&mut Self, u32) -> u32,
    ) -> u64 {
        let id = self.free_blocks.last().map_or(self.blocks.len() as u32, |&id| id);
        let mut degrees = vec![0u32; pattern.targets.len()];
        let mut taps = Vec::new();
        for (row, source) in (0..).zip(sources) {
            let mut used = false;
            if source.is_some() {
                pattern.fan_out(row, |column, _, _| {
                    degrees[column as usize] += 1;
                    used = true;
                });
            }
            let tap = source.filter(|_| used).map(|source| open_tap(self, source));
            tap.inspect(|&tap| self.taps.taps[tap as usize].blocks.push((id, row)));
            taps.push(tap.unwrap_or(NONE));
        }
        let synapses = degrees.iter().map(|&degree| u64::from(degree)).sum();
        if synapses == 0 {
            return 0;
        }
        for ((column, &cell), degree) in (0..).zip(&pattern.targets).zip(degrees) {
            if cell != NONE {
                let inputs = self.inputs.get_mut(cell);
                inputs.list.reserve_exact(usize::from(inputs.list.is_empty()));
                inputs.list.push(Input::Block { block: id, column });
                inputs.synapses += degree;
                if degree > 0 {
                    self.note_connected(cell);
                }
            }
        }
        if self.free_blocks.pop().is_none() {
            self.blocks.push(None);
            self.woken.push((0, 0));
        }
        self.blocks[id as usize] = Some(Block { pattern, taps, synapses });
        synapses
    }

    pub fn outgoing(&self, source: u32) -> Vec<Found> {
        let mut found = Vec::new();
        for &tap in self.taps.of(source) {
            let stored = &self.taps.taps[tap as usize];
            let mut note = |cell, weight, connect, place| {
                found.push(Found { tap, delay: stored.delay, cell, weight, connect, place });
            };
            for reader in &stored.readers {
                let input = self.inputs.get(reader.cell).list[reader.place as usize];
                let Input::Synapse { weight, .. } = input else { unreachable!("a stale reader") };
                note(reader.cell, weight, reader.connect, reader.place);
            }
            for &(block, row) in &stored.blocks {
                let pattern = &self.block(block).pattern;
                pattern.fan_out(row, |_, cell, weight| note(cell, weight, pattern.connect, row));
            }
        }
        found
    }

    /// The synapses into a cell, each with its source, as [`Self::outgoing`] would find them.
    pub fn incoming(&self, cell: u32, mut visit: impl FnMut(u32, Found)) {
        let mut note = |tap: u32, weight, connect, place| {
            let Tap { source, delay, .. } = self.taps.taps[tap as usize];
            visit(source, Found { tap, delay, cell, weight, connect, place });
        };
        for (place, &input) in (0..).zip(&self.inputs.get(cell).list) {
            match input {
                Input::Synapse { tap, weight, reader } => {
                    note(tap, weight, self.connect_of(tap, reader), place);
                }
                Input::Block { block, column } => {
                    let Block { pattern, taps, .. } = self.block(block);
                    pattern.fan_in(column, |row, weight| match taps[row as usize] {
                        NONE => {}
                        tap => note(tap, weight, pattern.connect, row),
                    });
                }
                Input::Removed => {}
            }
        }
    }

    pub(super) fn connect_of(&self, tap: u32, reader: u32) -> u32 {
        self.taps.taps[tap as usize].readers[reader as usize].connect
    }

    /// Judges each synapse out of `source` by its target neuron, and counts those changed.
    pub fn edit_outgoing(&mut self, source: u32, judge: &mut dyn FnMut(u32) -> Verdict) -> u64 {
        let mut changed = 0;
        for tap in SmallVec::<[u32; 4]>::from_slice(self.taps.of(source)) {
            // Backwards, because a removal moves the last reader into the gap.
            for index in (0..self.taps.taps[tap as usize].readers.len()).rev() {
                let Reader { cell, place, .. } = self.taps.taps[tap as usize].readers[index];
                match judge(self.cells.neuron[cell as usize]) {
                    Verdict::Keep | Verdict::Hold(_) => continue,
                    Verdict::Cut => {
                        self.detach(cell, self.inputs.get(cell).list[place as usize]);
                        self.inputs.get_mut(cell).synapses -= 1;
                        self.blank_input(cell, place as usize);
                    }
                    Verdict::Weigh(weight) => {
                        let input = Input::Synapse { tap, weight, reader: index as u32 };
                        self.inputs.get_mut(cell).list[place as usize] = input;
                    }
                }
                self.cells.mark(cell);
                changed += 1;
            }
            for (block, row) in self.taps.taps[tap as usize].blocks.clone() {
                changed += self.edit_block_row(block, row, judge);
            }
        }
        changed
    }

    fn edit_block_row(&mut self, id: u32, row: u32, judge: &mut dyn FnMut(u32) -> Verdict) -> u64 {
        let mut verdicts = Vec::new();
        self.block(id).pattern.fan_out(row, |column, cell, _| {
            verdicts.push((column, cell, judge(self.cells.neuron[cell as usize])));
        });
        let whole_row = verdicts.iter().all(|judged| judged.2 == Verdict::Cut);
        let (tap, mut changed) = (self.block(id).taps[row as usize], 0);
        for (column, cell, verdict) in verdicts {
            let block = self.block_mut(id);
            match verdict {
                Verdict::Weigh(weight) if block.pattern.reweigh(row, column, weight) => {}
                Verdict::Keep | Verdict::Hold(_) | Verdict::Weigh(_) => continue,
                Verdict::Cut => {
                    if !whole_row {
                        block.pattern.cut(row, column);
                    }
                    block.synapses -= 1;
                    self.inputs.get_mut(cell).synapses -= 1;
                    self.taps.unspeak(tap, cell);
                }
            }
            self.cells.mark(cell);
            changed += 1;
        }
        if whole_row {
            self.detach_row(id, row);
        }
        self.close_if_empty(id);
        changed
    }

    /// Removes every level synapse into a cell, and counts them.
    pub fn cut_incoming(&mut self, cell: u32) -> u64 {
        for place in 0..self.inputs.get(cell).list.len() {
            let input =
                std::mem::replace(&mut self.inputs.get_mut(cell).list[place], Input::Removed);
            self.detach(cell, input);
        }
        u64::from(self.inputs.take(cell, |inputs| inputs.list.is_empty()).synapses)
    }

    /// Undoes the links that lead to one of a cell's inputs.
    fn detach(&mut self, cell: u32, input: Input) {
        match input {
            Input::Synapse { tap, reader, .. } => {
                let readers = &mut self.taps.taps[tap as usize].readers;
                readers.swap_remove(reader as usize);
                if let Some(moved) = readers.get(reader as usize)
                    && let Input::Synapse { reader: link, .. } =
                        &mut self.inputs.get_mut(moved.cell).list[moved.place as usize]
                {
                    *link = reader;
                }
                self.taps.unspeak(tap, cell);
                self.taps.release(tap);
            }
            Input::Block { block: id, column } => {
                let block = self.blocks[id as usize].as_mut().expect("an open block");
                block.pattern.fan_in(column, |row, _| {
                    let tap = block.taps[row as usize];
                    if tap != NONE {
                        block.synapses -= 1;
                        self.taps.unspeak(tap, cell);
                    }
                });
                block.pattern.targets[column as usize] = NONE;
                self.close_if_empty(id);
            }
            Input::Removed => {}
        }
    }

    fn detach_row(&mut self, id: u32, row: u32) {
        let tap = std::mem::replace(&mut self.block_mut(id).taps[row as usize], NONE);
        if tap != NONE {
            self.taps.taps[tap as usize].blocks.retain(|reader| reader.0 != id);
            self.taps.release(tap);
        }
    }

    fn close_if_empty(&mut self, id: u32) {
        if self.block(id).synapses > 0 {
            return;
        }
        (0..self.block(id).taps.len()).for_each(|row| self.detach_row(id, row as u32));
        let cells = std::mem::take(&mut self.block_mut(id).pattern.targets);
        for cell in cells.into_iter().filter(|&cell| cell != NONE) {
            let names_it =
                |input: &Input| matches!(input, Input::Block { block, .. } if *block == id);
            let place = self.inputs.get(cell).list.iter().rposition(names_it);
            self.blank_input(cell, place.expect("a block's target lists it"));
        }
        self.blocks[id as usize] = None;
        self.free_blocks.push(id);
    }

    /// Leaves a gap in a cell's inputs, and closes the gaps once they are the majority.
    fn blank_input(&mut self, cell: u32, place: usize) {
        let inputs = self.inputs.get_mut(cell);
        inputs.list[place] = Input::Removed;
        inputs.removed += 1;
        if 2 * inputs.removed as usize > inputs.list.len() {
            inputs.removed = 0;
            inputs.list.retain(|input| !matches!(input, Input::Removed));
            inputs.list.shrink_to_fit();
            for (place, input) in (0..).zip(&inputs.list) {
                if let Input::Synapse { tap, reader, .. } = *input {
                    self.taps.taps[tap as usize].readers[reader as usize].place = place;
                }
            }
        }
    }

    /// Returns the number of synapses of the convolution that `connect` made.
    pub fn replace_kernel(&mut self, connect: u32, kernel: &impl Fn(usize) -> Vec<f32>) -> u64 {
        for block in self.blocks.iter_mut().flatten() {
            if block.pattern.replace_kernel(connect, kernel) {
                let cells = block.pattern.targets.iter().filter(|&&cell| cell != NONE);
                cells.for_each(|&cell| self.cells.mark(cell));
                return block.synapses;
            }
        }
        0
    }
}
