//! The kinds of call that the layers tell apart.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    /// Health and reflection, which need no token.
    Open,
    /// A node's link.
    Link,
    /// Changes nothing, and has one reply.
    Query,
    /// Changes nothing, and has a stream of replies.
    Subscription,
    /// Stops work or gives memory back, so it is served when memory is short.
    Relief,
    /// Anything else. So a new call needs the full token until it is listed here.
    Change,
}

impl Call {
    /// The kind of the call with this HTTP path.
    pub fn at(path: &str) -> Self {
        let (service, method) = path.rsplit_once('/').unwrap_or_default();
        match (service, method) {
            (
                "/grpc.health.v1.Health"
                | "/grpc.reflection.v1.ServerReflection"
                | "/grpc.reflection.v1alpha.ServerReflection",
                _,
            ) => Self::Open,
            ("/neurond.link.v1.LinkService", _) => Self::Link,
            (
                "/neurond.v1.NeuronService",
                "Read" | "ListNeurons" | "ListSynapses" | "ListModels",
            )
            | ("/neurond.v1.NetworkService", "GetNetwork" | "ListNetworks" | "ListCheckpoints")
            | ("/neurond.v1.ClusterService", "ListNodes")
            | ("", "metrics") => Self::Query,
            ("/neurond.v1.NetworkService", "Watch" | "SaveNetwork" | "ExportNetwork") => {
                Self::Subscription
            }
            ("/neurond.v1.NeuronService", "Terminate")
            | ("/neurond.v1.NetworkService", "Stop" | "DeleteNetwork" | "DeleteCheckpoint")
            | ("/neurond.v1.ClusterService", "DrainNode") => Self::Relief,
            _ => Self::Change,
        }
    }

    pub fn changes_nothing(self) -> bool {
        matches!(self, Self::Open | Self::Query | Self::Subscription)
    }
}
