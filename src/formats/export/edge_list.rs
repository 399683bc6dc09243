//! Edge lists: `source,target,weight,delay_ms`, one row for each synapse.

use std::io::{Error, Result, Write};

use super::groups::{Groups, each_synapse};
use super::ids::Ids;
use super::{Writer, Written, push_number};
use crate::proto::v1::command::Kind;

#[derive(Default)]
pub struct EdgeList {
    groups: Groups,
    /// Empty until the first synapse.
    ids: Vec<Ids>,
    /// By group and index: whether a row names the neuron.
    named: Vec<Vec<bool>>,
    synapses: u64,
}

impl Writer for EdgeList {
    fn take(&mut self, command: Kind, out: &mut dyn Write) -> Result<()> {
        let Kind::Connect(connect) = command else { return self.groups.apply(command) };
        let mut rows = Vec::new();
        if self.ids.is_empty() {
            self.ids = Ids::of(&self.groups, cell);
            self.named = self.groups.all.iter().map(|group| vec![false; group.count()]).collect();
            rows.extend(b"source,target,weight,delay_ms\n");
        }
        let ends = self.groups.ends(&connect.source, &connect.target)?;
        each_synapse(&connect, &ends, |synapse| {
            for (end, index) in ends.iter().zip([synapse.source, synapse.target]) {
                self.named[end.group][index as usize] = true;
                self.ids[end.group].push(&mut rows, index);
                rows.push(b',');
            }
            push_number(&mut rows, synapse.weight);
            rows.push(b',');
            push_number(&mut rows, synapse.delay_ms);
            rows.push(b'\n');
            self.synapses += 1;
        })?;
        out.write_all(&rows)
    }

    fn finish(&mut self, _: &mut dyn Write) -> Result<Written> {
        if self.synapses == 0 {
            let message = "the network has no synapses to list; export its neurons as .graphml";
            return Err(Error::other(message));
        }
        let neurons = self.named.iter().flatten().filter(|&&is_named| is_named).count() as u64;
        let left_out = self.groups.neurons() - neurons;
        let note = (left_out > 0).then(|| {
            format!("left out the neurons that have no synapse ({left_out}); .graphml keeps them")
        });
        Ok(Written { neurons, synapses: Some(self.synapses), notes: Vec::from_iter(note) })
    }
}

/// An apostrophe keeps a spreadsheet from taking an id for a formula, and an import from taking it
/// for a comment or trimming it. An id that begins with one gets another, so that no two merge.
fn cell(id: &str) -> String {
    let is_marked = id.starts_with(|c: char| "=+-@#%'".contains(c) || c.is_whitespace());
    let mark = if is_marked { "'" } else { "" };
    match id.contains([',', ';', '"']) {
        true => format!("\"{mark}{}\"", id.replace('"', "\"\"")),
        false => format!("{mark}{id}"),
    }
}
