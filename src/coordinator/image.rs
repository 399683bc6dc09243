//! Takes an [`Image`] of a network from its shards, and builds new shards from one.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;

use super::memory;
use super::shards::Shards;
use crate::error::Result;
use crate::image::{Body, Compaction, Image, PieceId, Wiring};
use crate::order::{Dumped, List, Order, Reply, Restore, Saved, ShardId};
use crate::plan::{Host, Plan, Step};
use crate::store::Store;

/// The most orders, and bytes of stored ones, that a rebuild sends ahead of their replies.
const ORDERS_AHEAD: usize = 1024;
const BYTES_AHEAD: usize = 32 << 20;

/// Between horizons. Also returns the pieces that are not yet confirmed to be stored.
pub async fn capture(
    plan: &Plan,
    wiring: &mut Wiring,
    shards: &mut Shards,
    now: u64,
) -> Result<(Image, Vec<(PieceId, Bytes)>)> {
    wiring.prune(plan);
    let saved = save(plan, shards).await?;
    for compaction in wiring.compactions(plan) {
        let mut dumped = Vec::new();
        for shard in plan.shards_of(&compaction.list.targets) {
            let mut found = dump(&compaction, shard, shards).await?;
            let held = &saved[&shard].signals.spikes;
            let in_flight = saved.values().flat_map(|it| it.signals.spikes.iter().copied());
            let missed = in_flight.filter(|spike| held.binary_search(spike).is_err());
            wiring.date_after(&compaction, &mut found, missed, now);
            dumped.append(&mut found);
        }
        wiring.compact(&compaction, dumped);
    }
    let pieces = wiring.unstored_pieces();
    Ok((Image::new(now, plan, wiring, saved.into_values().collect()), pieces))
}

pub async fn save(plan: &Plan, shards: &mut Shards) -> Result<BTreeMap<ShardId, Saved>> {
    let replies = shards.call(&plan.all_shards(), Order::Save).await?;
    let saved = replies.into_iter().map(|(shard, reply)| match reply {
        Reply::Saved(saved) => (shard, *saved),
        _ => unreachable!("a Save's reply"),
    });
    Ok(saved.collect())
}

async fn dump(compaction: &Compaction, shard: ShardId, shards: &mut Shards) -> Result<Vec<Dumped>> {
    let (list, mut dumped) = (&compaction.list, Vec::new());
    let mut from = Some(0);
    while let Some(source) = from.take() {
        let page = Order::Dump(List { from: (source, 0), ..list.clone() });
        for (_, reply) in shards.call(&[shard], page).await? {
            let Reply::Dumped(page) = reply else { unreachable!("a Dump's reply") };
            let last = page.last().filter(|_| page.len() >= list.limit as usize);
            from = last.map(|last| last.synapse.source + 1);
            dumped.extend(page);
        }
    }
    Ok(dumped)
}

/// Places the network afresh on `hosts`, and builds it in `shards`, which must be empty. A pinned
/// group whose node is absent goes elsewhere, and stays pinned.
pub async fn rebuild(
    image: &Image,
    store: &Store,
    hosts: &[Host],
    shards: &mut Shards,
) -> Result<(Plan, Wiring)> {
    let (mut plan, edit) = image.place(hosts)?;
    memory::admit(shards, &edit.bytes).await?;
    shards.follow(&plan, &edit.opens)?;
    shards.count_bytes(&edit.bytes);
    let mut pipeline = Pipeline { shards, awaited: VecDeque::new(), bytes: 0 };
    pipeline.send(edit.steps, 0).await?;
    let wiring = image.wiring();
    for change in wiring.changes() {
        let encoded = read(&change.body, wiring, store).await?;
        pipeline.send(wiring.repeat(change, &encoded, &mut plan)?, encoded.len()).await?;
    }
    for piece in image.learned() {
        let order = Order::Restore(Restore::Learned(piece.clone()));
        pipeline.send(vec![Step { shards: plan.all_shards(), order }], piece.bytes()).await?;
    }
    let order = Order::Restore(Restore::Finish { seed: plan.seed() });
    pipeline.send(vec![Step { shards: plan.all_shards(), order }], 0).await?;
    pipeline.drain(0).await?;
    Ok((plan, wiring.clone()))
}

pub async fn read(body: &Body, wiring: &Wiring, store: &Store) -> Result<Bytes> {
    match body {
        Body::Inline(encoded) => Ok(encoded.clone()),
        Body::Piece(id) => match wiring.unstored_piece(*id) {
            Some(encoded) => Ok(encoded),
            None => store.piece(*id).await,
        },
    }
}

/// Sends orders without waiting for each, and counts the synapses that they make and remove.
struct Pipeline<'a> {
    shards: &'a mut Shards,
    /// The shards that owe a reply, and whether its count is of synapses made or removed.
    awaited: VecDeque<(Vec<ShardId>, (u64, u64))>,
    bytes: usize,
}

impl Pipeline<'_> {
    async fn send(&mut self, steps: Vec<Step>, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        if self.bytes > BYTES_AHEAD {
            self.drain(0).await?;
            self.bytes = bytes;
        }
        for Step { shards, order } in steps {
            self.drain(ORDERS_AHEAD).await?;
            let effect = order.effect_on_synapses();
            self.shards.ask(&shards, order);
            self.awaited.push_back((shards, effect));
        }
        Ok(())
    }

    async fn drain(&mut self, left: usize) -> Result<()> {
        while self.awaited.len() > left {
            let (asked, (makes, removes)) = self.awaited.pop_front().expect("more than are left");
            for (shard, reply) in self.shards.replies(&asked).await? {
                if let Reply::Count(count) = reply {
                    self.shards.count_synapses(shard, makes * count, removes * count);
                }
            }
        }
        Ok(())
    }
}
