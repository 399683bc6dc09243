//! `pulse` neurons hold a simulated motor at its setpoint while the load changes.
//!
//! Run it with `cargo run --example motor`. It starts a server of its own.

mod control;
#[path = "../common/private_server.rs"]
mod private_server;

use control::{Cut, LOADS_NM, Layers, SETPOINT_RAD_S};
use neurond::client::BoxError;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (server, client) = private_server::start().await?;

    println!(
        "The largest error from {SETPOINT_RAD_S} rad/s once settled, at loads of {LOADS_NM:?} N m:\n"
    );
    for (title, layers, cut) in [
        ("one layer", Layers::One, None),
        ("one layer, speed feedback cut", Layers::One, Some(Cut::Speed)),
        ("two layers", Layers::Two, None),
        ("two layers, speed feedback cut", Layers::Two, Some(Cut::Speed)),
        ("two layers, current feedback cut", Layers::Two, Some(Cut::Current)),
    ] {
        let trial = control::trial(&client, layers, cut).await?;
        let errors = trial.settled_errors.map(|error| format!("{:6.1}%", 100.0 * error)).concat();
        println!("{title:33}{errors}   peak current {:4.1} A", trial.peak_current_a);
    }
    server.shut_down().await;
    Ok(())
}
