//! Spiking neurons learn which action each cue calls for, from a reward alone.
//!
//! The action neurons inhibit each other, so one does most of the firing, and its synapses from the
//! cue become eligible. The client sees the choice and sends one number for the whole network.
//! Halfway through, the right answers change without notice.

use neurond::{
    client::{BoxError, Client},
    proto::v1::{self as pb, command::Kind, command_result::Kind as Reply},
};

use super::{
    data::{one_hot, random, share, winner},
    session::Session,
};

/// There are as many cues as actions.
pub const ACTIONS: u32 = 3;
const NEURONS_FOR_A_CUE: usize = 20;
const CUE_MS: f64 = 50.0;
/// Lets the eligibility fade, so that a reward does not reach the choice before.
const PAUSE_MS: f64 = 200.0;
pub const TRIALS_IN_A_BLOCK: usize = 50;
const BLOCKS_FOR_A_RULE: usize = 3;

/// With `alpha` 0 the eligibility is never negative, so the reward alone gives a change its sign.
const NETWORK: &str = "
- spawn: {name: cues, model: poisson, count: 60, params: {gain: 100}}
- spawn: {name: actions, model: iaf_psc_delta, count: 3,
          params: {tau_m: 10, E_L: 0, V_m: 0, V_reset: 0, V_th: 15, t_ref: 2,
                   poisson_rate: 200, poisson_weight: 2}}
- connect: {source: actions, target: actions, allow_self: false, weight: -30}
- connect: {source: cues, target: actions, weight: 1,
            stdp: {w_max: 2, learning_rate: 0.02, alpha: 0, mu_plus: 0, tau_eligibility_ms: 50}}
";

#[derive(Clone, Copy, PartialEq)]
pub enum Reward {
    Given,
    Withheld,
}

/// Shows a cue or none, and gives the number of each action neuron's spikes meanwhile.
async fn show(session: &mut Session, cue: Option<u32>, ms: f64) -> Result<Vec<f32>, BoxError> {
    let levels = |cue| one_hot(cue, ACTIONS).flat_map(|on| [on; NEURONS_FOR_A_CUE]).collect();
    let stimulate = pb::StimulateRequest {
        neurons: vec!["cues".to_owned()],
        values: cue.map_or(vec![0.0], levels),
        length: Some(pb::stimulate_request::Length::DurationMs(ms)),
        read: vec!["actions".to_owned()],
        ..Default::default()
    };
    match session.ask(Kind::Stimulate(stimulate)).await? {
        Reply::Stimulate(mut reply) => Ok(reply.outputs.remove(0).values),
        _ => Err("Stimulate got another call's reply".into()),
    }
}

/// For each of the two rules, the share of right choices in each block of trials.
pub async fn scores(client: &Client, seed: u64, reward: Reward) -> Result<[Vec<f64>; 2], BoxError> {
    let mut session = Session::open(client).await?;
    session.follow(&format!("- create_network: {{seed: {seed}, dt_ms: 0.5}}{NETWORK}")).await?;
    let mut random = random(seed);
    let mut scores = [Vec::new(), Vec::new()];
    for (shift, scores) in (0..).zip(&mut scores) {
        let mut outcomes = Vec::new();
        for _ in 0..BLOCKS_FOR_A_RULE * TRIALS_IN_A_BLOCK {
            let cue = random.below(ACTIONS);
            let action = winner(&show(&mut session, Some(cue), CUE_MS).await?);
            let is_right = action == Some((cue + shift) % ACTIONS);
            if reward == Reward::Given {
                let reward = if is_right { 1.0 } else { -1.0 };
                let request = pb::RewardRequest { reward, ..Default::default() };
                session.ask(Kind::Reward(request)).await?;
            }
            show(&mut session, None, PAUSE_MS).await?;
            outcomes.push(is_right);
        }
        scores.extend(outcomes.chunks(TRIALS_IN_A_BLOCK).map(|block| share(block.iter().copied())));
    }
    session.close().await?;
    Ok(scores)
}
