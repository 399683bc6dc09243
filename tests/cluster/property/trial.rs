//! Gives each command to a cluster and to the interpreter, and compares the answers.

use std::collections::{BTreeMap, BTreeSet};

use neurond::proto::v1::{self as pb, command::Kind};
use serde_json::{Value, json};
use tonic::Code;

use crate::harness::{Api, Session, from_json, samples, spikes};
use crate::interpreter::{Network, Refusal};

pub struct Trial<'a> {
    api: &'a Api,
    session: Session,
    pub networks: BTreeMap<String, Network>,
    /// The commands so far.
    pub script: Vec<Value>,
    /// The codes of the refusals, and the models whose spikes were recorded.
    pub outcomes: BTreeSet<String>,
}

impl<'a> Trial<'a> {
    pub fn new(api: &'a Api) -> Self {
        let (networks, script, outcomes) = Default::default();
        Self { api, session: api.session(), networks, script, outcomes }
    }

    /// Takes a `Command`. After a `get_network` it also compares every synapse.
    pub fn step(&mut self, command: &Value) -> Result<(), String> {
        self.script.push(command.clone());
        self.session.send(command);
        let answer = self.session.replies.next().ok_or("the session ended")?;
        let mut actual = answer.map_err(|status| status.to_string())?;
        let request = command.as_object().unwrap().values().next().unwrap();
        let name = request["network"].as_str().unwrap();
        let synapses = || self.api.on(name).synapses();
        let witness = || {
            let end = |synapse: &Value, end: &str| synapse[end].as_str().unwrap().to_owned();
            synapses()
                .iter()
                .map(|synapse| (end(synapse, "source"), end(synapse, "target")))
                .collect()
        };
        let command: pb::Command = from_json("Command", command);
        let expected = match (command.kind.as_ref().unwrap(), self.networks.get_mut(name)) {
            (Kind::CreateNetwork(request), _) => {
                self.networks.insert(name.to_owned(), Network::new(request));
                Ok(json!({"create_network": {}}))
            }
            (_, None) => Err(Refusal(Code::NotFound, Vec::new())),
            (Kind::ForkNetwork(request), Some(network)) => {
                let (copy, time_ms) = (network.fork(request.seed), network.time_ms(network.now));
                self.networks.insert(request.name.clone(), copy);
                Ok(json!({"fork_network": {"time_ms": time_ms}}))
            }
            (_, Some(network)) => network.execute(&command, &witness),
        };
        match expected {
            Err(Refusal(code, words)) => {
                self.outcomes.insert(format!("{code:?}"));
                let message = actual["error"]["message"].as_str().unwrap_or_default();
                let fits = actual["error"]["code"] == code as i32
                    && words.iter().all(|w| message.contains(w));
                fits.then_some(()).ok_or(format!("expected {code:?} with {words:?}, got {actual}"))
            }
            Ok(mut expected) => {
                let network = &self.networks[name];
                if let Some(run) = actual.get_mut("run") {
                    let records = records(run);
                    let fired =
                        network.groups.iter().filter(|group| records.contains_key(&group.name));
                    self.outcomes.extend(fired.map(|group| group.model.name.to_owned()));
                    run["records"] = json!(Vec::from_iter(records));
                }
                if actual.get("get_network").is_some() {
                    (expected["synapses"], actual["synapses"]) =
                        (network.synapses(), json!(synapses()));
                }
                difference(&expected, &actual).map_or(Ok(()), Err)
            }
        }
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        for network in self.networks.keys().filter(|_| !std::thread::panicking()) {
            self.api.try_call("DeleteNetwork", json!({"network": network})).ok();
        }
    }
}

/// A Run's spikes and samples in the interpreter's form, however they were cut into parts.
pub fn records(run: &Value) -> BTreeMap<String, Value> {
    let replies = std::slice::from_ref(run);
    let parts = |field: &str| run[field].as_array().unwrap();
    let mut records = BTreeMap::new();
    for group in parts("spikes").iter().flat_map(|part| part["group"].as_str()) {
        records.insert(group.to_owned(), json!(spikes(replies, group)));
    }
    for part in parts("samples") {
        let [neurons, variable] =
            ["neurons", "variable"].map(|field| part[field].as_str().unwrap());
        records.insert(format!("{neurons} {variable}"), json!(samples(replies, neurons, variable)));
    }
    records
}

/// The first place where `actual` lacks something of `expected`. Numbers must be equal.
pub fn difference(expected: &Value, actual: &Value) -> Option<String> {
    match (expected, actual) {
        (Value::Object(fields), Value::Object(found))
            if fields.keys().all(|k| found.contains_key(k)) =>
        {
            fields
                .iter()
                .find_map(|(k, field)| Some(format!(".{k}{}", difference(field, &found[k])?)))
        }
        (Value::Array(items), Value::Array(found)) if items.len() == found.len() => {
            let mut pairs = items.iter().zip(found).enumerate();
            pairs.find_map(|(i, (item, found))| Some(format!("[{i}]{}", difference(item, found)?)))
        }
        _ if expected == actual => None,
        _ => Some(format!(
            ": expected {:.2000}, got {:.2000}",
            expected.to_string(),
            actual.to_string()
        )),
    }
}
