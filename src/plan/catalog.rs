//! ListModels.

use crate::model::{self, Model, Variable};
use crate::proto::v1 as pb;

/// Describes every model.
pub fn models() -> pb::ListModelsResponse {
    pb::ListModelsResponse { models: model::all().iter().map(|model| describe(model)).collect() }
}

fn describe(model: &Model) -> pb::Model {
    pb::Model {
        name: model.name.to_owned(),
        description: model.description.to_owned(),
        spiking: model.is_spiking(),
        parameters: model.variables.iter().map(parameter).collect(),
        weight_unit: model.weight_unit.to_owned(),
    }
}

fn parameter(variable: &Variable) -> pb::Parameter {
    pb::Parameter {
        name: variable.name.to_owned(),
        unit: variable.unit.to_owned(),
        default_value: Some(variable.default),
        min: Some(variable.min),
        max: Some(variable.max),
        min_exclusive: variable.min_exclusive,
        state: variable.state,
        description: variable.description.to_owned(),
    }
}
