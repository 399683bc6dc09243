//! Draws a small graph from left to right, with names and weights.

use std::collections::BTreeMap;

use super::{DASHED, Graph, layers::Layers};
use crate::plot::svg::{Anchor, INK, MARGIN, MUTED, Svg, TEXT, Type, clipped, text_width};

const BOX_HEIGHT: f64 = 38.0;
/// The height taken by a node, and by an edge that crosses a layer.
const NODE_PITCH: f64 = 80.0;
const LANE_PITCH: f64 = 14.0;
/// How far an edge within one layer swings out.
const SWING: f64 = 44.0;
const NAME_CHARACTERS: usize = 22;
/// The most times that edges may cross a layer, and the eye still follow them.
const MAX_LANES: usize = 300;
const SMALL: f64 = 10.0;

type Point = (f64, f64);
/// A cubic Bézier curve.
type Curve = [Point; 4];

pub struct Layout {
    layers: Layers,
    box_width: f64,
    /// Between the boxes of successive layers.
    gap: f64,
    /// The middle of each place, from the middle of its layer.
    heights: Vec<f64>,
    height: f64,
}

impl Layout {
    pub fn of(graph: &Graph) -> Self {
        let layers = Layers::of(graph);
        let texts = graph.nodes.iter().flat_map(|it| [(&it.name, TEXT), (&it.detail, SMALL)]);
        let widths = texts.map(|(text, size)| text_width(&clipped(text, NAME_CHARACTERS), size));
        let box_width = widths.fold(40.0, f64::max) + 14.0;
        let labels = graph.edges.values().map(|edge| text_width(&edge.label(), SMALL));
        let roomy = (760.0 / layers.columns.len().max(1) as f64 - box_width).min(220.0);
        let gap = (labels.fold(0.0, f64::max) + 40.0).max(130.0).max(roomy);
        let pitch = |place: usize| match place < graph.nodes.len() {
            true if graph.edges.contains_key(&(place, place)) => NODE_PITCH + SWING,
            true => NODE_PITCH,
            false => LANE_PITCH,
        };
        let (mut heights, mut height) = (vec![0.0; layers.layer_of.len()], 0.0_f64);
        for column in &layers.columns {
            let total: f64 = column.iter().map(|&place| pitch(place)).sum();
            let mut top = -total / 2.0;
            for &place in column {
                heights[place] = top + pitch(place) / 2.0;
                top += pitch(place);
            }
            height = height.max(total);
        }
        Self { layers, box_width, gap, heights, height: height + SWING }
    }

    /// Whether the layers mean little, as in a random recurrent network.
    pub fn is_tangled(&self) -> bool {
        self.layers.routes.iter().map(|route| route.len() - 2).sum::<usize>() > MAX_LANES
    }

    pub fn width(&self) -> f64 {
        let columns = self.layers.columns.len() as f64;
        columns * (self.box_width + self.gap) - self.gap + 2.0 * (MARGIN + SWING)
    }

    pub fn draw(&self, svg: &mut Svg, graph: &Graph) {
        let left = (svg.width - self.width() + self.box_width) / 2.0 + MARGIN + SWING;
        let middle = svg.bottom + self.height / 2.0;
        let centre = |place: usize| {
            let layer = self.layers.layer_of[place] as f64;
            (left + layer * (self.box_width + self.gap), middle + self.heights[place])
        };
        let (strongest, marks_delays) = (graph.strongest(), graph.marks_delays());
        let mut labels = Labels::default();
        let ways = self.layers.routes.iter().zip(self.ports());
        for ((&(source, target), edge), (route, ports)) in graph.edges.iter().zip(ways) {
            let curves =
                self.curves(&route.iter().map(|&it| centre(it)).collect::<Vec<_>>(), ports);
            let (sign, label) = (edge.sign(), edge.label());
            let [from, to] = [source, target].map(|node| &graph.nodes[node].name);
            svg.open(&format!("edge {}", sign.name()), &format!("{from} → {to}: {label}"));
            let dashes = if marks_delays && edge.least_delay_ms > 0.0 { DASHED } else { "" };
            let width = 0.8 + 1.4 * edge.strength() / strongest;
            svg.path(
                &path_data(&curves),
                sign.colour(),
                width,
                &format!("{} {dashes}", sign.head()),
            );
            svg.close();
            labels.place(label, sign.colour(), &curves);
        }
        for (place, node) in graph.nodes.iter().enumerate() {
            let (x, y) = centre(place);
            svg.open("node", &node.name);
            let corner = (x - self.box_width / 2.0, y - BOX_HEIGHT / 2.0);
            let look = r##"rx="8" fill="#f4f4f4" stroke="#555555""##;
            svg.rect(corner, (self.box_width, BOX_HEIGHT), look);
            let [name, detail] = [&node.name, &node.detail].map(|it| clipped(it, NAME_CHARACTERS));
            svg.text((x, y - 7.0), Type(TEXT, INK, Anchor::Middle), &name);
            svg.text((x, y + 8.0), Type(SMALL, MUTED, Anchor::Middle), &detail);
            svg.close();
        }
        labels.draw(svg);
        svg.bottom += self.height;
    }

    /// Where each edge leaves and enters its boxes, from their middles. The ends on one side of a
    /// box are spread in the order in which their edges lead away, so that no head hides another.
    fn ports(&self) -> Vec<[f64; 2]> {
        let Layers { layer_of, routes, .. } = &self.layers;
        let mut sides: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (edge, route) in routes.iter().enumerate() {
            let last = route.len() - 1;
            for (end, node, next) in [(0, route[0], route[1]), (1, route[last], route[last - 1])] {
                let side = sides.entry((node, layer_of[next].cmp(&layer_of[node]))).or_default();
                side.push((self.heights[next], edge, end));
            }
        }
        let mut ports = vec![[0.0; 2]; routes.len()];
        for mut ends in sides.into_values() {
            ends.sort_by(|a, b| a.0.total_cmp(&b.0));
            let middle = (ends.len() - 1) as f64 / 2.0;
            let pitch = ((BOX_HEIGHT - 4.0) / ends.len() as f64).min(14.0);
            for (rank, (_, edge, end)) in ends.into_iter().enumerate() {
                ports[edge][end] = (rank as f64 - middle) * pitch;
            }
        }
        ports
    }

    /// The curves through the centres of an edge's places. Straight lines join them across layers.
    fn curves(&self, centres: &[Point], ports: [f64; 2]) -> Vec<Curve> {
        let half = self.box_width / 2.0;
        let last = centres.len() - 2;
        let curve = |(nth, hop): (usize, &[Point])| {
            let [(x, y), (to_x, to_y)] = [hop[0], hop[1]];
            if hop[0] == hop[1] {
                let (top, peak) = (y - BOX_HEIGHT / 2.0, y - BOX_HEIGHT / 2.0 - 0.8 * SWING);
                return [(x + 14.0, top), (x + 34.0, peak), (x - 34.0, peak), (x - 14.0, top)];
            }
            if x == to_x {
                let side = (to_y - y).signum();
                let (edge, far) = (x + side * half, x + side * (half + SWING));
                return [(edge, y), (far, y), (far, to_y), (edge, to_y)];
            }
            let way = (to_x - x).signum();
            let y = if nth == 0 { y + ports[0] } else { y };
            let to_y = if nth == last { to_y + ports[1] } else { to_y };
            let (x, to_x) = (x + way * half, to_x - way * half);
            let between = (x + to_x) / 2.0;
            [(x, y), (between, y), (between, to_y), (to_x, to_y)]
        };
        centres.windows(2).enumerate().map(curve).collect()
    }
}

fn path_data(curves: &[Curve]) -> String {
    let piece = |(nth, curve): (usize, &Curve)| {
        let [start, a, b, end] = curve.map(|(x, y)| format!("{x:.1} {y:.1}"));
        format!("{}{start}C{a} {b} {end}", if nth == 0 { 'M' } else { 'L' })
    };
    curves.iter().enumerate().map(piece).collect()
}

fn along(curve: &Curve, t: f64) -> Point {
    let s = 1.0 - t;
    let shares = [s * s * s, 3.0 * s * s * t, 3.0 * s * t * t, t * t * t];
    curve.iter().zip(shares).fold((0.0, 0.0), |(x, y), (at, it)| (x + it * at.0, y + it * at.1))
}

/// Weights on their edges, none on top of another.
#[derive(Default)]
struct Labels(Vec<(Point, String, &'static str)>);

impl Labels {
    const HEIGHT: f64 = 12.0;

    /// A label that finds no room is left to its edge's tooltip.
    fn place(&mut self, text: String, colour: &'static str, curves: &[Curve]) {
        let width = text_width(&text, SMALL);
        let is_free = |&(x, y): &Point| {
            self.0.iter().all(|((other_x, other_y), other, _)| {
                (y - other_y).abs() >= Self::HEIGHT
                    || (x - other_x).abs() >= (width + text_width(other, SMALL)) / 2.0 + 4.0
            })
        };
        // Edges cross halfway, where a short label could be taken for either's.
        let is_loop = curves[0][0].1 == curves[0][3].1 && curves[0][1].1 != curves[0][0].1;
        let first = if is_loop || width > 40.0 { 0.5 } else { 0.7 };
        let shares = [first, 0.3, 0.6, 0.4, 0.5, 0.8, 0.2];
        // Where an edge crosses a layer it has a lane to itself.
        let lanes = curves.windows(2).map(|two| ((two[0][3].0 + two[1][0].0) / 2.0, two[0][3].1));
        let mut spots =
            lanes.chain(curves.iter().flat_map(|curve| shares.map(|t| along(curve, t))));
        let spot = spots.find(is_free);
        self.0.extend(spot.map(|spot| (spot, text, colour)));
    }

    fn draw(&self, svg: &mut Svg) {
        svg.open("weights", "Weights");
        for &((x, y), ref text, colour) in &self.0 {
            let size = (text_width(text, SMALL) + 2.0, Self::HEIGHT - 1.0);
            svg.rect((x - size.0 / 2.0, y - size.1 / 2.0), size, r#"rx="3" fill="white""#);
            svg.text((x, y), Type(SMALL, colour, Anchor::Middle), text);
        }
        svg.close();
    }
}
