//! The entries of a model's table.

/// A parameter or state variable. No value in its range makes a model panic or hang.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub name: &'static str,
    pub unit: &'static str,
    pub description: &'static str,
    pub default: f64,
    pub min: f64,
    pub max: f64,
    pub min_exclusive: bool,
    /// Whether it takes only whole numbers, as a flag does.
    pub whole: bool,
    /// Whether the model changes it as time passes.
    pub state: bool,
}

type Text = &'static str;

/// Far beyond real use, and far enough below the end of `f32` that sums and differences fit.
pub(super) const LIMIT: f64 = 1e30;

impl Variable {
    /// A parameter of either sign.
    pub(super) const fn new(name: Text, unit: Text, default: f64, description: Text) -> Self {
        Self {
            name,
            unit,
            description,
            default,
            min: -LIMIT,
            max: LIMIT,
            min_exclusive: false,
            whole: false,
            state: false,
        }
    }

    pub(super) const fn time_constant(name: Text, default: f64, description: Text) -> Self {
        Self { min: 0.0, min_exclusive: true, ..Self::new(name, "ms", default, description) }
    }

    pub(super) const fn flag(name: Text, default: bool, description: Text) -> Self {
        let default = if default { 1.0 } else { 0.0 };
        Self { whole: true, ..Self::new(name, "", default, description).within(0.0, 1.0) }
    }

    pub(super) const fn within(self, min: f64, max: f64) -> Self {
        Self { min, max, ..self }
    }

    pub(super) const fn with_default(self, default: f64) -> Self {
        Self { default, ..self }
    }

    pub(super) const fn into_state(self) -> Self {
        Self { state: true, ..self }
    }
}

/// Defines a constant of the given type for each name: its position in the list.
macro_rules! positions {
    ($type:ty: $($name:ident),+) => { positions!(@from 0, $type: $($name),+); };
    (@from $next:expr, $type:ty: $name:ident $(, $rest:ident)*) => {
        const $name: $type = $next;
        positions!(@from $name + 1, $type: $($rest),*);
    };
    (@from $next:expr, $type:ty:) => {};
}

/// Defines a spiking model's `VARIABLES`, ending with those of the Poisson drive, and a constant
/// for the position of each listed one.
macro_rules! spiking_variables {
    (weight in $unit:expr; $($name:ident = $variable:expr,)+) => {
        positions!(u8: $($name),+);
        const WEIGHT_UNIT: &str = $unit;
        const VARIABLES: &[$crate::model::Variable] = &[
            $($variable,)+
            $crate::model::pool::POISSON_RATE,
            $crate::model::pool::poisson_weight(WEIGHT_UNIT),
        ];
    };
}
