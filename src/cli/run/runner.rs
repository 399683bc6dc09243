//! Sends steps in order, and stops at the first that fails.

use std::{path::Path, time::Instant};

use pb::{command::Kind, command_result::Kind as Reply, run_request::Length};

use super::{census::Census, spikes::SpikeOutput, summary::Summary, window};
use crate::{
    cli::{
        Result,
        console::Progress,
        epochs,
        output::Output,
        remote::{Remote, Session, explain, failed},
    },
    formats::{Origin, Step},
    plot::Activity,
    proto::v1 as pb,
};

pub struct Runner<'a> {
    remote: &'a Remote,
    session: Session,
    network: &'a str,
    census: Census<'a>,
    spikes: Option<SpikeOutput<'a>>,
    output: Output,
    summary: Summary,
    bar: Progress,
    /// The latest time that a reply has told of.
    pub time_ms: f64,
    /// Set to gather, for a figure, what the file's own network does.
    pub activity: Option<Activity>,
}

impl<'a> Runner<'a> {
    pub async fn new(
        remote: &'a Remote,
        models: &'a [pb::Model],
        network: &'a str,
        spikes: Option<SpikeOutput<'a>>,
        json: bool,
    ) -> Result<Self> {
        Ok(Self {
            session: remote.session().await?,
            remote,
            network,
            census: Census::new(remote, models),
            spikes,
            output: Output::new(json),
            summary: Summary::default(),
            bar: Progress::start()?,
            time_ms: 0.0,
            activity: None,
        })
    }

    /// Takes a file's steps for the network that they leave, with no summary.
    pub async fn build(
        remote: &Remote,
        network: &str,
        file: &Path,
        steps: Vec<Step>,
        json: bool,
    ) -> Result<()> {
        let models = remote.models().await?;
        let mut runner = Runner::new(remote, &models, network, None, json).await?;
        let outcome = runner.take(file, steps).await;
        outcome.and(runner.finish().map(drop))
    }

    pub async fn take(&mut self, file: &Path, steps: Vec<Step>) -> Result<()> {
        let (total, network) = (steps.len(), self.network);
        let mut steps = steps.into_iter().peekable();
        while let Some(step) = steps.next() {
            let done = total - steps.len() - 1;
            if let Kind::Run(request) = step.command {
                let outcome = self.run(request, &step.origin).await;
                outcome.map_err(|cause| failed(file, &step.origin, cause))?;
                continue;
            }
            if let Kind::Train(request) = step.command {
                let outcome = self.train(request, &step.origin).await;
                outcome.map_err(|cause| failed(file, &step.origin, cause))?;
                continue;
            }
            self.send(file, window::fill(step, &mut steps, network), done, total).await?;
            self.print()?;
        }
        Ok(())
    }

    /// Prints what is left, and closes the spike file and the session.
    pub fn finish(mut self) -> Result<Summary> {
        self.print()?;
        self.spikes.as_mut().map_or(Ok(()), SpikeOutput::flush)?;
        Ok(self.summary)
    }

    /// Whether any clock has moved.
    pub fn has_run(&self) -> bool {
        self.time_ms > 0.0 || self.summary.sim_ms > 0.0
    }

    pub fn write_spikes(&mut self, groups: &[pb::Spikes]) -> Result<()> {
        self.spikes.as_mut().map_or(Ok(()), |spikes| spikes.write(groups))
    }

    async fn send(
        &mut self,
        file: &Path,
        mut window: Vec<Step>,
        done: usize,
        total: usize,
    ) -> Result<()> {
        let note = |step: &mut Step| {
            let is_drawn = self.activity.is_some() && step.network_mut() == self.network;
            (step.origin.clone(), Asked::by(&step.command, is_drawn))
        };
        let sent: Vec<_> = window.iter_mut().map(note).collect();
        let mut since = Instant::now();
        window.into_iter().for_each(|step| self.session.send(step));
        for ((origin, asked), done) in sent.into_iter().zip(done..) {
            self.bar.show(done as f64 / total as f64, format!("step {} of {total}", done + 1));
            let reply =
                self.session.receive().await.map_err(|cause| failed(file, &origin, cause))?;
            let elapsed = since.elapsed();
            since += elapsed;
            let replies = match reply {
                Reply::Apply(apply) => apply.results.into_iter().filter_map(|r| r.kind).collect(),
                reply => vec![reply],
            };
            let mut is_running = false;
            for (reply, asked) in replies.into_iter().zip(asked) {
                is_running |= self.accept(reply, asked, number(&origin));
            }
            if is_running {
                self.summary.running += elapsed;
            } else {
                self.summary.building += elapsed;
            }
        }
        Ok(())
    }

    /// Takes one answer, and tells whether it is part of running the network, not of building it.
    fn accept(&mut self, reply: Reply, asked: Asked, step: Option<usize>) -> bool {
        match reply {
            Reply::PassValues(pb::PassResponse { start_ms, time_ms, outputs })
            | Reply::Stimulate(pb::StimulateResponse { start_ms, time_ms, outputs }) => {
                self.summary.sim_ms += time_ms - start_ms;
                self.time_ms = time_ms;
                self.output.rows(step, start_ms..time_ms, asked.rows, &outputs);
                if let Some((activity, given)) = self.activity.as_mut().zip(asked.given) {
                    activity.add_rows(start_ms..time_ms, asked.rows, &given, &outputs);
                }
                true
            }
            Reply::Read(pb::ReadResponse { time_ms, outputs }) => {
                self.output.rows(step, time_ms..time_ms, 1, &outputs);
                true
            }
            Reply::Restore(pb::RestoreResponse { time_ms }) => {
                self.time_ms = time_ms;
                self.census.forget();
                false
            }
            Reply::Connect(_) | Reply::Disconnect(_) | Reply::Update(_) | Reply::Reward(_) => false,
            _ => {
                self.census.forget();
                false
            }
        }
    }

    /// Uses the streaming call, so that memory stays flat however long the run.
    async fn run(&mut self, mut request: pb::RunRequest, origin: &Origin) -> Result<()> {
        let (network, chosen) = (request.network.clone(), request.record.clone());
        if chosen.is_empty() {
            let groups = self.census.spiking(&network, &[]).await?;
            request.record = groups.iter().map(|(group, _)| group.clone()).collect();
        }
        let length_ms = match request.length {
            Some(Length::DurationMs(duration_ms)) => duration_ms,
            Some(Length::Ticks(ticks)) if !self.bar.is_hidden() => {
                ticks as f64 * self.remote.network(&network).await?.unwrap_or_default().dt_ms
            }
            _ => f64::INFINITY,
        };
        let is_own = network == self.network;
        let drawn = match is_own && self.activity.is_some() {
            // A bad selector is left for the Run to blame.
            true => Some(self.census.spiking(&network, &chosen).await.cloned().unwrap_or_default()),
            false => None,
        };
        // A fork has the same groups as its original.
        let titled =
            |group: &str| if is_own { group.to_owned() } else { format!("{network}:{group}") };
        let started = Instant::now();
        let mut stream =
            self.remote.client.networks().run(request).await.map_err(explain)?.into_inner();
        let (mut ran_ms, mut is_first) = (0.0, true);
        while let Some(mut message) = stream.message().await.map_err(explain)? {
            message.spikes.iter_mut().for_each(|spikes| spikes.group = titled(&spikes.group));
            self.write_spikes(&message.spikes)?;
            if let Some((activity, counts)) = self.activity.as_mut().zip(drawn.as_ref()) {
                if std::mem::take(&mut is_first) {
                    activity.resume(message.start_ms);
                }
                activity.add_records(&message, counts);
            }
            for spikes in &message.spikes {
                self.summary.group(&spikes.group).spikes += spikes.indices.len() as u64;
            }
            message.samples.iter().for_each(|samples| self.output.samples(number(origin), samples));
            self.print()?;
            (self.time_ms, ran_ms) = (message.time_ms, message.time_ms - message.start_ms);
            self.bar.show(ran_ms / length_ms, format!("at {} ms", message.time_ms));
        }
        self.summary.running += started.elapsed();
        self.summary.sim_ms += ran_ms;
        // After the run, so that a bad selector is blamed on `record`.
        let counts = self.census.spiking(&network, &chosen).await?;
        let counts = counts.iter().map(|(group, neurons)| (titled(group), *neurons)).collect();
        self.summary.recorded(&counts, ran_ms);
        Ok(())
    }

    async fn train(&mut self, request: pb::TrainRequest, origin: &Origin) -> Result<()> {
        let (started, total) = (Instant::now(), request.epochs.unwrap_or(1));
        let replies = self.remote.client.networks().train(request).await.map_err(explain)?;
        let last = epochs::follow(replies.into_inner(), total, &self.bar, |_| Ok(())).await?;
        self.summary.training += started.elapsed();
        self.time_ms = last.time_ms;
        self.output.trained(number(origin), &last);
        self.print()
    }

    fn print(&mut self) -> Result<()> {
        self.bar.print(&self.output.take())
    }
}

fn number(origin: &Origin) -> Option<usize> {
    if let Origin::Listed { number, .. } = origin { Some(*number) } else { None }
}

/// What the answer to a command does not repeat.
struct Asked {
    rows: u32,
    /// The values of a Pass or Stimulate that is to be drawn.
    given: Option<pb::Output>,
}

impl Asked {
    /// For a command, or for each command of an Apply.
    fn by(command: &Kind, is_drawn: bool) -> Vec<Self> {
        match command {
            Kind::PassValues(pb::PassRequest { rows, neurons, values, .. })
            | Kind::Stimulate(pb::StimulateRequest { rows, neurons, values, .. }) => {
                let given = is_drawn
                    .then(|| pb::Output { neurons: neurons.join(" and "), values: values.clone() });
                vec![Self { rows: rows.unwrap_or(1), given }]
            }
            Kind::Apply(apply) => {
                let commands = apply.commands.iter().flat_map(|command| &command.kind);
                commands.flat_map(|command| Self::by(command, is_drawn)).collect()
            }
            _ => vec![Self { rows: 1, given: None }],
        }
    }
}
