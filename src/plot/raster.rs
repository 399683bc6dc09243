//! The raster: a mark for each spike, in a band for each group.

use super::{
    axis::{Frame, Scale, Timeline, multiples, round_step},
    spikes::{Population, Spikes, Thinning},
    svg::{Anchor, INK, Svg, TEXT, Type, clipped, colour},
};

/// The height that the groups share by their sizes.
const SHARED_HEIGHT: f64 = 340.0;
const LEAST_BAND: f64 = 26.0;
const TALLEST_ROW: f64 = 26.0;
const BAND_GAP: f64 = 8.0;

fn rows(population: &Population) -> f64 {
    let indices = population.indices();
    f64::from(indices.end() - indices.start()) + 1.0
}

pub fn draw(svg: &mut Svg, spikes: &Spikes, timeline: &Timeline<'_>) {
    let (populations, thinning) = (spikes.populations(), spikes.thinning());
    svg.open_panel("raster", "Spikes", &notes(spikes));
    let row = (SHARED_HEIGHT / populations.iter().map(rows).sum::<f64>()).min(TALLEST_ROW);
    let band = |population: &Population| (rows(population) * row).max(LEAST_BAND);
    let height = populations.iter().map(|population| band(population) + BAND_GAP).sum();
    let frame = Frame::draw(svg, timeline, height, "neuron");
    let mut top = frame.top;
    for (nth, population) in populations.iter().enumerate() {
        let (indices, band) = (population.indices(), band(population));
        let values = f64::from(*indices.start()) - 0.5..f64::from(*indices.end()) + 0.5;
        let scale = Scale { values, pixels: top + band..top };
        svg.open("group", &population.name);
        if nth > 0 {
            frame.rule(svg, top - BAND_GAP / 2.0);
        }
        let row = band / rows(population);
        for tick in multiples(&scale.values, round_step((22.0 / row).max(1.0))) {
            frame.tick(svg, scale.at(tick), tick);
        }
        let name_at = (frame.time.pixels.end + 8.0, top + band / 2.0);
        svg.text(name_at, Type(TEXT, INK, Anchor::Start), &clipped(&population.name, 13));
        let length = (0.7 * row).max(1.4);
        let marks = population.marks(thinning).map(|mark| {
            let (x, y) = (frame.time.at(mark.time_ms), scale.at(mark.index.into()));
            format!("M{x:.1} {:.1}v{length:.1}", y - length / 2.0)
        });
        svg.path(&marks.collect::<String>(), colour(nth), 1.2, r#"class="spikes""#);
        svg.close();
        top += band + BAND_GAP;
    }
    svg.close();
}

fn notes(spikes: &Spikes) -> Vec<String> {
    let thinning @ Thinning { neurons, spikes: halvings } = spikes.thinning();
    let drawn: usize = spikes.populations().iter().map(|it| it.marks(thinning).count()).sum();
    let ways = [(neurons, "neurons of the larger groups"), (halvings, "spikes")];
    let ways = ways.iter().filter(|(halvings, _)| *halvings > 0);
    let ways: Vec<_> = ways.map(|(n, what)| format!("1 in {} {what}", 1_u64 << n)).collect();
    let thinned = (!ways.is_empty()).then(|| {
        format!("Thinned to {}: {drawn} of {} spikes are drawn.", ways.join(", and "), spikes.total)
    });
    thinned.into_iter().chain(spikes.caveats()).collect()
}
