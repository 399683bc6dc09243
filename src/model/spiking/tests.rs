//! Each model against closed forms and its stated rules.

use libm::exp;

use crate::model::pool::testing::Bench;

#[track_caller]
fn assert_near(got: f32, expected: f64, tolerance: f64) {
    assert!((f64::from(got) - expected).abs() < tolerance, "{got} is not {expected}");
}

#[test]
fn a_current_fires_at_the_analytic_time_and_acts_as_i_e() {
    // 20 mV * (1 - exp(-t / 10 ms)) reaches 15 mV at 13.863 ms; then 2 ms of rest.
    for name in ["iaf_psc_delta", "iaf_psc_exp", "iaf_psc_alpha", "iaf_cond_exp"] {
        let mut bench = Bench::new(name, 2, &[("V_reset", -70.0)]);
        if name == "iaf_cond_exp" {
            bench.set(0..2, &[("g_L", 25.0)]);
        }
        bench.set(0..1, &[("I_e", 500.0)]);
        bench.pool.set_current(1, 500.0);
        assert_eq!(bench.run(310), [139, 139, 298, 298], "{name}");
    }
}

#[test]
fn the_refractory_time_rounds_up_and_a_forced_spike_restarts_it() {
    for (t_ref, held) in [(0.0, 0), (0.3, 3), (2.0, 20), (2.01, 21)] {
        let mut bench = Bench::new("iaf_psc_delta", 1, &[("t_ref", t_ref), ("I_e", 1e6)]);
        assert_eq!([bench.step(&[0]), bench.step(&[0])], [[0], [0]]);
        assert_eq!(bench.run(30)[0], 2 + held + 1);
    }
}

#[test]
fn equal_and_nearly_equal_time_constants_follow_the_limit() {
    for tau in [10.0, 10.0 + 1e-12, 10.0 - 1e-6] {
        // After one time constant, in units of weight * tau / C_m = 4 mV.
        for (name, peak) in [("iaf_psc_exp", exp(-1.0)), ("iaf_psc_alpha", 0.5)] {
            let mut bench = Bench::new(name, 1, &[("tau_syn_ex", tau)]);
            bench.pool.inlet(0)[0] += 100.0;
            bench.run(100);
            assert_near(bench.get("V_m", 0), -70.0 + 4.0 * peak, 2e-5);
        }
    }
}

#[test]
fn an_alpha_current_peaks_at_the_weight() {
    let mut bench = Bench::new("iaf_psc_alpha", 1, &[]);
    bench.pool.inlet(1)[0] += -100.0;
    bench.run(20);
    assert_near(bench.get("I_syn_in", 0), -100.0, 1e-4);
}

#[test]
fn refractory_input_is_dropped_or_kept_decaying() {
    for (flag, expected) in [(0.0, 0.0), (1.0, 5.0 * exp(-0.2))] {
        let mut bench = Bench::new("iaf_psc_delta", 1, &[("refractory_input", flag)]);
        bench.step(&[0]);
        bench.pool.inlet(0)[0] += 5.0;
        bench.run(20);
        assert_eq!(bench.get("V_m", 0), -70.0);
        bench.run(1);
        assert_near(bench.get("V_m", 0), -70.0 + expected, 2e-5);
    }
}

#[test]
fn v_min_is_a_floor() {
    for name in ["iaf_psc_delta", "iaf_psc_alpha", "izhikevich"] {
        let mut bench = Bench::new(name, 1, &[("V_min", -75.0), ("I_e", -1e5)]);
        bench.run(3);
        assert_eq!(bench.get("V_m", 0), -75.0, "{name}");
    }
}

#[test]
fn a_conductance_of_any_size_pulls_towards_its_reversal_potential() {
    // Without a leak, the distance left is exp(-integral of g / C_m).
    for name in ["iaf_cond_exp", "aeif_cond_exp"] {
        for weight in [10.0, 300.0, 1e5] {
            let mut bench = Bench::new(name, 1, &[("g_L", 0.0), ("C_m", 250.0), ("V_m", -70.0)]);
            if name == "aeif_cond_exp" {
                bench.set(0..1, &[("a", 0.0)]);
            }
            bench.pool.inlet(1)[0] -= weight as f32;
            bench.run(20);
            let opened = weight * 2.0 * (1.0 - exp(-1.0)) / 250.0;
            assert_near(bench.get("V_m", 0), -85.0 + 15.0 * exp(-opened), 5e-5);
            assert_near(bench.get("g_in", 0), weight * exp(-1.0), weight * 1e-6);
        }
    }
}

#[test]
fn izhikevich_takes_one_euler_step_or_two_halves() {
    let slope = |v: f64| 0.04 * v * v + 5.0 * v + 140.0 + 13.0;
    let middle = -65.0 + 0.05 * (slope(-65.0) + 4.0);
    let halved = middle + 0.05 * (slope(middle) + 4.0);
    for (flag, v, seen) in [(1.0, -65.0 + 0.1 * slope(-65.0) + 4.0, -65.0), (0.0, halved, halved)] {
        let mut bench = Bench::new("izhikevich", 1, &[("consistent_integration", flag)]);
        bench.pool.inlet(0)[0] += 4.0;
        bench.run(1);
        assert_near(bench.get("V_m", 0), v, 1e-5);
        assert_near(bench.get("U_m", 0), -13.0 + 0.1 * 0.02 * (0.2 * seen + 13.0), 1e-6);
    }
}

#[test]
fn aeif_can_fire_several_times_in_a_tick_and_adapts_at_each() {
    // 4,215 mV/ms climbs the 60 mV from reset to peak about seven times in a tick.
    let settings = [("I_e", 281.0 * 4215.0), ("V_m", -60.0), ("a", 0.0), ("tau_w", 1e9)];
    let mut bench = Bench::new("aeif_cond_exp", 1, &settings);
    let spikes = bench.run(1).len();
    assert!(spikes >= 7, "{spikes}");
    assert_near(bench.get("w", 0), 80.5 * spikes as f64, 1e-3);
    bench.set(0..1, &[("t_ref", 0.2)]);
    assert_eq!(bench.run(5), [2, 5]);
}

#[test]
fn a_pulse_neuron_fires_strictly_above_its_threshold_and_then_rests() {
    let mut bench = Bench::new("pulse", 1, &[("threshold", 1.0), ("t_ref", 0.2), ("tau", 5.0)]);
    assert_eq!(bench.pool.store_decay(0), exp(-0.02) as f32);
    let fired = [1.0, 1.1, 1.1, 1.1, 1.1, 0.0].map(|sum| {
        bench.pool.inlet(0)[0] = sum;
        bench.step(&[]).len()
    });
    assert_eq!(fired, [0, 1, 0, 0, 1, 0]);
    assert_eq!(bench.pool.store_decay(0), exp(-0.02) as f32);
    // However fast, the drive recharges one store only to its weight.
    bench.set(0..1, &[("poisson_rate", 1e6), ("poisson_weight", 0.9)]);
    assert!(bench.run(50).is_empty());
    assert_eq!(bench.get("charge", 0), 0.9);
}

#[test]
fn poisson_fires_true_counts_at_the_rate_that_its_input_sets() {
    for (input, hz) in [(-9.0, 0.0), (0.0, 500.0), (195.0, 20e3), (9995.0, 1e6), (1e30, 1e7)] {
        let mut bench = Bench::new("poisson", 16, &[("rate", 500.0), ("gain", 100.0)]);
        (0..16).for_each(|slot| bench.pool.set_current(slot, input));
        let expected: f64 = hz * 16.0 * 0.0625;
        let spikes = bench.run(625).len() as f64;
        assert!((spikes - expected).abs() <= 4.0 * expected.sqrt(), "{spikes} at {hz} Hz");
    }
}

#[test]
fn a_spike_source_keeps_its_times_until_they_are_replaced() {
    let mut bench = Bench::new("spike_source", 2, &[]);
    bench.pool.set_spike_ticks(1, &[2, 2, 5]);
    assert_eq!(bench.run(6), [2, 2, 5]);
    bench.pool.reset();
    bench.tick = 0;
    assert_eq!(bench.run(3), [2, 2]);
    bench.pool.set_spike_ticks(1, &[4]);
    assert_eq!(bench.run(3), [4]);
}
