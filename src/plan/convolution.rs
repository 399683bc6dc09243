//! Checks a convolution's geometry against its two selections.

use super::check::at_most;
use super::limits::{MAX_KERNEL_SCAN, MAX_KERNEL_WEIGHTS};
use crate::error::{Error, Result};
use crate::order::{Axis, Convolution};
use crate::proto::v1 as pb;

/// The geometry of a convolution from `sources` neurons to `targets`.
pub fn geometry(given: &pb::Convolution, sources: u32, targets: u32) -> Result<Convolution> {
    let (rows, columns) = axes(given)?;
    let area = |rows: u32, columns: u32| u64::from(rows) * u64::from(columns);
    let (input, output) = (area(rows.input, columns.input), area(rows.output, columns.output));
    let input_channels = channels("input", given.input_channels, input, sources, "source")?;
    let output_channels = channels("output", given.output_channels, output, targets, "target")?;
    let groups = given.groups.unwrap_or(1);
    if groups == 0 || input_channels % groups != 0 || output_channels % groups != 0 {
        let message = format!(
            "{groups} does not divide {input_channels} input and {output_channels} output \
             channels; give a number that divides both"
        );
        return Err(Error::invalid("groups", message));
    }
    let geometry = Convolution { input_channels, output_channels, groups, rows, columns };
    let (weights, cure) = (geometry.kernel_len() as u64, "use a smaller kernel");
    at_most("kernel_shape", weights, MAX_KERNEL_WEIGHTS, "weights in the kernel", cure)?;
    let scan = u64::from(sources) * (u64::from(rows.kernel) + u64::from(columns.kernel));
    at_most("kernel_shape", scan, MAX_KERNEL_SCAN, "sources times kernel rows and columns", cure)?;
    Ok(geometry)
}

fn axes(given: &pb::Convolution) -> Result<(Axis, Axis)> {
    let dimensions = given.input_shape.len();
    if !(1..=2).contains(&dimensions) {
        let message = format!("{dimensions} numbers are given; give [length] or [rows, columns]");
        return Err(Error::invalid("input_shape", message));
    }
    let axis = |at: usize| {
        let size = |field: &str, list: &[u32], default| match pick(
            field, list, dimensions, at, default,
        )? {
            0 => Err(Error::invalid(field, "0 is not allowed; give 1 or more")),
            size => Ok(size),
        };
        let input = size("input_shape", &given.input_shape, None)?;
        let kernel = size("kernel_shape", &given.kernel_shape, None)?;
        let stride = size("stride", &given.stride, Some(1))?;
        let dilation = size("dilation", &given.dilation, Some(1))?;
        let (padding, end) = if given.padding.len() == 2 * dimensions {
            (given.padding[at], given.padding[dimensions + at])
        } else {
            pick("padding", &given.padding, dimensions, at, Some(0)).map(|both| (both, both))?
        };
        let padded = u64::from(input) + u64::from(padding) + u64::from(end);
        if padded > i32::MAX as u64 {
            let field = if padded == u64::from(input) { "input_shape" } else { "padding" };
            let message = format!("the input would span {padded}; keep it under {}", i32::MAX);
            return Err(Error::invalid(field, message));
        }
        let reach = u64::from(kernel - 1) * u64::from(dilation) + 1;
        let room = padded.checked_sub(reach).ok_or_else(|| {
            let message = format!(
                "the kernel spans {reach}, but the padded input only {padded}; shrink the kernel \
                 or add padding"
            );
            Error::invalid("kernel_shape", message)
        })?;
        let output = room as u32 / stride + 1;
        Ok(Axis { input, output, kernel, stride, dilation, padding })
    };
    let one_row = Axis { input: 1, output: 1, kernel: 1, stride: 1, dilation: 1, padding: 0 };
    Ok((if dimensions == 2 { axis(0)? } else { one_row }, axis(dimensions - 1)?))
}

/// One dimension's entry in a list of one number, or one for each dimension.
fn pick(
    field: &str,
    list: &[u32],
    dimensions: usize,
    at: usize,
    default: Option<u32>,
) -> Result<u32> {
    match (list, default) {
        ([], Some(default)) => Ok(default),
        ([all], _) => Ok(*all),
        _ if list.len() == dimensions => Ok(list[at]),
        _ => {
            let given = list.len();
            let message = format!(
                "{given} numbers are given; give one, or one for each of {dimensions} dimensions"
            );
            Err(Error::invalid(field, message))
        }
    }
}

fn channels(side: &str, given: Option<u32>, area: u64, neurons: u32, end: &str) -> Result<u32> {
    let channels = given.unwrap_or((u64::from(neurons) / area).max(1) as u32);
    let needed = area.saturating_mul(channels.into());
    if needed != u64::from(neurons) {
        let message = format!(
            "{channels} {side} channels of {area} positions need {needed} neurons, but {end} has \
             {neurons}; change the selection or the shapes"
        );
        return Err(Error::invalid(format!("{side}_channels"), message));
    }
    Ok(channels)
}
