//! Draws a graph that is too dense for layers as a ring of names, joined by chords.

use std::f64::consts::TAU;

use super::Graph;
use crate::plot::svg::{Anchor, INK, Svg, TEXT, Type, clipped};

pub const SIZE: f64 = 1200.0;
pub const NOTE: &str = "Too dense for layers: clockwise in order of creation, with stronger \
                        weights darker. DOT has each weight and direction.";
const RADIUS: f64 = 500.0;

pub fn draw(svg: &mut Svg, graph: &Graph) {
    let (x, y) = (svg.width / 2.0, svg.bottom + SIZE / 2.0);
    let pitch = TAU / graph.nodes.len() as f64;
    let angle = |node: usize| node as f64 * pitch - TAU / 4.0;
    let at =
        |node: usize, radius: f64| (x + radius * angle(node).cos(), y + radius * angle(node).sin());
    let strongest = graph.strongest();
    // The more chords there are, the fainter each must be for the strong ones to stand out.
    let faintest = (300.0 / graph.edges.len() as f64).clamp(0.03, 0.4);
    for (&(source, target), edge) in &graph.edges {
        let [from, to] = [source, target].map(|node| at(node, RADIUS - 3.0));
        let depth = 12.0 + 0.4 * (from.0 - to.0).hypot(from.1 - to.1);
        let [a, b] = [source, target].map(|node| at(node, RADIUS - depth));
        let [from, a, b, to] = [from, a, b, to].map(|(x, y)| format!("{x:.0} {y:.0}"));
        let (sign, share) = (edge.sign(), edge.strength() / strongest);
        let opacity = (faintest + 0.6 * share.powf(0.75)).min(1.0);
        let look = format!(
            r#"class="edge {}" stroke-opacity="{opacity:.2}" {}"#,
            sign.name(),
            graph.head_of(sign)
        );
        svg.path(&format!("M{from}C{a} {b} {to}"), sign.colour(), 0.6 + share, &look);
    }
    let size = (RADIUS * pitch).min(TEXT);
    for (place, node) in graph.nodes.iter().enumerate() {
        svg.open("node", &node.name);
        svg.dot(at(place, RADIUS), size / 4.0, INK);
        let (turn, anchor) =
            if angle(place).cos() < 0.0 { (180.0, Anchor::End) } else { (0.0, Anchor::Start) };
        let (degrees, name) = (angle(place).to_degrees() + turn, clipped(&node.name, 14));
        svg.turned_text(at(place, RADIUS + 6.0), degrees, Type(size, INK, anchor), &name);
        svg.close();
    }
    svg.bottom += SIZE;
}
