//! The code generated from `proto/`.

mod packed;

/// The public API, `neurond.v1`.
#[allow(clippy::large_enum_variant)]
pub mod v1 {
    tonic::include_proto!("neurond.v1");
}

/// The link between a node and its coordinator.
pub mod link {
    tonic::include_proto!("neurond.link.v1");
}

/// The public API's encoded `FileDescriptorSet`, for reflection and network files.
pub const DESCRIPTOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptor.bin"));

impl From<Vec<f64>> for v1::Distribution {
    fn from(values: Vec<f64>) -> Self {
        Self { kind: Some(v1::distribution::Kind::List(v1::distribution::List { values })) }
    }
}
