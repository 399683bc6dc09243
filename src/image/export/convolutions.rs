//! Convolutions as commands. Their history is never compacted, so it still has their geometry, their
//! latest kernel and each Disconnect since.

use std::collections::BTreeMap;

use bytes::Bytes;
use rustc_hash::FxHashSet;

use super::{pairs, weights, whole};
use crate::error::Result;
use crate::image::wiring::{Bundle, Kind as Changed};
use crate::image::{Body, Change, Wiring, decode};
use crate::numeric::random::{Draws, Purpose};
use crate::order::{Axis, Convolution, NeuronSet, Order, Rule, Scope, Values};
use crate::plan::Plan;
use crate::proto::v1::{self as pb, command::Kind, connect_request};

impl Bundle {
    /// The changes that may have made or shaped a convolution.
    fn convolution_changes(&self) -> impl Iterator<Item = &Change> {
        let makes = |change: &&Change| matches!(change.kind, Changed::Convolution { .. });
        let shapes =
            |change: &&Change| matches!(change.kind, Changed::Kernel { .. } | Changed::Other);
        let since = self.changes.iter().skip_while(move |change| !makes(change));
        since.filter(move |change| makes(change) || shapes(change))
    }
}

impl Wiring {
    /// The orders that an export must read, each with its key.
    pub fn convolution_orders(&self) -> Vec<(u64, &Body)> {
        let changes = self.bundles.values().flat_map(Bundle::convolution_changes);
        changes.map(|change| (change.sequence, &change.body)).collect()
    }
}

/// The pairs that the Disconnects since a convolution have named.
#[derive(Default)]
pub(super) struct Cuts {
    blocks: Vec<[NeuronSet; 2]>,
    pairs: FxHashSet<(u32, u32)>,
}

impl Cuts {
    fn add(&mut self, scope: &Scope) {
        match scope {
            Scope::Between { sources, targets } => {
                self.blocks.push([sources.to_set(), targets.to_set()])
            }
            Scope::Pairs(pairs) => self.pairs.extend(pairs),
        }
    }

    pub fn contains(&self, source: u32, target: u32) -> bool {
        self.pairs.contains(&(source, target))
            || self.blocks.iter().any(|[from, to]| from.contains(source) && to.contains(target))
    }
}

/// For the ordinal of each convolution between two groups: its Connect, then its Disconnects.
pub(super) fn commands(
    plan: &Plan,
    groups: (u32, u32),
    bundle: &Bundle,
    orders: &BTreeMap<u64, Bytes>,
) -> Result<BTreeMap<u32, (Vec<Kind>, Cuts)>> {
    let (mut made, mut kernels) = (Vec::new(), BTreeMap::new());
    for change in bundle.convolution_changes() {
        match decode(&orders[&change.sequence])? {
            Order::Connect(connect) => {
                kernels.insert(
                    connect.ordinal,
                    (connect.weights.clone(), change.seed, connect.ordinal),
                );
                made.push((connect, Vec::new(), Cuts::default()));
            }
            Order::SetKernel { connect, ordinal, kernel } => {
                kernels.insert(connect, (kernel, change.seed, ordinal));
            }
            Order::Disconnect(scope) => {
                let request = disconnect(plan, groups, &scope);
                for (_, requests, cuts) in &mut made {
                    requests.extend(request.clone());
                    cuts.add(&scope);
                }
            }
            _ => {}
        }
    }
    let mut commands = BTreeMap::new();
    for (connect, disconnects, cuts) in made {
        let Rule::Convolution(geometry) = connect.rule else { continue };
        let has_ends = plan.has_living(&connect.sources) && plan.has_living(&connect.targets);
        if !(has_ends && plan.has_kernel(groups, connect.ordinal)) {
            continue;
        }
        let (values, seed, ordinal) = &kernels[&connect.ordinal];
        let mut kernel = Vec::new();
        match values {
            Values::Same(weight) => kernel.push(*weight),
            Values::Listed(list) => kernel.clone_from(list),
            Values::Drawn(distribution) => {
                let elements = 0..geometry.kernel_len() as u32;
                Draws::new(*seed, Purpose::Kernel, *ordinal).values(
                    distribution,
                    elements,
                    &mut kernel,
                );
            }
        }
        let request = pb::ConnectRequest {
            source: plan.selector(connect.sources.ranges()),
            target: plan.selector(connect.targets.ranges()),
            rule: Some(connect_request::Rule::Convolution(describe(geometry))),
            weights: Some(weights(kernel.iter().map(|&weight| weight as f32))),
            delays: Some(connect_request::Delays::DelayMs(
                plan.time_ms(connect.least_delay.into()),
            )),
            allow_self: (!connect.allow_self).then_some(false),
            ..Default::default()
        };
        let all = [Kind::Connect(request)]
            .into_iter()
            .chain(disconnects.into_iter().map(Kind::Disconnect));
        commands.insert(connect.ordinal, (all.collect(), cuts));
    }
    Ok(commands)
}

/// Repeating it harms no older synapse, since those that it names went when it was first made.
fn disconnect(plan: &Plan, groups: (u32, u32), scope: &Scope) -> Option<pb::DisconnectRequest> {
    let ([source, target], pairs) = match scope {
        Scope::Pairs(ends) => (whole(plan, groups), Some(pairs(ends.iter().copied(), groups))),
        Scope::Between { sources, targets } => {
            if !(plan.has_living(sources) && plan.has_living(targets)) {
                return None;
            }
            ([sources, targets].map(|neurons| plan.selector(neurons.ranges())), None)
        }
    };
    Some(pb::DisconnectRequest { source, target, pairs, ..Default::default() })
}

fn describe(geometry: Convolution) -> pb::Convolution {
    let each = |size: fn(Axis) -> u32| vec![size(geometry.rows), size(geometry.columns)];
    let end_padding = |axis: Axis| {
        let span = (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
        span.saturating_sub(axis.padding + axis.input)
    };
    pb::Convolution {
        input_shape: each(|axis| axis.input),
        kernel_shape: each(|axis| axis.kernel),
        input_channels: Some(geometry.input_channels),
        output_channels: Some(geometry.output_channels),
        stride: each(|axis| axis.stride),
        padding: [each(|axis| axis.padding), each(end_padding)].concat(),
        dilation: each(|axis| axis.dilation),
        groups: Some(geometry.groups),
    }
}
