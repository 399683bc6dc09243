//! A DC motor, the neurons that govern it, and the loop between them over one Session.
//!
//! Sensors report by pulses. Each pulse recharges an inhibitory store on a `pulse` neuron, and the
//! store decays. The neuron fires when the store has sunk below its setpoint, that is, when the
//! next pulse is overdue: "too slow", or "too little current".
//!
//! ```text
//! one layer:   encoder --| too_slow ---------------> power switch
//!
//! two layers:  encoder --| too_slow --> too_weak --> power switch
//!              ammeter ---------------|
//! ```
//!
//! With two layers, the pulses of `too_slow` are the setpoint of `too_weak`. The inner loop never
//! asks for more than a fixed current, so the motor starts gently.

#[path = "../common/session.rs"]
mod session;

use std::f64::consts::TAU;

use neurond::client::{BoxError, Client};
use session::Session;

pub const SETPOINT_RAD_S: f64 = 200.0;
/// Each load lasts for `EXCHANGES_PER_LOAD`; the last quarter of that counts as settled.
pub const LOADS_NM: [f64; 3] = [0.08, 0.13, 0.1];
const EXCHANGES_PER_LOAD: u32 = 1600;
const TICKS_PER_EXCHANGE: usize = 10;
const DT_MS: f64 = 0.05;
const STORE_TAU_MS: f64 = 20.0;
const PULSES_PER_TURN: f64 = 8.0;
const PULSES_PER_COULOMB: f64 = 100.0;

#[derive(Clone, Copy)]
pub enum Layers {
    One,
    Two,
}

/// A sensor to disconnect.
#[derive(Clone, Copy)]
pub enum Cut {
    Speed,
    Current,
}

pub struct Trial {
    /// For each load, the largest error of the settled speed, as a fraction of the setpoint.
    pub settled_errors: [f64; LOADS_NM.len()],
    pub peak_current_a: f64,
}

#[derive(Default)]
struct Motor {
    speed_rad_s: f64,
    current_a: f64,
    /// How far the encoder and the ammeter are on their way to the next pulse.
    phases: [f64; 2],
}

impl Motor {
    const SUPPLY_V: f64 = 24.0;
    const RESISTANCE_OHM: f64 = 2.0;
    const INDUCTANCE_H: f64 = 0.02;
    const TORQUE_NM_PER_A: f64 = 0.05;
    const INERTIA_KG_M2: f64 = 3e-4;

    /// Advances one tick, and gives the pulses of the encoder and the ammeter.
    fn step(&mut self, is_powered: bool, load_nm: f64) -> [f32; 2] {
        let dt_s = DT_MS / 1000.0;
        let supply = if is_powered { Self::SUPPLY_V } else { 0.0 };
        let losses =
            Self::RESISTANCE_OHM * self.current_a + Self::TORQUE_NM_PER_A * self.speed_rad_s;
        self.current_a = (self.current_a + dt_s * (supply - losses) / Self::INDUCTANCE_H).max(0.0);
        let torque = Self::TORQUE_NM_PER_A * self.current_a - load_nm;
        self.speed_rad_s = (self.speed_rad_s + dt_s * torque / Self::INERTIA_KG_M2).max(0.0);
        let rates_hz =
            [self.speed_rad_s * PULSES_PER_TURN / TAU, self.current_a * PULSES_PER_COULOMB];
        [0, 1].map(|sensor| {
            let phase = self.phases[sensor] + rates_hz[sensor] * dt_s;
            self.phases[sensor] = phase.fract();
            phase.floor() as f32
        })
    }
}

impl Layers {
    /// The neuron that closes the power switch, and for how long each of its pulses does.
    fn output(self) -> (&'static str, f64) {
        match self {
            Self::One => ("too_slow", 4.0),
            Self::Two => ("too_weak", 1.0),
        }
    }
}

/// The controller, as the steps of a network file.
fn controller(layers: Layers, cut: Option<Cut>) -> String {
    // What is left of the store when an encoder pulse arrives exactly on time.
    let on_time_ms = 1000.0 * TAU / (PULSES_PER_TURN * SETPOINT_RAD_S);
    let setpoint = (-on_time_ms / STORE_TAU_MS).exp();
    let comparator = |name: &str, rest_ms: f64| {
        let params = format!("{{threshold: 0, tau: {STORE_TAU_MS}, t_ref: {rest_ms}}}");
        format!("spawn: {{name: {name}, model: pulse, params: {params}}}")
    };
    let mut steps = vec![
        format!("create_network: {{dt_ms: {DT_MS}, placement: spread}}"),
        "spawn: {name: sensors, model: pulse, labels: [encoder, ammeter]}".to_owned(),
        comparator("too_slow", Layers::One.output().1),
        "connect: {source: sensors/encoder, target: too_slow, weight: -1}".to_owned(),
        format!("stimulate: {{neurons: too_slow, values: {setpoint}, ticks: 0}}"),
    ];
    if let Layers::Two = layers {
        steps.extend([
            comparator("too_weak", Layers::Two.output().1),
            "connect: {source: sensors/ammeter, target: too_weak, weight: -1}".to_owned(),
            // The setpoint runs from 0.75, a weak current, to 0.95 just after `too_slow` fires.
            "stimulate: {neurons: too_weak, values: 0.75, ticks: 0}".to_owned(),
            "connect: {source: too_slow, target: too_weak, weight: 0.2}".to_owned(),
        ]);
    }
    steps.extend(cut.map(|cut| match cut {
        Cut::Speed => "disconnect: {source: sensors, target: too_slow}".to_owned(),
        Cut::Current => "disconnect: {source: sensors, target: too_weak}".to_owned(),
    }));
    format!("- {}", steps.join("\n- "))
}

/// Starts the motor from rest and takes it through the loads.
pub async fn trial(client: &Client, layers: Layers, cut: Option<Cut>) -> Result<Trial, BoxError> {
    let mut session = Session::open(client).await?;
    session.follow(&controller(layers, cut)).await?;

    let (output, pulse_ms) = layers.output();
    let mut trial = Trial { settled_errors: [0.0; LOADS_NM.len()], peak_current_a: 0.0 };
    let mut motor = Motor::default();
    let mut drive = vec![0.0; TICKS_PER_EXCHANGE];
    let mut powered_ticks = 0_u32;
    for (load_nm, error) in LOADS_NM.into_iter().zip(&mut trial.settled_errors) {
        for exchange in 0..EXCHANGES_PER_LOAD {
            // The motor plays out the pulses of the last exchange, so they act half a millisecond late.
            let mut sensed = Vec::new();
            for pulses in drive {
                if pulses > 0.0 {
                    powered_ticks = (pulse_ms / DT_MS).round() as u32 + 1;
                }
                sensed.extend(motor.step(powered_ticks > 0, load_nm));
                powered_ticks = powered_ticks.saturating_sub(1);
                trial.peak_current_a = trial.peak_current_a.max(motor.current_a);
            }
            if exchange >= EXCHANGES_PER_LOAD * 3 / 4 {
                *error = error.max((motor.speed_rad_s / SETPOINT_RAD_S - 1.0).abs());
            }
            drive = session.pass("sensors", TICKS_PER_EXCHANGE, sensed, output).await?;
        }
    }
    session.close().await?;
    Ok(trial)
}
