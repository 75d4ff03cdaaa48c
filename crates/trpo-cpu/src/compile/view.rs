//! Strided tensors. Slicing, permuting, broadcasting and most reshaping only change a view.

use std::ops::Range;

/// Where a value's elements lie. It has the node's axes, for one row, and then an axis of lanes,
/// which is as long as the tile for a per-row value and of length one for any other.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct View {
    pub(super) region: usize,
    pub(super) offset: usize,
    pub(super) shape: Vec<usize>,
    pub(super) strides: Vec<usize>,
}

impl View {
    pub(super) fn contiguous(region: usize, shape: &[usize]) -> Self {
        let strides = (1..=shape.len()).map(|axis| shape[axis..].iter().product()).collect();
        Self { region, offset: 0, shape: shape.to_vec(), strides }
    }

    pub(super) fn rank(&self) -> usize {
        self.shape.len()
    }

    /// One more than the largest index in its region that the view touches.
    pub(super) fn end(&self) -> usize {
        let spans =
            self.shape.iter().zip(&self.strides).map(|(length, stride)| length.saturating_sub(1) * stride);
        self.offset + spans.sum::<usize>() + 1
    }

    pub(super) fn broadcast(&self, shape: &[usize]) -> Self {
        let strides =
            self.shape.iter().zip(&self.strides).map(|(&length, &stride)| stride * usize::from(length != 1));
        Self { shape: shape.to_vec(), strides: strides.collect(), ..*self }
    }

    /// The view with these axes in this order. Any axis left out stays at index zero.
    pub(super) fn axes(&self, axes: &[usize]) -> Self {
        let pick = |from: &[usize]| axes.iter().map(|&axis| from[axis]).collect();
        Self { shape: pick(&self.shape), strides: pick(&self.strides), ..*self }
    }

    pub(super) fn slice(&self, axis: usize, range: Range<usize>) -> Self {
        let mut view = self.clone();
        view.offset += range.start * self.strides[axis];
        view.shape[axis] = range.len();
        view
    }

    /// The same elements in a shape with the same lanes, if no copy is needed.
    pub(super) fn reshape(&self, shape: &[usize]) -> Option<Self> {
        let lanes = self.rank() - 1;
        let [runs] = &coalesce(&[self.axes(&(0..lanes).collect::<Vec<_>>())], 0)[..] else { return None };
        let mut runs = runs.shape.iter().copied().zip(runs.strides.iter().copied());
        let (mut left, mut stride) = (1, 0);
        let mut strides = Vec::new();
        for &length in &shape[..shape.len() - 1] {
            if left == 1 && length != 1 {
                (left, stride) = runs.next()?;
            }
            if left % length != 0 {
                return None;
            }
            left /= length;
            strides.push(left * stride);
        }
        strides.push(self.strides[lanes]);
        Some(Self { shape: shape.to_vec(), strides, ..*self })
    }

    /// Whether a kernel can read it by vectors along `axis`.
    pub(super) fn runs_along(&self, axis: usize) -> bool {
        self.shape[axis] == 1 || self.strides[axis] <= 1
    }
}

/// Views of one shape with as few axes as walk them all alike, and at least `rank`.
pub(super) fn coalesce(views: &[View], rank: usize) -> Vec<View> {
    let mut merged: Vec<View> = views.iter().map(|view| view.axes(&[])).collect();
    for (axis, &length) in views[0].shape.iter().enumerate().filter(|&(_, &length)| length != 1) {
        let continues =
            |(short, view): (&View, &View)| short.strides.last() == Some(&(view.strides[axis] * length));
        let joins = merged.iter().zip(views).all(continues);
        for (short, view) in merged.iter_mut().zip(views) {
            let outer = if joins { short.strides.pop().and(short.shape.pop()) } else { None };
            short.shape.push(outer.unwrap_or(1) * length);
            short.strides.push(view.strides[axis]);
        }
    }
    for view in &mut merged {
        while view.rank() < rank {
            view.shape.insert(0, 1);
            view.strides.insert(0, 0);
        }
    }
    merged
}
