//! The link's messages as packets on a gRPC stream.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use prost::Message as _;
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_stream::Stream;

use super::{Hello, Message};
use crate::proto::link::{Batch, Packet, packet::Kind};

/// The most that gRPC can frame. An order or a reply may outgrow the call that caused it.
pub const MAX_BATCH_BYTES: usize = u32::MAX as usize;

/// A batch takes no further packet past this size, so that the peer can start on it.
const FULL_BATCH_BYTES: usize = 256 << 10;

/// A packet that the same version of neurond would not have sent.
#[derive(Debug)]
pub struct Malformed;

impl std::fmt::Display for Malformed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a packet on the link is unreadable; run the same neurond on both ends")
    }
}

impl std::error::Error for Malformed {}

/// The batch that opens a link.
pub fn greeting(hello: Hello) -> Batch {
    Batch { packets: vec![Packet { kind: Some(Kind::Hello(hello)) }] }
}

pub fn read_greeting(batch: Batch) -> Result<Hello, Malformed> {
    match <[Packet; 1]>::try_from(batch.packets) {
        Ok([Packet { kind: Some(Kind::Hello(hello)) }]) => Ok(hello),
        _ => Err(Malformed),
    }
}

/// Packs the messages that are ready together. It never waits to fill a batch.
pub fn batches<C: Serialize>(
    messages: UnboundedReceiver<Message<C>>,
) -> impl Stream<Item = Batch> + Unpin {
    Batches(messages)
}

/// The messages of a batch, in order.
pub fn unpack<C: DeserializeOwned>(
    batch: Batch,
) -> impl Iterator<Item = Result<Message<C>, Malformed>> {
    batch.packets.into_iter().map(|packet| match packet.kind {
        Some(Kind::Frame(frame)) => Ok(Message::Frame(frame)),
        Some(Kind::Control(bytes)) => {
            postcard::from_bytes(&bytes).map(Message::Control).map_err(|_| Malformed)
        }
        Some(Kind::Hello(_)) | None => Err(Malformed),
    })
}

fn pack<C: Serialize>(message: Message<C>) -> Packet {
    let kind = match message {
        Message::Frame(frame) => Kind::Frame(frame),
        Message::Control(control) => {
            Kind::Control(postcard::to_stdvec(&control).expect("plain data encodes").into())
        }
    };
    Packet { kind: Some(kind) }
}

struct Batches<C>(UnboundedReceiver<Message<C>>);

impl<C: Serialize> Stream for Batches<C> {
    type Item = Batch;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Batch>> {
        let Some(first) = ready!(self.0.poll_recv(cx)) else { return Poll::Ready(None) };
        let mut packets = vec![pack(first)];
        let mut bytes = packets[0].encoded_len();
        while bytes < FULL_BATCH_BYTES
            && let Ok(message) = self.0.try_recv()
        {
            let packet = pack(message);
            bytes += packet.encoded_len();
            packets.push(packet);
        }
        Poll::Ready(Some(Batch { packets }))
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc;
    use tokio_stream::StreamExt;

    use super::*;
    use crate::link::Frame;

    fn frame(bytes: usize) -> Frame {
        Frame { network: 1, sender: 2, host: 3, shards: vec![4, 5], body: vec![7; bytes].into() }
    }

    #[tokio::test]
    async fn ready_messages_share_a_batch_until_it_is_full() {
        let (sender, receiver) = mpsc::unbounded_channel();
        sender.send(Message::Control(10u32)).unwrap();
        sender.send(Message::Frame(frame(FULL_BATCH_BYTES))).unwrap();
        sender.send(Message::Control(11)).unwrap();
        drop(sender);
        let received: Vec<Vec<Message<u32>>> = batches(receiver)
            .map(|batch| unpack(batch).map(Result::unwrap).collect())
            .collect()
            .await;
        let [first, second] = &received[..] else { panic!("{} batches", received.len()) };
        assert!(matches!(&first[..], [Message::Control(10), Message::Frame(sent)]
            if *sent == frame(FULL_BATCH_BYTES)));
        assert!(matches!(second[..], [Message::Control(11)]));
    }

    #[test]
    fn packets_out_of_place_are_malformed() {
        let cut_short = Packet { kind: Some(Kind::Control(vec![0xff].into())) };
        let cut_short = Batch { packets: vec![cut_short] };
        assert!(read_greeting(cut_short.clone()).is_err());
        for batch in [cut_short, greeting(Hello::default())] {
            assert!(unpack::<u32>(batch).next().unwrap().is_err());
        }
    }
}
