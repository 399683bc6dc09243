//! The nodes that integrate or fire.

use super::fields::malformed;
use super::operator::{Inlet, Operator, Site, Stage};
use super::{MS_PER_SECOND, Outcome};
use crate::formats::circuit::{Function, MAX_LIST, Variables};

/// The range of a model's variables. An infinite threshold becomes this.
const FARTHEST_THRESHOLD: f64 = 1e30;
/// Exporters write a time constant of one step with an error of rounding.
const STEP_TOLERANCE: f64 = 1e-5;

/// A `nir_lif` that forgets everything in a tick, and so compares just its input.
pub fn threshold(site: &mut Site) -> Outcome<Operator> {
    let thresholds = thresholds(site, "threshold")?;
    let taus = vec![site.dt_ms; thresholds.len()];
    spiking(site, "nir_lif", vec![("v_threshold", thresholds), ("tau", taus)])
}

pub fn integrator(site: &mut Site) -> Outcome<Operator> {
    let step = site.dt_ms / MS_PER_SECOND;
    let inlet = Inlet::one_to_one(rates(site)?.into_iter().map(|rate| rate * step).collect());
    let stage = Stage { accumulates: true, ..Stage::summing(vec![inlet], Vec::new()) };
    Ok(site.elementwise(vec![stage]))
}

pub fn leaky_integrator(site: &mut Site) -> Outcome<Operator> {
    let membrane = membrane(site, "tau")?;
    Ok(site.elementwise(vec![membrane]))
}

pub fn cuba_li(site: &mut Site) -> Outcome<Operator> {
    let membrane = membrane(site, "tau_mem")?;
    let (gains, taus) = (site.each_or("w_in", 1.0)?, time_constants(site, "tau_syn")?);
    let current = leaky(site.dt_ms, &taus, gains, vec![0.0; taus.len()])?;
    Ok(site.elementwise(vec![current, membrane]))
}

pub fn integrate_and_fire(site: &mut Site) -> Outcome<Operator> {
    let mut variables = firing(site)?;
    variables.push(("r", rates(site)?));
    spiking(site, "nir_if", variables)
}

pub fn lif(site: &mut Site) -> Outcome<Operator> {
    let variables = leaky_firing(site, "tau")?;
    spiking(site, "nir_lif", variables)
}

pub fn cuba_lif(site: &mut Site) -> Outcome<Operator> {
    let mut variables = leaky_firing(site, "tau_mem")?;
    variables.push(("tau_syn", time_constants(site, "tau_syn")?));
    variables.push(("w_in", site.each_or("w_in", 1.0)?));
    spiking(site, "nir_cuba_lif", variables)
}

fn firing(site: &mut Site) -> Outcome<Variables> {
    let thresholds = thresholds(site, "v_threshold")?;
    Ok(vec![("v_threshold", thresholds), ("v_reset", site.each_or("v_reset", 0.0)?)])
}

fn leaky_firing(site: &mut Site, tau: &'static str) -> Outcome<Variables> {
    let (mut variables, rests) = (firing(site)?, site.each("v_leak")?);
    variables.extend([(tau, time_constants(site, tau)?), ("r", site.each("r")?)]);
    variables.extend([("V_m", rests.clone()), ("v_leak", rests)]);
    Ok(variables)
}

fn spiking(site: &Site, model: &'static str, variables: Variables) -> Outcome<Operator> {
    let inlet = Inlet::copying(variables[0].1.len());
    Ok(site.elementwise(vec![stage(model, inlet, Vec::new(), variables)?]))
}

fn membrane(site: &mut Site, tau: &str) -> Outcome<Stage> {
    let (taus, gains) = (time_constants(site, tau)?, site.each("r")?);
    leaky(site.dt_ms, &taus, gains, site.each("v_leak")?)
}

/// `leaky` integrates exactly, so it gets the time constants that make its step Euler's.
fn leaky(dt_ms: f64, taus: &[f64], gains: Vec<f64>, rests: Vec<f64>) -> Outcome<Stage> {
    let matched = |tau: &f64| -dt_ms / libm::log1p(-(dt_ms / tau).min(1.0 - f64::EPSILON));
    let variables = vec![("tau", taus.iter().map(matched).collect()), ("state", rests.clone())];
    stage("leaky", Inlet::one_to_one(gains), rests, variables)
}

fn stage(
    model: &'static str,
    inlet: Inlet,
    biases: Vec<f64>,
    variables: Variables,
) -> Outcome<Stage> {
    let varied = variables.iter().filter(|(_, values)| values.iter().any(|&it| it != values[0]));
    if varied.map(|(_, values)| values.len()).sum::<usize>() > MAX_LIST {
        return Err(format!("over {MAX_LIST} of its parameters vary by neuron; split the node"));
    }
    let function = Function::model(model);
    Ok(Stage { function, variables, ..Stage::summing(vec![inlet], biases) })
}

fn thresholds(site: &mut Site, name: &str) -> Outcome<Vec<f64>> {
    let mut array = site.fields.unbounded(name)?;
    array.values.iter_mut().for_each(|it| *it = it.clamp(-FARTHEST_THRESHOLD, FARTHEST_THRESHOLD));
    site.spread(name, array)
}

/// In milliseconds.
fn time_constants(site: &mut Site, name: &str) -> Outcome<Vec<f64>> {
    let taus: Vec<_> = site.each(name)?.into_iter().map(|it| it * MS_PER_SECOND).collect();
    let shortest = taus.iter().copied().fold(f64::INFINITY, f64::min);
    if shortest <= 0.0 {
        return Err(malformed(name, "positive"));
    }
    if shortest * (1.0 + STEP_TOLERANCE) < site.dt_ms {
        return Err(format!(
            "`{name}` is {} ms, and a tick of {} ms would overshoot it; pass as --dt-ms the step \
             that the graph was made for, at most {0}",
            shortest as f32, site.dt_ms
        ));
    }
    Ok(taus)
}

/// The `r` of a node without a leak, which is per second.
fn rates(site: &mut Site) -> Outcome<Vec<f64>> {
    let rates = site.each("r")?;
    if site.dt_ms < MS_PER_SECOND && rates.iter().all(|&rate| rate == 1.0) {
        site.notes.push(format!(
            "`r` is 1 per second, so a tick of {} ms adds only {} of the input, and the network may \
             stay silent. Sinabs and snnTorch add the whole input in each step; if the graph was \
             made for that, import it again with --dt-ms 1000 --replace",
            site.dt_ms,
            (site.dt_ms / MS_PER_SECOND) as f32
        ));
    }
    Ok(rates)
}
