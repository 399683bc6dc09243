//! A blocking gRPC client that takes and gives JSON. It keeps a default client's 4 MiB limit.

use std::sync::LazyLock;

use bytes::{Buf, BufMut, Bytes};
use prost::Message;
use prost_reflect::{
    DescriptorPool, DynamicMessage, MessageDescriptor, MethodDescriptor, SerializeOptions,
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio_stream::Stream;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status, Streaming};

use super::{PATIENCE, outputs};

static SCHEMA: LazyLock<DescriptorPool> =
    LazyLock::new(|| DescriptorPool::decode(neurond::proto::DESCRIPTOR).unwrap());

/// The runtime that all tests share.
pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    &RUNTIME
}

/// Runs a future, which must not hang.
#[track_caller]
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    runtime().block_on(async { tokio::time::timeout(PATIENCE, future).await }).expect("a call hung")
}

fn message_named(name: &str) -> MessageDescriptor {
    SCHEMA.get_message_by_name(&format!("neurond.v1.{name}")).expect(name)
}

fn method_named(name: &str) -> MethodDescriptor {
    let named =
        |service: prost_reflect::ServiceDescriptor| service.methods().find(|m| m.name() == name);
    SCHEMA.services().find_map(named).expect(name)
}

#[track_caller]
fn encode(schema: MessageDescriptor, json: &Value) -> Bytes {
    match DynamicMessage::deserialize(schema, json) {
        Ok(message) => message.encode_to_vec().into(),
        Err(error) => panic!("{json}: {error}"),
    }
}

fn decode(schema: MessageDescriptor, bytes: Bytes) -> Value {
    let options = SerializeOptions::new()
        .use_proto_field_name(true)
        .skip_default_fields(false)
        .stringify_64_bit_integers(false);
    let message = DynamicMessage::decode(schema, bytes).unwrap();
    message.serialize_with_options(serde_json::value::Serializer, &options).unwrap()
}

/// The generated type of the message called `name`, from its JSON form.
pub fn from_json<M: Message + Default>(name: &str, json: &Value) -> M {
    M::decode(encode(message_named(name), json)).unwrap()
}

/// A connection. Replies have proto field names, and every field that has no presence.
#[derive(Clone)]
pub struct Api {
    pub channel: Channel,
    network: Option<String>,
    token: Option<String>,
}

impl Api {
    pub fn new(address: &str) -> Self {
        let _context = runtime().enter();
        let channel = Endpoint::from_shared(format!("http://{address}")).unwrap().connect_lazy();
        Self { channel, network: None, token: None }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: Some(token.to_owned()), ..self.clone() }
    }

    /// A client whose requests name `network` unless they name another.
    pub fn on(&self, network: &str) -> Self {
        Self { network: Some(network.to_owned()), ..self.clone() }
    }

    /// Makes a network that is spread over all nodes, and gives a client [`Self::on`] it.
    #[track_caller]
    pub fn spread(&self, network: &str) -> Self {
        let api = self.on(network);
        api.call("CreateNetwork", json!({"placement": "PLACEMENT_SPREAD"}));
        api
    }

    /// Makes a call that must succeed, and gives its last reply.
    #[track_caller]
    pub fn call(&self, method: &str, request: Value) -> Value {
        self.collect(method, request).pop().expect("a reply")
    }

    /// Makes a call that must succeed, and gives all its replies.
    #[track_caller]
    pub fn collect(&self, method: &str, request: Value) -> Vec<Value> {
        match self.stream(method, request.clone()).and_then(Iterator::collect) {
            Ok(replies) => replies,
            Err(status) => {
                panic!("{method} {request:.500}: {status}", request = request.to_string())
            }
        }
    }

    #[track_caller]
    pub fn try_call(&self, method: &str, request: Value) -> Result<Value, Status> {
        self.stream(method, request)?.last().expect("a reply")
    }

    /// Makes a call that must fail with `code` and a message that has all the `words`.
    #[track_caller]
    pub fn refused(&self, method: &str, request: Value, code: Code, words: &[&str]) -> Status {
        let shown = format!("{method} {:.500}", request.to_string());
        let Err(status) = self.try_call(method, request) else { panic!("{shown} was accepted") };
        let message = status.message();
        assert_eq!(status.code(), code, "{shown}: {message}");
        for word in words {
            assert!(message.contains(word), "{shown}: no {word:?} in {message:?}");
        }
        status
    }

    /// Sends an array of commands as one Apply, and gives their results.
    #[track_caller]
    pub fn apply(&self, commands: Value) -> Value {
        self.call("Apply", json!({"commands": commands}))["results"].take()
    }

    /// One variable of the neurons of one selector.
    #[track_caller]
    pub fn read(&self, neurons: &str, variable: &str) -> Vec<f32> {
        outputs(&self.call("Read", json!({"neurons": [neurons], "variable": variable})))
    }

    #[track_caller]
    pub fn time_ms(&self) -> f64 {
        self.call("GetNetwork", json!({}))["time_ms"].as_f64().unwrap()
    }

    #[track_caller]
    pub fn synapses(&self) -> Vec<Value> {
        self.list("ListSynapses", "synapses", json!({"page_size": 20_000}))
    }

    pub fn node_names(&self) -> Vec<String> {
        let reply = self.call("ListNodes", json!({}));
        let nodes = reply["nodes"].as_array().unwrap();
        nodes.iter().map(|node| node["name"].as_str().unwrap().to_owned()).collect()
    }

    /// The `field` entries of all pages of a listing.
    #[track_caller]
    pub fn list(&self, method: &str, field: &str, mut request: Value) -> Vec<Value> {
        let mut entries = Vec::new();
        loop {
            let mut page = self.call(method, request.clone());
            entries.append(page[field].as_array_mut().unwrap());
            if page["next_page_token"] == "" {
                return entries;
            }
            request["page_token"] = page["next_page_token"].take();
        }
    }

    /// Begins any call with one request. Dropping the replies cancels it.
    #[track_caller]
    pub fn stream(&self, method: &str, mut request: Value) -> Result<Replies, Status> {
        let method = method_named(method);
        if let Some(network) = &self.network
            && method.input().get_field_by_name("network").is_some()
        {
            request.as_object_mut().unwrap().entry("network").or_insert(json!(network));
        }
        self.open(&method, tokio_stream::once(encode(method.input(), &request)))
    }

    /// Makes a call that takes several requests. They name their own network.
    #[track_caller]
    pub fn upload(&self, method: &str, requests: &[Value]) -> Result<Vec<Value>, Status> {
        let method = method_named(method);
        let requests = Vec::from_iter(requests.iter().map(|it| encode(method.input(), it)));
        self.open(&method, tokio_stream::iter(requests))?.collect()
    }

    pub fn session(&self) -> Session {
        let (commands, queue) = mpsc::unbounded_channel();
        let replies = self.open(&method_named("Session"), UnboundedReceiverStream::new(queue));
        Session { commands, replies: replies.unwrap() }
    }

    #[track_caller]
    fn open(
        &self,
        method: &MethodDescriptor,
        requests: impl Stream<Item = Bytes> + Send + 'static,
    ) -> Result<Replies, Status> {
        let mut request = Request::new(requests);
        if let Some(token) = &self.token {
            let header = format!("Bearer {token}").parse().unwrap();
            request.metadata_mut().insert("authorization", header);
        }
        let path = format!("/{}/{}", method.parent_service().full_name(), method.name());
        let mut grpc = tonic::client::Grpc::new(self.channel.clone());
        let response = block_on(async {
            grpc.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
            grpc.streaming(request, path.parse().unwrap(), Unparsed).await
        })?;
        Ok(Replies { stream: response.into_inner(), schema: method.output() })
    }
}

/// The replies of one call. They are read from the connection only as they are asked for.
pub struct Replies {
    stream: Streaming<Bytes>,
    schema: MessageDescriptor,
}

impl Iterator for Replies {
    type Item = Result<Value, Status>;

    fn next(&mut self) -> Option<Self::Item> {
        let reply = block_on(self.stream.message()).transpose()?;
        Some(reply.map(|bytes| decode(self.schema.clone(), bytes)))
    }
}

/// An open Session. Its commands name their own networks.
pub struct Session {
    commands: mpsc::UnboundedSender<Bytes>,
    pub replies: Replies,
}

impl Session {
    #[track_caller]
    pub fn send(&self, command: &Value) {
        self.commands.send(encode(message_named("Command"), command)).unwrap();
    }

    #[track_caller]
    pub fn receive(&mut self) -> Value {
        self.replies.next().expect("the session is open").unwrap()
    }

    #[track_caller]
    pub fn ask(&mut self, command: &Value) -> Value {
        self.send(command);
        self.receive()
    }
}

/// A codec for messages that are already bytes.
struct Unparsed;

impl Codec for Unparsed {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Unparsed {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, item: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put(item);
        Ok(())
    }
}

impl Decoder for Unparsed {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
