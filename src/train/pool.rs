//! Numbered jobs side by side, which all stop once one has failed.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use anyhow::{Error, Result};

#[derive(Default)]
pub(super) struct Pool {
    /// The first. Later ones may only follow from it.
    failure: Mutex<Option<Error>>,
}

impl Pool {
    /// Gives the results in the order of the jobs. Each job keeps `threads` cores busy, and `room` fit in memory.
    pub fn run<T: Send>(
        &self,
        jobs: usize,
        threads: usize,
        room: usize,
        job: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (cores, next) = (thread::available_parallelism().map_or(1, usize::from), AtomicUsize::new(0));
        let work = || {
            let mut done = Vec::new();
            while let index = next.fetch_add(1, Relaxed)
                && index < jobs
                && !self.has_failed()
            {
                match job(index) {
                    Ok(result) => done.push((index, result)),
                    Err(error) => _ = self.failure().get_or_insert(error),
                }
            }
            done
        };
        let mut done: Vec<_> = thread::scope(|scope| {
            let workers = Vec::from_iter((0..(cores / threads).min(room).min(jobs).max(1)).map(|_| scope.spawn(work)));
            workers.into_iter().flat_map(|worker| worker.join().expect("a job panicked")).collect()
        });
        done.sort_by_key(|&(index, _)| index);
        self.failure().take().map_or(Ok(done.into_iter().map(|(_, result)| result).collect()), Err)
    }

    /// A long job asks now and then, and gives up.
    pub fn has_failed(&self) -> bool {
        self.failure().is_some()
    }

    fn failure(&self) -> MutexGuard<'_, Option<Error>> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    #[test]
    fn results_keep_their_order_and_the_first_failure_ends_the_rest() {
        let (pool, started) = (Pool::default(), AtomicUsize::new(0));
        assert_eq!(pool.run(100, 1, 2, Ok).unwrap(), Vec::from_iter(0..100));
        let failed = pool.run(100, 1, 2, |index| -> Result<()> {
            started.fetch_add(1, Relaxed);
            while index > 0 && !pool.has_failed() {
                thread::yield_now();
            }
            bail!("job {index}")
        });
        assert_eq!(failed.unwrap_err().to_string(), "job 0");
        assert!(started.into_inner() <= 2);
    }
}
