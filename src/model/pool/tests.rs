use super::Fill;
use super::block::BLOCK;
use super::testing::Bench;
use crate::model::{self, Inlet, Model};
use crate::numeric::random::{Draws, Purpose};
use crate::numeric::simd::testing::same_at_every_width;

const TICKS: u64 = 70;

fn spiking_models() -> impl Iterator<Item = &'static Model> {
    model::all().iter().copied().filter(|model| model.is_spiking())
}

/// Settings under which a model fires within [`TICKS`].
fn lively(model: &Model) -> Vec<(&'static str, f64)> {
    let weight = match model.weight_unit {
        "pA" => 900.0,
        "nS" => 150.0,
        "mV" => 3.0,
        _ => 2000.0,
    };
    vec![("poisson_rate", 6000.0), ("poisson_weight", weight)]
}

/// Each tick's spike count and state bits of the neuron in `slot`, which gets some of every input.
fn history(bench: &mut Bench, slot: u32, stride: u32) -> Vec<u32> {
    let mut history = Vec::new();
    for tick in 1..=TICKS {
        if tick.is_multiple_of(9) {
            bench.pool.inlet((tick % 2) as u8)[slot as usize] += [1.5, -2.5][tick as usize % 2];
        }
        if tick == 40 {
            bench.pool.set_current(slot, 7.0);
        }
        let fired = bench.step_in_ranges(stride, &[slot][..usize::from(tick == 50)]);
        assert!(fired.is_sorted() && bench.broken.is_empty());
        history.push(fired.iter().filter(|&&fired| fired == slot).count() as u32);
        let states = bench.model.variables.iter().filter(|variable| variable.state);
        history.extend(states.map(|variable| bench.get(variable.name, slot).to_bits()));
    }
    history
}

#[test]
fn a_neuron_does_not_depend_on_slot_neighbours_ranges_or_width() {
    const ORDINAL: u32 = 21;
    for model in spiking_models() {
        let settings = lively(model);
        let among_equals = same_at_every_width(|| {
            history(&mut Bench::new(model.name, 32, &settings), ORDINAL, 32)
        });

        let mut alone = Bench::new(model.name, 0, &[]);
        alone.pool.init(0..1, ORDINAL);
        alone.set(0..1, &settings);
        assert!(history(&mut alone.clone(), 0, 1) == among_equals, "{} alone", model.name);
        assert!(alone.run(TICKS).len() > 1, "{} should fire", model.name);

        // In a reused slot, among neurons that differ from it in every variable.
        let (count, slot) = (BLOCK as u32 + 40, BLOCK as u32 + 2);
        let mut crowd = Bench::new(model.name, count, &settings);
        for (variable, entry) in (0..).zip(model.variables) {
            let usual = f64::from(crowd.pool.get(variable, 0));
            let vary = |slot| (usual * (0.9 + f64::from(slot % 7) / 100.0)).max(entry.min);
            let values: Vec<_> = match entry.whole {
                true => vec![1.0 - usual; count as usize],
                false => (0..count).map(vary).collect(),
            };
            crowd.pool.set(0..count, &[(variable, Fill::Each(&values))]);
        }
        crowd.pool.set_current(slot, 3.0);
        crowd.pool.set_spike_ticks(slot, &[5]);
        crowd.run(3);
        crowd.tick = 0;
        crowd.pool.init(slot..slot + 1, ORDINAL);
        crowd.set(slot..slot + 1, &settings);
        for stride in [count, 37] {
            let in_crowd = history(&mut crowd.clone(), slot, stride);
            assert!(in_crowd == among_equals, "{} in ranges of {stride}", model.name);
        }
    }
}

#[test]
fn a_reset_pool_repeats_its_history_unless_the_seed_changes() {
    for model in spiking_models() {
        let mut bench = Bench::new(model.name, 3, &lively(model));
        let mut trial = |seed| {
            bench.pool.reset();
            (bench.tick, bench.seed) = (0, seed);
            history(&mut bench, 1, 3)
        };
        let first = trial(1);
        assert!(trial(1) == first && trial(2) != first, "{}", model.name);
    }
}

#[test]
fn new_neurons_read_as_their_defaults_after_a_truncation() {
    for model in spiking_models() {
        let mut bench = Bench::new(model.name, BLOCK as u32 + 5, &lively(model));
        bench.run(5);
        bench.pool.truncate(2);
        bench.pool.init(2..4, 900);
        assert_eq!(bench.pool.neurons(), [0, 1, 900, 901]);
        for variable in model.variables {
            assert_eq!(bench.get(variable.name, 3), variable.default as f32, "{variable:?}");
        }
        assert!((0..50).all(|_| bench.step(&[]).iter().all(|&slot| slot < 2)));
    }
}

#[test]
fn a_neuron_that_alone_is_driven_acts_as_among_equals() {
    for model in spiking_models() {
        for rate in [500.0, 6000.0, 1e6] {
            let settings = [("poisson_rate", rate), lively(model)[1]];
            let mut bench = Bench::new(model.name, 64, &[]);
            bench.set(21..22, &settings);
            let expected = history(&mut Bench::new(model.name, 64, &settings), 21, 64);
            assert!(history(&mut bench, 21, 64) == expected, "{} at {rate} Hz", model.name);
        }
    }
}

#[test]
fn a_truncation_does_not_disturb_the_neurons_that_stay() {
    for model in spiking_models() {
        for driven in [0..110, 3..110, 10..110] {
            let mut whole = Bench::new(model.name, 110, &[]);
            whole.set(driven, &lively(model));
            whole.run(5);
            let mut cut = whole.clone();
            cut.pool.truncate(10);
            assert!(history(&mut cut, 5, 10) == history(&mut whole, 5, 110), "{}", model.name);
        }
    }
}

#[test]
fn copied_state_goes_on_as_the_original_does() {
    for model in spiking_models() {
        let [mut original, mut copy] = [(); 2].map(|()| Bench::new(model.name, 32, &[]));
        copy.step(&[]);
        original.step(&[21]);
        for (to, from) in copy.pool.state_mut(0..32).into_iter().zip(original.pool.state()) {
            to.copy_from_slice(from);
        }
        // Lane by lane, no line counts as plain.
        let expected = history(&mut original.clone(), 21, 1);
        for mut bench in [original, copy] {
            assert!(history(&mut bench, 21, 32) == expected, "{}", model.name);
        }
    }
}

#[test]
fn input_that_is_not_finite_is_reported_in_its_tick_and_leaves_the_neuron_at_rest() {
    for model in spiking_models().filter(|model| model.spiking().unwrap().inlet != Inlet::None) {
        for bad in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
            for (refractory, by_current) in
                [(false, false), (true, false), (false, true), (true, true)]
            {
                let mut bench = Bench::new(model.name, 3, &[]);
                bench.step(&[1][..usize::from(refractory)]);
                match by_current {
                    true => bench.pool.set_current(1, bad),
                    false => bench.pool.inlet(u8::from(bad < 0.0))[1] += bad,
                }
                let fired = bench.step(&[]);
                assert_eq!((fired, &bench.broken), (vec![], &vec![1]), "{} {bad}", model.name);
                for variable in model.variables.iter().filter(|variable| variable.state) {
                    assert_eq!(bench.get(variable.name, 1), variable.default as f32);
                }
                bench.pool.set_current(1, 0.0);
                assert!(bench.run(5).is_empty() && bench.broken == [1]);
            }
        }
    }
}

#[test]
fn the_ends_of_every_range_leave_the_state_finite() {
    let mut stream = Draws::new(1, Purpose::Split, 0).stream(0);
    for model in spiking_models() {
        for _ in 0..60 {
            let mut bench = Bench::new(model.name, 1, &[]);
            for variable in model.variables {
                let min =
                    if variable.min_exclusive { variable.min.next_up() } else { variable.min };
                if let Some(&value) = [min, variable.max].get(stream.below(6) as usize) {
                    bench.set(0..1, &[(variable.name, value)]);
                }
            }
            bench.run(3);
            for variable in model.variables {
                assert!(bench.get(variable.name, 0).is_finite(), "{} {variable:?}", model.name);
            }
        }
    }
}

#[test]
fn potentials_are_absolute() {
    let mut bench = Bench::new("iaf_psc_exp", 2, &[("V_m", -60.0), ("E_L", -49.0)]);
    bench.set(1..2, &[("E_L", -80.0)]);
    assert_eq!([bench.get("V_m", 0), bench.get("V_m", 1)], [-60.0; 2]);
    bench.pool.reset();
    assert_eq!([bench.get("V_m", 0), bench.get("V_th", 0)], [-70.0, -55.0]);
}

#[test]
fn decaying_state_reaches_zero_without_turning_subnormal() {
    let mut bench = Bench::new("iaf_psc_exp", 1, &[("I_syn_ex", 100.0)]);
    for _ in 0..1000 {
        bench.step(&[]);
        assert!(!bench.get("I_syn_ex", 0).is_subnormal());
    }
    assert_eq!(bench.get("I_syn_ex", 0), 0.0);
}

/// The events of each tick, read from a synaptic current that lasts for one tick.
fn drive_counts(bench: &mut Bench, current: &str, ticks: usize) -> Vec<f64> {
    bench.set(0..1, &[("tau_syn_ex", 1e-9), ("tau_syn_in", 1e-9)]);
    let mut count = || {
        bench.step(&[]);
        f64::from(bench.get(current, 0))
    };
    (0..ticks).map(|_| count()).collect()
}

#[test]
fn the_drive_is_a_poisson_count_at_any_rate() {
    for rate in [20_000.0, 639_000.0, 641_000.0, 5e7] {
        let mut bench = Bench::new("iaf_psc_exp", 1, &[("poisson_rate", rate)]);
        let counts = drive_counts(&mut bench, "I_syn_ex", 10_000);
        // Four standard deviations: 566 events at 20 kHz.
        assert!((counts.iter().sum::<f64>() - rate).abs() < 4.0 * rate.sqrt(), "{rate} Hz");
        let mean = rate / 10_000.0;
        let moment = |lag| {
            let pairs = counts.iter().zip(&counts[lag..]);
            pairs.map(|(a, b)| (a - mean) * (b - mean)).sum::<f64>() / rate
        };
        assert!((moment(0) - 1.0).abs() < 0.07 && moment(1).abs() < 0.04, "{rate} Hz");
    }
}

#[test]
fn a_negative_drive_enters_the_inhibitory_channel() {
    for rate in [20_000.0, 5e7] {
        let driven = |weight| {
            let mut bench = Bench::new("iaf_psc_exp", 2, &[("poisson_rate", rate)]);
            bench.set(0..1, &[("poisson_weight", weight)]);
            bench
        };
        let excitatory = drive_counts(&mut driven(1.0), "I_syn_ex", 50);
        let expected: Vec<_> = excitatory.iter().map(|count| -2.0 * count).collect();
        assert_eq!(drive_counts(&mut driven(-2.0), "I_syn_in", 50), expected);
        assert_eq!(drive_counts(&mut driven(-2.0), "I_syn_ex", 50), [0.0; 50]);
    }
}
