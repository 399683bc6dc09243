//! Wrappers that make a copy of a shard cheap.

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

/// Shared among copies until one of them changes it.
#[derive(Clone, Default)]
pub struct Shared<T>(Arc<T>);

impl<T> Deref for Shared<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Clone> DerefMut for Shared<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        Arc::make_mut(&mut self.0)
    }
}

/// Kept only for its capacity, and so not copied.
#[derive(Default)]
pub struct Spare<T>(pub T);

impl<T: Default> Clone for Spare<T> {
    fn clone(&self) -> Self {
        Self::default()
    }
}
