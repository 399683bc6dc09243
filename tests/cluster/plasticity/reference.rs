//! One plastic synapse as `docs/learning.md` states it, in `f64`, with ticks of 1 ms. It keeps
//! whole lists of spikes where neurond keeps traces.

use neurond::proto::v1::Stdp;

const SECOND: u64 = 1000;
/// Time constants after which a spike adds less to a trace than `f64` can hold.
const FORGOTTEN: f64 = 40.0;

pub struct Synapse {
    pub weight: f64,
    pub delay: u64,
    /// `None` for a static synapse.
    pub rule: Option<Stdp>,
    pub is_held: bool,
    /// The times at which the source's spikes left, and how many of them have arrived.
    sent: Vec<u64>,
    arrived: usize,
    /// The times at which the target's spikes count, and how many of them step 1 has taken.
    fired: Vec<u64>,
    counted: usize,
    counted_until: u64,
    /// Each change that went to the eligibility, with its time.
    eligible: Vec<(u64, f64)>,
}

fn trace(spikes: &[u64], time: u64, tau: f64) -> f64 {
    let lags = spikes.iter().rev().filter(|&&it| it < time).map(|it| (time - it) as f64 / tau);
    lags.take_while(|&lag| lag < FORGOTTEN).map(|lag| (-lag).exp()).sum()
}

impl Synapse {
    pub fn new(weight: f64, delay: u64, rule: Option<Stdp>, now: u64) -> Self {
        Self {
            weight,
            delay,
            rule,
            is_held: false,
            sent: Vec::new(),
            arrived: 0,
            fired: Vec::new(),
            counted: 0,
            counted_until: now,
            eligible: Vec::new(),
        }
    }

    pub fn reset(&mut self) {
        *self = Self { is_held: self.is_held, ..Self::new(self.weight, self.delay, self.rule, 0) };
    }

    pub fn set_weight(&mut self, weight: f64) {
        let kept = |rule: Stdp| (weight / rule.w_max()).clamp(0.0, 1.0) * rule.w_max();
        self.weight = self.rule.map_or(weight, kept);
    }

    /// Takes the tick `now`, in which the source and the target fired so many times.
    pub fn tick(&mut self, now: u64, source_spikes: usize, target_spikes: usize) {
        let Some(rule) = self.rule else { return };
        self.sent.extend(vec![now; source_spikes]);
        self.fired.extend(vec![now + self.delay; target_spikes]);
        while let Some(&time) = self.sent.get(self.arrived).filter(|&it| it + self.delay == now) {
            self.potentiate(time);
            let size = rule.alpha.unwrap_or(1.0) * rule.learning_rate.unwrap_or(0.01);
            let dependence = (self.weight / rule.w_max()).powf(rule.mu_minus.unwrap_or(1.0));
            let k_minus = trace(&self.fired, time, rule.tau_minus_ms.unwrap_or(20.0));
            self.change(time, -size * dependence * k_minus);
            self.arrived += 1;
        }
        if now.is_multiple_of(SECOND) && self.counted_until + SECOND + self.delay <= now {
            self.potentiate(now - self.delay);
        }
    }

    /// Step 1, for the target's spikes that count up to `until`.
    fn potentiate(&mut self, until: u64) {
        let rule = self.rule.unwrap();
        while let Some(&time) = self.fired.get(self.counted).filter(|&&it| it <= until) {
            let dependence = (1.0 - self.weight / rule.w_max()).powf(rule.mu_plus.unwrap_or(1.0));
            let k_plus = trace(&self.sent, time, rule.tau_plus_ms.unwrap_or(20.0));
            self.change(time, rule.learning_rate.unwrap_or(0.01) * dependence * k_plus);
            self.counted += 1;
        }
        self.counted_until = self.counted_until.max(until);
    }

    fn change(&mut self, time: u64, share: f64) {
        let rule = self.rule.unwrap();
        match rule.tau_eligibility_ms {
            _ if self.is_held => {}
            Some(_) => self.eligible.push((time, share * rule.w_max())),
            None => self.set_weight(self.weight + share * rule.w_max()),
        }
    }

    /// Takes any Reward, even one for other neurons. Gives whether it was reached.
    pub fn reward(&mut self, now: u64, reward: f64, is_named: bool) -> bool {
        let Some(tau) = self.rule.and_then(|it| it.tau_eligibility_ms) else { return false };
        let until = now.saturating_sub(self.delay);
        self.potentiate(until);
        if self.is_held || !is_named {
            return false;
        }
        let left = |&(time, change): &(u64, f64)| change * (-((until - time) as f64) / tau).exp();
        self.set_weight(self.weight + reward * self.eligible.iter().map(left).sum::<f64>());
        true
    }
}
