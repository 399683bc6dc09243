//! A convolution as the textbook's nested loops.

use neurond::proto::v1 as pb;

/// The kernel's length, and (source position, target position, kernel element) for each synapse.
/// The request has every field in full, with the padding as starts and then ends.
pub fn synapses(shape: &pb::Convolution) -> (usize, Vec<(usize, usize, usize)>) {
    // One dimension is two, of which the first has a single row.
    let plane = |sizes: &[u32], single_row: usize| match *sizes {
        [columns] => [single_row, columns as usize],
        [rows, columns] => [rows as usize, columns as usize],
        _ => panic!("{shape:?} is not given in full"),
    };
    let [input, kernel, stride, dilation] =
        [&shape.input_shape, &shape.kernel_shape, &shape.stride, &shape.dilation]
            .map(|s| plane(s, 1));
    let (starts, ends) = shape.padding.split_at(shape.input_shape.len());
    let (before, after) = (plane(starts, 0), plane(ends, 0));
    let output = [0, 1].map(|d| {
        (before[d] + input[d] + after[d] - dilation[d] * (kernel[d] - 1) - 1) / stride[d] + 1
    });
    let [input_channels, output_channels, groups] =
        [shape.input_channels, shape.output_channels, shape.groups].map(|n| n.unwrap() as usize);
    let members = input_channels / groups;

    let cells =
        |[rows, columns]: [usize; 2]| (0..rows * columns).map(move |i| [i / columns, i % columns]);
    let (mut synapses, mut element) = (Vec::new(), 0);
    for channel in 0..output_channels {
        let first_member = channel / (output_channels / groups) * members;
        for member in first_member..first_member + members {
            for offset in cells(kernel) {
                for place in cells(output) {
                    let [row, column] = [0, 1].map(|d| {
                        (place[d] * stride[d] + offset[d] * dilation[d]).wrapping_sub(before[d])
                    });
                    if row < input[0] && column < input[1] {
                        let source = (member * input[0] + row) * input[1] + column;
                        let target = (channel * output[0] + place[0]) * output[1] + place[1];
                        synapses.push((source, target, element));
                    }
                }
                element += 1;
            }
        }
    }
    (element, synapses)
}
