use pulp::Simd;
use trpo_graph::Reduction;

use super::{Body, Call};

/// Reduces the first axis, keeping the lanes.
pub(super) struct Across(pub(super) Reduction);

/// Reduces the lanes that hold real rows, into what the result already holds.
pub(super) struct Rows(pub(super) Reduction);

impl Body for Across {
    #[inline(always)]
    unsafe fn run<S: Simd>(self, simd: S, call: &Call) {
        const CHAINS: usize = 4;
        let ([out, input, ..], [_, length, depth]) = (call.operands, call.extent);
        let identity = simd.splat_f32s(self.0.identity());
        for j in (0..length).step_by(S::F32_LANES) {
            let count = S::F32_LANES.min(length - j);
            // Independent chains, so that each addition need not wait for the last.
            let mut partial = [identity; CHAINS];
            for group in 0..depth / CHAINS {
                for (chain, partial) in partial.iter_mut().enumerate() {
                    *partial =
                        combine(simd, self.0, *partial, input.load(simd, group * CHAINS + chain, j, count));
                }
            }
            let mut total = identity;
            for k in depth - depth % CHAINS..depth {
                total = combine(simd, self.0, total, input.load(simd, k, j, count));
            }
            for partial in partial {
                total = combine(simd, self.0, total, partial);
            }
            out.store(simd, 0, j, count, total);
        }
    }
}

impl Body for Rows {
    #[inline(always)]
    unsafe fn run<S: Simd>(self, simd: S, call: &Call) {
        let [out, input, ..] = call.operands;
        let vectors = call.rows / S::F32_LANES;
        for i in 0..call.extent[0] {
            let mut lanes = simd.splat_f32s(self.0.identity());
            for vector in 0..vectors {
                lanes =
                    combine(simd, self.0, lanes, input.load(simd, i, vector * S::F32_LANES, S::F32_LANES));
            }
            let mut total = match self.0 {
                Reduction::Sum => simd.reduce_sum_f32s(lanes),
                Reduction::Max => simd.reduce_max_f32s(lanes),
            };
            for row in vectors * S::F32_LANES..call.rows {
                total = self.0.apply(total, *input.at(i, row));
            }
            *out.at(i, 0) = self.0.apply(*out.at(i, 0), total);
        }
    }
}

#[inline(always)]
fn combine<S: Simd>(simd: S, reduction: Reduction, a: S::f32s, b: S::f32s) -> S::f32s {
    match reduction {
        Reduction::Sum => simd.add_f32s(a, b),
        Reduction::Max => simd.max_f32s(a, b),
    }
}
