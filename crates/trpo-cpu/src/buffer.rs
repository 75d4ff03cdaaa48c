use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::LINE;

/// Floats that start on a cache line, so that no vector load straddles two.
#[derive(Default)]
pub(crate) struct Buffer {
    floats: Vec<f32>,
    start: usize,
}

impl Buffer {
    pub(crate) fn zeros(length: usize) -> Self {
        let mut floats = vec![0.0; length + LINE];
        let start = floats.as_ptr().align_offset(LINE * size_of::<f32>()).min(LINE);
        floats.truncate(start + length);
        Self { floats, start }
    }

    pub(crate) fn copy_of(values: &[f32]) -> Self {
        let mut buffer = Self::zeros(values.len());
        buffer.copy_from_slice(values);
        buffer
    }
}

impl Deref for Buffer {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.floats[self.start..]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.floats[self.start..]
    }
}

/// Used buffers. A large new one would cost a page fault for every 4 KB.
#[derive(Default)]
pub(crate) struct Spares {
    idle: Mutex<Vec<Buffer>>,
}

impl Spares {
    /// A buffer that holds whatever its last user left.
    pub(crate) fn take(&self, length: usize) -> Buffer {
        let spare = self.idle().pop();
        spare.filter(|spare| spare.len() == length).unwrap_or_else(|| Buffer::zeros(length))
    }

    pub(crate) fn give_back(&self, buffer: Buffer) {
        self.idle().push(buffer);
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Buffer>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
