//! ListNeurons and ListSynapses.

use prost::Message;

use super::check::at_most;
use super::limits::{DEFAULT_PAGE_SIZE, MAX_PAGE_BYTES, MAX_PAGE_SIZE, MAX_PARALLEL_LISTED};
use super::selector::union;
use super::{Plan, Step};
use crate::error::{Error, Result};
use crate::order::{List, Listed, NeuronSet, Order, Selection};
use crate::proto::v1 as pb;

/// The tag and length that precede an entry of a page, at most.
const ENTRY_FRAMING_BYTES: usize = 4;

/// A request for a page of synapses. Give the step's replies to [`Plan::synapse_page`].
#[derive(Debug)]
pub struct SynapseQuery {
    pub step: Step,
    /// The first pair of the page.
    from: (u32, u32),
    /// How many of that pair's synapses earlier pages held.
    skip: u32,
    page_size: usize,
}

impl Plan {
    pub fn list_neurons(
        &self,
        request: &pb::ListNeuronsRequest,
    ) -> Result<pb::ListNeuronsResponse> {
        let [from] = parse_token(&request.page_token)?;
        let selections = self.select_each("neurons", &request.neurons)?;
        let wanted: NeuronSet = match &selections[..] {
            [] => (0..self.tally.spawned).into(),
            some => union(some),
        };
        let remaining: Selection = wanted.within(from..u32::MAX).collect();
        let living = remaining.ranges().iter().flat_map(|range| self.terminated.gaps(range));
        let described = living.flatten().filter_map(|neuron| Some((neuron, self.neuron(neuron)?)));
        let (neurons, next) = fill_page(described, page_size(request.page_size));
        let next_page_token = next.map(|neuron| token([neuron])).unwrap_or_default();
        Ok(pb::ListNeuronsResponse { neurons, next_page_token })
    }

    fn neuron(&self, neuron: u32) -> Option<pb::Neuron> {
        let group = self.group_of(neuron)?;
        let (_, shard) = self.parts(&(neuron..neuron + 1).into()).next()?;
        Some(pb::Neuron {
            group: self.title(group),
            index: neuron - group.first,
            label: group.label_of(neuron).unwrap_or_default().to_owned(),
            model: group.model().name.to_owned(),
            node: self.shards()[shard as usize].node.clone(),
            silenced: self.silenced.contains_key(&neuron),
        })
    }

    pub fn list_synapses(&self, request: &pb::ListSynapsesRequest) -> Result<SynapseQuery> {
        let [source, target, skip] = parse_token(&request.page_token)?;
        let what = "listed synapses between one pair of neurons";
        at_most("page_token", skip.into(), MAX_PARALLEL_LISTED.into(), what, "list other pairs")?;
        let end = |field, selector: &str| match selector {
            "" => Ok(NeuronSet::from(0..self.tally.spawned)),
            _ => self.select(field, selector).map(|selected| selected.neurons.to_set()),
        };
        let (sources, targets) = (end("source", &request.source)?, end("target", &request.target)?);
        let shards =
            if request.target.is_empty() { self.all_shards() } else { self.shards_of(&targets) };
        let (from, page_size) = ((source, target), page_size(request.page_size));
        // One synapse beyond the page shows whether there is another page.
        let limit = skip + page_size as u32 + 1;
        let order = Order::List(List { sources, targets, from, limit, by_target: false });
        Ok(SynapseQuery { step: Step { shards, order }, from, skip, page_size })
    }

    /// Merges the shards' replies to a query's step.
    pub fn synapse_page(
        &self,
        query: &SynapseQuery,
        replies: Vec<Vec<Listed>>,
    ) -> pb::ListSynapsesResponse {
        let pair = |synapse: &Listed| (synapse.source, synapse.target);
        let mut all = replies.concat();
        // One shard holds all the synapses of a pair, and a stable sort keeps their order.
        all.sort_by_key(pair);
        let seen =
            all.partition_point(|synapse| pair(synapse) == query.from).min(query.skip as usize);
        let described = all.iter().enumerate().skip(seen).map(|(at, synapse)| {
            let (source, target) = (self.name_of(synapse.source), self.name_of(synapse.target));
            let delay_ms = self.time_ms(synapse.delay.into());
            (at, pb::Synapse { source, target, weight: synapse.weight, delay_ms })
        });
        let (synapses, next) = fill_page(described, query.page_size);
        let resume = |at: usize| {
            let next = pair(&all[at]);
            let skip = at - all.partition_point(|synapse| pair(synapse) < next);
            token([next.0, next.1, skip as u32])
        };
        pb::ListSynapsesResponse { synapses, next_page_token: next.map(resume).unwrap_or_default() }
    }
}

fn page_size(given: u32) -> usize {
    (if given == 0 { DEFAULT_PAGE_SIZE } else { given.min(MAX_PAGE_SIZE) }) as usize
}

/// The entries that fit a page, and the key of the first that does not.
fn fill_page<K, M: Message>(
    entries: impl Iterator<Item = (K, M)>,
    size: usize,
) -> (Vec<M>, Option<K>) {
    let (mut page, mut bytes) = (Vec::new(), 0);
    for (key, entry) in entries {
        bytes += entry.encoded_len() + ENTRY_FRAMING_BYTES;
        if page.len() == size || bytes > MAX_PAGE_BYTES {
            return (page, Some(key));
        }
        page.push(entry);
    }
    (page, None)
}

/// The words in hexadecimal, and a checksum that tells a token from a slip of the hand.
fn token<const N: usize>(words: [u32; N]) -> String {
    let mix = |sum: u32, word: &u32| (sum ^ word).wrapping_mul(0x9e37_79b1).rotate_left(15);
    let checksum = words.iter().fold(!(N as u32), mix);
    words.iter().chain([&checksum]).map(|word| format!("{word:08x}")).collect()
}

/// The words of a token; all 0 for the first page.
fn parse_token<const N: usize>(text: &str) -> Result<[u32; N]> {
    let word = |at: usize| u32::from_str_radix(text.get(at * 8..at * 8 + 8)?, 16).ok();
    let words = std::array::from_fn(|at| word(at).unwrap_or(0));
    if !text.is_empty() && token(words) != text {
        let message = "this is not a token of this call; give the last reply's next_page_token";
        return Err(Error::invalid("page_token", message));
    }
    Ok(words)
}
