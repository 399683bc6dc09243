//! Asks a server for as much of a network's wiring as a figure can show.

use std::collections::HashMap;

use crate::{
    cli::{
        Result,
        args::Detail,
        remote::{Remote, explain, living, size_of_network, title},
    },
    coordinator::limits::MAX_DESCRIBED_LINKS,
    plot::graph::{Graph, MAX_LAYERED_EDGES, MAX_LAYERED_NODES, Node},
    proto::v1 as pb,
};

/// The largest network that is drawn neuron by neuron.
const MAX_NEURONS: u32 = 2_000;
const MAX_SYNAPSES: u32 = 30_000;
const MAX_GROUPS: usize = 300;
/// The synapses that stand for all those between two groups.
const SAMPLED_SYNAPSES: u32 = 1_000;

/// `is_for_tools` asks for neurons wherever they fit, since nobody has to read them in one picture.
pub async fn graph(
    remote: &Remote,
    network: &pb::Network,
    detail: Option<Detail>,
    is_for_tools: bool,
) -> Result<Graph> {
    let fits = network.neurons <= MAX_NEURONS && network.synapses <= MAX_SYNAPSES.into();
    let is_small = network.neurons as usize <= MAX_LAYERED_NODES
        && network.synapses <= MAX_LAYERED_EDGES as u64;
    match detail {
        Some(Detail::Neurons) if !fits => Err(format!(
            "--detail neurons draws up to {MAX_NEURONS} neurons and {MAX_SYNAPSES} synapses, but \
             `{}` has {}; drop the flag, or write GraphML with `neurond export`",
            network.network,
            size_of_network(network)
        )
        .into()),
        Some(Detail::Neurons) => of_neurons(remote, network).await,
        None if is_small || (fits && (is_for_tools || has_one_group(network))) => {
            of_neurons(remote, network).await
        }
        _ => of_groups(remote, network).await,
    }
}

fn has_one_group(network: &pb::Network) -> bool {
    network.groups.iter().any(|group| living(group) == network.neurons)
}

async fn of_neurons(remote: &Remote, network: &pb::Network) -> Result<Graph> {
    let (mut graph, mut places) = (Graph::default(), HashMap::new());
    let is_one_group = has_one_group(network);
    let add = |pb::Neuron { group, index, label, model, .. }| {
        let (indexed, labelled) = (format!("{group}[{index}]"), format!("{group}/{label}"));
        let is_alone = network.groups.iter().any(|it| it.count == 1 && title(it) == group);
        let name = match (label.is_empty(), is_alone) {
            (true, true) => group.clone(),
            (true, false) => indexed.clone(),
            (false, _) if is_one_group => label,
            (false, _) => labelled.clone(),
        };
        // A synapse names its ends in any of these ways.
        places.extend([indexed, labelled, group].map(|selector| (selector, graph.nodes.len())));
        graph.nodes.push(Node { name, detail: model });
    };
    remote.for_each_neuron(&network.network, &[], add).await?;
    let mut request = pb::ListSynapsesRequest {
        network: network.network.clone(),
        page_size: MAX_SYNAPSES,
        ..Default::default()
    };
    loop {
        let page = list(remote, request.clone()).await?;
        for synapse in &page.synapses {
            // A neuron that was spawned meanwhile has no place.
            if let Some((&from, &to)) = places.get(&synapse.source).zip(places.get(&synapse.target))
            {
                graph.join((from, to), synapse, false);
            }
        }
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return Ok(graph);
        }
    }
}

async fn of_groups(remote: &Remote, network: &pb::Network) -> Result<Graph> {
    let groups = network.groups.iter().zip(0_u32..).filter(|(group, _)| living(group) > 0);
    let groups: Vec<_> = groups.take(MAX_GROUPS).collect();
    let mut graph = Graph::default();
    graph.nodes.extend(groups.iter().map(|(group, _)| Node {
        name: title(group).to_owned(),
        detail: format!("{} × {}", living(group), group.model),
    }));
    graph.notes.push("Each node is a group.".to_owned());
    if groups.iter().map(|(group, _)| living(group)).sum::<u32>() < network.neurons {
        graph.notes.push(format!("Only the first {} groups.", groups.len()));
    }
    let place = |position: u32| groups.binary_search_by_key(&position, |(_, at)| *at).ok();
    let links = network.links.iter();
    let mut pairs: Vec<_> = links.filter_map(|it| place(it.source).zip(place(it.target))).collect();
    // A network that is being rebuilt lists no links.
    if network.links.is_empty() && network.synapses > 0 {
        pairs
            .extend((0..groups.len()).flat_map(|from| (0..groups.len()).map(move |to| (from, to))));
    }
    // The links come by source, so a full list lacks those of the later groups.
    let last = network.links.get(MAX_DESCRIBED_LINKS - 1);
    if let Some(cut) = last.and_then(|link| place(link.source)) {
        let name = title(groups[cut].0);
        graph.notes.push(format!("Edges from {name} and later groups may be missing."));
    }
    let mut has_samples = false;
    for (from, to) in pairs {
        let request = pb::ListSynapsesRequest {
            network: network.network.clone(),
            source: groups[from].0.id.clone(),
            target: groups[to].0.id.clone(),
            page_size: SAMPLED_SYNAPSES,
            ..Default::default()
        };
        let page = list(remote, request).await?;
        let is_sample = !page.next_page_token.is_empty();
        page.synapses.iter().for_each(|synapse| graph.join((from, to), synapse, is_sample));
        has_samples |= is_sample;
    }
    if has_samples {
        graph.notes[0] += &format!(
            " An edge without a count shows its first {SAMPLED_SYNAPSES} synapses' weights."
        );
    }
    Ok(graph)
}

async fn list(
    remote: &Remote,
    request: pb::ListSynapsesRequest,
) -> Result<pb::ListSynapsesResponse> {
    Ok(remote.client.neurons().list_synapses(request).await.map_err(explain)?.into_inner())
}
