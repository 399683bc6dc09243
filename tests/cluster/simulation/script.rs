//! Writes a random script while an undisturbed cluster carries it out, and keeps the answers.

use std::collections::BTreeMap;

use neurond::proto::v1::{self as pb, command::Kind};
use serde_json::{Value, json};

use super::client::{Client, Outcome};
use super::faults::Schedule;
use super::learning;
use super::world::World;
use crate::harness::{Records, from_json};
use crate::interpreter::Network;
use crate::property::{Author, addressed, inspect};

type Edit = fn(&mut Author, &Network) -> Option<Value>;

// A script is a few dozen steps, so their size does not matter.
#[allow(clippy::large_enum_variant)]
pub enum Action {
    Command(pb::Command),
    Watch(pb::WatchRequest),
    ListSynapses(String),
    /// Saves a network and loads it over itself, which must change nothing.
    Reload(String),
    /// Lets one fork run by itself for a while, takes another as far with Run, and compares what
    /// the reads give on the two.
    Race {
        network: String,
        reads: Vec<pb::Command>,
    },
}

pub struct Line {
    pub text: Value,
    pub action: Action,
    pub expected: Outcome,
}

pub struct Script {
    pub nodes: usize,
    pub lines: Vec<Line>,
    /// What each Watch got.
    pub watched: Vec<Records>,
    /// The steps that the undisturbed cluster took.
    pub steps: u64,
}

/// What a script is about.
#[derive(Clone, Copy)]
pub enum Topic {
    Editing,
    Learning,
}

impl Script {
    pub async fn write(topic: Topic, seed: u64) -> Self {
        let nodes = 1 + seed as usize % 3;
        let world = World::start(Schedule::undisturbed(seed, nodes), false);
        let mut writer = Writer {
            client: Client::new(&world),
            author: Author::new(seed, nodes),
            networks: BTreeMap::new(),
            checkpoints: BTreeMap::new(),
            lines: Vec::new(),
        };
        let watched = match topic {
            Topic::Editing => world.host(writer.write()).await,
            Topic::Learning => world.host(writer.write_learning(seed)).await,
        };
        Self { nodes, lines: writer.lines, watched, steps: world.steps.get() }
    }
}

struct Writer {
    client: Client,
    author: Author,
    /// What the author needs to know. Only the cluster's own answers are compared.
    networks: BTreeMap<String, Network>,
    /// By the network's name, then their own.
    checkpoints: BTreeMap<(String, String), Network>,
    lines: Vec<Line>,
}

impl Writer {
    async fn write(&mut self) -> Vec<Records> {
        let churns = self.author.largest_group <= 8 && self.author.dice.chance(0.3);
        let churn_at = churns.then(|| self.author.dice.within(8..=18));
        let mut turn = 0;
        while let Some(commands) = self.author.next(&self.networks) {
            for command in commands {
                self.command(command).await;
            }
            turn += 1;
            if churn_at == Some(turn) {
                self.churn().await;
            } else if turn > 4 && self.author.dice.chance(0.2) {
                self.interlude().await;
            }
        }
        self.client.finish_watches().await.into_iter().map(|(records, _)| records).collect()
    }

    /// The interpreter knows no learning, so these commands are chosen blind.
    async fn write_learning(&mut self, seed: u64) -> Vec<Records> {
        for text in learning::commands(seed) {
            if let Some(name) = text["reload"]["network"].as_str().map(str::to_owned) {
                self.add(text, Action::Reload(name)).await;
            } else {
                self.send(text).await;
            }
        }
        Vec::new()
    }

    async fn add(&mut self, text: Value, action: Action) -> bool {
        let expected = match action {
            Action::Reload(_) | Action::Race { .. } => Outcome::Done,
            _ => self.client.perform(&action).await,
        };
        let is_accepted = !matches!(expected, Outcome::Refused(_));
        self.lines.push(Line { text, action, expected });
        is_accepted
    }

    /// Gives the command, its network's name, and whether it was accepted.
    async fn send(&mut self, mut text: Value) -> (pb::Command, String, bool) {
        let (call, request) = text.as_object_mut().unwrap().iter_mut().next().unwrap();
        if !["read", "get_network"].contains(&call.as_str()) {
            request["request_id"] = json!(self.lines.len().to_string());
        }
        let name = request["network"].as_str().unwrap().to_owned();
        let command: pb::Command = from_json("Command", &text);
        let is_accepted = self.add(text, Action::Command(command.clone())).await;
        if let Some(Kind::GetNetwork(_)) = command.kind {
            self.add(json!({"list_synapses": name}), Action::ListSynapses(name.clone())).await;
        }
        (command, name, is_accepted)
    }

    /// Sends a command, and lets the interpreter follow it.
    async fn command(&mut self, text: Value) {
        let (command, name, is_accepted) = self.send(text).await;
        match command.kind.clone().unwrap() {
            Kind::CreateNetwork(request) => {
                self.networks.insert(name, Network::new(&request));
            }
            Kind::ForkNetwork(request) => {
                self.networks.insert(request.name, self.networks[&name].fork(request.seed));
            }
            Kind::DeleteNetwork(_) => drop(self.networks.remove(&name)),
            Kind::Checkpoint(request) if is_accepted => {
                self.checkpoints.insert((name.clone(), request.name), self.networks[&name].clone());
            }
            Kind::Restore(request) => {
                let kept = &self.checkpoints[&(request.from_network, request.name)];
                self.networks.insert(name, kept.clone());
            }
            Kind::DeleteCheckpoint(request) => drop(self.checkpoints.remove(&(name, request.name))),
            Kind::Checkpoint(_) | Kind::Read(_) | Kind::GetNetwork(_) => {}
            kind => {
                let synapses = match kind {
                    Kind::Connect(request) if is_random(&request) => {
                        self.client.synapses(&name).await.unwrap()
                    }
                    _ => Vec::new(),
                };
                let witness = || synapses.iter().map(|it| (it.source.clone(), it.target.clone()));
                let network = self.networks.get_mut(&name).unwrap();
                network.execute(&command, &|| witness().collect()).ok();
            }
        }
    }

    /// A call about whole networks, checkpoints or streams.
    async fn interlude(&mut self) {
        let dice = &mut self.author.dice;
        let network = dice.pick(&Vec::from_iter(self.networks.keys())).clone();
        let titles = Vec::from_iter(self.checkpoints.keys());
        let kept = titles.get(dice.below(titles.len().max(1))).copied();
        let command = match (dice.below(12), kept) {
            (0..=2, _) => json!({"checkpoint": {
                "network": network, "name": dice.pick(&["a", "b"]), "overwrite": dice.chance(0.8)}}),
            (3 | 4, Some((from, name))) => {
                let network = dice.pick(&[from, from, &network, "restored"]);
                json!({"restore": {"network": network, "from_network": from, "name": name}})
            }
            (5, Some((of, name))) => json!({"delete_checkpoint": {"network": of, "name": name}}),
            (6, _) if network != "first" => json!({"delete_network": {"network": network}}),
            (7, _) => {
                self.add(json!({"reload": network}), Action::Reload(network)).await;
                return;
            }
            (8, _) if !self.author.overflows => {
                let mut inspection = inspect(&network, &self.networks[&network]);
                let apply: pb::ApplyRequest =
                    from_json("ApplyRequest", &inspection[1]["apply"].take());
                let text = json!({"race": network});
                self.add(text, Action::Race { network, reads: apply.commands }).await;
                return;
            }
            _ => return self.watch(network).await,
        };
        self.command(command).await;
    }

    async fn watch(&mut self, network: String) {
        let mut request = self.author.run(&self.networks[&network]).unwrap()["run"].take();
        request.as_object_mut().unwrap().remove("ticks");
        request["network"] = json!(network);
        let action = Action::Watch(from_json("WatchRequest", &request));
        self.add(json!({"watch": request}), action).await;
    }

    /// Edits the synapses of two groups until their history outgrows them, with signals under way.
    async fn churn(&mut self) {
        let network = &self.networks["first"];
        let Some(&(source, target)) = network.links().iter().next() else { return };
        self.author.focus = [source, target].map(|end| network.groups[end].name.clone()).to_vec();
        let mut edits = vec![Author::reweigh as Edit; self.author.dice.pick(&[3, 6])];
        edits.extend([Author::connect as Edit, Author::disconnect]);
        let inputs = [Author::pass, Author::stimulate, Author::speak];
        let end = self.lines.len() + self.author.dice.within(50..=120);
        // A writer gives nothing if it happens upon other groups.
        for _ in 0..5000 {
            if self.lines.len() >= end {
                break;
            }
            let dice = &mut self.author.dice;
            let write = if dice.chance(0.85) { dice.pick(&edits) } else { dice.pick(&inputs) };
            if let Some(mut command) = write(&mut self.author, &self.networks["first"]) {
                // An update of listed pairs supersedes none, so each copy lengthens the history.
                if command["update"]["pairs"].is_object() {
                    command = json!({"apply": {"commands": vec![command; 30]}});
                }
                self.command(addressed("first", command)).await;
            }
        }
        self.author.focus.clear();
    }
}

fn is_random(request: &pb::ConnectRequest) -> bool {
    use pb::connect_request::Rule::{InDegree, OutDegree, Probability, Total};
    matches!(request.rule, Some(Probability(_) | InDegree(_) | OutDegree(_) | Total(_)))
}
