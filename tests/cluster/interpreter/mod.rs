//! `docs/semantics.md` as a plain, slow program: the oracle of the property test.
//!
//! Each neuron has a list of its synapses and the whole history of its output, and is computed in
//! every tick. It shares with the product only one neuron's dynamics and the random numbers. It
//! takes well-formed commands, and refuses those that do not fit the network's state.

pub mod convolution;
mod neurons;
mod synapses;
mod tick;
mod time;

use std::collections::BTreeSet;
use std::ops::Range;

use neurond::model::{self, Model, Pool};
use neurond::order::Distribution;
use neurond::proto::v1::{self as pb, command::Kind};
use serde_json::{Value, json};
use tonic::Code;

/// A refusal: its code, and words that its message must have.
#[derive(Debug)]
pub struct Refusal(pub Code, pub Vec<String>);

type Result<T> = std::result::Result<T, Refusal>;

fn refuse<T>(code: Code) -> Result<T> {
    Err(Refusal(code, Vec::new()))
}

#[derive(Clone)]
pub struct Group {
    pub name: String,
    pub model: &'static Model,
    pub neurons: Range<usize>,
    /// The number of external inputs of each neuron.
    pub inputs: usize,
    request: pb::SpawnRequest,
    /// The ordinal of its Spawn.
    edit: u32,
}

#[derive(Clone)]
enum Body {
    /// The values of a level model's variables.
    Level(Vec<f32>),
    /// A pool of one neuron.
    Spiking(Box<dyn Pool>),
}

#[derive(Clone)]
struct Neuron {
    group: usize,
    alive: bool,
    silenced: bool,
    body: Body,
    external: Vec<f32>,
    /// In order of creation.
    synapses: Vec<Synapse>,
    activity: Activity,
}

/// What Reset drops from a neuron.
#[derive(Clone, Default)]
struct Activity {
    stimulus: f32,
    /// The last tick in which a level neuron's input was summed, and that input.
    input: Option<(u64, f32)>,
    /// The level, or the number of spikes, at each tick from 0.
    outputs: Vec<f32>,
    /// The ticks in which a level was emitted, by a change or a Pass.
    emissions: BTreeSet<u64>,
    /// A value from Pass, and the last tick for which it holds.
    passed: Option<(f32, u64)>,
    /// A value from Pass that outlasts its call.
    kept: Option<f32>,
}

#[derive(Clone)]
struct Synapse {
    source: usize,
    weight: f32,
    delay: u64,
    /// For a convolution: the ordinal of its Connect, and the element of the kernel.
    shared: Option<(u32, usize)>,
    signal: Signal,
}

/// What Reset drops from a synapse.
#[derive(Clone, Default)]
struct Signal {
    /// The clock at its creation. It carries only what was emitted later.
    born: u64,
    /// The source's level at that time.
    first_level: f32,
    /// A level spoken for the source, and the first tick whose emission ends it.
    spoken: Option<(f32, u64)>,
    /// The calls, by number, that spoke a spike for the next tick.
    spoken_spikes: Vec<u32>,
    /// The charge, into a `pulse` neuron.
    store: f32,
}

#[derive(Clone)]
pub struct Kernel {
    pub source: String,
    pub target: String,
    pub len: usize,
    edit: u32,
}

#[derive(Clone, Default)]
pub struct Network {
    pub dt_ms: f64,
    pub now: u64,
    pub groups: Vec<Group>,
    pub kernels: Vec<Kernel>,
    seed: u64,
    neurons: Vec<Neuron>,
    /// The (source, target) pairs that count as joined without delay.
    instant: BTreeSet<(usize, usize)>,
    edits: u32,
    speeches: u32,
    /// The first (tick, neuron) of the present call that was not finite.
    fault: Option<(u64, usize)>,
}

/// Gives the (source, target) selectors of all the product's synapses after the present command.
pub type Witness<'a> = &'a dyn Fn() -> Vec<(String, String)>;

impl Network {
    pub fn new(request: &pb::CreateNetworkRequest) -> Self {
        let (dt_ms, seed) = (request.dt_ms.unwrap_or(0.1), request.seed.unwrap_or(1));
        Self { dt_ms, seed, ..Self::default() }
    }

    pub fn fork(&self, seed: Option<u64>) -> Self {
        Self { seed: seed.unwrap_or(self.seed), ..self.clone() }
    }

    /// Gives the fields that the `CommandResult` must have.
    pub fn execute(&mut self, command: &pb::Command, witness: Witness) -> Result<Value> {
        let before = self.clone();
        let outcome = self.dispatch(command, witness);
        if outcome.as_ref().is_err_and(|refusal| refusal.0 != Code::OutOfRange) {
            *self = before;
        }
        outcome
    }

    fn dispatch(&mut self, command: &pb::Command, witness: Witness) -> Result<Value> {
        let previous_ms = self.time_ms(self.now);
        let (kind, mut reply) = match command.kind.as_ref().unwrap() {
            Kind::Spawn(request) => ("spawn", self.spawn(request)?),
            Kind::Connect(request) => ("connect", self.connect(request, witness)?),
            Kind::Disconnect(request) => ("disconnect", self.disconnect(request)?),
            Kind::Update(request) => ("update", self.update(request)?),
            Kind::Terminate(request) => ("terminate", self.terminate(request)?),
            Kind::Read(request) => ("read", self.read(request)?),
            Kind::PassValues(request) => ("pass_values", self.pass(request)?),
            Kind::Stimulate(request) => ("stimulate", self.stimulate(request)?),
            Kind::Run(request) => ("run", self.run(request)?),
            Kind::Apply(request) => {
                let results = request.commands.iter().map(|inner| self.dispatch(inner, witness));
                ("apply", json!({"results": results.collect::<Result<Vec<_>>>()?}))
            }
            Kind::GetNetwork(_) => {
                let synapses: usize = self.neurons.iter().map(|n| n.synapses.len()).sum();
                let neurons = self.living(0..self.neurons.len()).len();
                (
                    "get_network",
                    json!({"neurons": neurons, "synapses": synapses, "seed": self.seed}),
                )
            }
            Kind::Reset(request) => {
                self.reset(request);
                return Ok(json!({"reset": {"previous_time_ms": previous_ms}}));
            }
            other => panic!("{other:?} is not about the contents of one network"),
        };
        reply["time_ms"] = json!(self.time_ms(self.now));
        Ok(json!({kind: reply}))
    }

    pub fn time_ms(&self, tick: u64) -> f64 {
        (tick as f64 * self.dt_ms * 1e6).round() / 1e6
    }

    pub fn living(&self, neurons: impl IntoIterator<Item = usize>) -> Vec<usize> {
        neurons.into_iter().filter(|&neuron| self.neurons[neuron].alive).collect()
    }

    fn group_of(&self, neuron: usize) -> &Group {
        &self.groups[self.neurons[neuron].group]
    }

    pub fn name_of(&self, neuron: usize) -> String {
        let Group { name, neurons, .. } = self.group_of(neuron);
        if neurons.len() == 1 {
            name.clone()
        } else {
            format!("{name}[{}]", neuron - neurons.start)
        }
    }

    /// The neurons of `g`, `g[1:4]` or `g[3,0]`, terminated ones included.
    fn slots(&self, selector: &str) -> Result<Vec<usize>> {
        let (name, indices) =
            selector.trim_end_matches(']').split_once('[').unwrap_or((selector, ""));
        let Some(group) = self.groups.iter().find(|group| group.name == name) else {
            return refuse(Code::NotFound);
        };
        let neuron = |index: &str| group.neurons.start + index.parse::<usize>().unwrap();
        Ok(match indices.split_once(':') {
            _ if indices.is_empty() => group.neurons.clone().collect(),
            Some((start, end)) => (neuron(start)..neuron(end)).collect(),
            None => indices.split(',').map(neuron).collect(),
        })
    }

    /// The same, where at least one must be alive.
    pub fn select(&self, selector: &str) -> Result<Vec<usize>> {
        let slots = self.slots(selector)?;
        if self.living(slots.clone()).is_empty() { refuse(Code::NotFound) } else { Ok(slots) }
    }

    fn select_all(&self, selectors: &[String]) -> Result<Vec<usize>> {
        let each = selectors.iter().map(|selector| self.select(selector));
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
    }
}

fn model_named(name: &str) -> &'static Model {
    model::get(model::find(name).expect(name))
}

/// Numbers as a request gives them.
enum Numbers<'a> {
    Same(f64),
    Listed(&'a [f64]),
    Drawn(Distribution),
}

impl<'a> From<&'a pb::Distribution> for Numbers<'a> {
    fn from(distribution: &'a pb::Distribution) -> Self {
        use pb::distribution::{Kind, Normal, Uniform};
        match *distribution.kind.as_ref().unwrap() {
            Kind::List(ref list) => Self::Listed(&list.values),
            Kind::Uniform(Uniform { min, max }) => Self::Drawn(Distribution::Uniform { min, max }),
            Kind::Normal(Normal { mean, std, min, max }) => {
                let (min, max) = (min.unwrap(), max.unwrap());
                Self::Drawn(Distribution::Normal { mean, std, min, max })
            }
            Kind::Glorot(_) | Kind::He(_) => panic!("the interpreter draws no weights by fan-in"),
        }
    }
}
