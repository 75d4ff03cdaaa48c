//! What the kernels' memory safety rests on: each view is what they take it for, is in bounds, and is written
//! only where that is allowed. A failure is a fault of the compiler's, so it panics.

use super::lower::{Region, Step, Sweep};
use crate::instruction::{Bank, Loop};
use crate::kernel::Kernel;

/// Checks the steps of a graph that has this many inputs.
pub(super) fn check(phases: &[Vec<Step>; 3], regions: &[Region], loops: &[Sweep], inputs: usize) {
    for (phase, steps) in phases.iter().enumerate() {
        for step in steps {
            check_shapes(step, regions);
            check_strides(step);
            check_banks(step, phase, regions, inputs);
        }
    }
    for &Sweep { repeats: Loop { stride, times, .. }, records, window } in loops {
        let end = (times - 1) * stride + regions[window].length;
        assert!(end <= regions[records].length, "a window outside its records");
    }
}

fn check_shapes(step: &Step, regions: &[Region]) {
    let [height, length, depth] = step.extent();
    let leading = &step.views[0].shape[..step.views[0].rank() - 2];
    for (index, view) in step.views.iter().enumerate() {
        let matrix = match (step.kernel, index) {
            (Kernel::Matmul(_), 1) => [height, depth],
            (Kernel::Matmul(_), 2) | (Kernel::Reduce(_), 1) => [depth, length],
            _ => [height, length],
        };
        assert!(view.shape == [leading, &matrix].concat(), "operands that do not fit");
        assert!(view.end() <= regions[view.region].length, "a view outside its region");
    }
}

fn check_strides(step: &Step) {
    for (index, view) in step.views.iter().enumerate() {
        let last = view.rank() - 1;
        let allowed = match (step.kernel, index) {
            (Kernel::Copy, _) | (Kernel::Matmul(_), 1) => continue,
            // Every lane adds to one element.
            (Kernel::ReduceRows(_), 0) => 0..=0,
            (_, 0) | (Kernel::Matmul(_), 2) => 1..=1,
            // With a stride of zero, one element fills the vector.
            _ => 0..=1,
        };
        let stride = view.strides[last];
        assert!(view.shape[last] == 1 || allowed.contains(&stride), "a stride that the kernel does not take");
    }
}

/// Tiles run side by side, so they may write only what is their own. Inputs and constants are never written.
fn check_banks(step: &Step, phase: usize, regions: &[Region], inputs: usize) {
    let in_tile = phase == 1;
    for view in &step.views {
        let bound = match regions[view.region].bank {
            Bank::Scratch => in_tile,
            Bank::Window => step.within.is_some(),
            Bank::Totals => phase > 0,
            Bank::Shared | Bank::Constants | Bank::Port(_) => true,
        };
        assert!(bound, "a bank that is not there in its phase");
    }
    let writable = match regions[step.views[0].region].bank {
        Bank::Scratch | Bank::Window | Bank::Totals => in_tile,
        Bank::Shared => !in_tile,
        Bank::Constants => false,
        Bank::Port(port) => port >= inputs,
    };
    assert!(writable, "a write to a bank that is only to be read");
}

#[cfg(test)]
mod tests {
    use trpo_graph::{Reduction, Unary, catch_panic};

    use super::*;
    use crate::compile::Port;
    use crate::compile::lower::Lowered;
    use crate::compile::place::place;
    use crate::compile::view::View;
    use crate::kernel::{Elementwise, Matmul};

    const NEGATE: Kernel = Kernel::Elementwise(Elementwise::Unary(Unary::Neg));

    /// Why one step cannot be placed, if it cannot. It writes to `bank`, and its views have these last strides.
    fn fault(kernel: Kernel, strides: &[usize], phase: usize, bank: Bank) -> Option<String> {
        let view = |(index, &stride): (usize, &usize)| View {
            strides: vec![8, stride],
            ..View::contiguous(index.min(1), &[4, 4])
        };
        let regions = [bank, Bank::Port(0)].map(|bank| Region { bank, length: 32 }).into();
        let mut lowered = Lowered { regions, ..Lowered::default() };
        let views = strides.iter().enumerate().map(view).collect();
        lowered.phases[phase].push(Step { kernel, views, within: None });
        let port = || vec![Port { per_row: false, width: 32 }];
        catch_panic(|| place(lowered, port(), port())).err().map(|error| error.to_string())
    }

    #[test]
    fn a_stride_that_a_kernel_would_ignore_is_caught() {
        let product = Kernel::Matmul(Matmul { add: true, ..Matmul::default() });
        let sum = Reduction::Sum;
        type Case<'a> = (Kernel, &'a [usize], &'a [&'a [usize]]);
        let cases: [Case; 5] = [
            (Kernel::Copy, &[2, 2], &[]),
            (NEGATE, &[1, 0], &[&[2, 1], &[0, 1], &[1, 2]]),
            (product, &[1, 2, 1, 0], &[&[2, 1, 1, 1], &[1, 1, 2, 1], &[1, 1, 0, 1], &[1, 1, 1, 2]]),
            (Kernel::Reduce(sum), &[1, 0], &[&[0, 1], &[1, 2]]),
            (Kernel::ReduceRows(sum), &[0, 1], &[&[1, 1], &[0, 2]]),
        ];
        for (kernel, right, wrong) in cases {
            assert_eq!(fault(kernel, right, 1, Bank::Scratch), None, "{kernel:?}");
            for strides in wrong {
                let fault = fault(kernel, strides, 1, Bank::Scratch).unwrap_or_default();
                assert!(fault.contains("a stride"), "{kernel:?}, {strides:?}: {fault}");
            }
        }
        assert!(fault(Kernel::Copy, &[1, 3], 1, Bank::Scratch).unwrap().contains("outside its region"));
    }

    #[test]
    fn each_bank_is_written_only_in_its_phases() {
        for (bank, expected) in [
            (Bank::Scratch, [false, true, false]),
            (Bank::Shared, [true, false, true]),
            (Bank::Totals, [false, true, false]),
            (Bank::Constants, [false; 3]),
            (Bank::Window, [false; 3]),
            (Bank::Port(0), [false; 3]),
            (Bank::Port(1), [true; 3]),
        ] {
            assert_eq!(
                [0, 1, 2].map(|phase| fault(NEGATE, &[1, 1], phase, bank).is_none()),
                expected,
                "{bank:?}"
            );
        }
    }
}
