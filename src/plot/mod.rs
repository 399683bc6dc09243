//! Figures of activity and wiring, as SVG and DOT. Nothing here talks to a server, and what is kept
//! of a run is bounded however long it lasts.

mod activity;
mod axis;
pub mod graph;
mod raster;
mod rates;
mod spikes;
mod svg;
mod traces;

pub use activity::Activity;
pub use axis::brief;
use graph::Graph;
use svg::Svg;
pub use svg::clipped;

/// The least width of a figure. A wide graph makes it wider.
const WIDTH: f64 = 960.0;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Panel {
    Raster,
    Rates,
    Traces,
    Graph,
}

impl Panel {
    pub const ALL: [Self; 4] = [Self::Raster, Self::Rates, Self::Traces, Self::Graph];
}

pub struct Figure<'a> {
    pub title: &'a str,
    pub subtitle: &'a str,
    pub activity: &'a Activity,
    pub graph: Option<&'a Graph>,
}

impl Figure<'_> {
    pub fn has(&self, panel: Panel) -> bool {
        match panel {
            Panel::Raster | Panel::Rates => !self.activity.spikes.populations().is_empty(),
            Panel::Traces => !self.activity.traces.is_empty(),
            Panel::Graph => self.graph.is_some_and(|graph| !graph.nodes.is_empty()),
        }
    }

    /// Draws those of `panels` that it has, from top to bottom.
    pub fn svg(&self, panels: &[Panel]) -> String {
        let picture = self.graph.map(graph::Picture::of);
        let mut svg = Svg::new(picture.as_ref().map_or(WIDTH, |it| it.width().max(WIDTH)));
        svg.title(self.title, self.subtitle);
        let Activity { spikes, traces, .. } = self.activity;
        let timeline = self.activity.timeline();
        for &panel in panels.iter().filter(|&&panel| self.has(panel)) {
            match panel {
                Panel::Raster => raster::draw(&mut svg, spikes, &timeline),
                Panel::Rates => rates::draw(&mut svg, spikes, &timeline),
                Panel::Traces => traces.draw(&mut svg, &timeline),
                Panel::Graph => picture.iter().for_each(|picture| picture.draw(&mut svg)),
            }
        }
        svg.finish(self.title)
    }
}
