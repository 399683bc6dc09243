//! The types of node that can be imported.

use super::operator::{Operator, Site};
use super::{Outcome, linear, neurons, window};

pub type Translate = fn(&mut Site) -> Outcome<Operator>;

const OPERATORS: [(&str, Translate); 18] = [
    ("Input", linear::port),
    ("Output", linear::port),
    ("Affine", linear::affine),
    ("Linear", linear::linear),
    ("Scale", linear::scale),
    ("Flatten", linear::flatten),
    ("Delay", linear::delay),
    ("Conv1d", |site| window::convolution(site, 1)),
    ("Conv2d", |site| window::convolution(site, 2)),
    ("SumPool2d", |site| window::pool(site, false)),
    ("AvgPool2d", |site| window::pool(site, true)),
    ("Threshold", neurons::threshold),
    ("I", neurons::integrator),
    ("LI", neurons::leaky_integrator),
    ("CubaLI", neurons::cuba_li),
    ("IF", neurons::integrate_and_fire),
    ("LIF", neurons::lif),
    ("CubaLIF", neurons::cuba_lif),
];

pub fn find(kind: &str) -> Outcome<Translate> {
    OPERATORS.iter().find(|(name, _)| *name == kind).map(|it| it.1).ok_or_else(|| {
        let names = OPERATORS.map(|(name, _)| name).join(", ");
        format!("this operator is not supported; write the graph with only {names}")
    })
}
