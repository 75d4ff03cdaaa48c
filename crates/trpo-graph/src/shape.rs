//! Shapes with a symbolic number of rows.

/// Stands for "any number of rows" in a shape.
///
/// Burn fixes shapes in a trace. Tracing executes nothing, so we trace with this large prime, and
/// any length that it divides is known to count rows. One graph then runs at every batch size.
pub const ROWS: usize = 65_521;

/// Whether an axis of this length counts rows.
pub(crate) fn counts_rows(length: usize) -> bool {
    length > 0 && length.is_multiple_of(ROWS)
}

/// The axis that counts rows, if any does.
pub fn row_axis(shape: &[usize]) -> Option<usize> {
    shape.iter().position(|&length| counts_rows(length))
}

/// The shape that `shape` has for a batch of `rows` rows.
pub fn with_rows(shape: &[usize], rows: usize) -> Vec<usize> {
    shape.iter().map(|&length| if counts_rows(length) { length / ROWS * rows } else { length }).collect()
}

/// The number of elements, in one row if the shape has rows.
pub fn width(shape: &[usize]) -> usize {
    with_rows(shape, 1).iter().product()
}

/// How many elements apart one row is from the next.
pub(crate) fn row_stride(shape: &[usize]) -> Option<usize> {
    row_axis(shape).map(|axis| width(&shape[axis..]))
}

/// The shape that two operands of equal rank broadcast to.
pub(crate) fn broadcast(a: &[usize], b: &[usize]) -> Vec<usize> {
    a.iter().zip(b).map(|(&a, &b)| if a == 1 { b } else { a }).collect()
}

/// `shape` with another length on one axis.
pub(crate) fn resized(shape: &[usize], axis: usize, length: usize) -> Vec<usize> {
    let mut shape = shape.to_vec();
    shape[axis] = length;
    shape
}
