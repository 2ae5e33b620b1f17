//! Reading request bodies within a size limit, a deadline, and a budget of bytes in flight.
//!
//! Ordinary and large bodies draw on separate budgets, so no number of large ones can hold up an ordinary review.

use axum::body::{Body, Bytes, HttpBody};
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Duration, Instant, timeout, timeout_at};

use super::large_buffer;
use super::refused::Refused;
use crate::telemetry::Refusal;

/// A body of more bytes than this is large. Nearly every real review is smaller.
const MAX_ORDINARY_SIZE: usize = 128 << 10;
/// How many bytes the ordinary bodies in flight may hold together.
const ORDINARY_BUDGET: usize = 16 << 20;
/// How long the rest of a refused body is read and thrown away.
const DISCARD: Duration = Duration::from_secs(5);

/// A whole body, counted against a budget until it is dropped.
pub struct Received<'a> {
    pub bytes: Bytes,
    _charge: Option<SemaphorePermit<'a>>,
}

impl Received<'_> {
    pub fn is_large(&self) -> bool {
        self.bytes.len() > MAX_ORDINARY_SIZE
    }
}

/// The limits that all requests share.
pub struct Bodies {
    limit: u32,
    /// The budget for ordinary bodies. It is charged as bytes arrive, so a connection that sends nothing holds nothing.
    ordinary: Semaphore,
    /// The budget for large bodies. A whole body is reserved at once, because several half-read bodies could otherwise
    /// wait on each other for ever.
    large: Semaphore,
}

impl Bodies {
    /// Accepts bodies of up to `limit` bytes, which is also all that the large ones may hold together.
    pub fn new(limit: u32) -> Self {
        Self { limit, ordinary: Semaphore::new(ORDINARY_BUDGET), large: Semaphore::new(limit as usize) }
    }

    /// Reads a whole body by `deadline`. A large body first waits for its turn in the budget.
    pub async fn read(&self, body: &mut Body, deadline: Instant) -> Result<Received<'_>, Refused> {
        let late = |_| Refused::new(Refusal::Timeout, "the body did not arrive in time");
        let declared = body.size_hint().exact().map(|size| usize::try_from(size).unwrap_or(usize::MAX));
        let mut buffer = Vec::new();
        let mut charge = None;
        let mut is_large = false;
        if let Some(size) = declared {
            let permits = self.within_limit(size)?;
            if size > MAX_ORDINARY_SIZE {
                is_large = true;
                charge = Some(self.reserve(permits, deadline).await?);
                buffer = large_buffer::with_room_for(size).into_bytes();
            }
        }
        while let Some(frame) = timeout_at(deadline, body.frame()).await.map_err(late)? {
            let frame = frame.map_err(|_| Refused::new(Refusal::Malformed, "the body was cut short"))?;
            let Ok(data) = frame.into_data() else { continue };
            // A body that arrives in one piece needs no copy.
            if buffer.is_empty() && declared == Some(data.len()) {
                return Ok(Received { bytes: data, _charge: charge });
            }
            let size = self.within_limit(buffer.len() + data.len())?;
            if !is_large && size as usize > MAX_ORDINARY_SIZE {
                // No length was declared, so the body is charged as the largest that it may become.
                is_large = true;
                charge = Some(self.reserve(self.limit, deadline).await?);
                let mut larger = large_buffer::with_room_for(self.limit as usize).into_bytes();
                larger.append(&mut buffer);
                buffer = larger;
            } else if !is_large {
                // The new charge covers the whole body so far, so the earlier one is returned first.
                drop(charge.take());
                charge = Some(self.ordinary.try_acquire_many(size).map_err(|_| overloaded())?);
            }
            buffer.extend_from_slice(&data);
        }
        Ok(Received { bytes: buffer.into(), _charge: charge })
    }

    fn within_limit(&self, size: usize) -> Result<u32, Refused> {
        u32::try_from(size).ok().filter(|size| *size <= self.limit).ok_or_else(|| {
            Refused::new(Refusal::TooLarge, format!("the review is over {} bytes (--max-review-size)", self.limit))
        })
    }

    async fn reserve(&self, bytes: u32, deadline: Instant) -> Result<SemaphorePermit<'_>, Refused> {
        match timeout_at(deadline, self.large.acquire_many(bytes)).await {
            Ok(Ok(charge)) => Ok(charge),
            _ => Err(overloaded()),
        }
    }
}

fn overloaded() -> Refused {
    Refused::new(Refusal::Overloaded, "too many reviews are in flight; retry")
}

/// Throws away the rest of a refused body. Closing at once would reset the connection under a client that is still
/// sending, and it would never see why it was refused.
pub fn discard(mut body: Body) {
    tokio::spawn(timeout(DISCARD, async move { while let Some(Ok(_)) = body.frame().await {} }));
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures_util::{StreamExt, stream};

    use super::*;

    const LIMIT: usize = 1 << 20;

    /// A body of undeclared length, in pieces of 16 KiB.
    fn pieces(size: usize) -> impl futures_util::Stream<Item = Result<Vec<u8>, Infallible>> {
        stream::iter(vec![b'x'; size].chunks(16 << 10).map(|piece| Ok(piece.to_vec())).collect::<Vec<_>>())
    }

    async fn read(bodies: &Bodies, mut body: Body) -> Result<Received<'_>, Refusal> {
        bodies.read(&mut body, Instant::now() + Duration::from_millis(50)).await.map_err(|refused| refused.reason)
    }

    #[tokio::test(start_paused = true)]
    async fn the_limit_is_exact_whether_or_not_the_length_is_declared() {
        let bodies = Bodies::new(LIMIT as u32);
        for (size, expected) in [(0, Ok(0)), (LIMIT, Ok(LIMIT)), (LIMIT + 1, Err(Refusal::TooLarge))] {
            for body in [Body::from(vec![b'x'; size]), Body::from_stream(pieces(size))] {
                assert_eq!(read(&bodies, body).await.map(|received| received.bytes.len()), expected);
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_stalled_body_times_out_and_gives_its_bytes_back() {
        let bodies = Bodies::new(LIMIT as u32);
        let stalled = Body::from_stream(pieces(MAX_ORDINARY_SIZE).chain(stream::pending()));
        assert_eq!(read(&bodies, stalled).await.err(), Some(Refusal::Timeout));
        assert_eq!(bodies.ordinary.available_permits(), ORDINARY_BUDGET);
    }

    #[tokio::test(start_paused = true)]
    async fn large_bodies_wait_for_each_other_and_ordinary_ones_pass() {
        let bodies = Bodies::new(LIMIT as u32);
        let large = || read(&bodies, Body::from(vec![b'x'; LIMIT]));
        let held = large().await.unwrap();
        assert_eq!(large().await.err(), Some(Refusal::Overloaded));
        assert!(read(&bodies, Body::from_stream(pieces(MAX_ORDINARY_SIZE))).await.is_ok());
        drop(held);
        assert!(large().await.is_ok());
    }
}
