//! Shows updates: redrawn in place on a terminal, and otherwise as lines of text or JSON.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde_json::json;

use super::{gauge::Gauge, monitor::Update};
use crate::{
    cli::{
        Result,
        console::{self, counted, printable},
        remote::size_of_network,
        status::state_of,
    },
    plot::{brief, clipped},
};

/// A selection of up to this many neurons shows each level, and a larger one their mean.
const MAX_LEVELS_SHOWN: usize = 4;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub enum View {
    Json,
    Lines,
    /// A bar that is all message, since it knows how to redraw within the terminal's size.
    Screen(ProgressBar),
}

impl View {
    pub fn new(json: bool) -> Result<Self> {
        let terminal = ProgressDrawTarget::stdout();
        Ok(match json {
            true => Self::Json,
            false if terminal.is_hidden() => Self::Lines,
            false => {
                let style = ProgressStyle::with_template("{msg}")?;
                Self::Screen(ProgressBar::with_draw_target(None, terminal).with_style(style))
            }
        })
    }

    /// Tells whether anybody still reads.
    pub fn show(&self, update: &Update<'_>) -> Result<bool> {
        match self {
            Self::Json => console::offer(&as_json(update)),
            Self::Lines => console::offer(&as_line(update)),
            Self::Screen(screen) => {
                screen.set_message(as_screen(update));
                Ok(true)
            }
        }
    }
}

impl Drop for View {
    fn drop(&mut self) {
        if let Self::Screen(screen) = self {
            // The last update stays in sight. Dropping the bar would draw it again, and a line too
            // low once the terminal has echoed Ctrl-C.
            std::mem::forget(screen.clone());
            console::print("\n").ok();
        }
    }
}

fn as_json(update: &Update<'_>) -> String {
    let groups = update.gauges.iter().map(|gauge| {
        json!({
            "neurons": gauge.name,
            "measured": gauge.indices.len(),
            "rate_hz": gauge.mean.filter(|_| gauge.is_spiking),
            "level": gauge.mean.filter(|_| !gauge.is_spiking),
        })
    });
    let network = update.network;
    let line = json!({
        "network": network.network,
        "time_ms": network.time_ms,
        "running": network.running,
        "speed": update.speed,
        "lag_ms": network.lag_ms,
        "was_reset": update.was_reset,
        "neurons": network.neurons,
        "synapses": network.synapses,
        "groups": groups.collect::<Vec<_>>(),
    });
    format!("{line}\n")
}

fn clock(update: &Update<'_>) -> String {
    let pace = match update.speed {
        None => "  reset".to_owned(),
        Some(speed) if speed > 0.0 => format!("  {}x real time", brief(speed, 3)),
        Some(_) => String::new(),
    };
    format!("{} ms  {}{pace}", update.network.time_ms, state_of(update.network))
}

fn left_out(update: &Update<'_>) -> Option<String> {
    let count = update.groups_left_out;
    (count > 0).then(|| format!("and {}; name those to follow", counted(count, "more group")))
}

fn as_line(update: &Update<'_>) -> String {
    let gauges = update.gauges.iter().map(|it| format!("{}: {}", it.name, reading(it, it.mean)));
    let parts: Vec<_> = [clock(update)].into_iter().chain(gauges).chain(left_out(update)).collect();
    printable(&parts.join("  ")) + "\n"
}

fn as_screen(update: &Update<'_>) -> String {
    let rows = update.gauges.iter().map(|gauge| {
        let first = if gauge.is_sample { "first " } else { "" };
        // While the clock stands, the last rate stays.
        let mean = gauge.mean.or(gauge.history.back().copied());
        let neurons = format!("{first}{}", gauge.indices.len());
        [clipped(&gauge.name, 36), neurons, sparkline(gauge), reading(gauge, mean)]
    });
    format!(
        "{}: {}\n{}\n\n{}{}",
        printable(&update.network.network),
        size_of_network(update.network),
        printable(&clock(update)),
        console::table(["GROUP", "NEURONS", "HISTORY", "NOW"], rows),
        left_out(update).unwrap_or_default()
    )
}

fn reading(gauge: &Gauge, mean: Option<f64>) -> String {
    match mean {
        _ if gauge.indices.is_empty() => "gone".to_owned(),
        None => "-".to_owned(),
        Some(rate) if gauge.is_spiking => format!("{rate:.2} Hz"),
        Some(mean) if gauge.levels.len() > MAX_LEVELS_SHOWN => format!("mean {}", brief(mean, 4)),
        Some(_) => {
            let levels: Vec<_> = gauge.levels.iter().map(|&it| brief(it.into(), 4)).collect();
            levels.join(" ")
        }
    }
}

/// Bars on a scale that includes 0, so that a steady value does not look like a wild one.
fn sparkline(gauge: &Gauge) -> String {
    let [low, high] = [f64::min, f64::max].map(|it| gauge.history.iter().copied().fold(0.0, it));
    let step = (high - low).max(f64::MIN_POSITIVE) / (BARS.len() - 1) as f64;
    let bar = |value: &f64| BARS[(((value - low) / step).round() as usize).min(BARS.len() - 1)];
    gauge.history.iter().map(bar).collect()
}
