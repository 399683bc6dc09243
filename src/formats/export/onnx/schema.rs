//! The fields of `onnx.proto` that the export writes. Unlike the import's, an attribute's value has
//! presence: ONNX's shape inference takes an absent 0 for the attribute's default.

use prost::{Message, Oneof};

pub use crate::formats::onnx::schema::{BOOL, Entry, FLOAT, INT64, Opset, Tensor};

#[derive(Message)]
pub struct Model {
    #[prost(int64, tag = "1")]
    pub ir_version: i64,
    #[prost(string, tag = "2")]
    pub producer: String,
    #[prost(string, tag = "3")]
    pub producer_version: String,
    #[prost(message, required, tag = "7")]
    pub graph: Graph,
    #[prost(message, required, tag = "8")]
    pub opset: Opset,
    #[prost(message, repeated, tag = "14")]
    pub metadata: Vec<Entry>,
}

#[derive(Message)]
pub struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Node>,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, repeated, tag = "5")]
    pub initializers: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub inputs: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    pub outputs: Vec<ValueInfo>,
}

#[derive(Message)]
pub struct Node {
    #[prost(string, repeated, tag = "1")]
    pub inputs: Vec<String>,
    #[prost(string, tag = "2")]
    pub output: String,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, tag = "4")]
    pub operator: String,
    #[prost(message, repeated, tag = "5")]
    pub attributes: Vec<Attribute>,
}

#[derive(Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(float, optional, tag = "2")]
    float: Option<f32>,
    #[prost(int64, optional, tag = "3")]
    int: Option<i64>,
    #[prost(string, optional, tag = "4")]
    text: Option<String>,
    #[prost(int64, repeated, tag = "8")]
    ints: Vec<i64>,
    #[prost(int32, tag = "20")]
    kind: i32,
}

impl Attribute {
    fn named(name: &str, kind: i32) -> Self {
        Self { name: name.into(), kind, ..Self::default() }
    }

    pub fn of_float(name: &str, value: f32) -> Self {
        Self { float: Some(value), ..Self::named(name, 1) }
    }

    pub fn of_int(name: &str, value: i64) -> Self {
        Self { int: Some(value), ..Self::named(name, 2) }
    }

    pub fn of_text(name: &str, value: &str) -> Self {
        Self { text: Some(value.into()), ..Self::named(name, 3) }
    }

    pub fn of_ints(name: &str, values: &[u32]) -> Self {
        Self { ints: values.iter().map(|&it| it.into()).collect(), ..Self::named(name, 7) }
    }
}

#[derive(Message)]
pub struct ValueInfo {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, required, tag = "2")]
    kind: Type,
}

impl ValueInfo {
    /// Any number of rows of floats.
    pub fn rows(name: &str, width: usize) -> Self {
        let sizes = [Size::Named("batch".into()), Size::Fixed(width as i64)];
        let dims = sizes.map(|size| Dimension { size: Some(size) }).into();
        let tensor = TensorType { data_type: FLOAT, shape: Shape { dims } };
        Self { name: name.into(), kind: Type { tensor } }
    }
}

#[derive(Message)]
struct Type {
    #[prost(message, required, tag = "1")]
    tensor: TensorType,
}

#[derive(Message)]
struct TensorType {
    #[prost(int32, tag = "1")]
    data_type: i32,
    #[prost(message, required, tag = "2")]
    shape: Shape,
}

#[derive(Message)]
struct Shape {
    #[prost(message, repeated, tag = "1")]
    dims: Vec<Dimension>,
}

#[derive(Message)]
struct Dimension {
    #[prost(oneof = "Size", tags = "1, 2")]
    size: Option<Size>,
}

#[derive(Oneof)]
enum Size {
    #[prost(int64, tag = "1")]
    Fixed(i64),
    #[prost(string, tag = "2")]
    Named(String),
}
