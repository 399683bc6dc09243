//! The background lane: slow work on large files, which the log must not wait for.

use std::sync::Arc;

use tokio::sync::mpsc::UnboundedReceiver;

use crate::error::Result;
use crate::store::disk::{Name, Volume};
use crate::store::format::Record;
use crate::store::synced::Promise;
use crate::store::{Shared, blob};

pub enum Job {
    /// Moves the records' contents into files, for the checkpoint with this serial.
    Write(u64, Vec<Record>),
    Delete(Vec<Name>),
    /// Answers once the jobs before it are done.
    Flush(Promise),
}

pub struct Report {
    pub serial: u64,
    /// The records that would commit the files.
    pub records: Result<Vec<Record>>,
}

pub async fn run(shared: Arc<Shared>, volume: Volume, mut jobs: UnboundedReceiver<Job>) {
    while let Some(job) = jobs.recv().await {
        match job {
            Job::Write(serial, mut records) => {
                let records = blob::write(&volume, &mut records).await.map(|()| records);
                shared.queue.report(Report { serial, records });
            }
            Job::Delete(files) => files.into_iter().for_each(|name| volume.discard(name)),
            Job::Flush(promise) => promise.keep(Ok(())),
        }
    }
}
