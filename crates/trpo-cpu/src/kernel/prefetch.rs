use crate::LINE;

/// Memory that the next tile will read. Matrix products ask for a little of it in each pass of
/// their inner loop, so a batch too large for the caches runs as fast as one that fits.
#[derive(Clone, Copy, Default)]
pub(crate) struct Upcoming {
    next: *const f32,
    end: *const f32,
}

impl Upcoming {
    /// The addresses need not be valid, since nothing is read from them.
    pub(crate) fn new(start: *const f32, length: usize) -> Self {
        Self { next: start, end: start.wrapping_add(length) }
    }

    #[inline(always)]
    pub(crate) fn is_done(self) -> bool {
        self.next >= self.end
    }

    #[inline(always)]
    pub(super) fn fetch_some(&mut self) {
        if !self.is_done() {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: a prefetch is a hint, and never faults.
            unsafe {
                std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(self.next.cast());
            }
            self.next = self.next.wrapping_add(LINE);
        }
    }
}
