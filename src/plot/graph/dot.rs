//! A graph in Graphviz's language.

use super::{Graph, Node};
use crate::plot::svg::legible;

/// Text for a quoted string. In labels Graphviz expands both backslashes and HTML entities.
fn escape(text: &str) -> String {
    legible(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

impl Graph {
    pub fn dot(&self, name: &str) -> String {
        let notes: Vec<_> = self.notes.iter().map(|note| escape(note)).collect();
        let mut lines = vec![
            format!(r#"digraph "{}" {{"#, escape(name)),
            format!(r#"  graph [rankdir=LR, fontname=Helvetica, label="{}"];"#, notes.join("\\n")),
            "  node [shape=box, style=rounded, fontname=Helvetica];".to_owned(),
            "  edge [fontname=Helvetica, fontsize=10];".to_owned(),
        ];
        lines.extend(self.nodes.iter().map(|Node { name, detail }| {
            format!(r#"  "{0}" [label="{0}\n{1}"];"#, escape(name), escape(detail))
        }));
        let marks_delays = self.marks_delays();
        lines.extend(self.edges.iter().map(|(&(source, target), edge)| {
            let [source, target] = [source, target].map(|node| escape(&self.nodes[node].name));
            let (label, colour) = (edge.label(), edge.sign().colour());
            let head = ["normal", "dot", "diamond"][edge.sign() as usize];
            let style = if marks_delays && edge.least_delay_ms > 0.0 { ", style=dashed" } else { "" };
            format!(
                r#"  "{source}" -> "{target}" [label="{label}", color="{colour}", arrowhead={head}{style}];"#
            )
        }));
        lines.join("\n") + "\n}\n"
    }
}
