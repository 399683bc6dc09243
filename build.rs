//! Compiles the protocol files with protox, so that no `protoc` is needed, and lists the live
//! page's files.

use std::{
    env,
    error::Error,
    fs,
    path::{Path, PathBuf},
};

use prost::Message;

const PUBLIC: [&str; 4] = [
    "neurond/v1/neuron.proto",
    "neurond/v1/training.proto",
    "neurond/v1/network.proto",
    "neurond/v1/cluster.proto",
];
const LINK: [&str; 1] = ["neurond/link/v1/link.proto"];
const ASSETS: &str = "src/view/assets";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=proto");
    let public = protox::compile(PUBLIC, ["proto"])?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptor.bin"), public.encode_to_vec())?;
    for files in [public, protox::compile(LINK, ["proto"])?] {
        let mut config = tonic_prost_build::Config::new();
        config.prost_path("crate::proto::packed");
        tonic_prost_build::configure()
            // The generated `Client::connect` would collide with the Connect call.
            .build_transport(false)
            .btree_map(".")
            .bytes(".neurond.link")
            .compile_fds_with_config(files, config)?;
    }
    list_assets(&out.join("assets.rs"))
}

fn list_assets(list: &Path) -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed={ASSETS}");
    let names = fs::read_dir(ASSETS)?.map(|entry| Ok(entry?.file_name().display().to_string()));
    let mut names = names.collect::<std::io::Result<Vec<_>>>()?;
    names.sort();
    let entry = |name| {
        let path = format!("/{ASSETS}/{name}");
        format!(r#"({name:?}, include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), {path:?}))),"#)
    };
    Ok(fs::write(list, format!("[{}]", names.iter().map(entry).collect::<String>()))?)
}
