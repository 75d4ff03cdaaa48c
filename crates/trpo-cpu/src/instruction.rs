//! What a graph compiles to, and the loop that runs it.

use crate::InstructionSet;
use crate::kernel::{Call, Kernel, MAX_OPERANDS, Matrix, Upcoming};

/// A block of memory that instructions address. The caller says where each one is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bank {
    /// One tile's intermediate values.
    Scratch,
    /// Values computed before or after the tiles, which tiles only read.
    Shared,
    /// Reductions over rows, which tiles add to.
    Totals,
    Constants,
    /// Within a [`Loop`], the scratch around the step at hand. The loop itself places it.
    Window,
    /// The graph's inputs and then its outputs.
    Port(usize),
}

impl Bank {
    pub(crate) fn index(self) -> usize {
        match self {
            Self::Scratch => 0,
            Self::Shared => 1,
            Self::Totals => 2,
            Self::Constants => 3,
            Self::Window => 4,
            Self::Port(port) => 5 + port,
        }
    }
}

/// A matrix within a bank.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Operand {
    pub(crate) bank: usize,
    pub(crate) strides: [usize; 2],
}

/// One kernel over matrices, repeated for the leading axes of tensors that have more than two.
#[derive(Debug)]
pub(crate) struct Instruction {
    pub(crate) kernel: Kernel,
    /// The result first. Unused places repeat it.
    pub(crate) operands: [Operand; MAX_OPERANDS],
    /// The result's two lengths, and the length that is reduced away.
    pub(crate) extent: [usize; 3],
    /// For each repetition, where each operand starts.
    pub(crate) starts: Vec<[usize; MAX_OPERANDS]>,
}

/// Instructions that run in turn: once, or for each step of a scan.
pub(crate) struct Block {
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) repeats: Option<Loop>,
}

/// At step t, the window starts `start + t · stride` floats into the scratch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Loop {
    pub(crate) start: usize,
    pub(crate) stride: usize,
    pub(crate) times: usize,
    pub(crate) backward: bool,
}

/// The address of each bank.
#[derive(Clone)]
pub(crate) struct Memory(Vec<*mut f32>);

// SAFETY: these are plain addresses; `run` states what its callers must ensure about them.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

impl Memory {
    pub(crate) fn new(ports: usize) -> Self {
        Self(vec![std::ptr::null_mut(); Bank::Port(ports).index()])
    }

    /// Places a bank that instructions only read.
    pub(crate) fn bind(&mut self, bank: Bank, floats: &[f32]) {
        self.0[bank.index()] = floats.as_ptr().cast_mut();
    }

    pub(crate) fn bind_mut(&mut self, bank: Bank, floats: &mut [f32]) {
        self.0[bank.index()] = floats.as_mut_ptr();
    }

    pub(crate) fn advance(&mut self, bank: Bank, floats: usize) {
        self.0[bank.index()] = self.0[bank.index()].wrapping_add(floats);
    }

    /// Runs instructions on a tile whose first `rows` lanes are real rows. Meanwhile it fetches the
    /// next tile of each `streamed` bank, given with the length of its tiles.
    ///
    /// # Safety
    ///
    /// Each bank that they use must be bound to live memory as long as the compiled code says, those
    /// that they write must be bound mutably and used by no other thread, and `rows` must not
    /// exceed the tile size that they were compiled for.
    pub(crate) unsafe fn run(
        &mut self,
        blocks: &[Block],
        rows: usize,
        streamed: &[(Bank, usize)],
        set: InstructionSet,
    ) {
        let mut streamed = streamed.iter();
        let mut upcoming = Upcoming::default();
        for Block { instructions, repeats } in blocks {
            for time in 0..repeats.map_or(1, |repeats| repeats.times) {
                if let Some(Loop { start, stride, times, backward }) = *repeats {
                    let step = if backward { times - 1 - time } else { time };
                    self.0[Bank::Window.index()] =
                        self.0[Bank::Scratch.index()].wrapping_add(start + step * stride);
                }
                for instruction in instructions {
                    if upcoming.is_done() {
                        upcoming = streamed.next().map_or_else(Upcoming::default, |&(bank, length)| {
                            Upcoming::new(self.0[bank.index()].wrapping_add(length), length)
                        });
                    }
                    // SAFETY: passed on to the caller.
                    upcoming = unsafe { self.execute(instruction, rows, upcoming, set) };
                }
            }
        }
    }

    /// Returns what is still to be fetched.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run).
    #[inline(always)]
    unsafe fn execute(
        &self,
        Instruction { kernel, operands, extent, starts }: &Instruction,
        rows: usize,
        mut upcoming: Upcoming,
        set: InstructionSet,
    ) -> Upcoming {
        for start in starts {
            let operands = std::array::from_fn(|i| Matrix {
                start: self.0[operands[i].bank].wrapping_add(start[i]),
                strides: operands[i].strides,
            });
            let call = Call { operands, extent: *extent, rows, upcoming: upcoming.into() };
            // SAFETY: the compiler checked that each operand lies within its bank.
            unsafe { kernel.run(&call, set) };
            upcoming = call.upcoming.get();
        }
        upcoming
    }
}
