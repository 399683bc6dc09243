//! Four networks that learn from generated data.
//!
//! Run one with `cargo run --release --example learn -- cnn`. It starts a server of its own.

mod choice;
mod cnn;
mod data;
mod lstm;
mod pattern;
#[path = "../common/private_server.rs"]
mod private_server;
#[path = "../common/session.rs"]
mod session;

use clap::{Parser, ValueEnum};
use neurond::client::{BoxError, Client};

#[derive(Clone, Copy, ValueEnum)]
enum Example {
    /// A convolutional network tells four shapes apart.
    Cnn,
    /// An LSTM recalls a symbol 20 steps back.
    Lstm,
    /// STDP picks a repeated spike pattern out of noise.
    Pattern,
    /// Spiking neurons learn a choice from a reward.
    Choice,
}

#[derive(Parser)]
struct Arguments {
    example: Example,
    /// For the data and the network.
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn print_row(title: &str, shares: impl IntoIterator<Item = f64>) {
    let cells: String = shares.into_iter().map(|share| format!("{:6.0}%", 100.0 * share)).collect();
    println!("{title:30}{cells}");
}

async fn show_cnn(client: &Client, seed: u64) -> Result<(), BoxError> {
    use cnn::{EPOCHS, Kernels, TEST_IMAGES};
    println!("Shapes named right in {TEST_IMAGES} new images, after {EPOCHS} epochs:\n");
    for (title, kernels) in
        [("kernels trained", Kernels::Trained), ("kernels frozen", Kernels::Frozen)]
    {
        print_row(title, [cnn::accuracy(client, seed, kernels).await?]);
    }
    Ok(())
}

async fn show_lstm(client: &Client, seed: u64) -> Result<(), BoxError> {
    use lstm::{EPOCHS, STEPS_BACK, SYMBOLS, TEST_SEQUENCES};
    println!(
        "One of {SYMBOLS} symbols recalled {STEPS_BACK} steps later, in {TEST_SEQUENCES} new sequences:\n"
    );
    let accuracy = lstm::accuracy(client, seed).await?;
    print_row("untrained", [accuracy.before]);
    print_row(&format!("after {EPOCHS} epochs"), [accuracy.after]);
    Ok(())
}

async fn show_pattern(client: &Client, seed: u64) -> Result<(), BoxError> {
    use pattern::{STAGE_MS, Synapses};
    println!("Windows in which the detector fires, in each {} s:\n", STAGE_MS / 1000);
    for (title, synapses) in [("plastic", Synapses::Plastic), ("held", Synapses::Held)] {
        let responses = pattern::responses(client, seed, synapses).await?;
        print_row(&format!("{title}, pattern"), responses.iter().map(|it| it.to_pattern));
        print_row(&format!("{title}, noise"), responses.iter().map(|it| it.to_noise));
    }
    Ok(())
}

async fn show_choice(client: &Client, seed: u64) -> Result<(), BoxError> {
    use choice::{ACTIONS, Reward, TRIALS_IN_A_BLOCK};
    println!("Right choices among {ACTIONS} actions, in each {TRIALS_IN_A_BLOCK} trials:\n");
    for (title, reward) in [("rewarded", Reward::Given), ("unrewarded", Reward::Withheld)] {
        let [first, second] = choice::scores(client, seed, reward).await?;
        print_row(&format!("{title}, first rule"), first);
        print_row(&format!("{title}, changed rule"), second);
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let Arguments { example, seed } = Arguments::parse();
    let (server, client) = private_server::start().await?;
    match example {
        Example::Cnn => show_cnn(&client, seed).await?,
        Example::Lstm => show_lstm(&client, seed).await?,
        Example::Pattern => show_pattern(&client, seed).await?,
        Example::Choice => show_choice(&client, seed).await?,
    }
    server.shut_down().await;
    Ok(())
}
