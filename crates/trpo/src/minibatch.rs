use rand::Rng;
use rand::seq::SliceRandom;

use crate::Error;

/// Passes over `rows` rows `epochs` times, each time in a new order, and hands `visit` the indices
/// of `size` rows at a time. An epoch's last minibatch may be smaller.
pub(crate) fn for_each_minibatch(
    rows: usize,
    size: usize,
    epochs: usize,
    rng: &mut (impl Rng + ?Sized),
    mut visit: impl FnMut(&[usize]) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut order: Vec<usize> = (0..rows).collect();
    (0..epochs).try_for_each(|_| {
        order.shuffle(rng);
        order.chunks(size.max(1)).try_for_each(&mut visit)
    })
}

pub(crate) fn check_picks(picked: &[usize], rows: usize) -> Result<(), Error> {
    let reason = match picked.iter().max() {
        Some(&last) if last < rows => return Ok(()),
        Some(last) => format!("there is no row {last} among {rows}"),
        None => "there are none".into(),
    };
    Err(Error::Data { what: "minibatch's rows", reason })
}
