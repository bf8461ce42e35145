//! The bytes of one request and its answer on their way, which may take long but must keep moving.

use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;

use crate::base::Limit;
use crate::sys::interrupt;

/// The lowest speed, in bytes a second, that counts as progress.
const SLOWEST: u32 = 1000;
/// The most of an upload that the system's buffers take before the server has it.
const MOST_BUFFERED: usize = 4 << 20;
/// The speed at which those buffers are given time to empty, since that cannot be watched.
const BUFFER_SPEED: u32 = 100_000;
const PIECE: usize = 16 << 10;

/// Why a transfer was given up.
#[derive(Debug, thiserror::Error)]
pub enum TransferError {
    #[error("it timed out, with less than 1 KB a second for {}; see --timeout", humantime::format_duration(*.0))]
    TooSlow(Duration),
    #[error("it was given up, because of your interrupt")]
    GivenUp,
    #[error("the answer was cut short")]
    CutShort,
    /// The answer is over the limit, so trying again would not help.
    #[error("{0}")]
    TooLarge(String),
}

/// The deadline of one request. Each byte that moves puts it off, but never by more than the timeout from now.
#[derive(Clone)]
pub struct TimedTransfer {
    timeout: Duration,
    deadline: Arc<Mutex<Instant>>,
}

fn time_for(bytes: usize, speed: u32) -> Duration {
    Duration::from_secs(bytes as u64) / speed
}

impl TimedTransfer {
    pub fn start(timeout: Duration) -> Self {
        TimedTransfer { timeout, deadline: Arc::new(Mutex::new(Instant::now() + timeout)) }
    }

    fn deadline(&self) -> MutexGuard<'_, Instant> {
        self.deadline.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn advance(&self, moved: usize, buffered: usize) {
        let latest = Instant::now() + self.timeout + time_for(buffered, BUFFER_SPEED);
        let mut deadline = self.deadline();
        *deadline = latest.min(*deadline + time_for(moved, SLOWEST));
    }

    /// A request's body, which reports its progress here.
    pub fn upload(&self, bytes: Bytes) -> Upload {
        Upload { transfer: self.clone(), rest: bytes, sent: 0 }
    }

    /// Waits for `step` until the deadline, or until the user gives up.
    pub async fn wait<T>(&self, step: impl Future<Output = T>) -> Result<T, TransferError> {
        let mut step = pin!(step);
        loop {
            if interrupt::has_given_up() {
                return Err(TransferError::GivenUp);
            }
            match tokio::time::timeout(interrupt::POLL, &mut step).await {
                Ok(result) => return Ok(result),
                Err(_) => self.check_deadline()?,
            }
        }
    }

    fn check_deadline(&self) -> Result<(), TransferError> {
        if Instant::now() > *self.deadline() { Err(TransferError::TooSlow(self.timeout)) } else { Ok(()) }
    }

    /// Reads an answer's body, whether or not the server gave its length.
    pub async fn download(&self, body: impl Body<Data = Bytes>) -> Result<Vec<u8>, TransferError> {
        let too_large = |error: anyhow::Error| TransferError::TooLarge(error.to_string());
        let mut bytes = Vec::new();
        Limit::STATE.reserve(&mut bytes, body.size_hint().lower()).map_err(too_large)?;
        let mut body = pin!(body);
        *self.deadline() = Instant::now() + self.timeout;
        while let Some(frame) = self.wait(body.frame()).await? {
            let piece = frame.map_err(|_| TransferError::CutShort)?.into_data().unwrap_or_default();
            Limit::STATE.reserve(&mut bytes, piece.len() as u64).map_err(too_large)?;
            bytes.extend_from_slice(&piece);
            self.advance(piece.len(), 0);
            if !body.is_end_stream() {
                self.check_deadline()?;
            }
        }
        Ok(bytes)
    }
}

/// A body of known length that is handed over in pieces.
pub struct Upload {
    transfer: TimedTransfer,
    rest: Bytes,
    sent: usize,
}

impl Body for Upload {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let length = self.rest.len().min(PIECE);
        self.sent += length;
        self.transfer.advance(length, self.sent.min(MOST_BUFFERED));
        Poll::Ready((length > 0).then(|| Ok(Frame::data(self.rest.split_to(length)))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.rest.len() as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn bytes_buy_time_but_cannot_save_it_up() {
        let transfer = TimedTransfer::start(HOUR);
        let earlier = *transfer.deadline() - HOUR / 2;
        *transfer.deadline() = earlier;
        transfer.advance(3, 0);
        assert_eq!(*transfer.deadline(), earlier + Duration::from_millis(3));
        transfer.advance(1 << 30, 0);
        assert!(*transfer.deadline() <= Instant::now() + HOUR);
        transfer.advance(1 << 30, MOST_BUFFERED);
        assert!(*transfer.deadline() > earlier + HOUR / 2 + Duration::from_secs(40));
    }
}
