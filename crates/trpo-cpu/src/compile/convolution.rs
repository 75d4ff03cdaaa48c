//! A convolution as small matrix products on the image where it lies, one for each line of each window.
//!
//! With channels last, such a line is one run in memory, so no window is ever copied out.

use trpo_graph::{Convolution, ConvolutionPart, Reduction};

use super::lower::Lowering;
use super::view::View;
use crate::kernel::{Kernel, Matmul, RowAxis};

/// The axes that all views here share: a window's place, a line of it, the values along that line,
/// the filters, and the lanes. A view repeats along those that its tensor lacks.
const IMAGES: usize = 0;
const DOWN: usize = 1;
const ACROSS: usize = 2;
const LINES: usize = 3;
const RUN: usize = 4;
const FILTERS: usize = 5;
const LANES: usize = 6;

impl Lowering {
    /// The result, plus `addend` if there is one.
    pub(super) fn convolution(
        &mut self,
        Convolution { part, stride }: Convolution,
        operands: [&View; 2],
        addend: Option<&View>,
        shape: &[usize],
    ) -> View {
        let mut operands = operands.map(|view| self.contiguous(view));
        let out = if part == ConvolutionPart::Filter {
            // Vectors cannot run along the rows that are summed, so they run along the filters.
            let output = &operands[1];
            let (places, filters) = (output.shape[..3].iter().product(), shape[3]);
            let by_rows = self.row_major(
                &View {
                    offset: output.offset,
                    ..View::contiguous(output.region, &[places, filters, self.tile])
                }
                .axes(&[0, 2, 1]),
            );
            let ([place, lane], padded) = ([by_rows.strides[0], by_rows.strides[1]], by_rows.shape[2]);
            let (down, across) = (output.shape[1], output.shape[2]);
            let strides = vec![down * across * place, across * place, place, 1, lane];
            operands[1] =
                View { shape: [&output.shape[..3], &[padded, self.tile]].concat(), strides, ..by_rows };
            self.allocate_total(Reduction::Sum, &[shape[0], shape[1], shape[2], padded, 1])
        } else {
            let (out, zero) = (self.allocate(shape), self.constant(vec![0.0], &[1; 5]));
            self.copy(&out, &addend.unwrap_or(&zero).broadcast(shape));
            out
        };

        let [x, w, y] = part.arrange(out.clone(), operands);
        let all =
            [y.shape[0], y.shape[1], y.shape[2], w.shape[0], w.shape[1] * w.shape[2], y.shape[3], self.tile];
        let spread = |view: &View, strides: [usize; 7]| View {
            shape: all.to_vec(),
            strides: strides.to_vec(),
            ..*view
        };
        let (xs, ws, ys) = (&x.strides, &w.strides, &y.strides);
        // With only one window, a stride of any length is never taken.
        let stride = [0, 1].map(|axis| stride[axis].min(x.shape[1 + axis]));
        let x = spread(&x, [xs[0], stride[0] * xs[1], stride[1] * xs[2], xs[1], xs[3], 0, xs[4]]);
        let w = spread(&w, [0, 0, 0, ws[0], ws[2], ws[3], 0]);
        let y = spread(&y, [ys[0], ys[1], ys[2], 0, 0, ys[3], ys[4]]);

        // out[i, j] += Σₖ a[i, k] · b[k, j], repeated over the remaining axes.
        let ([sums, a, b], [i, j, k], rows) = match part {
            ConvolutionPart::Output if self.tile == 1 => ([y, x, w], [ACROSS, FILTERS, RUN], None),
            ConvolutionPart::Output => ([y, w, x], [FILTERS, LANES, RUN], Some(RowAxis::Columns)),
            ConvolutionPart::Image => ([x, w, y], [RUN, LANES, FILTERS], Some(RowAxis::Columns)),
            ConvolutionPart::Filter => ([w, x, y], [RUN, FILTERS, LANES], Some(RowAxis::Inner)),
        };
        let repeats = Vec::from_iter([IMAGES, DOWN, ACROSS, LINES].into_iter().filter(|&axis| axis != i));
        let matrices = |view: &View, axes: [usize; 2]| view.axes(&[&repeats[..], &axes].concat());
        let views = vec![
            matrices(&sums, [i, j]),
            matrices(&a, [i, k]),
            matrices(&b, [k, j]),
            matrices(&sums, [i, j]),
        ];
        self.emit(Kernel::Matmul(Matmul { add: true, rows, ..Matmul::default() }), views);
        out.slice(3, 0..shape[3])
    }

    /// `view` with the strides of a contiguous value, copied if need be.
    fn contiguous(&mut self, view: &View) -> View {
        let dense = View { offset: view.offset, ..View::contiguous(view.region, &view.shape) };
        let same =
            (0..view.rank()).all(|axis| view.shape[axis] == 1 || view.strides[axis] == dense.strides[axis]);
        if same { dense } else { self.compact(view) }
    }
}
