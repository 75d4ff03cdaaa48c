//! Rows of observations, as floats or with their pixels as bytes.

use std::ops::Range;
use std::sync::Arc;

use crate::Error;
use crate::batch::check_rows;
use crate::engine::Rows;

/// Row after row, the values that a policy saw. It is made `From` floats, or from [`Packed`] rows, which are
/// never expanded as a whole on the host, nor copied.
#[derive(Clone, Copy, Debug)]
pub struct Observations<'a> {
    pub(crate) values: Values<'a>,
    /// The same values, once they have been checked and moved to an engine.
    pub(crate) placed: Option<&'a Rows>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Values<'a> {
    Floats(&'a [f32]),
    Packed(&'a Packed),
}

/// The same, owned.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ObservationRows {
    /// Four bytes a value.
    Floats(Vec<f32>),
    /// One byte a pixel.
    Packed(Packed),
}

/// Which values of a row are whole numbers from 0 to 255, and so take one byte.
#[derive(Clone, Debug, PartialEq)]
pub struct Packing {
    /// Each run of values, with the bytes that one of them takes.
    runs: Vec<(Range<usize>, usize)>,
}

/// Rows that a [`Packing`] has packed. Clones share their memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Packed {
    packing: Packing,
    bytes: Arc<Vec<u8>>,
}

impl Packing {
    /// For rows of `width` values, with pixels wherever `is_pixel` holds of the index.
    pub fn new(width: usize, is_pixel: impl Fn(usize) -> bool) -> Self {
        let (sizes, mut end) =
            (Vec::from_iter((0..width).map(|index| if is_pixel(index) { 1 } else { 4 })), 0);
        let run = |sizes: &[usize]| {
            end += sizes.len();
            (end - sizes.len()..end, sizes[0])
        };
        Self { runs: sizes.chunk_by(|a, b| a == b).map(run).collect() }
    }

    /// The values in a row.
    pub fn width(&self) -> usize {
        self.runs.last().map_or(0, |(run, _)| run.end)
    }

    /// The bytes in a row.
    pub fn row_bytes(&self) -> usize {
        self.runs.iter().map(|(run, size)| run.len() * size).sum()
    }

    /// Packs one row.
    pub fn pack(&self, row: &[f32], mut bytes: &mut [u8]) {
        for (run, size) in &self.runs {
            let (values, bytes) =
                (&row[run.clone()], bytes.split_off_mut(..run.len() * size).unwrap_or_default());
            match size {
                // From 2²³ on, a float's last bit is worth 1. Unlike a cast, this runs on vectors.
                1 => bytes
                    .iter_mut()
                    .zip(values)
                    .for_each(|(byte, x)| *byte = (x + 8_388_608.0).to_bits() as u8),
                _ => bytes
                    .as_chunks_mut()
                    .0
                    .iter_mut()
                    .zip(values)
                    .for_each(|(bytes, x)| *bytes = x.to_le_bytes()),
            }
        }
    }

    /// The rows that these bytes hold.
    pub fn rows(&self, bytes: Vec<u8>) -> Packed {
        Packed { packing: self.clone(), bytes: Arc::new(bytes) }
    }
}

impl Packed {
    fn rows(&self) -> usize {
        self.bytes.len() / self.packing.row_bytes().max(1)
    }

    /// Reads values from `start` on, counted through all rows.
    pub(crate) fn read(&self, mut start: usize, mut values: &mut [f32]) {
        let (width, row_bytes) = (self.packing.width(), self.packing.row_bytes());
        while !values.is_empty() {
            let (mut bytes, first) = (&self.bytes[start / width * row_bytes..], start - start % width);
            for (run, size) in &self.packing.runs {
                let (own, skipped) = (
                    bytes.split_off(..run.len() * size).unwrap_or_default(),
                    (start - first).saturating_sub(run.start),
                );
                let count = run.len().saturating_sub(skipped).min(values.len());
                let (own, values) = (
                    own.get(skipped * size..).unwrap_or_default(),
                    values.split_off_mut(..count).unwrap_or_default(),
                );
                match size {
                    1 => values.iter_mut().zip(own).for_each(|(x, &byte)| *x = byte.into()),
                    _ => values
                        .iter_mut()
                        .zip(own.as_chunks().0)
                        .for_each(|(x, &bytes)| *x = f32::from_le_bytes(bytes)),
                }
                start += count;
            }
        }
    }
}

impl<'a> Observations<'a> {
    /// How many values there are in all.
    pub fn size(self) -> usize {
        match self.values {
            Values::Floats(values) => values.len(),
            Values::Packed(packed) => packed.rows() * packed.packing.width(),
        }
    }

    /// Some of the values, counted through all rows.
    ///
    /// # Panics
    ///
    /// If there are not so many.
    pub fn to_floats(self, range: Range<usize>) -> Vec<f32> {
        assert!(range.end <= self.size(), "a range beyond the last row");
        let mut values = vec![0.0; range.len()];
        match self.values {
            Values::Floats(all) => values.copy_from_slice(&all[range]),
            Values::Packed(packed) => packed.read(range.start, &mut values),
        }
        values
    }

    /// Notes where they are on an engine, so that they are neither checked nor moved again.
    pub(crate) fn placed_in(self, rows: &'a Rows) -> Self {
        Self { placed: Some(rows), ..self }
    }

    /// Checks that they make `rows` rows of `width`.
    pub(crate) fn check(self, rows: usize, width: usize) -> Result<(), Error> {
        match self.values {
            _ if self.placed.is_some() && self.size() == rows * width => Ok(()),
            Values::Floats(values) => check_rows("observations", values, rows, width),
            Values::Packed(packed)
                if rows > 0 && (packed.rows(), packed.packing.width()) == (rows, width) =>
            {
                Ok(())
            }
            Values::Packed(_) => Err(Error::Data {
                what: "observations",
                reason: format!("they are not {rows} rows of {width}"),
            }),
        }
    }
}

impl<'a, T: AsRef<[f32]> + ?Sized> From<&'a T> for Observations<'a> {
    fn from(values: &'a T) -> Self {
        Self { values: Values::Floats(values.as_ref()), placed: None }
    }
}

impl<'a> From<&'a Packed> for Observations<'a> {
    fn from(packed: &'a Packed) -> Self {
        Self { values: Values::Packed(packed), placed: None }
    }
}

impl<'a> From<&'a ObservationRows> for Observations<'a> {
    fn from(rows: &'a ObservationRows) -> Self {
        match rows {
            ObservationRows::Floats(values) => values.into(),
            ObservationRows::Packed(packed) => packed.into(),
        }
    }
}

impl From<Vec<f32>> for ObservationRows {
    fn from(values: Vec<f32>) -> Self {
        Self::Floats(values)
    }
}

impl Default for ObservationRows {
    fn default() -> Self {
        Vec::new().into()
    }
}
