use super::*;
use crate::numeric::simd::testing::{bits, same_at_every_width};

const INFINITY: f64 = f64::INFINITY;

fn draws() -> Draws {
    Draws::new(1, Purpose::Weight, 1)
}

fn normal(mean: f64, std: f64, min: f64, max: f64) -> Distribution {
    Distribution::Normal { mean, std, min, max }
}

/// Checks both within four standard errors, taking the variance's as that of an exponential.
#[track_caller]
fn assert_moments(values: impl IntoIterator<Item = f64>, mean: f64, variance: f64) {
    let values: Vec<_> = values.into_iter().collect();
    let n = values.len() as f64;
    let seen_mean = values.iter().sum::<f64>() / n;
    let seen_variance = values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / n;
    assert!((seen_mean - mean).abs() < 4.0 * (variance / n).sqrt(), "mean {seen_mean}");
    assert!((seen_variance / variance - 1.0).abs() < 4.0 * (8.0 / n).sqrt(), "{seen_variance}");
}

#[test]
fn every_part_of_the_key_and_the_id_changes_a_stream() {
    let first_words = |seed, purpose, ordinal, id| {
        let mut stream = Draws::new(seed, purpose, ordinal).stream(id);
        (0..200).map(|_| stream.word()).collect::<Vec<_>>()
    };
    let mut words = same_at_every_width(|| {
        [
            first_words(1, Purpose::Wiring, 1, 1),
            first_words(1 + (1 << 32), Purpose::Wiring, 1, 1),
            first_words(1, Purpose::Variable(1), 1, 1),
            first_words(1, Purpose::Wiring, 2, 1),
            first_words(1, Purpose::Wiring, 1, 2),
            first_words(1, Purpose::Wiring, 1, 1 + (1 << 32)),
        ]
        .concat()
    });
    words.sort_unstable();
    words.dedup();
    assert_eq!(words.len(), 1200);
}

#[test]
fn stream_draws_have_the_right_moments() {
    let mut stream = draws().stream(0);
    assert_moments((0..50_000).map(|_| stream.unit()), 0.5, 1.0 / 12.0);
    assert_moments((0..50_000).map(|_| stream.below(6).into()), 2.5, 35.0 / 12.0);
    // Without rejection, multiples of 3 would come twice as often as the other remainders.
    assert_moments((0..50_000).map(|_| (stream.below(3 << 30) % 3).into()), 1.0, 2.0 / 3.0);
    assert_moments((0..50_000).map(|_| (stream.below_u64(3 << 62) % 3) as f64), 1.0, 2.0 / 3.0);
    assert_moments((0..50_000).map(|_| stream.binomial(900, 1, 3) as f64), 300.0, 200.0);
    assert_eq!((stream.binomial(9, 0, 5), stream.binomial(9, 5, 5)), (0, 9));
}

#[test]
fn values_have_the_right_moments_singly_or_in_bulk() {
    let half_normal_mean = std::f64::consts::FRAC_2_PI.sqrt();
    for (distribution, mean, variance) in [
        (Distribution::Uniform { min: -60.0, max: -48.0 }, -54.0, 12.0),
        (normal(3.0, 2.0, -INFINITY, INFINITY), 3.0, 4.0),
        (normal(0.0, 1.0, 0.0, INFINITY), half_normal_mean, 1.0 - half_normal_mean.powi(2)),
    ] {
        let values = same_at_every_width(|| {
            let mut values = Vec::new();
            draws().values(&distribution, 5..50_006, &mut values);
            values
        });
        for id in [5, 6, 37, 50_005] {
            assert_eq!(values[id as usize - 5], draws().value(&distribution, id));
        }
        assert_moments(values, mean, variance);
    }
}

#[test]
fn external_weights_are_uniform_singly_or_in_bulk() {
    let weights: Vec<_> = draws().external_weights(3, 20_001).collect();
    assert_eq!(weights[20_000], draws().external_weight(3, 20_000));
    assert_moments(weights.into_iter().map(f64::from), 0.0, 1.0 / 3.0);
}

#[test]
fn a_synapse_has_the_same_words_in_any_batch() {
    let words = |targets: &[u32], repeats: &[u32]| {
        let (mut out, mut extra) = (vec![0; targets.len()], vec![0; targets.len()]);
        draws().synapse_words(9, targets, repeats, &mut out, &mut extra);
        out.into_iter().zip(extra).collect::<Vec<_>>()
    };
    let (targets, repeats): (Vec<_>, Vec<_>) = (0..41).map(|n| (n / 2, n % 2)).unzip();
    let all = same_at_every_width(|| words(&targets, &repeats));
    assert_eq!(all[19..22], words(&targets[19..22], &repeats[19..22]));
    let distinct: std::collections::BTreeSet<_> = all.iter().flat_map(|&(a, b)| [a, b]).collect();
    assert_eq!(distinct.len(), 82);
}

fn sample(distribution: &Distribution, words: &[u32]) -> Vec<f32> {
    let bits = same_at_every_width(|| {
        let mut values = vec![0.0; words.len()];
        Sampler::new(distribution).fill(words, &mut values);
        bits(&values)
    });
    bits.into_iter().map(f32::from_bits).collect()
}

fn spread_words() -> Vec<u32> {
    let edges = (0..32).flat_map(|bit| [1 << bit, !(1 << bit)]);
    edges.chain((0..=u32::MAX).step_by(10_000_019)).chain([u32::MAX]).collect()
}

#[test]
fn the_sampler_inverts_the_normal_distribution_far_into_its_tails() {
    let tail = |z: f64| libm::erfc(z / std::f64::consts::SQRT_2) / 2.0;
    let words = spread_words();
    for min in [-INFINITY, -1.0, 5.5] {
        for (&word, z) in words.iter().zip(sample(&normal(0.0, 1.0, min, INFINITY), &words)) {
            let above = tail(min) * (f64::from(!word) + 0.5) / 2f64.powi(32);
            let z = f64::from(z);
            assert!(tail(z + 5e-6) < above && above < tail(z - 5e-6), "word {word} gave {z}");
        }
    }
}

#[test]
fn samples_stay_within_their_bounds() {
    let within = |distribution, bounds: Range<f64>| {
        assert!(Sampler::is_drawable(&distribution));
        for value in sample(&distribution, &spread_words()) {
            assert!(bounds.contains(&value.into()), "{distribution:?} gave {value}");
        }
    };
    within(Distribution::Uniform { min: 0.7, max: 1.0 }, 0.7..1.0);
    within(Distribution::Uniform { min: -3e38, max: 3e38 }, -3e38..3e38);
    within(normal(1.5, 0.75, 0.35, 1.6), 0.35..1.6);
    within(normal(0.0, 3e38, -INFINITY, INFINITY), -3.5e38..3.5e38);
    within(normal(2.0, 0.0, 2.0, 9.0), 2.0..2.000_000_1);
    assert!(!Sampler::is_drawable(&normal(0.0, 1.0, 7.0, INFINITY)));
    assert!(!Sampler::is_drawable(&normal(0.0, 0.0, 1.0, 2.0)));
}
