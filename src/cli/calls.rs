//! `neurond spawn`, `connect`, `stimulate`, `pass` and `terminate`: one call each.

use pb::connect_request::{Delays, OneToOne, Rule, Weights};
use prost_reflect::{DescriptorPool, DynamicMessage, SerializeOptions};

use super::{
    Result,
    args::{self, Common},
    console::{self, counted},
    output::Output,
    remote::{explain, title},
};
use crate::proto::{DESCRIPTOR, v1 as pb};

pub async fn spawn(args: args::Spawn, common: &Common) -> Result<()> {
    let mut request = pb::SpawnRequest {
        network: args.call.subject.network.clone(),
        name: args.name.unwrap_or_default(),
        model: args.model.unwrap_or_default(),
        count: args.count,
        weights: args.weights,
        inputs: args.inputs,
        labels: args.labels,
        node: args.node.unwrap_or_default(),
        combine: args.combine.unwrap_or_default(),
        activation: args.activation.unwrap_or_default(),
        ..Default::default()
    };
    for (name, value) in args.param {
        if request.params.insert(name.clone(), value).is_some() {
            return Err(format!("--param: `{name}` is given twice; drop one").into());
        }
    }
    let remote = args.call.subject.connect(common).await?;
    let reply = remote.client.neurons().spawn(request).await.map_err(explain)?.into_inner();
    let group = reply.group.clone().unwrap_or_default();
    let (size, nodes) = (counted(group.count, "neuron"), group.nodes.join(", "));
    let done = format!("spawned `{}` ({}): {size} on {nodes}", title(&group), group.model);
    report_edit(&args.call, "SpawnResponse", &reply, &done)
}

pub async fn connect(args: args::Connect, common: &Common) -> Result<()> {
    let args::Rule { one_to_one, probability, in_degree, out_degree, total } = args.rule;
    let rules = [
        one_to_one.then_some(Rule::OneToOne(OneToOne {})),
        probability.map(Rule::Probability),
        in_degree.map(Rule::InDegree),
        out_degree.map(Rule::OutDegree),
        total.map(Rule::Total),
    ];
    let listed = (!args.weights.is_empty()).then(|| {
        let list = pb::distribution::List { values: args.weights };
        Weights::WeightFrom(pb::Distribution { kind: Some(pb::distribution::Kind::List(list)) })
    });
    let ends = format!("`{}` to `{}`", args.source, args.target);
    let request = pb::ConnectRequest {
        network: args.call.subject.network.clone(),
        source: args.source,
        target: args.target,
        rule: rules.into_iter().flatten().next(),
        weights: args.weight.map(Weights::Weight).or(listed),
        delays: args.delay_ms.map(Delays::DelayMs).or(args.delay_ticks.map(Delays::DelayTicks)),
        allow_self: args.no_self.then_some(false),
        ..Default::default()
    };
    let remote = args.call.subject.connect(common).await?;
    let reply = remote.client.neurons().connect(request).await.map_err(explain)?.into_inner();
    let done = format!("connected {ends}: {}", counted(reply.synapses, "synapse"));
    report_edit(&args.call, "ConnectResponse", &reply, &done)
}

pub async fn stimulate(args: args::Stimulate, common: &Common) -> Result<()> {
    use pb::stimulate_request::Length;
    let feed = &args.feed;
    let request = pb::StimulateRequest {
        network: feed.call.subject.network.clone(),
        neurons: feed.selectors(),
        values: feed.values.clone(),
        source: args.source.unwrap_or_default(),
        read: feed.read.clone(),
        rows: feed.rows,
        length: feed.ticks.map(Length::Ticks).or(feed.duration_ms.map(Length::DurationMs)),
        ..Default::default()
    };
    let remote = feed.call.subject.connect(common).await?;
    let reply = remote.client.neurons().stimulate(request).await.map_err(explain)?.into_inner();
    if feed.call.json {
        return print_json("StimulateResponse", &reply);
    }
    feed.print_rows(reply.start_ms, reply.time_ms, &reply.outputs)
}

pub async fn pass(feed: args::Feed, common: &Common) -> Result<()> {
    use pb::pass_request::Length;
    let request = pb::PassRequest {
        network: feed.call.subject.network.clone(),
        neurons: feed.selectors(),
        values: feed.values.clone(),
        read: feed.read.clone(),
        rows: feed.rows,
        length: feed.ticks.map(Length::Ticks).or(feed.duration_ms.map(Length::DurationMs)),
        ..Default::default()
    };
    let remote = feed.call.subject.connect(common).await?;
    let reply = remote.client.neurons().pass(request).await.map_err(explain)?.into_inner();
    if feed.call.json {
        return print_json("PassResponse", &reply);
    }
    feed.print_rows(reply.start_ms, reply.time_ms, &reply.outputs)
}

pub async fn terminate(args: args::Terminate, common: &Common) -> Result<()> {
    let network = args.call.subject.network.clone();
    let request = pb::TerminateRequest { network, neurons: args.neurons, ..Default::default() };
    let remote = args.call.subject.connect(common).await?;
    let reply = remote.client.neurons().terminate(request).await.map_err(explain)?.into_inner();
    let (neurons, synapses) =
        (counted(reply.neurons, "neuron"), counted(reply.synapses, "synapse"));
    let done = format!("terminated {neurons} and {synapses}");
    report_edit(&args.call, "TerminateResponse", &reply, &done)
}

impl args::Feed {
    fn selectors(&self) -> Vec<String> {
        [&self.neurons].into_iter().chain(&self.also).cloned().collect()
    }

    fn print_rows(&self, start_ms: f64, time_ms: f64, outputs: &[pb::Output]) -> Result<()> {
        if outputs.is_empty() {
            console::remark("note", "no output is reached; name the neurons to print with --read");
        }
        let mut lines = Output::new(false);
        lines.rows(None, start_ms..time_ms, self.rows.unwrap_or(1), outputs);
        console::print(&lines.take())
    }
}

fn report_edit(
    call: &args::Call,
    kind: &str,
    reply: &impl prost::Message,
    done: &str,
) -> Result<()> {
    if call.json {
        return print_json(kind, reply);
    }
    console::say(&format!("{done}, in network `{}`", call.subject.network))
}

/// Prints a reply with the API's own field names, zeros included.
fn print_json(kind: &str, reply: &impl prost::Message) -> Result<()> {
    let schema =
        DescriptorPool::decode(DESCRIPTOR)?.get_message_by_name(&format!("neurond.v1.{kind}"));
    let mut message = DynamicMessage::new(schema.expect("every reply is in the schema"));
    message.transcode_from(reply)?;
    let options = SerializeOptions::new()
        .use_proto_field_name(true)
        .skip_default_fields(false)
        .stringify_64_bit_integers(false);
    let mut line = serde_json::Serializer::new(Vec::new());
    message.serialize_with_options(&mut line, &options)?;
    console::print(&(String::from_utf8(line.into_inner())? + "\n"))
}
