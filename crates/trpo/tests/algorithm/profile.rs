//! The kernels' bounds rest on `usize` arithmetic, so the tests must run with its checks.

use std::hint::black_box;
use std::panic::catch_unwind;

#[test]
fn overflow_and_debug_assertions_are_checked() {
    assert!(catch_unwind(|| black_box(usize::MAX) + 1).is_err(), "overflow checks are off");
    assert!(catch_unwind(|| debug_assert!(black_box(false))).is_err(), "debug assertions are off");
}
