//! Values over time: kept in bounded memory, and drawn as one panel for each selector.

use super::{
    axis::{Frame, Timeline, polyline},
    svg::{Svg, clipped, colour},
};

const MAX_TRACES: usize = 12;
/// The neurons of one trace: as many as there are colours.
const MAX_LINES: usize = 8;
/// An even number, and about two for each pixel.
const MAX_STRETCHES: usize = 1_500;
/// Up to this many samples each get a dot.
const MAX_DOTTED: usize = 50;
const HEIGHT: f64 = 130.0;

#[derive(PartialEq)]
pub(super) enum Source {
    /// By a Run, of this variable.
    Sampled(String),
    /// To a Pass or Stimulate.
    Given,
    /// By a Pass or Stimulate.
    Answered,
}

#[derive(Default)]
pub struct Traces {
    all: Vec<Trace>,
    has_more: bool,
}

pub(super) struct Trace {
    selector: String,
    source: Source,
    unit: String,
    neurons: usize,
    lines: Vec<Line>,
}

/// A time and a value.
type Point = (f64, f32);

/// The least and the greatest point of each stretch of samples, so that no peak is lost.
#[derive(Default)]
struct Line {
    stretches: Vec<[Point; 2]>,
    /// A stretch holds `2^merges` samples.
    merges: u32,
    samples: u64,
}

fn extremes([low, high]: [Point; 2], [other_low, other_high]: [Point; 2]) -> [Point; 2] {
    // Ties go to the earliest low and the latest high, so that a flat stretch keeps its length.
    [
        if other_low.1 < low.1 { other_low } else { low },
        if other_high.1 >= high.1 { other_high } else { high },
    ]
}

impl Line {
    fn add(&mut self, point: Point) {
        let begins_stretch = self.samples.trailing_zeros() >= self.merges;
        self.samples += 1;
        if let Some(last) = self.stretches.last_mut().filter(|_| !begins_stretch) {
            *last = extremes(*last, [point; 2]);
            return;
        }
        if self.stretches.len() == MAX_STRETCHES {
            self.stretches = self.stretches.chunks(2).map(|two| extremes(two[0], two[1])).collect();
            self.merges += 1;
        }
        self.stretches.push([point; 2]);
    }

    fn points(&self) -> Vec<Point> {
        let in_order = |&[a, b]: &[Point; 2]| if a.0 <= b.0 { [a, b] } else { [b, a] };
        let mut points: Vec<_> = self.stretches.iter().flat_map(in_order).collect();
        points.dedup();
        points
    }
}

impl Traces {
    pub(super) fn is_empty(&self) -> bool {
        self.all.iter().all(|trace| trace.lines.is_empty())
    }

    /// The trace of a selector, begun if need be, unless there are too many.
    pub(super) fn find(&mut self, selector: &str, source: Source) -> Option<&mut Trace> {
        let found = self.all.iter().position(|it| it.selector == selector && it.source == source);
        if found.is_none() {
            if self.all.len() == MAX_TRACES {
                self.has_more = true;
                return None;
            }
            let (selector, unit) = (selector.to_owned(), String::new());
            self.all.push(Trace { selector, source, unit, neurons: 0, lines: Vec::new() });
        }
        let place = found.unwrap_or(self.all.len() - 1);
        self.all.get_mut(place)
    }

    /// Asks for the unit of each sampled variable, by the names of its group and of itself.
    pub fn name_units<'a>(&mut self, unit_of: impl Fn(&str, &str) -> Option<&'a str>) {
        for trace in &mut self.all {
            if let Source::Sampled(variable) = &trace.source {
                let group = trace.selector.split(['[', '/']).next().unwrap_or_default();
                unit_of(group, variable).unwrap_or_default().clone_into(&mut trace.unit);
            }
        }
    }

    pub(super) fn draw(&self, svg: &mut Svg, timeline: &Timeline<'_>) {
        let mut more = self.has_more.then(|| format!("Only the first {MAX_TRACES} traces."));
        for trace in self.all.iter().filter(|trace| !trace.lines.is_empty()) {
            trace.draw(svg, timeline, more.take());
        }
    }
}

impl Trace {
    pub fn add(&mut self, time_ms: f64, values: &[f32]) {
        self.neurons = self.neurons.max(values.len());
        self.lines.resize_with(self.neurons.min(MAX_LINES), Line::default);
        for (line, &value) in self.lines.iter_mut().zip(values).filter(|(_, it)| it.is_finite()) {
            line.add((time_ms, value));
        }
    }

    fn draw(&self, svg: &mut Svg, timeline: &Timeline<'_>, note: Option<String>) {
        let (heading, quantity) = match &self.source {
            Source::Sampled(variable) => (format!("{variable} of {}", self.selector), &**variable),
            Source::Given => (format!("Values given to {}", self.selector), "value"),
            Source::Answered => (format!("Output of {}", self.selector), "output"),
        };
        let unit = if self.unit.is_empty() { String::new() } else { format!(" ({})", self.unit) };
        svg.open_panel(
            "trace",
            &heading,
            &note.into_iter().chain(self.notes()).collect::<Vec<_>>(),
        );
        let is_sampled = matches!(self.source, Source::Sampled(_));
        // Rows often hold equal values, and dashes let the line beneath show through.
        let dashes = |nth: usize| match nth % 2 == 1 && !is_sampled {
            true => r#"stroke-dasharray="6 4""#,
            false => "",
        };
        let names = self.names();
        if names.len() > 1 {
            svg.legend(names.iter().enumerate().map(|(nth, it)| (&**it, colour(nth), dashes(nth))));
        }
        let lines: Vec<_> = self.lines.iter().map(Line::points).collect();
        let values = || lines.iter().flatten().map(|point| f64::from(point.1));
        let [least, greatest] = [f64::min, f64::max].map(|it| values().reduce(it).unwrap_or(0.0));
        let frame = Frame::draw(svg, timeline, HEIGHT, &(clipped(quantity, 16) + &unit));
        let scale = frame.value_axis(svg, least..greatest);
        for (nth, (points, name)) in lines.iter().zip(&names).enumerate() {
            let placed = || points.iter().map(|it| (frame.time.at(it.0), scale.at(it.1.into())));
            svg.open("line", name);
            let width = if is_sampled { 1.2 } else { 2.0 };
            svg.path(&polyline(placed()), colour(nth), width, dashes(nth));
            if is_sampled && points.len() <= MAX_DOTTED {
                placed().for_each(|at| svg.dot(at, 2.5, colour(nth)));
            }
            svg.close();
        }
        svg.close();
    }

    fn notes(&self) -> impl Iterator<Item = String> {
        let cut = (self.neurons > MAX_LINES)
            .then(|| format!("The first {MAX_LINES} of {} lines.", self.neurons));
        let merges = self.lines.iter().map(|line| line.merges).max().unwrap_or(0);
        // The extremes of two points are both of them.
        let thinned = (merges > 1).then(|| {
            format!("Thinned to the least and the greatest of every {} points.", 1_u64 << merges)
        });
        cut.into_iter().chain(thinned)
    }

    /// A selector for each line, where the trace's own can be taken apart.
    fn names(&self) -> Vec<String> {
        let (selector, count) = (&self.selector, self.lines.len());
        let members: Vec<_> = if self.neurons == 1 {
            vec![selector.clone()]
        } else if let Some((group, labels)) = selector.split_once('/') {
            labels.split(',').take(count).map(|label| format!("{group}/{label}")).collect()
        } else {
            let (group, items) = selector.split_once('[').unwrap_or((selector, ":"));
            let indices = items.trim_end_matches(']').split(',').flat_map(|item| {
                let number = |text: &str| text.trim().parse::<u32>().ok();
                match item.split_once(':') {
                    Some((start, end)) => {
                        number(start).unwrap_or(0)..number(end).unwrap_or(u32::MAX)
                    }
                    None => number(item).map_or(0..0, |index| index..index.saturating_add(1)),
                }
            });
            indices.take(count).map(|index| format!("{group}[{index}]")).collect()
        };
        // Given values need not be one for each neuron.
        if members.len() == count && (self.source != Source::Given || count == 1) {
            return members;
        }
        (1..=count).map(|place| format!("value {place}")).collect()
    }
}
