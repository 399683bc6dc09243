//! The gRPC edge: services over a [`Coordinator`], and the layers around them.

mod auth;
mod calls;
mod drain;
mod forward;
mod health;
mod intake;
mod link;
mod services;
pub mod status;
mod trace;
mod web;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use prometheus::HistogramVec;
use tokio_util::sync::CancellationToken;
use tonic::body::Body;
use tonic::service::Routes;
use tower::{Service, ServiceBuilder};

pub use health::Health;
pub use intake::{DEFAULT_MAX_CALLS, Intake, Limits};

use crate::client::Remote;
use crate::coordinator::Coordinator;
use crate::link::wire::MAX_BATCH_BYTES;
use crate::plan::limits::MAX_MESSAGE_BYTES;
use crate::proto::link::link_service_server::LinkServiceServer;
use crate::proto::v1::cluster_service_server::{self, ClusterServiceServer};
use crate::proto::v1::network_service_server::{self, NetworkServiceServer};
use crate::proto::v1::neuron_service_server::{self, NeuronServiceServer};
use crate::token::Tokens;

type Request = http::Request<Body>;
type Response = http::Response<Body>;

/// A request that needs no token holds little more than a name.
const MAX_OPEN_MESSAGE_BYTES: usize = 4 << 10;

const METRICS_PATH: &str = "/metrics";

const PUBLIC_SERVICES: [&str; 3] = [
    neuron_service_server::SERVICE_NAME,
    network_service_server::SERVICE_NAME,
    cluster_service_server::SERVICE_NAME,
];

/// What a coordinator serves: the public API, and the link that nodes join.
pub fn coordinator_routes(
    coordinator: &Coordinator,
    health: &Health,
    node_timeout: Duration,
) -> Routes {
    let api = || services::Api(coordinator.clone());
    let link =
        LinkServiceServer::new(link::Link { coordinator: coordinator.clone(), node_timeout });
    let observed = coordinator.clone();
    let scrape = move |_| {
        let coordinator = observed.clone();
        async move {
            let text = coordinator.metrics().await;
            Ok(web::reply(http::StatusCode::OK, prometheus::TEXT_FORMAT, text))
        }
    };
    let router = open_routes(health).into_axum_router();
    Routes::from(router.route_service(METRICS_PATH, tower::service_fn(scrape)))
        .add_service(NeuronServiceServer::new(api()).max_decoding_message_size(MAX_MESSAGE_BYTES))
        .add_service(NetworkServiceServer::new(api()).max_decoding_message_size(MAX_MESSAGE_BYTES))
        .add_service(ClusterServiceServer::new(api()))
        .add_service(link.max_decoding_message_size(MAX_BATCH_BYTES))
}

/// What a node serves: the public API, by way of its coordinator.
pub fn node_routes(coordinator: &Remote, health: &Health) -> Routes {
    let forward = forward::Forward::new(coordinator);
    let mut router = open_routes(health).into_axum_router();
    let calls = PUBLIC_SERVICES.map(|service| format!("/{service}/{{call}}"));
    for path in calls.iter().map(String::as_str).chain([METRICS_PATH]) {
        let forward = forward.clone();
        let relay = move |request: http::Request<_>| forward.clone().relay(request.map(Body::new));
        router = router.route_service(path, tower::service_fn(relay));
    }
    router.into()
}

/// Puts the layers around `routes`. Cancelling `cut_off` ends all open calls as UNAVAILABLE.
pub fn layered(
    routes: Routes,
    tokens: Option<Tokens>,
    intake: Intake,
    call_times: Option<HistogramVec>,
    cut_off: CancellationToken,
) -> impl Service<Request, Response = Response, Error = Infallible, Future: Send> + Clone + Send {
    let (intake, has_token) = (Arc::new(intake), tokens.is_some());
    ServiceBuilder::new()
        .layer_fn(move |inner| web::Web { inner, has_token })
        .layer_fn(move |inner| trace::Trace { inner, call_times: call_times.clone() })
        .layer_fn(move |inner| auth::Auth { inner, tokens: tokens.clone() })
        .layer_fn(move |inner| intake::Metered { inner, intake: intake.clone() })
        .layer_fn(move |inner| drain::Drain { inner, cut_off: cut_off.clone() })
        .service(routes.prepare())
}

/// Health and reflection, which need no token.
fn open_routes(health: &Health) -> Routes {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(crate::proto::DESCRIPTOR)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            // So that a client with no proto file can read an error's details.
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
    };
    let v1 = reflection().build_v1().expect("the built-in descriptors are valid");
    let v1alpha = reflection().build_v1alpha().expect("the built-in descriptors are valid");
    Routes::new(health.service().max_decoding_message_size(MAX_OPEN_MESSAGE_BYTES))
        .add_service(v1.max_decoding_message_size(MAX_OPEN_MESSAGE_BYTES))
        .add_service(v1alpha.max_decoding_message_size(MAX_OPEN_MESSAGE_BYTES))
}
