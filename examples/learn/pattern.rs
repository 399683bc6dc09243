//! One neuron with plastic synapses finds a spike pattern that recurs in noise, with no teacher.
//!
//! Time is cut into windows. A quarter of them replay one stretch of Poisson spikes, and the rest
//! are fresh spikes at the same rate, so only the timing gives the pattern away.

use neurond::{
    client::{BoxError, Client},
    numeric::random::Stream,
    proto::v1::{self as pb, command::Kind, command_result::Kind as Reply},
};

use super::{
    data::{random, share},
    session::Session,
};

const INPUTS: u32 = 1000;
const WINDOW_MS: u32 = 50;
/// That is 20 Hz for each input.
const SPIKES_IN_A_WINDOW: u32 = 1000;
const PATTERN_SHARE: f64 = 0.25;
pub const STAGE_MS: u32 = 10_000;
const STAGES: u32 = 6;

/// Depression outweighs potentiation, since `alpha * tau_minus` exceeds `tau_plus`. So all weights
/// sink, except those of the inputs that keep firing just before the detector does.
const NETWORK: &str = "
- spawn: {name: inputs, model: spike_source, count: 1000}
- spawn: {name: detector, model: iaf_psc_delta,
          params: {tau_m: 5, E_L: 0, V_m: 0, V_reset: 0, V_th: 20, t_ref: 10}}
- connect: {source: inputs, target: detector, weight: 0.22,
            stdp: {w_max: 0.25, learning_rate: 0.01, alpha: 0.3, tau_plus_ms: 5, tau_minus_ms: 20,
                   mu_plus: 0, mu_minus: 0}}
";

#[derive(Clone, Copy, PartialEq)]
pub enum Synapses {
    Plastic,
    Held,
}

/// The shares of a stage's windows in which the detector fires.
#[derive(Debug)]
pub struct Response {
    pub to_pattern: f64,
    pub to_noise: f64,
}

/// Spikes, each an input and a time within the window.
fn window(random: &mut Stream) -> Vec<(u32, u32)> {
    (0..SPIKES_IN_A_WINDOW).map(|_| (random.below(INPUTS), 1 + random.below(WINDOW_MS))).collect()
}

async fn stage(
    session: &mut Session,
    start_ms: u32,
    pattern: &[(u32, u32)],
    random: &mut Stream,
) -> Result<Response, BoxError> {
    let shows_pattern: Vec<_> =
        (0..STAGE_MS / WINDOW_MS).map(|_| random.unit() < PATTERN_SHARE).collect();
    let mut spike_times: Vec<_> =
        (0..INPUTS).map(|index| pb::SpikeTimes { index, times_ms: Vec::new() }).collect();
    for (number, &is_pattern) in (0..).zip(&shows_pattern) {
        for (input, time_ms) in if is_pattern { pattern.to_vec() } else { window(random) } {
            let time_ms = start_ms + number * WINDOW_MS + time_ms;
            spike_times[input as usize].times_ms.push(time_ms.into());
        }
    }
    let neurons = vec!["inputs".to_owned()];
    let update = pb::UpdateRequest { neurons, spike_times, ..Default::default() };
    session.ask(Kind::Update(update)).await?;
    let run = pb::RunRequest {
        length: Some(pb::run_request::Length::DurationMs(STAGE_MS.into())),
        record: vec!["detector".to_owned()],
        ..Default::default()
    };
    let Reply::Run(records) = session.ask(Kind::Run(run)).await? else {
        return Err("Run got another call's reply".into());
    };

    let mut fired = vec![false; shows_pattern.len()];
    for &time_ms in records.spikes.iter().flat_map(|spikes| &spikes.times_ms) {
        fired[((time_ms as u32 - start_ms - 1) / WINDOW_MS) as usize] = true;
    }
    let [to_pattern, to_noise] = [true, false].map(|kind| {
        let windows = shows_pattern.iter().zip(&fired);
        share(windows.filter(|(shown, _)| **shown == kind).map(|(_, &fired)| fired))
    });
    Ok(Response { to_pattern, to_noise })
}

/// The detector's response in each stage.
pub async fn responses(
    client: &Client,
    seed: u64,
    synapses: Synapses,
) -> Result<Vec<Response>, BoxError> {
    let mut session = Session::open(client).await?;
    session.follow(&format!("- create_network: {{seed: {seed}, dt_ms: 1}}{NETWORK}")).await?;
    if synapses == Synapses::Held {
        session.follow("- update: {source: inputs, target: detector, plastic: false}").await?;
    }
    let mut random = random(seed);
    let pattern = window(&mut random);
    let mut responses = Vec::new();
    for number in 0..STAGES {
        responses.push(stage(&mut session, number * STAGE_MS, &pattern, &mut random).await?);
    }
    session.close().await?;
    Ok(responses)
}
