//! `neurond watch`: follows a network without moving its clock.

mod gauge;
mod monitor;
mod view;

use monitor::Monitor;
use tokio::time::Instant;
use view::View;

use super::{
    Result,
    args::{self, Common},
    interruption,
};

pub async fn watch(args: &args::Watch, common: &Common) -> Result<()> {
    // Ctrl-C is the usual end of a watch, and no failure.
    interruption().run_until_cancelled(follow(args, common)).await.unwrap_or(Ok(()))
}

async fn follow(args: &args::Watch, common: &Common) -> Result<()> {
    let remote = args.subject.connect(common).await?;
    let mut monitor = Monitor::start(&remote, &args.subject.network, &args.selectors).await?;
    let view = View::new(args.json)?;
    for _ in 0..args.updates.unwrap_or(u64::MAX) {
        monitor.listen_until(Instant::now() + args.interval).await;
        if !view.show(&monitor.update().await?)? {
            break;
        }
    }
    Ok(())
}
