//! Times a piece of work many times.

use std::time::Instant;

/// Over at least seven runs.
pub fn median_seconds<T, E>(mut work: impl FnMut() -> Result<T, E>) -> Result<f64, E> {
    median(7, || timed(&mut work))
}

/// Of the times that `run` gives over at least this many runs and one second, after one run to warm up.
pub fn median<E>(least_runs: usize, mut run: impl FnMut() -> Result<f64, E>) -> Result<f64, E> {
    run()?;
    let (mut times, began) = (Vec::new(), Instant::now());
    while times.len() < least_runs || began.elapsed().as_secs() < 1 {
        times.push(run()?);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

/// The seconds that one run takes.
pub fn timed<T, E>(work: impl FnOnce() -> Result<T, E>) -> Result<f64, E> {
    let start = Instant::now();
    std::hint::black_box(work()?);
    Ok(start.elapsed().as_secs_f64())
}
