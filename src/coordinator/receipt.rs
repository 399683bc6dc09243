//! The promise that a record which is not written yet will be durable.

use std::sync::Arc;

use tokio::sync::SetOnce;

use crate::error::Result;
use crate::store::Synced;

/// The default promises nothing, and is kept already.
#[derive(Clone, Default)]
pub struct Receipt(Option<Arc<SetOnce<Result<Synced>>>>);

impl Receipt {
    pub fn pending() -> Self {
        Self(Some(Arc::default()))
    }

    /// Names the write that keeps the promise, or says why none will.
    pub fn settle(self, write: Result<Synced>) {
        if let Some(slot) = self.0 {
            let _ = slot.set(write);
        }
    }

    pub async fn durable(&self) -> Result<()> {
        match &self.0 {
            Some(slot) => slot.wait().await.clone()?.await,
            None => Ok(()),
        }
    }
}
