//! Keeps gauges on a network as it runs, is edited and is reset.
//!
//! Spikes come from a Watch. Levels are read once for each update, which costs the same at any pace.

use std::mem;

use tokio::time::{Instant, sleep_until, timeout_at};
use tonic::{Code, Status, Streaming};

use super::gauge::Gauge;
use crate::{
    cli::{
        Result,
        remote::{Remote, explain, living, title},
    },
    proto::v1 as pb,
};

/// The groups that are followed when no selector is given.
const MAX_GROUPS: usize = 40;
/// The neurons of a selection that are measured.
const MAX_NEURONS: u32 = 1_000;

pub struct Monitor<'a> {
    remote: &'a Remote,
    selectors: &'a [String],
    models: Vec<pb::Model>,
    network: pb::Network,
    /// When `network` was described.
    described: Instant,
    gauges: Vec<Gauge>,
    stream: Option<Streaming<pb::WatchResponse>>,
    /// Whether the gauges must be set up again.
    is_stale: bool,
    /// The time of the stream's last message.
    stream_ms: f64,
    /// The simulated time whose spikes have been counted since the last update.
    heard_ms: f64,
    was_reset: bool,
}

/// The network at one moment.
pub struct Update<'a> {
    pub network: &'a pb::Network,
    /// Simulated time over real time since the last update, unless a reset came between.
    pub speed: Option<f64>,
    pub was_reset: bool,
    pub gauges: &'a [Gauge],
    /// The living groups that have no gauge.
    pub groups_left_out: usize,
}

/// Whether an edit explains a refusal: the neurons have gone, are going, or are fewer than they were.
fn is_outdated(status: &Status) -> bool {
    matches!(
        status.code(),
        Code::NotFound | Code::Aborted | Code::InvalidArgument | Code::OutOfRange
    )
}

fn living_groups(network: &pb::Network) -> impl Iterator<Item = &pb::Group> {
    network.groups.iter().filter(|group| living(group) > 0)
}

impl<'a> Monitor<'a> {
    pub async fn start(remote: &'a Remote, name: &str, selectors: &'a [String]) -> Result<Self> {
        let mut monitor = Self {
            remote,
            selectors,
            models: remote.models().await?,
            network: remote.existing_network(name).await?,
            described: Instant::now(),
            gauges: Vec::new(),
            stream: None,
            is_stale: false,
            stream_ms: 0.0,
            heard_ms: 0.0,
            was_reset: false,
        };
        for selector in selectors {
            monitor
                .neurons_of(selector)
                .await
                .map_err(|status| explain(status).trim_start_matches("neurons[0]: ").to_owned())?;
        }
        monitor.set_up().await?;
        Ok(monitor)
    }

    async fn neurons_of(&self, selector: &str) -> tonic::Result<pb::ListNeuronsResponse> {
        let request = pb::ListNeuronsRequest {
            network: self.network.network.clone(),
            neurons: vec![selector.to_owned()],
            page_size: MAX_NEURONS,
            ..Default::default()
        };
        Ok(self.remote.client.neurons().list_neurons(request).await?.into_inner())
    }

    /// Makes a gauge for each selection as it now stands, and subscribes to their spikes.
    async fn set_up(&mut self) -> Result<()> {
        let names: Vec<_> = match self.selectors {
            [] => living_groups(&self.network).take(MAX_GROUPS).map(title).collect(),
            selectors => selectors.iter().map(String::as_str).collect(),
        };
        let mut former = mem::take(&mut self.gauges);
        for name in names {
            let page = match self.neurons_of(name).await {
                Err(status) if is_outdated(&status) => Default::default(),
                page => page.map_err(explain)?,
            };
            let mut gauge = Gauge::new(name, &page, &self.models);
            let same = |old: &&mut Gauge| old.name == name && old.is_spiking == gauge.is_spiking;
            if let Some(old) = former.iter_mut().find(same) {
                (gauge.history, gauge.mean) = (mem::take(&mut old.history), old.mean);
            }
            self.gauges.push(gauge);
        }
        (self.stream, self.is_stale) = (None, false);
        let spiking = self.gauges.iter().filter(|gauge| gauge.is_spiking);
        let request = pb::WatchRequest {
            network: self.network.network.clone(),
            record: spiking.map(Gauge::selector).collect(),
            ..Default::default()
        };
        if request.record.is_empty() {
            return Ok(());
        }
        let opened = async {
            let mut stream = self.remote.client.networks().watch(request).await?.into_inner();
            Ok((stream.message().await?.unwrap_or_default().time_ms, Some(stream)))
        };
        match opened.await {
            Err(status) if is_outdated(&status) => self.is_stale = true,
            opened => (self.stream_ms, self.stream) = opened.map_err(explain)?,
        }
        Ok(())
    }

    /// Counts spikes until the next update is due.
    pub async fn listen_until(&mut self, deadline: Instant) {
        // A stream that always has a message ready would never time out.
        while let Some(stream) = self.stream.as_mut().filter(|_| Instant::now() < deadline) {
            match timeout_at(deadline, stream.message()).await {
                Ok(Ok(Some(message))) => self.hear(&message),
                // If the network or the server has gone, the update tells.
                Ok(_) => (self.stream, self.is_stale) = (None, true),
                Err(_) => break,
            }
        }
        sleep_until(deadline).await;
    }

    fn hear(&mut self, message: &pb::WatchResponse) {
        let since_ms = mem::replace(&mut self.stream_ms, message.time_ms);
        if message.was_reset {
            return self.note_reset();
        }
        let missed_ms = message.missed.map_or(0.0, |gap| gap.to_ms - gap.from_ms);
        self.heard_ms += (message.time_ms - since_ms - missed_ms).max(0.0);
        for gauge in &mut self.gauges {
            message.spikes.iter().for_each(|spikes| gauge.count(spikes));
        }
    }

    fn note_reset(&mut self) {
        (self.heard_ms, self.was_reset) = (0.0, true);
        self.gauges.iter_mut().for_each(Gauge::forget);
    }

    pub async fn update(&mut self) -> Result<Update<'_>> {
        let network = self.remote.existing_network(&self.network.network).await?;
        let before = mem::replace(&mut self.network, network);
        let real_ms =
            mem::replace(&mut self.described, Instant::now()).elapsed().as_secs_f64() * 1e3;
        let moved_ms = self.network.time_ms - before.time_ms;
        if moved_ms < 0.0 && !self.was_reset {
            self.note_reset();
        }
        let heard_ms = mem::take(&mut self.heard_ms);
        self.gauges.iter_mut().filter(|it| it.is_spiking).for_each(|it| it.settle(heard_ms));
        if self.is_stale
            || before.groups != self.network.groups
            || before.neurons != self.network.neurons
        {
            self.set_up().await?;
        }
        self.read_levels().await?;
        // A sparkline runs along simulated time, so it waits while the clock stands.
        if moved_ms != 0.0 || heard_ms > 0.0 {
            self.gauges.iter_mut().for_each(Gauge::remember);
        }
        let was_reset = mem::take(&mut self.was_reset);
        Ok(Update {
            network: &self.network,
            speed: (!was_reset).then_some(moved_ms / real_ms),
            was_reset,
            gauges: &self.gauges,
            groups_left_out: match self.selectors {
                [] => living_groups(&self.network).count().saturating_sub(MAX_GROUPS),
                _ => 0,
            },
        })
    }

    async fn read_levels(&mut self) -> Result<()> {
        let gauges = self.gauges.iter_mut().filter(|it| !it.is_spiking && !it.indices.is_empty());
        let gauges: Vec<_> = gauges.collect();
        // A Read would wait until the neurons are back.
        if gauges.is_empty() || self.network.recovering {
            return Ok(());
        }
        let request = pb::ReadRequest {
            network: self.network.network.clone(),
            neurons: gauges.iter().map(|gauge| gauge.selector()).collect(),
            ..Default::default()
        };
        match self.remote.client.neurons().read(request).await {
            Err(status) if is_outdated(&status) => self.is_stale = true,
            reply => {
                let outputs = reply.map_err(explain)?.into_inner().outputs;
                for (gauge, output) in gauges.into_iter().zip(outputs) {
                    gauge.levels = output.values;
                    gauge.settle(0.0);
                }
            }
        }
        Ok(())
    }
}
