//! An LSTM made of neurons learns to name a marked symbol after 20 others have gone by.
//!
//! The cell is that of `examples/lstm.yaml`. Train changes the gates and the readout, and the
//! synapses that carry the cell's arithmetic are frozen.

use neurond::{
    client::{BoxError, Client},
    numeric::random::Stream,
    proto::v1::{self as pb, command::Kind},
};

use super::{
    data::{one_hot, random, share, winner},
    session::Session,
};

pub const SYMBOLS: u32 = 4;
pub const STEPS_BACK: usize = 20;
const LENGTH: usize = STEPS_BACK + 1;
const UNITS: u32 = 16;
const TRAINING_SEQUENCES: usize = 512;
pub const TEST_SEQUENCES: usize = 200;
pub const EPOCHS: u32 = 20;

/// The forget gate starts open, so that gradients reach the first step.
const GATES: [(&str, &str, f64); 4] =
    [("i", "sigmoid", -1.0), ("f", "sigmoid", 3.0), ("o", "sigmoid", 0.0), ("g", "tanh", 0.0)];
/// Each group's name, model and way of combining, and its sources with their delays in ticks.
type Part = (&'static str, &'static str, &'static str, &'static [(&'static str, u32)]);
const CELL: [Part; 5] = [
    ("kept", "linear", "product", &[("f", 0), ("c", 1)]),
    ("added", "linear", "product", &[("i", 0), ("g", 0)]),
    ("c", "linear", "sum", &[("kept", 0), ("added", 0)]),
    ("tanh_c", "tanh", "sum", &[("c", 0)]),
    ("h", "linear", "product", &[("o", 0), ("tanh_c", 0)]),
];

/// The shares of new sequences that are answered right.
pub struct Accuracy {
    pub before: f64,
    pub after: f64,
}

fn network(seed: u64) -> String {
    let connect = |source: &str, target: &str, delay: u32, rule: &str| {
        format!("- connect: {{source: {source}, target: {target}, delay_ticks: {delay}, {rule}}}")
    };
    let (learnt, fixed) = ("weight_from: {glorot: {}}", "one_to_one: {}, weight: 1");
    let mut spawns = vec![
        format!("- create_network: {{seed: {seed}}}"),
        format!("- spawn: {{name: x, model: linear, count: {}}}", SYMBOLS + 1),
        format!("- spawn: {{name: answer, model: softmax, count: {SYMBOLS}}}"),
    ];
    let mut spawn = |name: &str, model: &str, more: String| {
        spawns.push(format!("- spawn: {{name: {name}, model: {model}, count: {UNITS}, {more}}}"));
    };
    let mut connects = vec![connect("h", "answer", 0, learnt)];
    for (gate, model, bias) in GATES {
        spawn(gate, model, format!("params: {{bias: {bias}}}"));
        connects.extend([connect("x", gate, 0, learnt), connect("h", gate, 1, learnt)]);
    }
    for (part, model, combine, sources) in CELL {
        spawn(part, model, format!("combine: {combine}"));
        connects.extend(sources.iter().map(|&(source, delay)| connect(source, part, delay, fixed)));
    }
    [spawns, connects].concat().join("\n")
}

/// A sequence's rows, each a symbol and a mark that only the first bears, and that first symbol.
fn sequence(random: &mut Stream) -> (Vec<f32>, u32) {
    let symbols: Vec<_> = (0..LENGTH).map(|_| random.below(SYMBOLS)).collect();
    let row = |(step, &symbol)| one_hot(symbol, SYMBOLS).chain([f32::from(step == 0)]);
    (symbols.iter().enumerate().flat_map(row).collect(), symbols[0])
}

async fn test(session: &mut Session, random: &mut Stream) -> Result<f64, BoxError> {
    let mut outcomes = Vec::new();
    for _ in 0..TEST_SEQUENCES {
        let (rows, marked) = sequence(random);
        session.ask(Kind::Reset(pb::ResetRequest::default())).await?;
        let answers = session.pass("x", LENGTH, rows, "answer").await?;
        outcomes.push(winner(&answers[STEPS_BACK * SYMBOLS as usize..]) == Some(marked));
    }
    Ok(share(outcomes))
}

pub async fn accuracy(client: &Client, seed: u64) -> Result<Accuracy, BoxError> {
    let mut session = Session::open(client).await?;
    session.follow(&network(seed)).await?;
    let mut random = random(seed);
    let before = test(&mut session, &mut random).await?;

    let (rows, marked): (Vec<_>, Vec<_>) =
        (0..TRAINING_SEQUENCES).map(|_| sequence(&mut random)).unzip();
    let frozen = CELL.map(|(part, ..)| pb::Frozen { target: part.into(), ..Default::default() });
    let train = pb::TrainRequest {
        inputs: vec!["x".to_owned()],
        outputs: vec!["answer".to_owned()],
        values: rows.concat(),
        sequence_length: Some(LENGTH as u32),
        targets: marked.iter().flat_map(|&symbol| one_hot(symbol, SYMBOLS)).collect(),
        loss: pb::Loss::CrossEntropy.into(),
        epochs: Some(EPOCHS),
        learning_rate: Some(0.02),
        clip_norm: 1.0,
        frozen: frozen.into(),
        ..Default::default()
    };
    session.ask(Kind::Train(train)).await?;

    let after = test(&mut session, &mut random).await?;
    session.close().await?;
    Ok(Accuracy { before, after })
}
