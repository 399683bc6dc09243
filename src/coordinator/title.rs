//! What names a checkpoint, wherever it is kept.

use super::request;
use crate::error::{Error, Kind, Result};
use crate::plan;

/// A network's name and a checkpoint's.
pub type Title = (String, String);

pub fn name_is_taken((network, name): &Title) -> Error {
    let message = format!(
        "network {network:?} has a checkpoint {name:?}; set `overwrite`, or choose another name"
    );
    Error::new(Kind::AlreadyExists, "name", message)
}

pub fn title((network_field, network): (&str, &str), (field, name): (&str, &str)) -> Result<Title> {
    plan::check_name(network_field, network)?;
    plan::check_name(field, name)?;
    if name.is_empty() {
        return Err(Error::invalid(field, "give the checkpoint's name"));
    }
    Ok((request::or_default(network).into(), name.into()))
}
