//! Lays a matrix product out so that the kernel's vectors run along its longest contiguous axis.
//!
//! The views here have three axes: a matrix's two, then the lanes.

use std::collections::HashMap;

use trpo_graph::shape::row_axis;
use trpo_graph::{Graph, Id, Reduction, Stage};

use super::fuse::Product;
use super::lower::Lowering;
use super::view::View;
use crate::LINE;
use crate::kernel::{Kernel, Matmul, RowAxis};

/// The most lines of a right factor in one product: 32 KB of a tile.
const SLAB: usize = 128;
const LANES: usize = 2;
const TRANSPOSED: [usize; 3] = [1, 0, LANES];

impl Lowering {
    pub(super) fn product(
        &mut self,
        graph: &Graph,
        product: &Product,
        views: &HashMap<Id, View>,
        shape: &[usize],
    ) -> View {
        let [a, b] = product.factors.map(|id| &views[&id]);
        if matches!(self.stage, Stage::Total(_)) {
            return self.product_over_rows(a, b);
        }
        let out = self.allocate(shape);
        let along = if shape[LANES] == 1 { 1 } else { LANES };
        let kernel = Matmul {
            add: product.addend.is_some(),
            mul_one_minus_square: product.squared.is_some(),
            rows: (along == LANES).then_some(RowAxis::Columns),
        };

        let [c, d] = [product.addend, product.squared].map(|id| match id {
            Some(id) => self.vectorizable(&views[&id], along).broadcast(shape),
            None => out.clone(),
        });

        let operands = if along == LANES {
            // Vectors run along rows: for each line of the per-row factor, out = weightsᵀ · tile.
            let rows_first = row_axis(&graph.nodes()[product.factors[0]].shape).is_some();
            let order = if rows_first { [0, 1, LANES] } else { TRANSPOSED };
            let (tile, weights) = if rows_first { (a, b) } else { (b, a) };
            let weights = weights.axes(&[LANES, order[1], order[0]]);
            let tile = self.dense(tile, LANES).axes(&order);
            let weights = weights.broadcast(&[tile.shape[0], weights.shape[1], weights.shape[2]]);
            [out.axes(&order), weights, tile, c.axes(&order), d.axes(&order)]
        } else {
            [&out, a, &self.dense(b, 1), &c, &d].map(|view| view.axes(&[0, 1]))
        };
        self.emit_in_slabs(kernel, &operands);
        out
    }

    /// Emits a deep product as a sum of shallower ones, whose right factors stay in the L1 cache.
    fn emit_in_slabs(&mut self, kernel: Matmul, [out, a, b, c, d]: &[View; 5]) {
        let (last, depth) = (a.rank() - 1, a.shape[a.rank() - 1]);
        let slab = depth.div_ceil(depth.div_ceil(SLAB));
        for start in (0..depth).step_by(slab) {
            let (span, first) = (start..depth.min(start + slab), start == 0);
            let add = kernel.add || !first;
            let mul_one_minus_square = kernel.mul_one_minus_square && span.end == depth;
            let (a, b) = (a.slice(last, span.clone()), b.slice(last - 1, span));
            let views = vec![out.clone(), a, b, if first { c } else { out }.clone(), d.clone()];
            self.emit(Kernel::Matmul(Matmul { add, mul_one_minus_square, ..kernel }), views);
        }
    }

    /// A product whose inner axis is the rows, such as a weight's gradient. Vectors cannot run along
    /// the axis that is summed, so one factor is transposed: the one that wastes fewer lanes.
    fn product_over_rows(&mut self, a: &View, b: &View) -> View {
        let cost = |height: usize, length: usize| (height + 2) * length.next_multiple_of(LINE);
        let (height, length) = (a.shape[0], b.shape[1]);
        if cost(length, height) < cost(height, length) {
            return self.product_over_rows(&b.axes(&TRANSPOSED), &a.axes(&TRANSPOSED)).axes(&TRANSPOSED);
        }
        let by_rows = self.row_major(&b.axes(&[0, LANES, 1]));
        let padded = by_rows.shape[2];
        let out = self.allocate_total(Reduction::Sum, &[height, padded, 1]);
        let sums = out.axes(&[LANES, 0, 1]).broadcast(&[b.shape[0], height, padded]);
        let kernel = Matmul { add: true, rows: Some(RowAxis::Inner), ..Matmul::default() };
        self.emit(Kernel::Matmul(kernel), vec![sums.clone(), a.axes(&[1, 0, LANES]), by_rows, sums]);
        out.slice(1, 0..length)
    }

    /// A tile row by row, each padded to whole vectors with values that no one reads back.
    pub(super) fn row_major(&mut self, tile: &View) -> View {
        if let Some(known) = self.transposed.get(tile) {
            return known.clone();
        }
        // An odd number of cache lines a row keeps a column of them out of the same cache sets.
        let (length, lines) = (tile.shape[2], tile.shape[2].div_ceil(LINE));
        let stride = if lines > 4 { lines | 1 } else { lines } * LINE;
        let copy = self.allocate(&[tile.shape[0], self.tile, stride]).slice(2, 0..lines * LINE);
        self.copy(&copy.slice(2, 0..length), tile);
        self.transposed.insert(tile.clone(), copy.clone());
        copy
    }

    /// `view`, or a copy of it if its elements do not follow each other along `axis`.
    fn dense(&mut self, view: &View, axis: usize) -> View {
        if view.shape[axis] == 1 || view.strides[axis] == 1 { view.clone() } else { self.compact(view) }
    }
}
