//! Plain values out of JSON replies.

use serde_json::Value;

/// A JSON array of numbers.
#[track_caller]
pub fn numbers(array: &Value) -> Vec<f64> {
    let Some(items) = array.as_array() else { panic!("{array} is no array") };
    items.iter().map(|item| item.as_f64().unwrap_or_else(|| panic!("{item} in {array}"))).collect()
}

/// A JSON array of `float`s, with the bits that were sent.
#[track_caller]
pub fn floats(array: &Value) -> Vec<f32> {
    numbers(array).into_iter().map(|number| number as f32).collect()
}

/// The values of all the `outputs` of a reply, one after another.
#[track_caller]
pub fn outputs(reply: &Value) -> Vec<f32> {
    let Some(outputs) = reply["outputs"].as_array() else { panic!("{reply} has no outputs") };
    outputs.iter().flat_map(|output| floats(&output["values"])).collect()
}

/// One group's spikes in the replies of a Run or Watch, as (time in ms, index).
pub fn spikes(replies: &[Value], group: &str) -> Vec<(f64, u32)> {
    let records = replies.iter().flat_map(|reply| reply["spikes"].as_array().unwrap());
    records
        .filter(|record| record["group"] == group)
        .flat_map(|record| {
            numbers(&record["times_ms"]).into_iter().zip(numbers(&record["indices"]))
        })
        .map(|(time_ms, index)| (time_ms, index as u32))
        .collect()
}

#[track_caller]
pub fn assert_close(actual: &[f32], expected: &[f32], tolerance: f32) {
    let close = actual.len() == expected.len()
        && actual.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(close, "{actual:?} is not within {tolerance} of {expected:?}");
}

/// One selector's samples in the replies of a Run or Watch, as (time in ms, a value for each neuron).
pub fn samples(replies: &[Value], neurons: &str, variable: &str) -> Vec<(f64, Vec<f32>)> {
    let records = replies.iter().flat_map(|reply| reply["samples"].as_array().unwrap());
    let mut rows = Vec::new();
    for record in records.filter(|r| r["neurons"] == neurons && r["variable"] == variable) {
        let (times, values) = (numbers(&record["times_ms"]), floats(&record["values"]));
        let width = values.len() / times.len();
        rows.extend(times.into_iter().zip(values.chunks(width).map(<[f32]>::to_vec)));
    }
    rows
}

/// The tick that ends at `time_ms`, at the default 0.1 ms a tick.
pub fn tick_of(time_ms: f64) -> u64 {
    (time_ms * 10.0).round() as u64
}
