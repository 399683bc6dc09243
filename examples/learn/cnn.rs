//! A convolutional network learns which of four shapes lies somewhere in a noisy image.
//!
//! ```text
//! image 10 x 10 --3 x 3 kernels--> 12 maps of 8 x 8 --max of each--> 12 features --> softmax
//! ```

use neurond::{
    client::{BoxError, Client},
    numeric::random::Stream,
    proto::v1::{self as pb, command::Kind},
};

use super::{
    data::{one_hot, random, share, winner},
    session::Session,
};

const SIDE: u32 = 10;
/// Each has five pixels, so brightness alone tells nothing.
const SHAPES: [[&str; 3]; 4] =
    [[".#.", "###", ".#."], ["#.#", ".#.", "#.#"], ["###", ".#.", ".#."], ["#..", "#..", "###"]];
const CLASSES: u32 = SHAPES.len() as u32;
const NOISE: f64 = 0.5;
const TRAINING_IMAGES: usize = 1200;
pub const TEST_IMAGES: usize = 400;
pub const EPOCHS: u32 = 20;

const NETWORK: &str = "
- spawn: {name: image, model: linear, count: 100}
- spawn: {name: maps, model: relu, count: 768}
- spawn: {name: features, model: linear, count: 12, combine: max}
- spawn: {name: shape, model: softmax, count: 4}
- connect: {source: image, target: maps, weight_from: {he: {}},
            convolution: {input_shape: [10, 10], kernel_shape: [3, 3]}}
- connect: {source: maps, target: features, weight: 1,
            convolution: {input_shape: [8, 8], kernel_shape: [8, 8], groups: 12}}
- connect: {source: features, target: shape, weight_from: {glorot: {}}}
";

#[derive(Clone, Copy, PartialEq)]
pub enum Kernels {
    Trained,
    /// Left as they were drawn, so that only the last layer learns.
    Frozen,
}

/// Images, one after another, and the shape in each.
fn images(count: usize, random: &mut Stream) -> (Vec<f32>, Vec<u32>) {
    let (mut pixels, mut shapes) = (Vec::new(), Vec::new());
    for _ in 0..count {
        let [shape, top, left] = [CLASSES, SIDE - 2, SIDE - 2].map(|bound| random.below(bound));
        let mut image: Vec<_> = (0..SIDE * SIDE).map(|_| (NOISE * random.unit()) as f32).collect();
        for (row, line) in (top..).zip(SHAPES[shape as usize]) {
            for (column, _) in (left..).zip(line.chars()).filter(|(_, mark)| *mark == '#') {
                image[(row * SIDE + column) as usize] = 1.0;
            }
        }
        pixels.extend(image);
        shapes.push(shape);
    }
    (pixels, shapes)
}

/// Trains the network, and gives the share of new images that it then classes right.
pub async fn accuracy(client: &Client, seed: u64, kernels: Kernels) -> Result<f64, BoxError> {
    let mut session = Session::open(client).await?;
    session.follow(&format!("- create_network: {{seed: {seed}}}{NETWORK}")).await?;
    let mut random = random(seed);

    let (pixels, shapes) = images(TRAINING_IMAGES, &mut random);
    let frozen = ["features"].into_iter().chain((kernels == Kernels::Frozen).then_some("maps"));
    let train = pb::TrainRequest {
        inputs: vec!["image".to_owned()],
        outputs: vec!["shape".to_owned()],
        values: pixels,
        targets: shapes.iter().flat_map(|&shape| one_hot(shape, CLASSES)).collect(),
        loss: pb::Loss::CrossEntropy.into(),
        epochs: Some(EPOCHS),
        learning_rate: Some(0.02),
        frozen: frozen
            .map(|group| pb::Frozen { target: group.into(), ..Default::default() })
            .collect(),
        ..Default::default()
    };
    session.ask(Kind::Train(train)).await?;

    let (pixels, shapes) = images(TEST_IMAGES, &mut random);
    let answers = session.pass("image", TEST_IMAGES, pixels, "shape").await?;
    session.close().await?;
    let answers = answers.chunks(SHAPES.len()).map(winner);
    Ok(share(answers.zip(shapes).map(|(answer, shape)| answer == Some(shape))))
}
