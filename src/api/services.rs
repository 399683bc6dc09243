//! The public services. They only translate: every check and decision is the coordinator's.

use std::sync::mpsc;

use tokio_stream::{Stream, StreamExt};
use tonic::codegen::BoxStream;
use tonic::{Request, Response, Status, Streaming};

use super::intake::Receipt;
use super::trace::identify;
use crate::coordinator::{Coordinator, join_samples, logged_id, request_id};
use crate::proto::v1::cluster_service_server::ClusterService;
use crate::proto::v1::network_service_server::NetworkService;
use crate::proto::v1::neuron_service_server::NeuronService;
use crate::proto::v1::{self as pb, command, command_result};
use crate::{error, plan};

type Answer<T> = Result<Response<T>, Status>;

pub struct Api(pub Coordinator);

/// Implements a service. Each call listed as `method: Variant(Request) -> Reply` is executed as
/// that variant of a Command; the service's other calls follow the list.
macro_rules! service {
    ($service:ident [$($method:ident: $variant:ident($request:ident) -> $reply:ident,)*] $($others:tt)*) => {
        #[tonic::async_trait]
        impl $service for Api {
            $(async fn $method(&self, request: Request<pb::$request>) -> Answer<pb::$reply> {
                let kind = command::Kind::$variant(request.into_inner());
                let id = logged_id(request_id(&kind));
                identify(id, match self.0.execute(pb::Command { kind: Some(kind) }).await {
                    Ok(command_result::Kind::$variant(reply)) => Ok(Response::new(reply)),
                    Ok(_) => Err(Status::internal("a command got the reply of another kind")),
                    Err(error) => Err(error.into()),
                })
            })*
            $($others)*
        }
    };
}

service! {
    NeuronService [
        spawn: Spawn(SpawnRequest) -> SpawnResponse,
        connect: Connect(ConnectRequest) -> ConnectResponse,
        stimulate: Stimulate(StimulateRequest) -> StimulateResponse,
        pass: PassValues(PassRequest) -> PassResponse,
        terminate: Terminate(TerminateRequest) -> TerminateResponse,
        disconnect: Disconnect(DisconnectRequest) -> DisconnectResponse,
        update: Update(UpdateRequest) -> UpdateResponse,
        reward: Reward(RewardRequest) -> RewardResponse,
        read: Read(ReadRequest) -> ReadResponse,
    ]

    async fn list_neurons(
        &self,
        request: Request<pb::ListNeuronsRequest>,
    ) -> Answer<pb::ListNeuronsResponse> {
        Ok(Response::new(self.0.list_neurons(request.into_inner()).await?))
    }

    async fn list_synapses(
        &self,
        request: Request<pb::ListSynapsesRequest>,
    ) -> Answer<pb::ListSynapsesResponse> {
        Ok(Response::new(self.0.list_synapses(request.into_inner()).await?))
    }

    async fn list_models(
        &self,
        _: Request<pb::ListModelsRequest>,
    ) -> Answer<pb::ListModelsResponse> {
        Ok(Response::new(plan::models()))
    }
}

service! {
    NetworkService [
        create_network: CreateNetwork(CreateNetworkRequest) -> Network,
        get_network: GetNetwork(GetNetworkRequest) -> Network,
        delete_network: DeleteNetwork(DeleteNetworkRequest) -> DeleteNetworkResponse,
        fork_network: ForkNetwork(ForkNetworkRequest) -> Network,
        apply: Apply(ApplyRequest) -> ApplyResponse,
        start: Start(StartRequest) -> StartResponse,
        stop: Stop(StopRequest) -> StopResponse,
        reset: Reset(ResetRequest) -> ResetResponse,
        checkpoint: Checkpoint(CheckpointRequest) -> CheckpointResponse,
        restore: Restore(RestoreRequest) -> RestoreResponse,
        delete_checkpoint: DeleteCheckpoint(DeleteCheckpointRequest) -> DeleteCheckpointResponse,
    ]

    type RunStream = BoxStream<pb::RunResponse>;
    type WatchStream = BoxStream<pb::WatchResponse>;
    type TrainStream = BoxStream<pb::TrainResponse>;
    type TrainStreamedStream = BoxStream<pb::TrainResponse>;
    type SessionStream = BoxStream<pb::CommandResult>;
    type SaveNetworkStream = BoxStream<pb::SaveNetworkResponse>;
    type ExportNetworkStream = BoxStream<pb::ExportNetworkResponse>;

    async fn list_networks(
        &self,
        request: Request<pb::ListNetworksRequest>,
    ) -> Answer<pb::ListNetworksResponse> {
        Ok(Response::new(self.0.list_networks(request.into_inner()).await?))
    }

    async fn run(&self, request: Request<pb::RunRequest>) -> Answer<Self::RunStream> {
        let id = logged_id(&request.get_ref().request_id);
        identify(id, self.0.run(request.into_inner()).await.map(streamed).map_err(Into::into))
    }

    async fn train(&self, request: Request<pb::TrainRequest>) -> Answer<Self::TrainStream> {
        let share = request.extensions().get().and_then(Receipt::take);
        let id = logged_id(&request.get_ref().request_id);
        let messages = self.0.train(request.into_inner()).await.map_err(Into::into);
        // The samples keep their share of the memory for requests until training ends.
        let hold = move |message| {
            let _held = &share;
            message
        };
        identify(id, messages.map(|messages| streamed(messages.map(hold))))
    }

    async fn train_streamed(
        &self,
        request: Request<Streaming<pb::TrainRequest>>,
    ) -> Answer<Self::TrainStreamedStream> {
        let mut failure = None;
        let whole = join_samples(noting(request.into_inner(), &mut failure)).await;
        let whole = failure.map_or_else(|| Ok(whole?), Err)?;
        let id = logged_id(&whole.request_id);
        identify(id, self.0.train(whole).await.map(streamed).map_err(Into::into))
    }

    async fn watch(&self, request: Request<pb::WatchRequest>) -> Answer<Self::WatchStream> {
        Ok(streamed(self.0.watch(request.into_inner()).await?))
    }

    async fn session(
        &self,
        request: Request<Streaming<pb::Command>>,
    ) -> Answer<Self::SessionStream> {
        let receipt = request.extensions().get().cloned().unwrap_or_default();
        Ok(Response::new(session(self.0.clone(), request.into_inner(), receipt)))
    }

    async fn list_checkpoints(
        &self,
        request: Request<pb::ListCheckpointsRequest>,
    ) -> Answer<pb::ListCheckpointsResponse> {
        Ok(Response::new(self.0.list_checkpoints(request.into_inner()).await?))
    }

    async fn save_network(
        &self,
        request: Request<pb::SaveNetworkRequest>,
    ) -> Answer<Self::SaveNetworkStream> {
        Ok(streamed(self.0.save_network(request.into_inner()).await?))
    }

    async fn export_network(
        &self,
        request: Request<pb::ExportNetworkRequest>,
    ) -> Answer<Self::ExportNetworkStream> {
        Ok(streamed(self.0.export_network(request.into_inner()).await?))
    }

    async fn load_network(
        &self,
        request: Request<Streaming<pb::LoadNetworkRequest>>,
    ) -> Answer<pb::Network> {
        let (mut failure, mut id) = (None, None);
        let messages = noting(request.into_inner(), &mut failure).map(|message| {
            if let (Ok(message), None) = (&message, &id) {
                id = Some(logged_id(&message.request_id));
            }
            message
        });
        let loaded = self.0.load_network(messages).await;
        let id = id.flatten();
        if let (Some(id), Ok(network)) = (&id, &loaded) {
            self.0.log_request(id, &network.network, network.nodes.clone());
        }
        identify(id, failure.map_or_else(|| Ok(Response::new(loaded?)), Err))
    }
}

#[tonic::async_trait]
impl ClusterService for Api {
    async fn list_nodes(&self, _: Request<pb::ListNodesRequest>) -> Answer<pb::ListNodesResponse> {
        Ok(Response::new(pb::ListNodesResponse { nodes: self.0.survey_nodes().await }))
    }

    async fn drain_node(
        &self,
        request: Request<pb::DrainNodeRequest>,
    ) -> Answer<pb::DrainNodeResponse> {
        Ok(Response::new(self.0.drain_node(request.into_inner()).await?))
    }
}

/// A message that cannot be read ends a call, and its own status, noted in `failure`, is the answer.
fn noting<T>(
    messages: Streaming<T>,
    failure: &mut Option<Status>,
) -> impl Stream<Item = error::Result<T>> {
    messages.map(|read| {
        read.map_err(|status| error::Error::invalid("", failure.insert(status).message()))
    })
}

fn streamed<T>(
    items: impl Stream<Item = error::Result<T>> + Send + 'static,
) -> Response<BoxStream<T>> {
    Response::new(Box::pin(items.map(|item| item.map_err(Status::from))))
}

/// A command that cannot be read (too large, or no protobuf) ends the stream with its status,
/// once the commands before it are answered. So does a shutdown; any other error is an answer.
fn session(
    coordinator: Coordinator,
    commands: Streaming<pb::Command>,
    receipt: Receipt,
) -> BoxStream<pb::CommandResult> {
    let (note_failure, failure) = mpsc::sync_channel(1);
    let commands =
        commands.map_while(move |read| read.map_err(|status| note_failure.try_send(status)).ok());
    // Each command keeps its share of the memory for requests until it is answered.
    let (hold, held) = mpsc::channel();
    let commands = commands.map(move |command| {
        hold.send(receipt.take()).ok();
        command
    });
    let answers = coordinator.session(commands.fuse()).map(move |answer| {
        drop(held.try_recv());
        answer
    });
    let result = |kind| pb::CommandResult { kind: Some(kind) };
    let answers = answers.map(move |answer| match answer {
        Err(error) if coordinator.is_shut_down() => Err(error.into()),
        Err(error) => Ok(result(command_result::Kind::Error(error.into()))),
        Ok(reply) => Ok(result(reply)),
    });
    let ending = std::iter::from_fn(move || failure.try_recv().ok().map(Err));
    Box::pin(answers.chain(tokio_stream::iter(ending)))
}
