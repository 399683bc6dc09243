//! A shard's mailbox, and its turns on the pool's threads.
//!
//! A shard is either *claimed* (in the pool's queue, or on a thread) or *put down*, with a note of
//! what it waits for. Whoever sends it that claims it and queues it. A sender writes the mail and
//! then reads the note; a thread writes the note and then reads the mail. With a fence between the
//! two on each side, one of them always sees the other, so no shard sleeps on mail that it needs.

use std::any::Any;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::pool::Queue;
use super::resident::{Mail, Outbox, Resident, Wait};
use crate::engine::Shard;
use crate::link::{Frame, Message, NetworkId, Report};
use crate::order::{HostId, Reply, ShardId};

/// After this long, a shard gives its thread to any other that is ready.
const TURN: Duration = Duration::from_micros(250);
/// How long a thread waits for a frame before it puts its shard down.
const FRAME_SPIN: Duration = Duration::from_micros(100);

/// Values of a mailbox's note. Any other is the id of the shard whose frame is awaited.
const CLAIMED: u64 = u64::MAX;
const AWAITS_ORDER: u64 = u64::MAX - 1;

/// Carries messages to the coordinator, from any thread.
pub type Uplink = Arc<dyn Fn(Message<Report>) + Send + Sync>;

/// The shards of one network on this node.
pub struct Siblings {
    network: NetworkId,
    host: HostId,
    uplink: Uplink,
    ready: Arc<Queue<Arc<Mailbox>>>,
    mailboxes: Mutex<BTreeMap<ShardId, Arc<Mailbox>>>,
}

impl Siblings {
    pub fn new(
        network: NetworkId,
        host: HostId,
        uplink: Uplink,
        ready: Arc<Queue<Arc<Mailbox>>>,
    ) -> Arc<Self> {
        Arc::new(Self { network, host, uplink, ready, mailboxes: Mutex::default() })
    }

    /// Makes a mailbox, which keeps its mail until a shard moves in.
    pub fn add(self: &Arc<Self>, id: ShardId) -> Vacancy {
        let (slot, mail) = mpsc::channel();
        let mailbox = Arc::new(Mailbox {
            slot,
            note: CLAIMED.into(),
            closed: false.into(),
            ready: self.ready.clone(),
            tenant: Mutex::default(),
        });
        self.mailboxes().insert(id, mailbox.clone());
        Vacancy { mailbox, mail, post: Post { id, siblings: self.clone(), known: Vec::new() } }
    }

    pub fn mailboxes(&self) -> MutexGuard<'_, BTreeMap<ShardId, Arc<Mailbox>>> {
        self.mailboxes.lock().expect("no holder panics")
    }

    /// Has the pool drop every shard. Shards refer to each other, so nothing else frees them.
    pub fn close(&self) {
        for mailbox in std::mem::take(&mut *self.mailboxes()).values() {
            mailbox.closed.store(true, Relaxed);
            mailbox.wake_if(|_| true);
        }
    }
}

/// A mailbox that has no shard yet.
pub struct Vacancy {
    mailbox: Arc<Mailbox>,
    mail: mpsc::Receiver<Mail<Box<Vacancy>>>,
    post: Post,
}

impl Vacancy {
    pub fn fill(self, shard: Shard) {
        let Self { mailbox, mail, post } = self;
        *mailbox.tenant() = Some(Box::new(Tenant { resident: Resident::new(shard), mail, post }));
        mailbox.enqueue();
    }
}

/// Senders only read this while the shard runs, so it stays in the cache of each one's core.
pub struct Mailbox {
    slot: mpsc::Sender<Mail<Box<Vacancy>>>,
    note: AtomicU64,
    closed: AtomicBool,
    ready: Arc<Queue<Arc<Mailbox>>>,
    tenant: Mutex<Option<Box<Tenant>>>,
}

/// How a turn ended.
enum Ending {
    PutDown,
    StillReady,
    Closed,
}

impl Mailbox {
    pub fn send(self: &Arc<Self>, mail: Mail<Box<Vacancy>>) {
        let meets = match mail {
            Mail::Frame { sender, .. } => Wait::Frame(sender),
            Mail::Order { .. } | Mail::Fork(_) => Wait::Order,
        };
        // A shard that is closed or has failed takes no mail.
        if self.slot.send(mail).is_ok() {
            self.wake_if(|note| note == note_of(meets));
        }
    }

    /// Runs the claimed shard for one turn. A panic costs this shard alone.
    pub fn take_turn(self: Arc<Self>) {
        let mut room = self.tenant();
        let Some(tenant) = room.as_deref_mut() else { return };
        match catch_unwind(AssertUnwindSafe(|| self.run(tenant))) {
            Ok(Ending::PutDown) => {}
            Ok(Ending::StillReady) => {
                drop(room);
                self.enqueue();
            }
            Ok(Ending::Closed) => *room = None,
            Err(panic) => {
                tenant.post.report_failure(panic);
                *room = None;
            }
        }
    }

    fn run(&self, tenant: &mut Tenant) -> Ending {
        let began = Instant::now();
        let mut stepped = false;
        while !self.closed.load(Relaxed) {
            if let Some(wait) = tenant.collect_mail() {
                let arrived = wait != Wait::Order
                    && self.ready.spin_until(FRAME_SPIN, || tenant.collect_mail().is_none());
                if !arrived && self.put_down(tenant, wait) {
                    return Ending::PutDown;
                }
            } else if stepped && self.ready.is_occupied() && began.elapsed() > TURN {
                return Ending::StillReady;
            } else {
                tenant.resident.step(&mut tenant.post);
                stepped = true;
            }
        }
        Ending::Closed
    }

    /// Gives up the claim. Returns false if this thread took it back, for mail that just came.
    fn put_down(&self, tenant: &mut Tenant, wait: Wait) -> bool {
        self.note.store(note_of(wait), Release);
        fence(SeqCst);
        let needed = tenant.collect_mail().is_none() || self.closed.load(Relaxed);
        !(needed && self.claim())
    }

    fn wake_if(self: &Arc<Self>, awaited: impl FnOnce(u64) -> bool) {
        fence(SeqCst);
        if awaited(self.note.load(Relaxed)) && self.claim() {
            self.enqueue();
        }
    }

    fn claim(&self) -> bool {
        self.note.swap(CLAIMED, AcqRel) != CLAIMED
    }

    fn enqueue(self: &Arc<Self>) {
        self.ready.push(self.clone());
    }

    fn tenant(&self) -> MutexGuard<'_, Option<Box<Tenant>>> {
        self.tenant.lock().expect("a shard's panic is caught inside the lock")
    }
}

fn note_of(wait: Wait) -> u64 {
    match wait {
        Wait::Order => AWAITS_ORDER,
        Wait::Frame(sender) => sender.into(),
    }
}

/// All that the thread running a shard works on.
struct Tenant {
    resident: Resident<Box<Vacancy>>,
    mail: mpsc::Receiver<Mail<Box<Vacancy>>>,
    post: Post,
}

impl Tenant {
    /// Takes mail until the shard can step, and no more: a frame then never overtakes an earlier
    /// order that could have been carried out. Returns what is still missing.
    fn collect_mail(&mut self) -> Option<Wait> {
        while let Some(wait) = self.resident.waits_for() {
            let Ok(mail) = self.mail.try_recv() else { return Some(wait) };
            self.resident.accept(mail);
        }
        None
    }
}

/// Delivers what one shard sends.
struct Post {
    id: ShardId,
    siblings: Arc<Siblings>,
    /// The siblings' mailboxes by shard id, each looked up once.
    known: Vec<Option<Arc<Mailbox>>>,
}

impl Post {
    /// `None` once the network is closed.
    fn sibling(&mut self, id: ShardId) -> Option<&Arc<Mailbox>> {
        if self.known.len() <= id as usize {
            self.known.resize(id as usize + 1, None);
        }
        let known = &mut self.known[id as usize];
        if known.is_none() {
            *known = self.siblings.mailboxes().get(&id).cloned();
        }
        known.as_ref()
    }

    fn report_failure(&self, panic: Box<dyn Any + Send>) {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let reason = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic").to_owned();
        let network = self.siblings.network;
        tracing::error!(network, shard = self.id, reason, "a shard failed");
        (self.siblings.uplink)(Message::Control(Report::Failed { network, reason }));
    }
}

impl Outbox for Post {
    type Home = Box<Vacancy>;

    fn reply(&mut self, reply: Reply) {
        let report = Report::Reply { network: self.siblings.network, shard: self.id, reply };
        (self.siblings.uplink)(Message::Control(report));
    }

    fn post(&mut self, host: HostId, shards: &[ShardId], body: Bytes) {
        let sender = self.id;
        if host != self.siblings.host {
            let (network, shards) = (self.siblings.network, shards.to_vec());
            let frame = Frame { network, sender, host, shards, body };
            return (self.siblings.uplink)(Message::Frame(frame));
        }
        // The last receiver gets the body itself: the first clone of a `Bytes` may allocate.
        for (&id, body) in shards.iter().zip(std::iter::repeat_n(body, shards.len())) {
            if let Some(mailbox) = self.sibling(id) {
                mailbox.send(Mail::Frame { sender, body });
            }
        }
    }

    fn settle(&mut self, home: Box<Vacancy>, copy: Shard) {
        home.fill(copy);
    }
}
