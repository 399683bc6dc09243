//! Arithmetic and random numbers that give the same bits on every machine and at every vector width.
//!
//! Kernels are written once, on vectors of a fixed length, and use only operations that IEEE 754
//! defines exactly. Scalar transcendental functions come from `libm`, never from the platform.

pub mod correlate;
pub mod crew;
pub mod dense;
pub mod lines;
pub mod math;
pub mod poisson;
pub mod random;
pub mod simd;
pub mod transpose;
