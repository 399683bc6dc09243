//! Hands a call's messages to the decoder one at a time, each once it has its share of memory.
//! While one waits nothing more is read, so HTTP/2's flow control holds the client back.

use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::Frame;
use tokio::time::{Sleep, sleep};
use tonic::body::Body;
use tonic::codegen::BoxFuture;
use tonic::{Code, Status};

use super::budget::{Budget, MAX_WAIT, SMALL_BYTES, Share};
use super::cost::{Meter, Shape};
use super::exhausted;
use crate::api::calls::Call;
use crate::plan::limits::MAX_MESSAGE_BYTES;

/// gRPC puts a flag and a length before each message.
const PREFIX_BYTES: usize = 5;

/// The share of the message that was decoded last. It is given back when the call is answered or
/// its next message begins, unless the service has taken it to hold for longer.
#[derive(Clone, Default)]
pub struct Receipt(Arc<Mutex<Option<Share>>>);

impl Receipt {
    pub fn take(&self) -> Option<Share> {
        self.replace(None)
    }

    fn replace(&self, share: Option<Share>) -> Option<Share> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), share)
    }
}

enum Stage {
    /// Between messages, with this much of the next prefix read.
    Prefix([u8; PREFIX_BYTES], usize),
    /// A large message waits for room to arrive in.
    Queued(BoxFuture<Share, Status>),
    Arriving,
    /// It has arrived, and waits for room to be decoded in. The decoder lacks its last bytes.
    Held(BoxFuture<Share, Status>),
    Refused,
}

pub struct Gate {
    body: Body,
    call: Call,
    shape: Shape,
    budget: Arc<Budget>,
    receipt: Receipt,
    stage: Stage,
    /// Bytes that the decoder has not had, of which the first `seen` have been looked at.
    chunk: Bytes,
    seen: usize,
    meter: Meter,
    arriving: Option<Share>,
    /// Runs while a message that holds a share sends nothing.
    stall: Option<Pin<Box<Sleep>>>,
}

impl Gate {
    pub fn new(
        body: Body,
        call: Call,
        shape: Shape,
        budget: Arc<Budget>,
        receipt: Receipt,
    ) -> Self {
        let (stage, meter) = (Stage::Prefix([0; PREFIX_BYTES], 0), Meter::new(shape, 0));
        let (chunk, seen, arriving, stall) = (Bytes::new(), 0, None, None);
        Self { body, call, shape, budget, receipt, stage, chunk, seen, meter, arriving, stall }
    }

    fn poll_bytes(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Status>> {
        let share = loop {
            let unseen = &self.chunk[self.seen..];
            match &mut self.stage {
                Stage::Refused => return Poll::Ready(Ok(None)),
                Stage::Queued(turn) => {
                    self.arriving = Some(ready!(turn.as_mut().poll(cx))?);
                    self.stage = Stage::Arriving;
                }
                Stage::Held(turn) => break Some(ready!(turn.as_mut().poll(cx))?),
                Stage::Arriving if self.meter.remaining() == 0 => {
                    let bytes = self.meter.bytes;
                    if bytes <= SMALL_BYTES {
                        break None;
                    }
                    self.stage = Stage::Held(Box::pin(self.budget.decoded.clone().take(bytes)));
                }
                _ if self.chunk.is_empty() => match ready!(self.poll_chunk(cx))? {
                    Some(chunk) => self.chunk = chunk,
                    None => return Poll::Ready(Ok(None)),
                },
                _ if unseen.is_empty() => return Poll::Ready(Ok(Some(self.take_seen()))),
                Stage::Prefix(prefix, read) => {
                    prefix[*read] = unseen[0];
                    (*read, self.seen) = (*read + 1, self.seen + 1);
                    if *read == PREFIX_BYTES {
                        let [_, length @ ..] = *prefix;
                        self.stage = self.begin(u32::from_be_bytes(length).into())?;
                    }
                }
                Stage::Arriving => {
                    let part = &unseen[..unseen.len().min(self.meter.remaining() as usize)];
                    self.seen += part.len();
                    self.meter.read(part)?;
                    self.budget.check_size(self.meter.bytes)?;
                }
            }
        };
        self.budget.check_free(self.call, self.meter.bytes)?;
        self.receipt.replace(share);
        self.arriving = None;
        self.stage = Stage::Prefix([0; PREFIX_BYTES], 0);
        Poll::Ready(Ok(Some(self.take_seen())))
    }

    fn begin(&mut self, length: u64) -> Result<Stage, Status> {
        if length > MAX_MESSAGE_BYTES as u64 {
            return Err(exhausted(format!(
                "the request has {length} bytes, and the limit is {MAX_MESSAGE_BYTES}; divide it \
                 into smaller ones"
            )));
        }
        self.receipt.take();
        self.meter = Meter::new(self.shape, length);
        Ok(match length {
            ..=SMALL_BYTES => Stage::Arriving,
            _ => Stage::Queued(Box::pin(self.budget.arriving.clone().take(length))),
        })
    }

    fn take_seen(&mut self) -> Bytes {
        self.chunk.split_to(std::mem::take(&mut self.seen))
    }

    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Status>> {
        if let Poll::Ready(frame) = http_body::Body::poll_frame(Pin::new(&mut self.body), cx) {
            self.stall = None;
            // tonic would take a cancellation for the end, and so half an upload for the whole.
            let frame = frame.transpose().map_err(|status| match status.code() {
                Code::Cancelled => Status::aborted("the request was cancelled"),
                _ => status,
            });
            // Trailers mean no more than the end.
            return Poll::Ready(Ok(frame?.and_then(|frame| frame.into_data().ok())));
        }
        if self.arriving.is_none() {
            return Poll::Pending;
        }
        ready!(self.stall.get_or_insert_with(|| Box::pin(sleep(MAX_WAIT))).as_mut().poll(cx));
        Poll::Ready(Err(Status::deadline_exceeded("the rest of the request did not arrive")))
    }
}

impl http_body::Body for Gate {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let outcome = ready!(self.poll_bytes(cx));
        if outcome.is_err() {
            (self.stage, self.arriving) = (Stage::Refused, None);
        }
        Poll::Ready(outcome.map(|bytes| bytes.map(Frame::data)).transpose())
    }
}
