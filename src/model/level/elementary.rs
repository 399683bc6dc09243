//! Elementary functions as activations, as evolved networks use them.

use super::{Model, plain};
use crate::numeric::math::{exp, sin};

pub static SIN: Model = plain("sin", "sin(x)", activation!(|x| sin(x)));

pub static GAUSSIAN: Model = plain("gaussian", "exp(-x^2)", activation!(|x| exp(-x * x)));

pub static EXP: Model = plain("exp", "exp(x)", activation!(|x| exp(x)));

pub static SQUARE: Model = plain("square", "x^2", activation!(|x| x * x));

pub static CUBE: Model = plain("cube", "x^3", activation!(|x| x * x * x));
