//! The geometry of a convolution. Positions count channel, row, column.

use serde::{Deserialize, Serialize};

/// One dimension of a convolution. Every field but `padding` is at least 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Axis {
    pub input: u32,
    pub output: u32,
    pub kernel: u32,
    pub stride: u32,
    pub dilation: u32,
    /// The padding before the first input.
    pub padding: u32,
}

impl Axis {
    /// (kernel element, input) for each input that `output` reads.
    fn inputs(self, output: u32) -> impl Iterator<Item = (u32, u32)> + Clone {
        let origin = i64::from(output) * i64::from(self.stride) - i64::from(self.padding);
        (0..self.kernel).filter_map(move |element| {
            let input =
                u32::try_from(origin + i64::from(element) * i64::from(self.dilation)).ok()?;
            (input < self.input).then_some((element, input))
        })
    }

    /// (kernel element, output) for each output that reads `input`.
    fn outputs(self, input: u32) -> impl Iterator<Item = (u32, u32)> + Clone {
        let padded = u64::from(input) + u64::from(self.padding);
        (0..self.kernel).filter_map(move |element| {
            let origin = padded.checked_sub(u64::from(element) * u64::from(self.dilation))?;
            let (output, rest) = (origin / u64::from(self.stride), origin % u64::from(self.stride));
            (rest == 0 && output < u64::from(self.output)).then_some((element, output as u32))
        })
    }
}

/// A convolution in two dimensions; one in a single dimension has one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Convolution {
    pub input_channels: u32,
    pub output_channels: u32,
    /// Divides both numbers of channels.
    pub groups: u32,
    pub rows: Axis,
    pub columns: Axis,
}

impl Convolution {
    pub fn kernel_len(&self) -> usize {
        [
            self.output_channels,
            self.input_channels / self.groups,
            self.rows.kernel,
            self.columns.kernel,
        ]
        .iter()
        .fold(1, |len: usize, &factor| len.saturating_mul(factor as usize))
    }

    fn element(&self, output_channel: u32, member: u32, row: u32, column: u32) -> usize {
        let plane = output_channel * (self.input_channels / self.groups) + member;
        ((plane * self.rows.kernel + row) * self.columns.kernel + column) as usize
    }

    /// Visits (source position, kernel index) for each synapse into `target`, by ascending source.
    #[inline(always)]
    pub fn fan_in(&self, target: u32, mut visit: impl FnMut(u32, usize)) {
        let (rows, columns) = (self.rows, self.columns);
        let (channel, row, column) = split(target, rows.output, columns.output);
        let members = self.input_channels / self.groups;
        let first = channel / (self.output_channels / self.groups) * members;
        for member in 0..members {
            for (kernel_row, y) in rows.inputs(row) {
                for (kernel_column, x) in columns.inputs(column) {
                    let source = ((first + member) * rows.input + y) * columns.input + x;
                    visit(source, self.element(channel, member, kernel_row, kernel_column));
                }
            }
        }
    }

    /// Visits (target position, kernel index) for each synapse out of `source`.
    pub fn fan_out(&self, source: u32, mut visit: impl FnMut(u32, usize)) {
        let (rows, columns) = (self.rows, self.columns);
        let (channel, row, column) = split(source, rows.input, columns.input);
        let members = self.input_channels / self.groups;
        let outputs = self.output_channels / self.groups;
        let first = channel / members * outputs;
        for (kernel_row, y) in rows.outputs(row) {
            for (kernel_column, x) in columns.outputs(column) {
                for output in first..first + outputs {
                    let target = (output * rows.output + y) * columns.output + x;
                    visit(
                        target,
                        self.element(output, channel % members, kernel_row, kernel_column),
                    );
                }
            }
        }
    }
}

fn split(position: u32, rows: u32, columns: u32) -> (u32, u32, u32) {
    (position / columns / rows, position / columns % rows, position % columns)
}
