//! The choice of instruction set.

use std::sync::LazyLock;

use fearless_simd::{Level, Simd, dispatch};

const CAP_VARIABLE: &str = "NEUROND_SIMD";

/// Every instruction set by name, widest first.
const NAMES: [&str; 5] = ["avx512", "avx2", "sse4.2", "neon", "scalar"];

static CHOSEN: LazyLock<(&str, Level)> = LazyLock::new(|| {
    let cap = std::env::var(CAP_VARIABLE).unwrap_or_default().to_ascii_lowercase();
    if !cap.is_empty() && !NAMES.contains(&cap.as_str()) {
        tracing::warn!("ignoring {CAP_VARIABLE}={cap:?}: use one of {}", NAMES.join(", "));
    }
    widest_up_to(&cap)
});

/// The widest instruction set that this machine has and `NEUROND_SIMD` allows.
#[inline]
pub fn level() -> Level {
    #[cfg(test)]
    if let Some(level) = testing::FORCED.get() {
        return level;
    }
    CHOSEN.1
}

/// The name of [`level`].
pub fn name() -> &'static str {
    CHOSEN.0
}

/// The instruction sets that this machine can run, widest first.
pub fn available() -> Vec<&'static str> {
    NAMES.into_iter().filter(|name| detect(name).is_some()).collect()
}

/// Runs `f` compiled for [`level`]. Only inlined code is compiled so: mark the closure, and what
/// it calls, `#[inline(always)]`.
#[inline(always)]
pub fn vectorize<R>(f: impl FnOnce() -> R) -> R {
    dispatch!(level(), _ => f())
}

fn widest_up_to(cap: &str) -> (&'static str, Level) {
    let first = NAMES.iter().position(|&name| name == cap).unwrap_or(0);
    NAMES[first..]
        .iter()
        .find_map(|&name| Some((name, detect(name)?)))
        .expect("every machine runs the baseline")
}

fn detect(name: &str) -> Option<Level> {
    match name {
        #[cfg(target_arch = "x86_64")]
        "avx512" => Level::new().as_avx512().map(Simd::level),
        #[cfg(target_arch = "x86_64")]
        "avx2" => Level::new().as_avx2().map(Simd::level),
        #[cfg(target_arch = "x86_64")]
        "sse4.2" => Level::new().as_sse4_2().map(Simd::level),
        #[cfg(target_arch = "aarch64")]
        "neon" => Level::new().as_neon().map(Simd::level),
        "scalar" => Some(Level::baseline()),
        _ => None,
    }
}

#[cfg(test)]
pub(crate) mod testing {
    use std::cell::Cell;

    use super::*;

    thread_local! {
        pub(super) static FORCED: Cell<Option<Level>> = const { Cell::new(None) };
    }

    /// Returns what `compute` gives, having checked that every instruction set gives it.
    pub fn same_at_every_width<T: PartialEq>(compute: impl Fn() -> T) -> T {
        let expected = compute();
        for name in available() {
            FORCED.set(detect(name));
            assert!(compute() == expected, "{name} gives another result");
        }
        FORCED.set(None);
        expected
    }

    pub fn bits(values: &[f32]) -> Vec<u32> {
        bytemuck::cast_slice(values).to_vec()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cap_selects_the_widest_set_at_or_below_it() {
        for name in available() {
            assert_eq!(widest_up_to(name).0, name);
        }
        assert_eq!(widest_up_to("avx512").0, available()[0]);
        assert_eq!(widest_up_to("").0, available()[0]);
    }
}
