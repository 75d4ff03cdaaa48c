//! Gives each region its place. Memory is reused as soon as it is free, to keep a tile in cache.

use std::ops::Range;

use super::check::check;
use super::lower::{Lowered, Region, Step, Sweep};
use super::view::View;
use super::{Code, Port};
use crate::LINE;
use crate::buffer::Buffer;
use crate::instruction::{Bank, Block, Instruction, Loop, Operand};
use crate::kernel::Kernel;

pub(super) fn place(lowered: Lowered, inputs: Vec<Port>, outputs: Vec<Port>) -> Code {
    let Lowered { phases, regions, constants, totals, loops } = lowered;
    check(&phases, &regions, &loops, inputs.len());
    let steps: Vec<&Step> = phases.iter().flatten().collect();
    let mut offsets = vec![0; regions.len()];
    let scratch_length = place_reusing(Bank::Scratch, &regions, &steps, &mut offsets);
    let shared_length = place_reusing(Bank::Shared, &regions, &steps, &mut offsets);
    let totals_length = place_in_turn(Bank::Totals, &regions, &mut offsets);
    let mut constant_values = Buffer::zeros(place_in_turn(Bank::Constants, &regions, &mut offsets));
    let span = |region: usize| offsets[region]..offsets[region] + regions[region].length;
    for (region, values) in constants {
        constant_values[span(region)].copy_from_slice(&values);
    }
    let placed = |&Sweep { repeats, records, .. }: &Sweep| Loop { start: offsets[records], ..repeats };
    let block = |steps: &[Step]| Block {
        instructions: steps.iter().map(|step| resolve(step, &regions, &offsets)).collect(),
        repeats: steps[0].within.map(|index| placed(&loops[index])),
    };
    Code {
        phases: phases
            .each_ref()
            .map(|steps| steps.chunk_by(|a, b| a.within == b.within).map(block).collect()),
        constants: constant_values,
        scratch_length,
        shared_length,
        totals_length,
        totals: totals.into_iter().map(|(region, reduction)| (reduction, span(region))).collect(),
        inputs,
        outputs,
    }
}

/// Places a bank's regions one after another, and returns its length.
fn place_in_turn(bank: Bank, regions: &[Region], offsets: &mut [usize]) -> usize {
    let mut end = 0;
    for (region, offset) in regions.iter().zip(offsets).filter(|(region, _)| region.bank == bank) {
        *offset = end;
        end += region.length.next_multiple_of(LINE);
    }
    end
}

/// Places each of a bank's regions in the first gap that fits, and returns the bank's length.
fn place_reusing(bank: Bank, regions: &[Region], steps: &[&Step], offsets: &mut [usize]) -> usize {
    let mut last_use = vec![0; regions.len()];
    for (time, step) in steps.iter().enumerate() {
        step.views.iter().for_each(|view| last_use[view.region] = time);
    }
    let mut live: Vec<(usize, Range<usize>)> = Vec::new();
    let mut end = 0;
    for (time, step) in steps.iter().enumerate() {
        live.retain(|(region, _)| last_use[*region] >= time);
        let result = step.views[0].region;
        if regions[result].bank != bank || live.iter().any(|(region, _)| *region == result) {
            continue;
        }
        let length = regions[result].length.next_multiple_of(LINE);
        let dying = live.iter().position(|(region, span)| {
            last_use[*region] == time && span.len() == length && can_overwrite(step, *region)
        });
        let start = match dying {
            Some(index) => live.remove(index).1.start,
            None => live
                .iter()
                .fold(0, |start, (_, span)| if start + length <= span.start { start } else { span.end }),
        };
        live.insert(live.partition_point(|(_, span)| span.start < start), (result, start..start + length));
        offsets[result] = start;
        end = end.max(start + length);
    }
    end
}

/// Whether the step reads each element of `region` only just before it writes the same one.
fn can_overwrite(step: &Step, region: usize) -> bool {
    let first_in_step = match step.kernel {
        Kernel::Elementwise(_) => 1,
        Kernel::Matmul(_) => 3,
        _ => return false,
    };
    let out = &step.views[0];
    let mut readers = step.views.iter().enumerate().filter(|(_, view)| view.region == region);
    readers.all(|(index, view)| index >= first_in_step && *view == View { region, ..out.clone() })
}

fn resolve(step: &Step, regions: &[Region], offsets: &[usize]) -> Instruction {
    let (out, leading) = (&step.views[0], step.views[0].rank() - 2);
    let views = std::array::from_fn(|index| step.views.get(index).unwrap_or(out));
    let mut starts = vec![views.map(|view: &View| offsets[view.region] + view.offset)];
    for axis in 0..leading {
        let along = |start: [usize; _]| {
            (0..out.shape[axis]).map(move |k| std::array::from_fn(|i| start[i] + k * views[i].strides[axis]))
        };
        starts = starts.into_iter().flat_map(along).collect();
    }
    Instruction {
        kernel: step.kernel,
        operands: views.map(|view| Operand {
            bank: regions[view.region].bank.index(),
            strides: [view.strides[leading], view.strides[leading + 1]],
        }),
        extent: step.extent(),
        starts,
    }
}
