//! Axes with round ticks, and the frame of a panel that runs along time.

use std::{fmt::Write, ops::Range};

use super::svg::{Anchor, INK, MARGIN, MUTED, Svg, TEXT, Type};

/// Room for the labels of the vertical axis.
const LEFT: f64 = 96.0;
/// Room for the names of the raster's groups.
const RIGHT: f64 = 110.0;
const GRID: &str = "#e6e6e6";

/// The least of 1, 2 and 5 times a power of ten that reaches `least`.
pub fn round_step(least: f64) -> f64 {
    let power = 10_f64.powf(least.log10().floor());
    let steps = [1.0, 2.0, 5.0].map(|factor| factor * power);
    steps.into_iter().find(|&step| step >= least * (1.0 - 1e-9)).unwrap_or(10.0 * power)
}

/// The multiples of `step` within `range`.
pub fn multiples(range: &Range<f64>, step: f64) -> impl Iterator<Item = f64> + use<> {
    let (first, last) = ((range.start / step - 1e-6).ceil(), (range.end / step + 1e-6).floor());
    (first as i64..=last as i64).map(move |nth| nth as f64 * step)
}

/// A number in at most so many significant digits.
pub fn brief(number: f64, digits: usize) -> String {
    let rounded: f64 = format!("{number:.0$e}", digits - 1).parse().unwrap_or(number);
    match rounded.abs() {
        0.0 => "0".to_owned(),
        1e-4..1e7 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

/// A range with room in it, even if all that it holds is one value.
pub fn widened(range: Range<f64>) -> Range<f64> {
    let size = range.start.abs().max(range.end.abs());
    // A step between ticks must not round to 0.
    let is_zero = size < 1e-290;
    if !is_zero && range.end - range.start > size * 1e-9 {
        return range;
    }
    let room = if is_zero { 1.0 } else { size / 10.0 };
    range.start - room..range.end + room
}

/// Maps values to a coordinate.
pub struct Scale {
    pub values: Range<f64>,
    pub pixels: Range<f64>,
}

impl Scale {
    pub fn at(&self, value: f64) -> f64 {
        let Self { values, pixels } = self;
        let share = (value - values.start) / (values.end - values.start);
        pixels.start + share * (pixels.end - pixels.start)
    }
}

/// The time axis that all the panels of a figure share.
pub struct Timeline<'a> {
    pub span_ms: Range<f64>,
    /// Where the network's clock went back.
    pub resets_ms: &'a [f64],
}

/// The area of a panel in which data are drawn.
pub struct Frame {
    pub time: Scale,
    pub top: f64,
    pub bottom: f64,
}

impl Frame {
    /// Draws the time axis and the name of the other, and moves the document's end below them.
    pub fn draw(svg: &mut Svg, timeline: &Timeline<'_>, height: f64, quantity: &str) -> Self {
        let (top, bottom, right) = (svg.bottom, svg.bottom + height, svg.width - RIGHT);
        let time = Scale { values: timeline.span_ms.clone(), pixels: LEFT..right };
        let centred = Type(TEXT, INK, Anchor::Middle);
        svg.open("time-axis", "Time");
        let mut lines = format!("M{LEFT} {top:.1}V{bottom:.1}H{right:.1}");
        for tick in
            multiples(&time.values, round_step((time.values.end - time.values.start) / 10.0))
        {
            let x = time.at(tick);
            write!(lines, "M{x:.1} {bottom:.1}v5").ok();
            svg.text((x, bottom + 14.0), centred, &brief(tick, 12));
        }
        svg.path(&lines, INK, 1.0, "");
        let name = match timeline.resets_ms {
            [] => "time (ms)",
            _ => "time (ms), counted on across resets (dotted)",
        };
        svg.text(((LEFT + right) / 2.0, bottom + 32.0), centred, name);
        for &reset in timeline.resets_ms {
            let line = format!("M{:.1} {top:.1}V{bottom:.1}", time.at(reset));
            svg.path(&line, MUTED, 1.0, r#"class="reset" stroke-dasharray="2 3""#);
        }
        svg.close();
        svg.turned_text((MARGIN + 6.0, (top + bottom) / 2.0), -90.0, centred, quantity);
        svg.bottom = bottom + 40.0;
        Self { time, top, bottom }
    }

    /// Draws a vertical axis that holds `values` between round ticks.
    pub fn value_axis(&self, svg: &mut Svg, values: Range<f64>) -> Scale {
        let values = widened(values);
        let step = round_step((values.end - values.start) / 5.0);
        let values = (values.start / step).floor() * step..(values.end / step).ceil() * step;
        // A line along the lowest tick must not hide in the time axis.
        let scale = Scale { values, pixels: self.bottom - 6.0..self.top + 6.0 };
        svg.open("value-axis", "Value");
        for tick in multiples(&scale.values, step) {
            self.rule(svg, scale.at(tick));
            self.tick(svg, scale.at(tick), tick);
        }
        svg.close();
        scale
    }

    /// A faint line across the frame.
    pub fn rule(&self, svg: &mut Svg, y: f64) {
        svg.path(&format!("M{} {y:.1}H{:.1}", LEFT + 1.0, self.time.pixels.end), GRID, 1.0, "");
    }

    pub fn tick(&self, svg: &mut Svg, y: f64, value: f64) {
        let left = self.time.pixels.start;
        svg.path(&format!("M{left} {y:.1}h-4"), INK, 1.0, "");
        svg.text((left - 7.0, y), Type(11.0, INK, Anchor::End), &brief(value, 10));
    }
}

/// Path data through the points.
pub fn polyline(points: impl Iterator<Item = (f64, f64)>) -> String {
    let step = |(nth, (x, y)): (usize, (f64, f64))| {
        format!("{}{x:.1} {y:.1}", if nth == 0 { 'M' } else { 'L' })
    };
    points.enumerate().map(step).collect()
}
