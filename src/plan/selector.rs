//! Selectors: `exc`, `exc[3]`, `exc[0:100]`, `exc[1,5,9]`, `worm/AVAL` and `worm/AVAL,AVAR`.

use std::ops::Range;

use super::Plan;
use super::check::{at_most, quote, refuse, suggest};
use super::groups::Group;
use super::limits::MAX_REPEATED_VALUES;
use crate::error::{Error, Kind, Result};
use crate::order::{NeuronSet, Selection};
use crate::proto::v1 as pb;

/// The characters that a group's name cannot hold.
pub(super) const RESERVED: [char; 5] = ['[', ']', '/', ',', ':'];

const EXAMPLES: &str = "write it like exc, exc[3], exc[0:100], exc[1,5,9] or worm/AVAL";

/// Neurons of one group, none twice and at least one living.
#[derive(Clone, Debug)]
pub(super) struct Selected {
    pub group: Group,
    pub neurons: Selection,
    pub len: u32,
}

impl Selected {
    pub fn whole(group: &Group) -> Self {
        Self { group: group.clone(), neurons: group.neurons().into(), len: group.count }
    }
}

impl Plan {
    pub(super) fn select(&self, field: &str, selector: &str) -> Result<Selected> {
        self.resolve(selector).map_err(|error| error.within(field))
    }

    pub(super) fn select_each(&self, field: &str, selectors: &[String]) -> Result<Vec<Selected>> {
        let select = |(at, selector): (usize, &String)| {
            self.resolve(selector).map_err(|error| error.within(&format!("{field}[{at}]")))
        };
        selectors.iter().enumerate().map(select).collect()
    }

    /// Resolves a request's `neurons`, which must not be empty.
    pub(super) fn select_neurons(&self, selectors: &[String]) -> Result<Vec<Selected>> {
        if selectors.is_empty() {
            return Err(Error::invalid("neurons", "no neurons are named; give a selector or more"));
        }
        let selections = self.select_each("neurons", selectors)?;
        check_repeats(&selections, 1)?;
        Ok(selections)
    }

    fn resolve(&self, selector: &str) -> Result<Selected> {
        let (name, rest) = selector.split_at(selector.find(RESERVED).unwrap_or(selector.len()));
        let indices = rest.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let labels = rest.strip_prefix('/');
        if name.is_empty() || !(rest.is_empty() || indices.is_some() || labels.is_some()) {
            return refuse(format!("{} is not a selector; {EXAMPLES}", quote(selector)));
        }
        let group = self.find_group(name)?;
        let ranges = match (indices, labels) {
            (Some(list), _) => list.split(',').map(|item| index_range(group, item)).collect(),
            (_, Some(list)) => labelled(group, name, list),
            _ => return Ok(Selected::whole(group)),
        }?;
        let ordinals = |range: Range<u32>| group.first + range.start..group.first + range.end;
        let neurons: Selection = ranges.into_iter().map(ordinals).collect();
        if let Some(neuron) = repeated(&neurons) {
            let twice = quote(&self.name_of(neuron));
            return refuse(format!("{} lists {twice} twice; list it once", quote(selector)));
        }
        if !neurons.ranges().iter().any(|range| self.any_living(range)) {
            let message = format!("{} was terminated; select a living neuron", quote(selector));
            return Err(not_found(message));
        }
        Ok(Selected { group: group.clone(), len: neurons.len(), neurons })
    }

    fn find_group(&self, name: &str) -> Result<&Group> {
        let key = self.names.get(name).copied().or_else(|| self.ids.key(name));
        key.and_then(|key| self.groups.get(&key)).ok_or_else(|| {
            // Only the latest groups are searched, as there may be millions.
            let latest = self.groups.values().rev().take(50_000);
            let names = latest.filter_map(|group| group.name.as_deref());
            let cure = suggest(name, names, "Spawn it, or see GetNetwork for the groups");
            not_found(format!("this network has no group {}; {cure}", quote(name)))
        })
    }

    /// The listed pairs whose ends both live, as (place in the list, source, target).
    pub(super) fn living_pairs(
        &self,
        pairs: &pb::Pairs,
        source: &Selected,
        target: &Selected,
    ) -> Result<Vec<(usize, u32, u32)>> {
        if pairs.sources.len() != pairs.targets.len() {
            let (sources, targets) = (pairs.sources.len(), pairs.targets.len());
            let message =
                format!("{targets} targets for {sources} sources; give one target for each source");
            return Err(Error::invalid("pairs.targets", message));
        }
        let sources = neurons_at("pairs.sources", &pairs.sources, source)?;
        let targets = neurons_at("pairs.targets", &pairs.targets, target)?;
        let dead = (self.dead(&source.neurons), self.dead(&target.neurons));
        let all = sources.into_iter().zip(targets).enumerate().map(|(at, (s, t))| (at, s, t));
        Ok(all.filter(|&(_, s, t)| !dead.0.contains(s) && !dead.1.contains(t)).collect())
    }
}

/// Refuses selectors that overlap so much that a small request would mean a vast amount of work.
pub(super) fn check_repeats(selections: &[Selected], values_each: u32) -> Result<()> {
    let values = |neurons: u64| neurons.saturating_mul(values_each.into());
    let named = selections.iter().map(|selected| u64::from(selected.len)).sum();
    if values(named) <= MAX_REPEATED_VALUES {
        return Ok(());
    }
    let repeated = values(named - u64::from(union(selections).len()));
    let what = "values for neurons that are named again";
    at_most("neurons", repeated, MAX_REPEATED_VALUES, what, "name each neuron once")
}

pub(super) fn union(selections: &[Selected]) -> NeuronSet {
    selections.iter().flat_map(|selected| selected.neurons.ranges()).cloned().collect()
}

fn neurons_at(field: &str, positions: &[u32], selected: &Selected) -> Result<Vec<u32>> {
    let neuron_at = selected.neurons.neuron_at();
    let find = |(at, &position): (usize, &u32)| {
        let beyond = || past_the_end(position, selected.len.into());
        neuron_at(position).ok_or_else(|| beyond().within(&format!("{field}[{at}]")))
    };
    positions.iter().enumerate().map(find).collect()
}

pub(super) fn past_the_end(position: u32, neurons: u64) -> Error {
    let last = neurons - 1;
    Error::invalid("", format!("there is no position {position}; give one from 0 to {last}"))
}

fn not_found(message: String) -> Error {
    Error::new(Kind::NotFound, "", message)
}

/// One item between brackets: an index, or a slice whose ends may be left out.
fn index_range(group: &Group, item: &str) -> Result<Range<u32>> {
    let count = u64::from(group.count);
    let number = |text: &str, default: Option<u64>| match (text.trim(), default) {
        ("", Some(default)) => Ok(default),
        (digits, _) if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            Ok(digits.parse().unwrap_or(u64::MAX))
        }
        _ => refuse(format!("{} is not an index or a slice; {EXAMPLES}", quote(item))),
    };
    let (start, end) = match item.split_once(':') {
        Some((start, end)) => (number(start, Some(0))?, number(end, Some(count))?),
        None => number(item, None).map(|index| (index, index.saturating_add(1)))?,
    };
    if start >= count || end > count {
        let (item, last) = (quote(item), count - 1);
        return Err(not_found(format!(
            "{item} is past the group's end; its indices are 0 to {last}"
        )));
    }
    if start >= end {
        return refuse(format!("the slice {} is empty; end it after its start", quote(item)));
    }
    Ok(start as u32..end as u32)
}

fn labelled(group: &Group, name: &str, list: &str) -> Result<Vec<Range<u32>>> {
    let Some(labels) = &group.labels else {
        let message = format!("group {} has no labels; select by index, like exc[3]", quote(name));
        return Err(not_found(message));
    };
    let find = |label: &str| {
        let index = labels.find(label).or_else(|| labels.find(label.trim())).ok_or_else(|| {
            let cure = suggest(label, labels.iter(), "see ListNeurons for the labels");
            not_found(format!("group {} has no label {}; {cure}", quote(name), quote(label)))
        })?;
        Ok(index..index + 1)
    };
    // A label may itself hold commas.
    match labels.find(list) {
        Some(_) => std::iter::once(list).map(find).collect(),
        None => list.split(',').map(find).collect(),
    }
}

fn repeated(neurons: &Selection) -> Option<u32> {
    if neurons.ranges().is_sorted_by(|one, next| one.end <= next.start) {
        return None;
    }
    let mut ranges = neurons.ranges().to_vec();
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.windows(2).find(|two| two[1].start < two[0].end).map(|two| two[1].start)
}
