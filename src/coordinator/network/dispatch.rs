//! Does one job, and sends its reply along with the write that the reply must wait for.

use std::pin::Pin;

use super::Network;
use crate::coordinator::jobs::{Caller, Job};
use crate::coordinator::{logged_id, request};
use crate::error::Result;
use crate::store::Synced;

impl Network {
    pub(super) async fn dispatch(&mut self, job: Job) {
        match job {
            Job::Command(request, mut caller) => {
                let answer = self.apply_once(&request, &mut caller).await;
                self.log_request(request::id(&request));
                self.reply(caller, answer);
            }
            Job::Train(request, audience, mut caller) => {
                self.audience = Some(audience);
                self.log_request(request::id(&request));
                let answer = self.apply_once(&request, &mut caller).await;
                self.audience = None;
                self.reply(caller, answer);
            }
            Job::Run(request, delivery, caller) => {
                self.log_request(&request.request_id);
                let reader = self.open_run(*request, delivery).await;
                self.reply(caller, reader);
            }
            Job::Watch(request, caller) => {
                let reader = self.open_watch(*request);
                self.reply(caller, reader);
            }
            Job::ListNeurons(request, caller) => {
                self.reply(caller, self.plan.list_neurons(&request));
            }
            Job::ListSynapses(request, caller) => {
                let page = persist!(self, self.list_synapses(&request).await);
                self.reply(caller, page);
            }
            // The rare jobs are boxed, to keep the task of every network small.
            Job::Fork(order, caller) => {
                let copy = Box::pin(self.fork(*order)).await;
                self.reply_after_write(caller, copy);
            }
            Job::Keep(order, caller) => {
                let info = Box::pin(self.keep(*order)).await;
                self.reply_after_write(caller, info);
            }
            Job::Save(caller) => {
                let snapshot = Box::pin(self.save()).await;
                self.reply(caller, snapshot);
            }
            Job::Export(request, caller) => {
                let export = persist!(self, Box::pin(self.export(&request)).await);
                self.reply(caller, export);
            }
            Job::Replace(replacement, caller) => {
                let description = Box::pin(self.replace(*replacement)).await;
                self.reply(caller, description);
            }
            Job::Move(destination, caller) => {
                let placed = Box::pin(self.relocate(destination)).await;
                self.reply(caller, placed);
            }
            Job::Rest(caller) => {
                Box::pin(self.rest()).await;
                self.reply(caller, Ok(()));
            }
        }
    }

    pub(super) fn dispatch_nested(
        &mut self,
        job: Job,
    ) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(self.dispatch(job))
    }

    fn log_request(&self, request_id: &str) {
        if let Some(id) = logged_id(request_id) {
            self.cluster.members.log_request(&id, &self.name, self.shards.nodes().collect());
        }
    }

    fn reply<T>(&mut self, caller: Caller<T>, reply: Result<T>) {
        self.shards.release_memory();
        self.commit();
        caller.send(reply, self.journal.last_write().clone());
    }

    /// Replies to a job that wrote another key, after everything in this network's own was durable.
    fn reply_after_write<T>(&mut self, caller: Caller<T>, reply: Result<(T, Synced)>) {
        match reply {
            Ok((reply, synced)) => {
                self.shards.release_memory();
                caller.send(Ok(reply), synced);
            }
            Err(error) => self.reply(caller, Err(error)),
        }
    }
}
