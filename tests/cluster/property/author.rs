//! Writes the commands of one case. Each case has tastes of its own, in models, sizes, delays and
//! calls, because a fault often shows only where a few features meet again and again.

use std::collections::BTreeMap;

use neurond::model::{self, Form, Model};
use serde_json::{Value, json};

use crate::harness::{Dice, from_json};
use crate::interpreter::{Group, Network};

/// Gives a command without its network, or nothing if it does not suit the network.
type Writer = fn(&mut Author, &Network) -> Option<Value>;

const EDITS: [Writer; 6] = [
    Author::disconnect,
    Author::reweigh,
    Author::update,
    Author::terminate,
    Author::spawn,
    Author::convolve,
];
const OTHERS: [Writer; 6] = [
    Author::speak,
    Author::speak,
    Author::reset,
    Author::read_one,
    Author::apply,
    Author::refused_apply,
];
const STAPLES: [Writer; 5] =
    [Author::connect, Author::connect, Author::pass, Author::stimulate, Author::run];

pub struct Author {
    pub dice: Dice,
    /// The nodes that groups may be pinned to; 0 to leave them unpinned.
    pub nodes: usize,
    pub models: Vec<&'static Model>,
    pub largest_group: usize,
    /// The delays to choose from, in ticks.
    pub delays: Vec<usize>,
    /// Whether values near the end of the `f32` range occur.
    pub overflows: bool,
    /// Whether the interpreter can be told what a random rule makes: not inside an Apply.
    pub may_draw_wiring: bool,
    /// If there are any, the only groups to choose from.
    pub focus: Vec<String>,
    groups_named: usize,
    writers: Vec<Writer>,
    written: usize,
    length: usize,
}

/// Some neurons of one group, at least one of them alive.
pub struct Choice<'a> {
    pub selector: String,
    pub group: &'a Group,
    pub neurons: Vec<usize>,
}

impl Author {
    pub fn new(seed: u64, nodes: usize) -> Self {
        let mut dice = Dice::new(seed);
        let is_stateless =
            |model: &Model| model.level().is_some_and(|l| !matches!(l.form, Form::Leaky));
        let (stateless, stateful): (Vec<_>, Vec<_>) =
            model::all().iter().partition(|m| is_stateless(m));
        let (plain, lively) = dice.pick(&[(3, 0), (3, 0), (1, 4), (2, 2), (2, 3), (0, 2)]);
        let mut models: Vec<&Model> = (0..plain).map(|_| dice.pick(&stateless)).collect();
        models.extend((0..lively).map(|_| dice.pick(&stateful)));
        let delays: [&[usize]; 7] =
            [&[0], &[0], &[0, 1], &[1], &[0, 0, 1, 2, 3], &[2, 3, 5], &[0, 1, 4, 15, 16, 17, 40]];
        let delays = if lively == 0 && dice.chance(0.5) { &[0] } else { dice.pick(&delays) };
        let mut writers = STAPLES.to_vec();
        writers.extend(EDITS.into_iter().chain(OTHERS).filter(|_| dice.chance(0.6)));
        Self {
            nodes: if dice.chance(0.6) { nodes } else { 0 },
            models,
            largest_group: if dice.chance(0.04) {
                70
            } else {
                dice.pick(&[2, 4, 4, 8, 8, 18, 18, 36])
            },
            delays: delays.to_vec(),
            overflows: dice.chance(0.08),
            may_draw_wiring: true,
            focus: Vec::new(),
            groups_named: 0,
            writers,
            written: 0,
            length: dice.within(20..=70),
            dice,
        }
    }

    /// The next few commands, until the case is over.
    pub fn next(&mut self, networks: &BTreeMap<String, Network>) -> Option<Vec<Value>> {
        self.written += 1;
        if networks.is_empty() {
            return Some(vec![json!({"create_network": {
                "network": "first", "placement": "PLACEMENT_SPREAD",
                "dt_ms": self.dice.pick(&[0.1, 0.25, 0.5, 1.0]), "seed": self.dice.below(1000)}})]);
        }
        if self.written >= self.length {
            let inspections = networks.iter().flat_map(|(name, network)| inspect(name, network));
            return (self.written == self.length).then(|| inspections.collect());
        }
        let (name, network) = self.dice.pick(&Vec::from_iter(networks));
        let command = match self.written {
            ..=4 => self.spawn(network),
            5..=8 => self.connect(network),
            _ if self.written.is_multiple_of(12) => self.run(network),
            _ if self.dice.chance(0.06) => return Some(inspect(name, network)),
            _ if self.dice.chance(0.015) => Some(json!({"fork_network": {
                "name": format!("copy{}", self.written), "seed": self.new_seed()}})),
            _ => self.dice.pick(&self.writers)(self, network),
        };
        Some(command.into_iter().map(|command| addressed(name, command)).collect())
    }

    pub fn new_name(&mut self) -> String {
        self.groups_named += 1;
        format!("g{}", self.groups_named)
    }

    fn new_seed(&mut self) -> Option<usize> {
        Some(self.dice.below(1000)).filter(|seed| seed % 2 == 0)
    }

    /// Neurons of a group that `suits`: `count` of them, or any number.
    pub fn choose<'a>(
        &mut self,
        network: &'a Network,
        count: Option<usize>,
        suits: impl Fn(&Group) -> bool,
    ) -> Option<Choice<'a>> {
        let is_large = |group: &&Group| group.neurons.len() >= count.unwrap_or(1);
        let is_alive = |group: &&Group| network.select(&group.name).is_ok();
        let is_in_focus =
            |group: &&Group| self.focus.is_empty() || self.focus.contains(&group.name);
        let groups = network.groups.iter().filter(is_in_focus).filter(is_large).filter(is_alive);
        let groups: Vec<_> = groups.filter(|group| suits(group)).collect();
        let group = *groups.get(self.dice.below(groups.len().max(1)))?;
        let (name, size) = (&group.name, group.neurons.len());
        let count =
            count.unwrap_or(if self.dice.chance(0.5) { size } else { self.dice.within(1..=size) });
        let selector = if self.dice.chance(0.25) {
            format!("{name}{:?}", self.dice.distinct(count, size)).replace(' ', "")
        } else if count < size {
            let start = self.dice.within(0..=size - count);
            format!("{name}[{start}:{}]", start + count)
        } else {
            name.clone()
        };
        Some(Choice { neurons: network.select(&selector).ok()?, selector, group })
    }

    pub fn any<'a>(&mut self, network: &'a Network) -> Option<Choice<'a>> {
        self.choose(network, None, |_| true)
    }

    pub fn numbers(&mut self, count: usize, (low, high): (f64, f64)) -> Vec<f64> {
        (0..count).map(|_| self.dice.between(low, high)).collect()
    }

    /// A `Distribution` in a range: drawn, or if `count` is given perhaps a list of that length.
    pub fn distribution(&mut self, count: Option<usize>, (min, max): (f64, f64)) -> Value {
        match (count, self.dice.below(4)) {
            (Some(count), 0 | 1) => json!({"list": {"values": self.numbers(count, (min, max))}}),
            (_, 0 | 2) => json!({"uniform": {"min": min, "max": max}}),
            _ => {
                json!({"normal": {"mean": min.midpoint(max), "std": (max - min) / 3.0, "min": min, "max": max}})
            }
        }
    }

    fn reset(&mut self, _: &Network) -> Option<Value> {
        self.dice.chance(0.5).then(|| json!({"reset": {"seed": self.new_seed()}}))
    }

    /// Reads one neuron, which may have been terminated.
    fn read_one(&mut self, network: &Network) -> Option<Value> {
        let group = self.dice.pick(&network.groups);
        let selector = format!("{}[{}]", group.name, self.dice.below(group.neurons.len()));
        Some(json!({"read": {"neurons": [selector]}}))
    }

    /// Several commands that succeed one after another.
    fn sequence(&mut self, network: &Network) -> Vec<Value> {
        let writers =
            [&EDITS[..], &[Self::connect, Self::connect, Self::pass, Self::stimulate, Self::reset]]
                .concat();
        let (mut network, mut commands) = (network.clone(), Vec::new());
        self.may_draw_wiring = false;
        for _ in 0..self.dice.within(1..=6) {
            let Some(command) = self.dice.pick(&writers)(self, &network) else { continue };
            let mut next = network.clone();
            if next.execute(&from_json("Command", &command), &Vec::new).is_ok() {
                network = next;
                commands.push(command);
            }
        }
        self.may_draw_wiring = true;
        commands
    }

    fn apply(&mut self, network: &Network) -> Option<Value> {
        Some(json!({"apply": {"commands": self.sequence(network)}}))
    }

    fn refused_apply(&mut self, network: &Network) -> Option<Value> {
        let mut commands = self.sequence(network);
        commands.push(json!({"terminate": {"neurons": ["nobody"]}}));
        Some(json!({"apply": {"commands": commands}}))
    }
}

pub fn addressed(network: &str, mut command: Value) -> Value {
    command
        .as_object_mut()
        .unwrap()
        .values_mut()
        .for_each(|request| request["network"] = json!(network));
    command
}

/// Commands that show everything about a network.
pub fn inspect(name: &str, network: &Network) -> Vec<Value> {
    let mut readers = BTreeMap::<_, Vec<_>>::new();
    for group in network.groups.iter().filter(|group| network.select(&group.name).is_ok()) {
        let variables = group.model.variables.iter().map(|variable| variable.name);
        let weights = Some("weights").filter(|_| group.model.name != "spike_source");
        for variable in variables.chain(["output"]).chain(weights) {
            readers.entry(variable).or_default().push(&group.name);
        }
    }
    let reads = readers
        .iter()
        .map(|(variable, groups)| json!({"read": {"neurons": groups, "variable": variable}}));
    let commands =
        [json!({"get_network": {}}), json!({"apply": {"commands": Value::from_iter(reads)}})];
    commands.into_iter().map(|command| addressed(name, command)).collect()
}
