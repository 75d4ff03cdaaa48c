use std::ops::{Deref, DerefMut};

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
