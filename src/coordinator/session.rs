//! A Session: commands are queued as they arrive, and answered in order.

use std::collections::VecDeque;

use tokio_stream::{Stream, StreamExt};

use super::Coordinator;
use super::handle::Pending;
use super::jobs::Lane;
use super::limits::SESSION_WINDOW;
use super::request::{self, Answer, Request};
use super::stream::{BoxStream, Pulled, Source};
use crate::error::Result;
use crate::proto::v1 as pb;

/// A large command takes one more place in the window for each of these.
const BYTES_PER_PLACE: usize = 16 << 10;
/// The places taken by a command whose answer may be large, since answers wait in memory.
const PLACES_OF_A_READ: usize = SESSION_WINDOW / 16;

pub fn answers(
    coordinator: Coordinator,
    commands: BoxStream<pb::Command>,
) -> impl Stream<Item = Result<Answer>> + Send {
    let window = Window::default();
    Pulled::new(Session { coordinator, commands, ended: false, window, barrier: None })
}

struct Session {
    coordinator: Coordinator,
    commands: BoxStream<pb::Command>,
    ended: bool,
    window: Window,
    /// A command that runs alone: after all before it, and before any later one is read.
    barrier: Option<Request>,
}

impl Source for Session {
    type Item = Result<Answer>;

    async fn next(&mut self) -> Option<Result<Answer>> {
        loop {
            if self.ended || self.barrier.is_some() || self.window.is_full() {
                if self.window.is_empty() {
                    let request = self.barrier.take()?;
                    // Boxed, since this future is moved for every answer.
                    return Some(Box::pin(self.coordinator.answer(request, Lane::Session)).await);
                }
                return Some(self.window.first_answer().await);
            }
            let idle = self.window.is_empty();
            tokio::select! {
                biased;
                command = self.commands.next() => match command {
                    Some(command) => self.admit(command).await,
                    None => self.ended = true,
                },
                answer = self.window.first_answer(), if !idle => return Some(answer),
                error = self.coordinator.members().closed(), if idle => {
                    self.ended = true;
                    return Some(Err(error));
                }
            }
        }
    }
}

impl Session {
    async fn admit(&mut self, command: pb::Command) {
        let request = match request::of(command) {
            Ok(request) => request,
            Err(error) => return self.window.push(Err(error), 1),
        };
        if request::is_for_registry(&request) || matches!(request, Request::Run(_)) {
            self.barrier = Some(request);
            return;
        }
        let places = match request {
            Request::Read(_)
            | Request::PassValues(_)
            | Request::Stimulate(_)
            | Request::Apply(_)
            | Request::GetNetwork(_) => PLACES_OF_A_READ,
            _ => 1,
        } + request.encoded_len() / BYTES_PER_PLACE;
        let pending = match self.coordinator.registry.find(request::network(&request)) {
            Ok(network) => Ok(network.command(Lane::Session, request).await),
            Err(error) => Err(error),
        };
        self.window.push(pending, places);
    }
}

/// The commands that have been read and not yet answered.
#[derive(Default)]
struct Window {
    answers: VecDeque<(Result<Pending<Answer>>, usize)>,
    places: usize,
}

impl Window {
    fn is_empty(&self) -> bool {
        self.answers.is_empty()
    }

    fn is_full(&self) -> bool {
        self.places >= SESSION_WINDOW
    }

    fn push(&mut self, answer: Result<Pending<Answer>>, places: usize) {
        self.answers.push_back((answer, places));
        self.places += places;
    }

    /// Loses nothing if it is dropped before it returns.
    async fn first_answer(&mut self) -> Result<Answer> {
        let (first, places) = &mut self.answers[0];
        let answer = match first {
            Ok(pending) => pending.await,
            Err(error) => Err(error.clone()),
        };
        self.places -= *places;
        self.answers.pop_front();
        answer
    }
}
