//! The arithmetic of spike-timing plasticity.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::order::Stdp;

/// Smaller traces become 0, before they turn subnormal and slow.
const NEGLIGIBLE: f32 = 1e-20;

#[inline(always)]
pub fn flushed(trace: f32) -> f32 {
    if trace.abs() < NEGLIGIBLE { 0.0 } else { trace }
}

/// `exp(-ticks * rate)`, from a table for each of the two low bytes of `ticks`.
pub struct Decay {
    rate: f64,
    bytes: [[f32; 256]; 2],
}

impl Decay {
    fn exactly(rate: f64, ticks: u64) -> f32 {
        // The floor keeps the product of two entries from being subnormal.
        Some(libm::exp(-rate * ticks as f64) as f32).filter(|&left| left > 1e-15).unwrap_or(0.0)
    }

    #[inline(always)]
    pub fn over(&self, ticks: u64) -> f32 {
        match u16::try_from(ticks).map(u16::to_le_bytes) {
            Ok([low, high]) => self.bytes[0][usize::from(low)] * self.bytes[1][usize::from(high)],
            Err(_) => Self::exactly(self.rate, ticks),
        }
    }
}

/// The tables in use, so that many small Connects share them.
#[derive(Clone, Default)]
pub struct Decays(FxHashMap<u64, Arc<Decay>>);

impl Decays {
    const KEPT: usize = 64;

    fn of(&mut self, tau_ms: f64, dt_ms: f64) -> Arc<Decay> {
        if self.0.len() >= Self::KEPT {
            self.0.clear();
        }
        let rate = dt_ms / tau_ms;
        let table =
            |shift: u32| std::array::from_fn(|byte| Decay::exactly(rate, (byte as u64) << shift));
        self.0
            .entry(rate.to_bits())
            .or_insert_with(|| Arc::new(Decay { rate, bytes: [table(0), table(8)] }))
            .clone()
    }
}

#[derive(Clone)]
pub struct Rule {
    pub plus: Arc<Decay>,
    pub minus: Arc<Decay>,
    pub eligibility: Option<Arc<Decay>>,
    w_max: f32,
    /// The least and the greatest weight.
    bounds: (f32, f32),
    /// The steps up and down at a trace of 1, before the dependence on the weight.
    steps: [f32; 2],
    powers: [f32; 2],
}

#[inline(always)]
fn power(base: f32, exponent: f32) -> f32 {
    match exponent {
        1.0 => base,
        0.0 => 1.0,
        _ => libm::powf(base, exponent),
    }
}

impl Rule {
    pub fn new(stdp: &Stdp, dt_ms: f64, decays: &mut Decays) -> Self {
        let (w_max, step) = (stdp.w_max as f32, stdp.learning_rate * stdp.w_max);
        Self {
            plus: decays.of(stdp.tau_plus_ms, dt_ms),
            minus: decays.of(stdp.tau_minus_ms, dt_ms),
            eligibility: stdp.tau_eligibility_ms.map(|tau_ms| decays.of(tau_ms, dt_ms)),
            w_max,
            bounds: (w_max.min(0.0), w_max.max(0.0)),
            steps: [step as f32, (-stdp.alpha * step) as f32],
            powers: [stdp.mu_plus as f32, stdp.mu_minus as f32],
        }
    }

    #[inline(always)]
    pub fn bounded(&self, weight: f32) -> f32 {
        weight.clamp(self.bounds.0, self.bounds.1)
    }

    /// The change for a spike of the target, given the source's trace.
    #[inline(always)]
    pub fn potentiation(&self, weight: f32, trace: f32) -> f32 {
        self.steps[0] * power(1.0 - weight / self.w_max, self.powers[0]) * trace
    }

    /// The change for a spike of the source, given the target's trace.
    #[inline(always)]
    pub fn depression(&self, weight: f32, trace: f32) -> f32 {
        self.steps[1] * power(weight / self.w_max, self.powers[1]) * trace
    }
}
