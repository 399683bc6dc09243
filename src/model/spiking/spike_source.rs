//! `spike_source`: fires at given times, and at each excitatory event of its Poisson drive.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use super::MAX_RANDOM_SPIKES;
use crate::model::pool::{
    self, Context, DriveInto, Dynamics, Moment, POISSON_RATE, Parameters, Place, poisson_weight,
};
use crate::model::{Inlet, Kind, Model, Spiking, Variable};

pub static MODEL: Model = Model {
    name: "spike_source",
    description: "Fires at its spike_times, and at each event of a positive Poisson input",
    weight_unit: "",
    variables: VARIABLES,
    below: &[],
    kind: Kind::Spiking(Spiking {
        inlet: Inlet::None,
        scheduled: true,
        new_pool: pool::new::<SpikeSource, _, _>,
    }),
};

const VARIABLES: &[Variable] = &[POISSON_RATE, poisson_weight("")];

positions!(usize: DUE, DRIVE_EVENTS, IGNORED);

struct SpikeSource;

impl Dynamics<3, 1> for SpikeSource {
    const VARIABLES: &[Variable] = VARIABLES;
    const PLACES: &[(u8, Place)] = &[];
    const CHANNELS: [usize; 2] = [IGNORED; 2];
    const DRIVE: DriveInto = DriveInto::Count(DRIVE_EVENTS);
    const SCHEDULE: Option<usize> = Some(DUE);

    fn coefficients(p: Parameters<'_>) -> [f32; 1] {
        [if p.poisson_weight() > 0.0 { MAX_RANDOM_SPIKES } else { 0.0 }]
    }

    #[inline(always)]
    fn advance<S: Simd>(
        [due, drive_events, ignored]: &mut [f32x16<S>; 3],
        &[most_relayed]: &[f32x16<S>; 1],
        _: &Context<'_, S>,
    ) -> mask32x16<S> {
        *due += drive_events.min(most_relayed);
        *drive_events = f32x16::splat(due.simd, 0.0);
        *ignored = *drive_events;
        due.simd_gt(0.0)
    }

    fn fire(_: &mut [f32; 3], _: Parameters<'_>) {}

    fn settle(state: &mut [f32; 3], _: Parameters<'_>, _: Moment) -> u32 {
        std::mem::take(&mut state[DUE]) as u32
    }
}
