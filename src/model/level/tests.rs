use libm::{erfc, exp, expm1, log1p, sin, tanh};

use crate::model::{self, Form, leaky_gain, leaky_step};
use crate::numeric::simd::testing::{bits, same_at_every_width};

const ALPHA: f64 = 0.25;

fn activate(name: &str, xs: &[f32]) -> Vec<f32> {
    let level = model::get(model::find(name).unwrap()).level().unwrap();
    let mut outputs = xs.to_vec();
    (level.activate)(&mut outputs, ALPHA as f32);
    outputs
}

fn textbook(name: &str, x: f64) -> f64 {
    let softplus = x.max(0.0) + log1p(exp(-x.abs()));
    let elu = |alpha: f64| if x > 0.0 { x } else { alpha * expm1(x) };
    match name {
        "sigmoid" => 1.0 / (1.0 + exp(-x)),
        "tanh" => tanh(x),
        "relu" => x.max(0.0),
        "linear" => x,
        "threshold" => f64::from(x >= 0.0),
        "leaky_relu" => x.max(ALPHA * x),
        "relu6" => x.clamp(0.0, 6.0),
        "clamp" => x.clamp(-ALPHA, ALPHA),
        "abs" => x.abs(),
        "hard_sigmoid" => (ALPHA * x + 0.5).clamp(0.0, 1.0),
        "hard_swish" => x * (x + 3.0).clamp(0.0, 6.0) / 6.0,
        "elu" => elu(ALPHA),
        "selu" => 1.050700987355 * elu(1.673263242354),
        "softplus" => softplus,
        "gelu" => x * erfc(-x / 2f64.sqrt()) / 2.0,
        "gelu_tanh" => x / (1.0 + exp(-2.0 * 0.7978845608028654 * (x + 0.044715 * x.powi(3)))),
        "silu" => x / (1.0 + exp(-x)),
        "mish" => x * tanh(softplus),
        "softsign" => x / (1.0 + x.abs()),
        "sin" => sin(x),
        "gaussian" => exp(-x * x),
        "exp" => exp(x),
        "square" => x * x,
        "cube" => x * x * x,
        "log" => x.max(1e-7).ln(),
        "inverse" if x == 0.0 => 0.0,
        "inverse" => 1.0 / x,
        _ => panic!("{name} has no formula to be checked against"),
    }
}

fn plain_models() -> impl Iterator<Item = &'static str> {
    let plain = |model: &model::Model| model.level().is_some_and(|level| level.form == Form::Plain);
    model::all().iter().filter(move |model| plain(model)).map(|model| model.name)
}

/// Ordinary values, then every order of magnitude.
fn inputs() -> Vec<f32> {
    let magnitudes = (0..f32::MAX.to_bits()).step_by(3_000_017).map(f32::from_bits);
    (0..400).map(|step| step as f32 * 0.05).chain(magnitudes).flat_map(|x| [x, -x]).collect()
}

#[test]
fn activations_are_within_a_unit_in_the_last_place() {
    let inputs = inputs();
    for name in plain_models() {
        for (&x, got) in inputs.iter().zip(activate(name, &inputs)) {
            let expected = textbook(name, x.into()) as f32;
            let near = expected.next_down()..=expected.next_up();
            assert!(near.contains(&got), "{name}({x}) is {expected}, not {got}");
        }
    }
    assert_eq!(format!("{:.6}", activate("sigmoid", &[0.25])[0]), "0.562177");
    assert_eq!(format!("{:.6}", activate("tanh", &[0.53])[0]), "0.485381");
}

#[test]
fn activations_do_not_depend_on_width_or_slice_length() {
    let inputs = inputs();
    for name in plain_models() {
        let whole = same_at_every_width(|| bits(&activate(name, &inputs)));
        for len in [1, 3, 21] {
            let parts: Vec<_> = inputs.chunks(len).flat_map(|xs| activate(name, xs)).collect();
            assert!(bits(&parts) == whole, "{name} in slices of {len}");
        }
    }
}

#[test]
fn softmax_normalises_without_overflow() {
    let outputs = activate("softmax", &[1000.0, 1001.0, -1e30]);
    assert!((outputs[0] - 0.268_941_43).abs() < 1e-7 && (outputs[1] - 0.731_058_6).abs() < 1e-7);
    assert_eq!(outputs[2], 0.0);
    assert_eq!(activate("softmax", &[-5.0]), [1.0]);
}

#[test]
fn a_leaky_state_relaxes_exponentially_and_then_arrives() {
    let gain = leaky_gain(10.0, 0.1);
    let after = |ticks, start, x| (0..ticks).fold(start, |state, _| leaky_step(state, x, gain));
    assert!((f64::from(after(100, 0.0, 1.0)) + expm1(-1.0)).abs() < 1e-6);
    for (start, x) in [(0.0, 0.7), (5.0, -0.3), (1.0, 0.0)] {
        assert_eq!(after(5000, start, x), x);
    }
}
