//! GraphML: a node for each living neuron, and a directed edge for each synapse.

use std::collections::BTreeSet;
use std::io::{Error, Result, Write};

use super::groups::{Group, Groups, each_synapse, one_or_each};
use super::ids::Ids;
use super::xml::escape;
use super::{Writer, Written, push_number};
use crate::formats::text::excerpt;
use crate::proto::v1::{self as pb, command::Kind};

/// (name, owner, type). A key's id is its name; a parameter's has a prefix, so that none collides.
const KEYS: [(&str, &str, &str); 12] = [
    ("name", "graph", "string"),
    ("dt_ms", "graph", "double"),
    ("group", "node", "string"),
    ("index", "node", "int"),
    ("label", "node", "string"),
    ("model", "node", "string"),
    ("combine", "node", "string"),
    ("activation", "node", "string"),
    ("silenced", "node", "boolean"),
    ("weight", "edge", "double"),
    ("delay_ms", "edge", "double"),
    ("plastic", "edge", "boolean"),
];

pub struct GraphMl {
    settings: pb::CreateNetworkRequest,
    groups: Groups,
    /// Set once the nodes are written.
    ids: Option<Vec<Ids>>,
    synapses: u64,
}

impl GraphMl {
    pub fn new(settings: pb::CreateNetworkRequest) -> Self {
        Self { settings, groups: Groups::default(), ids: None, synapses: 0 }
    }

    /// Writes all that comes before the edges, unless that is done.
    fn open(&mut self, out: &mut dyn Write) -> Result<()> {
        if self.ids.is_some() {
            return Ok(());
        }
        let (name, groups) = (&self.settings.network, &self.groups.all);
        let texts = groups.iter().flat_map(|it| it.spawn.labels.iter().chain([&it.spawn.name]));
        if let Some(text) = texts.chain([name]).find(|it| it.contains(['\u{fffe}', '\u{ffff}'])) {
            let text = excerpt(text);
            return Err(Error::other(format!(
                "{text} holds U+FFFE or U+FFFF, which XML forbids; export as .csv or .yaml"
            )));
        }
        writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        writeln!(out, r#"<graphml xmlns="http://graphml.graphdrawing.org/xmlns">"#)?;
        let parameters: BTreeSet<_> = groups.iter().flat_map(|it| it.parameters.keys()).collect();
        let keys = KEYS.into_iter().map(|key| ("", key));
        let parameters = parameters.into_iter().map(|it| ("p.", (it.as_str(), "node", "double")));
        for (prefix, (name, owner, kind)) in keys.chain(parameters) {
            writeln!(
                out,
                r#"<key id="{prefix}{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>"#
            )?;
        }
        let (name, dt_ms) = (escape(name), self.settings.dt_ms.unwrap_or_default());
        writeln!(out, r#"<graph edgedefault="directed">"#)?;
        writeln!(out, r#"<data key="name">{name}</data><data key="dt_ms">{dt_ms}</data>"#)?;
        let ids = self.ids.insert(Ids::of(&self.groups, escape));
        groups.iter().zip(ids).try_for_each(|(group, ids)| write_nodes(group, ids, out))
    }
}

fn write_nodes(group: &Group, ids: &Ids, out: &mut dyn Write) -> Result<()> {
    let pb::SpawnRequest { name, model, combine, activation, labels, .. } = &group.spawn;
    let data = |key: &str, text: &str| match text {
        "" => String::new(),
        _ => format!(r#"<data key="{key}">{}</data>"#, escape(text)),
    };
    let shared =
        [("group", name), ("model", model), ("combine", combine), ("activation", activation)];
    let (shared, mut node) = (shared.map(|(key, text)| data(key, text)).concat(), Vec::new());
    for index in group.living_indices() {
        node.clear();
        node.extend(br#"<node id=""#);
        ids.push(&mut node, index as u32);
        let label = labels.get(index).map(|label| data("label", label)).unwrap_or_default();
        write!(node, r#"">{shared}<data key="index">{index}</data>{label}"#)?;
        write!(node, r#"<data key="silenced">{}</data>"#, group.silenced[index])?;
        for (name, values) in &group.parameters {
            write!(node, r#"<data key="p.{name}">"#)?;
            push_number(&mut node, one_or_each(values, index));
            node.extend(b"</data>");
        }
        node.extend(b"</node>\n");
        out.write_all(&node)?;
    }
    Ok(())
}

impl Writer for GraphMl {
    fn take(&mut self, command: Kind, out: &mut dyn Write) -> Result<()> {
        let Kind::Connect(connect) = command else { return self.groups.apply(command) };
        self.open(out)?;
        let ids = self.ids.as_deref().unwrap_or_default();
        let ends = self.groups.ends(&connect.source, &connect.target)?;
        let plastic = connect.stdp.map_or("", |_| r#"<data key="plastic">true</data>"#);
        let mut edges = Vec::new();
        each_synapse(&connect, &ends, |synapse| {
            edges.extend(br#"<edge source=""#);
            ids[ends[0].group].push(&mut edges, synapse.source);
            edges.extend(br#"" target=""#);
            ids[ends[1].group].push(&mut edges, synapse.target);
            edges.extend(br#""><data key="weight">"#);
            push_number(&mut edges, synapse.weight);
            edges.extend(br#"</data><data key="delay_ms">"#);
            push_number(&mut edges, synapse.delay_ms);
            edges.extend(b"</data>");
            edges.extend(plastic.as_bytes());
            edges.extend(b"</edge>\n");
            self.synapses += 1;
        })?;
        out.write_all(&edges)
    }

    fn finish(&mut self, out: &mut dyn Write) -> Result<Written> {
        self.open(out)?;
        writeln!(out, "</graph>\n</graphml>")?;
        let (neurons, synapses) = (self.groups.neurons(), Some(self.synapses));
        Ok(Written { neurons, synapses, notes: Vec::new() })
    }
}
