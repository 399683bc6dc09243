//! Tests of a plan through its public calls, with requests written as JSON.

mod checks;
mod orders;
mod placement;
mod reads;
mod stages;

use std::sync::LazyLock;

use prost_reflect::{DescriptorPool, DynamicMessage};
use serde_json::{Value, json};

use super::{Edit, Host, Plan};
use crate::error::Result;
use crate::proto::{DESCRIPTOR, v1 as pb};

static POOL: LazyLock<DescriptorPool> =
    LazyLock::new(|| DescriptorPool::decode(DESCRIPTOR).unwrap());

/// The request of a call.
fn request<M: prost::Message + Default>(call: &str, fields: Value) -> M {
    let message = POOL.get_message_by_name(&format!("neurond.v1.{call}Request")).unwrap();
    DynamicMessage::deserialize(message, fields).unwrap().transcode_to().unwrap()
}

/// A plan and the hosts that it may use.
struct Bench {
    plan: Plan,
    hosts: Vec<Host>,
}

impl Bench {
    fn new() -> Self {
        Self::on(&[1], json!({}))
    }

    /// A network on hosts with these numbers of threads.
    fn on(threads: &[u32], network: Value) -> Self {
        let host = |(id, &threads)| Host { id, name: format!("node-{id}"), threads, load: 0 };
        let plan = Plan::new(&request("CreateNetwork", network)).unwrap();
        Self { plan, hosts: (1..).zip(threads).map(host).collect() }
    }

    /// Makes any call. One that changes nothing gives an empty edit.
    fn attempt(&mut self, call: &str, fields: Value) -> Result<Edit> {
        let plan = &mut self.plan;
        let checked = match call {
            "Spawn" => return Ok(plan.spawn(&request(call, fields), 0, &self.hosts)?.0),
            "Connect" => return plan.connect(&request(call, fields)),
            "Disconnect" => return plan.disconnect(&request(call, fields)),
            "Update" => return plan.update(&request(call, fields), 10),
            "Terminate" => return plan.terminate(&request(call, fields)),
            "Reset" => return plan.reset(&request(call, fields)),
            "CreateNetwork" => Plan::new(&request(call, fields)).map(drop),
            "Pass" => plan.pass(&request(call, fields)).map(drop),
            "Stimulate" => plan.stimulate(&request(call, fields)).map(drop),
            "Read" => plan.read(&request(call, fields)).map(drop),
            "ListNeurons" => plan.list_neurons(&request(call, fields)).map(drop),
            "ListSynapses" => plan.list_synapses(&request(call, fields)).map(drop),
            "Run" => {
                let run: pb::RunRequest = request(call, fields);
                plan.run_ticks(&run)?;
                plan.recording(&run.record, &run.probes, run.interval_ms).map(drop)
            }
            _ => panic!("there is no call {call}"),
        };
        checked.map(|()| Edit::default())
    }

    #[track_caller]
    fn call(&mut self, call: &str, fields: Value) -> Edit {
        self.attempt(call, fields).unwrap()
    }

    #[track_caller]
    fn spawn(&mut self, name: &str, model: &str, count: u32) -> Edit {
        self.call("Spawn", json!({"name": name, "model": model, "count": count}))
    }

    #[track_caller]
    fn connect(&mut self, source: &str, target: &str) -> Edit {
        self.call("Connect", json!({"source": source, "target": target}))
    }

    /// What later calls can see of the plan.
    fn appearance(&self) -> String {
        let plan = &self.plan;
        let neurons = plan.list_neurons(&pb::ListNeuronsRequest::default());
        let counts = (plan.tally.ordinal, plan.neurons(), plan.seed(), plan.is_stateless());
        format!("{:?}", (plan.groups(100), plan.shards(), neurons, &plan.stages, counts))
    }
}
