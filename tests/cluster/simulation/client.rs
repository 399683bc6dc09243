//! A client that repeats each call, under its request id, until it gets a lasting answer.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use neurond::coordinator::Coordinator;
use neurond::coordinator::limits::STORED_REPLY_BYTES;
use neurond::error::{Error, Kind, Result};
use neurond::proto::v1::{self as pb, command::Kind as Request, command_result::Kind as Answer};
use serde_json::{Value, json};
use tokio::time::sleep;
use tokio_stream::StreamExt;

use super::script::{Action, Line, Script};
use super::world::{STEADY_NODE, World};
use crate::harness::{Records, from_json};

/// Long enough for every fault to pass, and every record to arrive.
const QUIET: Duration = Duration::from_secs(20);
const LONGEST_PIPELINE: usize = 12;

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Done,
    Answered(Box<Answer>),
    Refused(Error),
    /// The time at the end, and the records, with a new part wherever the coordinator went down.
    Ran(Result<f64>, Vec<Records>),
    Listed(Vec<pb::Synapse>),
}

/// What a Watch has got, and whether it had cause to end early.
type Watched = (Records, bool);

pub struct Client {
    world: Rc<World>,
    /// The groups' ids, in order of appearance.
    ids: Vec<String>,
    watches: Vec<Rc<RefCell<Watched>>>,
    own_calls: usize,
}

impl Client {
    pub fn new(world: &Rc<World>) -> Self {
        Self { world: world.clone(), ids: Vec::new(), watches: Vec::new(), own_calls: 0 }
    }

    /// Carries out a script, and panics at the first answer that differs.
    pub async fn follow(mut self, script: &Script) {
        let pipelines = self.world.schedule.borrow().has_steady_node;
        let mut rest = &script.lines[..];
        while let Some(line) = rest.first() {
            let most = if pipelines { LONGEST_PIPELINE } else { 0 };
            let together = rest.iter().take(most).take_while(|it| may_be_pipelined(it)).count();
            let lines;
            (lines, rest) = rest.split_at(together.max(1));
            lines.iter().for_each(|line| self.world.trace(|| line.text.to_string()));
            let outcomes = match lines.len() {
                1 => vec![self.perform(&line.action).await],
                _ => self.pipeline(lines).await,
            };
            lines.iter().zip(outcomes).for_each(|(line, outcome)| check(line, &outcome));
        }
        for ((records, was_cut), expected) in
            self.finish_watches().await.iter().zip(&script.watched)
        {
            let mut parts = vec![records.clone()];
            parts.extend(was_cut.then(Records::default));
            expected.assert_told_by(&parts, "a Watch");
        }
    }

    pub async fn finish_watches(&mut self) -> Vec<Watched> {
        self.world.schedule.borrow_mut().calm_down();
        sleep(QUIET).await;
        self.watches.iter().map(|watch| watch.take()).collect()
    }

    pub async fn perform(&mut self, action: &Action) -> Outcome {
        let outcome = match action {
            Action::Command(pb::Command { kind: Some(Request::Run(request)) }) => {
                Ok(self.run(request).await)
            }
            Action::Command(command) => self.execute(command).await.map(|it| self.outcome(it)),
            Action::ListSynapses(network) => self.synapses(network).await.map(Outcome::Listed),
            Action::Watch(request) => self.watch(request).await.map(|()| Outcome::Done),
            Action::Reload(network) => self.reload(network).await.map(|()| Outcome::Done),
            Action::Race { network, reads } => {
                self.race(network, reads).await.map(|()| Outcome::Done)
            }
        };
        outcome.unwrap_or_else(Outcome::Refused)
    }

    async fn insist<T>(&self, mut call: impl AsyncFnMut(&Coordinator) -> Result<T>) -> Result<T> {
        let world = &self.world;
        loop {
            let life = world.connect().await;
            match life.lasts(call(&life.coordinator)).await {
                Some(Err(error)) if is_passing(&error) => world.trace(|| format!("  {error}")),
                Some(reply) => {
                    world.step(None);
                    // A reply that was just sent may or may not outrun a crash.
                    if !life.over.is_cancelled() || world.roll(|dice| dice.chance(0.5)) {
                        return reply;
                    }
                }
                None => {}
            }
            world.pause(&[3, 20]).await;
        }
    }

    async fn execute(&self, command: &pb::Command) -> Result<Answer> {
        let mut command = command.clone();
        if self.world.schedule.borrow().spares_coordinator() {
            // No call needs a retry, and those without an id are written down ahead of their work.
            match &mut command.kind {
                Some(Request::PassValues(request)) => request.request_id.clear(),
                Some(Request::Stimulate(request)) => request.request_id.clear(),
                _ => {}
            }
        }
        let mut attempts = 0;
        let attempt = async |coordinator: &Coordinator| {
            attempts += 1;
            coordinator.execute(command.clone()).await
        };
        let reply = self.insist(attempt).await;
        // A deletion works on a full disk, but its request id does not outlive a restart there.
        let may_be_forgotten = attempts > 1 && self.world.schedule.borrow().fills_disk();
        let is_gone = may_be_forgotten && reply.as_ref().is_err_and(|it| it.kind == Kind::NotFound);
        match command.kind {
            Some(Request::DeleteNetwork(_)) if is_gone => {
                Ok(Answer::DeleteNetwork(Default::default()))
            }
            Some(Request::DeleteCheckpoint(_)) if is_gone => {
                Ok(Answer::DeleteCheckpoint(Default::default()))
            }
            _ => reply,
        }
    }

    async fn pipeline(&mut self, lines: &[Line]) -> Vec<Outcome> {
        self.world.note("a pipeline");
        let command = |line: &Line| match &line.action {
            Action::Command(command) => command.clone(),
            _ => unreachable!("only commands are pipelined"),
        };
        let mut replies = Vec::new();
        while replies.len() < lines.len() {
            let life = self.world.connect().await;
            let unanswered: Vec<_> = lines[replies.len()..].iter().map(command).collect();
            if life.has_node(STEADY_NODE) {
                let mut answers =
                    Box::pin(life.coordinator.session(tokio_stream::iter(unanswered)));
                while let Some(Some(reply)) = life.lasts(answers.next()).await {
                    if reply.as_ref().is_err_and(is_passing) {
                        let is_down = self.world.outages.get() > 0;
                        assert!(is_down, "a Session was refused with a node at hand: {reply:?}");
                        life.over.cancelled().await;
                        break;
                    }
                    replies.push(reply);
                    self.world.step(None);
                }
            }
            self.world.pause(&[3]).await;
        }
        replies
            .into_iter()
            .map(|it| it.map_or_else(Outcome::Refused, |it| self.outcome(it)))
            .collect()
    }

    async fn run(&self, request: &pb::RunRequest) -> Outcome {
        let world = &self.world;
        let (mut parts, mut era) = (vec![Records::default()], world.era.get());
        let mut is_retry = false;
        let attempt = async |coordinator: &Coordinator| {
            let was_down = era != world.era.get() || world.outages.get() > 0;
            if std::mem::replace(&mut is_retry, true) && was_down {
                parts.push(Records::default());
                era = world.era.get();
            }
            let mut messages = coordinator.run(request.clone()).await?;
            loop {
                let message = messages.next().await.expect("a Run ends with `done`")?;
                parts.last_mut().unwrap().add(&message.spikes, &message.samples);
                if message.done {
                    return Ok(message.time_ms);
                }
                world.step(None);
            }
        };
        let end = self.insist(attempt).await;
        if parts[1..].iter().any(|part| !part.is_empty()) {
            world.note("a resumed Run");
        }
        Outcome::Ran(end, parts)
    }

    async fn watch(&mut self, request: &pb::WatchRequest) -> Result<()> {
        let open = async |coordinator: &Coordinator| {
            let life = self.world.connect().await;
            Ok((coordinator.watch(request.clone()).await?, life, self.world.era.get()))
        };
        let (mut messages, life, era) = self.insist(open).await?;
        let (world, watched) = (self.world.clone(), Rc::<RefCell<Watched>>::default());
        self.watches.push(watched.clone());
        self.world.spawn(async move {
            while let Some(Some(message)) = life.lasts(messages.next()).await {
                match message {
                    Ok(message) => {
                        assert_eq!(message.missed, None);
                        watched.borrow_mut().0.add(&message.spikes, &message.samples);
                    }
                    // A load reads the selectors anew, and their neurons may be gone by then.
                    Err(error) => watched.borrow_mut().1 = error.kind == Kind::NotFound,
                }
            }
            let was_down = era != world.era.get() || world.outages.get() > 0;
            watched.borrow_mut().1 |= was_down || life.over.is_cancelled();
        });
        Ok(())
    }

    pub async fn synapses(&self, network: &str) -> Result<Vec<pb::Synapse>> {
        let mut request = pb::ListSynapsesRequest { network: network.into(), ..Default::default() };
        let mut synapses = Vec::new();
        loop {
            let page = self.insist(async |it| it.list_synapses(request.clone()).await).await?;
            synapses.extend(page.synapses);
            if page.next_page_token.is_empty() {
                return Ok(synapses);
            }
            request.page_token = page.next_page_token;
        }
    }

    fn new_id(&mut self) -> String {
        self.own_calls += 1;
        format!("own {}", self.own_calls)
    }

    async fn reload(&mut self, network: &str) -> Result<()> {
        let save = async |coordinator: &Coordinator| {
            let request = pb::SaveNetworkRequest { network: network.into(), ..Default::default() };
            coordinator.save_network(request).await?.collect::<Result<Vec<_>>>().await
        };
        let chunk = self.insist(save).await?.into_iter().flat_map(|part| part.chunk).collect();
        let (network, request_id) = (network.into(), self.new_id());
        let file =
            pb::LoadNetworkRequest { network, request_id, replace: true, ephemeral: false, chunk };
        self.insist(async |it| it.load_network(tokio_stream::once(Ok(file.clone()))).await).await?;
        Ok(())
    }

    async fn call(&mut self, call: &str, mut request: Value) -> Result<Answer> {
        request["request_id"] = json!(self.new_id());
        self.execute(&from_json("Command", &json!({call: request}))).await
    }

    async fn race(&mut self, network: &str, reads: &[pb::Command]) -> Result<()> {
        let fork = |name| json!({"network": network, "name": name});
        self.call("fork_network", fork("led")).await?;
        let Answer::ForkNetwork(free) = self.call("fork_network", fork("free")).await? else {
            panic!("no fork")
        };
        // A tick every 4 ms.
        self.call("start", json!({"network": "free", "speed": free.dt_ms / 4.0})).await?;
        self.world.pause(&[100]).await;
        let Answer::Stop(stop) = self.call("stop", json!({"network": "free"})).await? else {
            panic!("no stop")
        };
        let ticks = ((stop.time_ms - free.time_ms) / free.dt_ms).round() as u64;
        if ticks > 0 {
            self.world.note("a started network");
            match self.call("run", json!({"network": "led", "ticks": ticks})).await {
                Err(error) if error.kind != Kind::NonFinite => return Err(error),
                _ => {}
            }
        }
        let mut states = Vec::new();
        for network in ["free", "led"] {
            let (commands, request_id) = (reads.to_vec(), String::new());
            let apply = pb::ApplyRequest { network: network.into(), request_id, commands };
            states.push(self.execute(&pb::Command { kind: Some(Request::Apply(apply)) }).await?);
            self.call("delete_network", json!({"network": network})).await?;
        }
        assert!(states[0] == states[1], "a started network went its own way");
        Ok(())
    }

    fn outcome(&mut self, mut answer: Answer) -> Outcome {
        self.forget_placement(&mut answer);
        Outcome::Answered(Box::new(answer))
    }

    /// Also numbers the random ids, which must last but differ from one cluster to the next.
    fn forget_placement(&mut self, answer: &mut Answer) {
        let groups = match answer {
            Answer::Spawn(reply) => reply.group.as_mut_slice(),
            Answer::CreateNetwork(it) | Answer::GetNetwork(it) | Answer::ForkNetwork(it) => {
                it.nodes.clear();
                if std::mem::take(&mut it.recovering) {
                    it.error.clear();
                }
                &mut it.groups[..]
            }
            Answer::Apply(reply) => {
                let answers = reply.results.iter_mut().filter_map(|result| result.kind.as_mut());
                return answers.for_each(|answer| self.forget_placement(answer));
            }
            _ => return,
        };
        for group in groups {
            if !self.ids.contains(&group.id) {
                self.ids.push(group.id.clone());
            }
            group.id = self.ids.iter().position(|id| *id == group.id).unwrap().to_string();
            group.nodes.clear();
        }
    }
}

/// Whether the cluster's condition is at fault, and not the request.
fn is_passing(error: &Error) -> bool {
    error.kind == Kind::Unavailable
        || error.field.ends_with("node")
        || error.kind == Kind::Exhausted && error.message.contains("disk")
}

/// After a crash, commands are sent again though later ones may have taken effect. That is safe for
/// those that are remembered, which are the accepted ones that change something.
fn may_be_pipelined(line: &Line) -> bool {
    let (Action::Command(command), Outcome::Answered(_)) = (&line.action, &line.expected) else {
        return false;
    };
    match command.kind.as_ref().unwrap() {
        Request::Spawn(spawn) => spawn.node.is_empty(),
        Request::Read(_) | Request::GetNetwork(_) | Request::Apply(_) => false,
        _ => true,
    }
}

fn check(line: &Line, outcome: &Outcome) {
    let is_right = match (&line.expected, outcome) {
        (Outcome::Ran(expected_end, whole), Outcome::Ran(end, parts)) => {
            whole[0].assert_told_by(parts, &line.text.to_string());
            end == expected_end
        }
        (Outcome::Answered(answer), Outcome::Refused(error)) => {
            answer.encoded_len() > STORED_REPLY_BYTES && error.kind == Kind::AlreadyExists
        }
        (expected, _) => expected == outcome,
    };
    if !is_right {
        let [expected, actual] = [&line.expected, outcome].map(|it| format!("{it:?}"));
        let same = expected.bytes().zip(actual.bytes()).take_while(|(a, b)| a == b).count();
        let [expected, actual] = [&expected, &actual].map(|it| &it[same.saturating_sub(150)..]);
        panic!("{:.600}\nexpected {expected:.400}\n     got {actual:.400}", line.text.to_string());
    }
}
