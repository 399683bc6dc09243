//! Sends steps in order, and stops at the first that fails.

use std::{fs::File, path::Path, time::Instant};

use pb::{command::Kind, command_result::Kind as Reply, run_request::Length};

use super::{census::Census, output::Output, summary::Summary};
use crate::{
    cli::{
        Result,
        console::Progress,
        epochs, in_file,
        remote::{Remote, Session, explain, failed},
    },
    formats::{Origin, Step, spike_file::SpikeFile},
    proto::v1 as pb,
};

/// The most steps in flight: enough to hide the round trip, and few enough that their answers can
/// wait for a slow reader of standard output without HTTP/2 closing the connection.
const WINDOW: usize = 256;

pub struct Runner<'a> {
    remote: &'a Remote,
    session: Session,
    network: &'a str,
    census: Census<'a>,
    spikes: Option<(&'a Path, SpikeFile<File>)>,
    output: Output,
    summary: Summary,
    bar: Progress,
    /// The latest time that a reply has told of.
    pub time_ms: f64,
}

impl<'a> Runner<'a> {
    pub async fn new(
        remote: &'a Remote,
        models: &'a [pb::Model],
        network: &'a str,
        spikes: Option<(&'a Path, SpikeFile<File>)>,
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
        })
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
            let mut window = vec![step];
            if stays_within(&mut window[0], network) {
                while window.len() < WINDOW
                    && steps.peek_mut().is_some_and(|next| stays_within(next, network))
                {
                    window.extend(steps.next());
                }
            }
            self.send(file, window, done, total).await?;
            self.print()?;
        }
        Ok(())
    }

    /// Prints what is left, and closes the spike file and the session.
    pub fn finish(mut self) -> Result<Summary> {
        self.print()?;
        if let Some((path, spikes)) = &mut self.spikes {
            spikes.flush().map_err(in_file(path))?;
        }
        Ok(self.summary)
    }

    async fn send(
        &mut self,
        file: &Path,
        window: Vec<Step>,
        done: usize,
        total: usize,
    ) -> Result<()> {
        let sent: Vec<_> =
            window.iter().map(|step| (step.origin.clone(), row_counts(&step.command))).collect();
        let mut since = Instant::now();
        window.into_iter().for_each(|step| self.session.send(step));
        for ((origin, rows), done) in sent.into_iter().zip(done..) {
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
            for (reply, rows) in replies.into_iter().zip(rows) {
                is_running |= self.accept(reply, rows, &origin);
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
    fn accept(&mut self, reply: Reply, rows: u32, origin: &Origin) -> bool {
        match reply {
            Reply::PassValues(pb::PassResponse { start_ms, time_ms, outputs })
            | Reply::Stimulate(pb::StimulateResponse { start_ms, time_ms, outputs }) => {
                self.summary.sim_ms += time_ms - start_ms;
                self.time_ms = time_ms;
                self.output.rows(origin, start_ms..time_ms, rows, &outputs);
                true
            }
            Reply::Read(pb::ReadResponse { time_ms, outputs }) => {
                self.output.rows(origin, time_ms..time_ms, 1, &outputs);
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
        let started = Instant::now();
        let mut stream =
            self.remote.client.networks().run(request).await.map_err(explain)?.into_inner();
        let mut ran_ms = 0.0;
        while let Some(message) = stream.message().await.map_err(explain)? {
            if let Some((path, spikes)) = &mut self.spikes {
                spikes.write(&message.spikes).map_err(in_file(path))?;
            }
            for spikes in &message.spikes {
                self.summary.group(&spikes.group).spikes += spikes.indices.len() as u64;
            }
            message.samples.iter().for_each(|samples| self.output.samples(origin, samples));
            self.print()?;
            (self.time_ms, ran_ms) = (message.time_ms, message.time_ms - message.start_ms);
            self.bar.show(ran_ms / length_ms, format!("at {} ms", message.time_ms));
        }
        self.summary.running += started.elapsed();
        self.summary.sim_ms += ran_ms;
        // After the run, so that a bad selector is blamed on `record`.
        self.summary.recorded(self.census.spiking(&network, &chosen).await?, ran_ms);
        Ok(())
    }

    async fn train(&mut self, request: pb::TrainRequest, origin: &Origin) -> Result<()> {
        let (started, total) = (Instant::now(), request.epochs.unwrap_or(1));
        let replies = self.remote.client.networks().train(request).await.map_err(explain)?;
        let last = epochs::follow(replies.into_inner(), total, &self.bar, |_| Ok(())).await?;
        self.summary.training += started.elapsed();
        self.time_ms = last.time_ms;
        self.output.trained(origin, &last);
        self.print()
    }

    fn print(&mut self) -> Result<()> {
        self.bar.print(&self.output.take())
    }
}

/// Whether a step may be sent before those ahead of it are known to have succeeded. A failed run
/// deletes its own network, which undoes such a step; nothing would undo the others.
fn stays_within(step: &mut Step, network: &str) -> bool {
    let goes_alone = matches!(
        step.command,
        Kind::Run(_)
            | Kind::Train(_)
            | Kind::ForkNetwork(_)
            | Kind::CreateNetwork(_)
            | Kind::DeleteNetwork(_)
            | Kind::Checkpoint(_)
            | Kind::Restore(_)
            | Kind::DeleteCheckpoint(_)
    );
    !goes_alone && step.network_mut() == network
}

/// The number of rows in the answer to a command, or to each command of an Apply.
fn row_counts(command: &Kind) -> Vec<u32> {
    match command {
        Kind::PassValues(pb::PassRequest { rows, .. })
        | Kind::Stimulate(pb::StimulateRequest { rows, .. }) => vec![rows.unwrap_or(1)],
        Kind::Apply(apply) => {
            apply.commands.iter().flat_map(|c| &c.kind).flat_map(row_counts).collect()
        }
        _ => vec![1],
    }
}
