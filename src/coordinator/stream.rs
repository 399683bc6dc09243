//! Streams made from async code, with no task or channel in between.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio_stream::Stream;
use tokio_util::sync::ReusableBoxFuture;

pub type BoxStream<T> = Pin<Box<dyn Stream<Item = T> + Send>>;

/// Something that gives items when asked, until it gives `None`.
pub trait Source: Sized + Send + 'static {
    type Item: 'static;

    fn next(&mut self) -> impl Future<Output = Option<Self::Item>> + Send;
}

/// A [`Source`] as a stream. The source travels inside the future of its next item.
pub struct Pulled<S: Source>(ReusableBoxFuture<'static, (Option<S::Item>, S)>);

impl<S: Source> Pulled<S> {
    pub fn new(source: S) -> Self {
        Self(ReusableBoxFuture::new(pull(source)))
    }
}

async fn pull<S: Source>(mut source: S) -> (Option<S::Item>, S) {
    (source.next().await, source)
}

impl<S: Source> Stream for Pulled<S> {
    type Item = S::Item;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<S::Item>> {
        let (item, source) = ready!(self.0.poll(context));
        self.0.set(pull(source));
        Poll::Ready(item)
    }
}
