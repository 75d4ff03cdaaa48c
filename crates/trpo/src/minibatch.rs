use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use crate::Error;
use crate::engine::Layout;

/// Passes over the rows `epochs` times, each time in a new order, and hands `visit` the indices of the rows of
/// about `steps` steps at a time. An epoch's last minibatch may be smaller. `visit` is also told the share of the work
/// that is done.
///
/// Ranks share each minibatch in proportion to their rows, with one row at least.
pub(crate) fn for_each_minibatch(
    layout: Layout,
    steps: usize,
    epochs: usize,
    rng: &mut (impl Rng + ?Sized),
    mut visit: impl FnMut(&[usize], f64) -> Result<(), Error>,
) -> Result<(), Error> {
    let (ranks, own, size) = (layout.ranks(), layout.sequences(), layout.sequences_for(steps).max(1));
    let (total, mut order) = (ranks.total(own), Vec::from_iter(0..own));
    let own_before = |row: usize| (row.min(total) as u128 * own as u128 / total as u128) as usize;
    for epoch in 0..epochs {
        match ranks.count() {
            1 => order.shuffle(rng),
            // The ranks' streams must stay alike, however many rows each has.
            _ => order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(rng.next_u64() ^ ranks.rank() as u64)),
        }
        for first in (0..total).step_by(size) {
            let start = own_before(first);
            let progress = (epoch as f64 + first as f64 / total as f64) / epochs as f64;
            visit(&order[start..own_before(first.saturating_add(size)).max(start + 1)], progress)?;
        }
    }
    Ok(())
}

pub(crate) fn check_picks(picked: &[usize], rows: usize) -> Result<(), Error> {
    let reason = match picked.iter().max() {
        Some(&last) if last < rows => return Ok(()),
        Some(last) => format!("there is no row {last} among {rows}"),
        None => "there are none".into(),
    };
    Err(Error::Data { what: "minibatch's rows", reason })
}
