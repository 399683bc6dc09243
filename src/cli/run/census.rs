//! Counts the spiking neurons that a run records, which its rates are divided by.

use std::collections::{HashMap, HashSet};

use crate::{
    cli::{
        Result,
        remote::{Remote, living, title},
    },
    proto::v1 as pb,
};

/// Groups by the name that their spikes carry, each with a number of neurons.
pub type Counts = Vec<(String, u32)>;

pub struct Census<'a> {
    remote: &'a Remote,
    models: &'a [pb::Model],
    /// The last question, as network and selectors, and its answer.
    last: Option<(String, Vec<String>, Counts)>,
}

impl<'a> Census<'a> {
    pub fn new(remote: &'a Remote, models: &'a [pb::Model]) -> Self {
        Self { remote, models, last: None }
    }

    /// To be called when neurons may have come or gone.
    pub fn forget(&mut self) {
        self.last = None;
    }

    /// The living spiking neurons among `selectors`; with none, in the whole network.
    pub async fn spiking(&mut self, network: &str, selectors: &[String]) -> Result<&Counts> {
        let last = match self.last.take() {
            Some(last) if last.0 == network && last.1 == selectors => last,
            _ => (network.to_owned(), selectors.to_vec(), self.count(network, selectors).await?),
        };
        Ok(&self.last.insert(last).2)
    }

    async fn count(&self, network: &str, selectors: &[String]) -> Result<Counts> {
        let is_spiking = |name: &str| self.models.iter().any(|m| m.spiking && m.name == name);
        let described = self.remote.network(network).await?.unwrap_or_default();
        let mut wanted: HashSet<_> = selectors.iter().collect();
        let whole: Vec<_> = (described.groups.iter())
            .filter(|group| selectors.is_empty() || wanted.remove(&group.name))
            .collect();
        let lists_all = whole.iter().map(|group| living(group)).sum::<u32>() == described.neurons;
        if wanted.is_empty() && (lists_all || !selectors.is_empty()) {
            let spiking = whole.into_iter().filter(|g| is_spiking(&g.model) && living(g) > 0);
            return Ok(spiking.map(|group| (title(group).to_owned(), living(group))).collect());
        }
        // Parts of groups, or more groups than GetNetwork lists: count neuron by neuron.
        let (mut counts, mut places) = (Counts::new(), HashMap::new());
        let count = |neuron: pb::Neuron| {
            if is_spiking(&neuron.model) {
                let place = *places.entry(neuron.group).or_insert_with_key(|group| {
                    counts.push((group.clone(), 0));
                    counts.len() - 1
                });
                counts[place].1 += 1;
            }
        };
        self.remote.for_each_neuron(network, selectors, count).await?;
        Ok(counts)
    }
}
