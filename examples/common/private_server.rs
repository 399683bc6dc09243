//! A server inside the example's own process.

use neurond::{
    client::{BoxError, Client},
    server::{self, NodeOptions, Options, Server},
};

/// It stores nothing, and its token keeps the machine's other users out.
pub async fn start() -> Result<(Server, Client), BoxError> {
    let token = uuid::Uuid::new_v4().to_string();
    let options = Options { token: Some(token.clone()), ..Options::new("127.0.0.1:0".parse()?) };
    let server = server::serve(options, NodeOptions { name: None, threads: 1 }).await?;
    let client = Client::connect(&server.address().to_string(), Some(&token)).await?;
    Ok((server, client))
}
