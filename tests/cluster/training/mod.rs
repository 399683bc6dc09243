//! Train, against a plain reference and against itself.

mod author;
mod builder;
mod continuity;
mod functions;
mod gradients;
mod graph;
mod options;
mod reference;
mod refusals;
pub mod specimen;

use serde_json::Value;

/// A request with these fields added or replaced.
pub fn with(request: &Value, fields: Value) -> Value {
    let (mut request, Value::Object(fields)) = (request.clone(), fields) else {
        panic!("no fields")
    };
    request.as_object_mut().unwrap().extend(fields);
    request
}
