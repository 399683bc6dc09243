//! TLS and the two tokens.

use std::process::Command;

use prost_reflect::DescriptorPool;
use serde_json::json;
use tonic::{Code, Request};

use crate::cli::{Folder, fails, succeeds};
use crate::harness::{Process, neurond, runtime, wait_until};

const FULL: &str = "secret-that-may-write";
const READ: &str = "secret-that-may-read";
const SERVE: [&str; 5] = ["serve", "--listen", "127.0.0.1:0", "--threads", "1"];

/// The paths of a new self-signed certificate for `subject`, and of its key.
fn certificate(folder: &Folder, name: &str, subject: &str) -> [String; 2] {
    let paths = ["crt", "key"].map(|extension| folder.path(&format!("{name}.{extension}")));
    let mut openssl = Command::new("openssl");
    openssl.args("req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=neurond".split(' '));
    openssl.args(["-addext", "basicConstraints=critical,CA:FALSE"]);
    openssl.args(["-addext", &format!("subjectAltName={subject}")]);
    succeeds(openssl.args(["-out", &paths[0], "-keyout", &paths[1]]));
    paths
}

fn guarded(arguments: &[&str]) -> Command {
    let mut command = neurond(arguments);
    command.env("NEUROND_TOKEN", FULL).env("NEUROND_READ_TOKEN", READ);
    command
}

#[test]
fn a_cluster_speaks_tls_to_clients_and_between_its_processes() {
    let folder = Folder::new();
    let [cert, key] = certificate(&folder, "ours", "IP:127.0.0.1");
    let tls = [("NEUROND_TLS_CERT", &cert), ("NEUROND_TLS_KEY", &key), ("NEUROND_TLS_CA", &cert)];
    let coordinator = Process::start(guarded(&["coordinator", "--listen=127.0.0.1:0"]).envs(tls));
    let url = format!("https://{}", coordinator.address);
    let node = Process::start(guarded(&["node", "--coordinator", &url, "--threads=1"]).envs(tls));
    wait_until("the node is healthy", || {
        let health = neurond(&["health", "--server", &node.address, "--tls-ca", &cert]).output();
        health.unwrap().status.success()
    });
    let xor = ["run", "examples/xor.yaml"];
    let (relayed, _) = succeeds(guarded(&xor).args(["--server", &node.address]).envs(tls));
    assert!(relayed.contains("0.3 ms  y: 1"), "{relayed}");
    // A temporary cluster takes no notice of the settings for the user's own.
    succeeds(guarded(&xor).arg("--nodes=2").envs(tls));

    let ps = || guarded(&["ps", "--server", &url]);
    assert!(succeeds(ps().env("SSL_CERT_FILE", &cert)).0.contains("xor"), "as a system's root");
    let [other, _] = certificate(&folder, "other", "IP:127.0.0.1");
    fails(ps().env("SSL_CERT_FILE", &other), &["certificate", "--tls-ca"]);
    fails(ps().env("SSL_CERT_FILE", &cert).args(["--tls-ca", &other]), &["certificate"]);
    fails(ps().args(["--tls-ca", &cert, "--tls-name=elsewhere"]), &["elsewhere", "--tls-name"]);
    fails(&mut guarded(&["ps", "--server", &coordinator.address]), &["https://"]);
}

#[test]
fn a_certificate_may_bear_another_name_than_the_address() {
    let folder = Folder::new();
    let [cert, key] = certificate(&folder, "hub", "DNS:hub.example");
    let server = Process::start(neurond(&SERVE).args(["--tls-cert", &cert, "--tls-key", &key]));
    let health = || neurond(&["health", "--server", &server.address, "--tls-ca", &cert]);
    fails(&mut health(), &["--tls-name"]);
    succeeds(health().arg("--tls-name=hub.example"));
}

#[test]
fn mistaken_settings_are_refused_with_their_cure() {
    let folder = Folder::new();
    let [[cert, key], [_, other_key]] = ["a", "b"].map(|it| certificate(&folder, it, "DNS:hub"));
    for (cert, key, words) in [
        (&key, &cert, ["--tls-cert", "no certificate"]),
        (&cert, &cert, ["--tls-key", "no private key"]),
        (&cert, &other_key, ["--tls-key", "its own key"]),
        (&cert, &folder.path("absent"), ["--tls-key", "absent"]),
    ] {
        fails(neurond(&SERVE).args(["--tls-cert", cert, "--tls-key", key]), &words);
    }
    fails(guarded(&SERVE).env_remove("NEUROND_TOKEN"), &["set NEUROND_TOKEN too"]);
    fails(guarded(&SERVE).env("NEUROND_READ_TOKEN", FULL), &["a secret of its own"]);

    let plain = Process::start(&mut neurond(&SERVE));
    let ps = |url: &str| neurond(&["ps", "--server", url, "--tls-ca", &cert]);
    fails(&mut ps(&plain.url()), &["not encrypted"]);
    fails(&mut ps(&plain.address), &["--tls-cert"]);
}

/// The status with which a call that has the read token and an empty request begins.
fn opening_status(address: &str, path: &str) -> Code {
    runtime().block_on(async {
        let client = neurond::client::Client::connect(address, Some(READ)).await.unwrap();
        let mut grpc = tonic::client::Grpc::new(client);
        grpc.ready().await.unwrap();
        let codec = tonic_prost::ProstCodec::<(), ()>::default();
        let reply = grpc.server_streaming(Request::new(()), path.parse().unwrap(), codec).await;
        reply.map_or_else(|status| status.code(), |_| Code::Ok)
    })
}

#[test]
fn the_read_token_admits_only_the_calls_that_change_nothing() {
    let server = Process::start(guarded(&SERVE).arg("--log-level=trace"));
    let join = ["node", "--coordinator", &server.address, "--threads=1", "--log-level=trace"];
    let node = Process::start(&mut guarded(&join));
    server.api().with_token(FULL).call("Spawn", json!({"name": "n"}));
    let schema = DescriptorPool::decode(neurond::proto::DESCRIPTOR).unwrap();
    for process in [&server, &node] {
        let mut admitted = Vec::new();
        for service in schema.services() {
            for method in service.methods() {
                let path = format!("/{}/{}", service.full_name(), method.name());
                let status = opening_status(&process.address, &path);
                assert_ne!(status, Code::Unauthenticated, "{path}");
                admitted
                    .extend((status != Code::PermissionDenied).then(|| method.name().to_owned()));
            }
        }
        admitted.sort();
        assert_eq!(
            admitted.join(" "),
            "ExportNetwork GetNetwork ListCheckpoints ListModels ListNetworks ListNeurons \
             ListNodes ListSynapses Read SaveNetwork Watch"
        );
        assert_eq!(process.api().with_token(READ).call("GetNetwork", json!({}))["neurons"], 1);
        let stranger = process.api().with_token("secret-that-may-not");
        stranger.refused("GetNetwork", json!({}), Code::Unauthenticated, &["wrong"]);
    }

    let reader = Process::start(neurond(&join).arg("--name=reader").env("NEUROND_TOKEN", READ));
    wait_until("its link is refused", || reader.log().concat().contains("may only read"));
    let nodes = server.api().with_token(READ).call("ListNodes", json!({}));
    assert!(!nodes.to_string().contains("reader"), "{nodes}");
    for process in [server, node, reader] {
        assert!(!process.log().concat().contains("secret-that"));
    }
}
