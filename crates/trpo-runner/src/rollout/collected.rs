//! An iteration's rows, and how a step is written into them.

use trpo::{Experience, ObservationRows, Observations, Packing};

use super::{CopyState, Group};
use crate::{Actor, Choice, Episode, Error};

/// One iteration's rows, environment after environment.
#[derive(Default)]
pub(crate) struct Collected {
    pub(crate) experience: Experience,
    /// The episodes that ended, in order of time.
    pub(crate) episodes: Vec<Episode>,
    /// For running statistics: the numbers in each row's observation, before normalising.
    pub(crate) raw_numbers: Vec<f32>,
    /// For a vine: the state before each step.
    pub(super) states: Vec<CopyState>,
    /// The rows whose step only started an episode, in order.
    pub(super) idle: Vec<usize>,
    /// The observations until they are sealed, in one form or the other.
    floats: Vec<f32>,
    bytes: Vec<u8>,
}

/// How many elements of each of [`Collected`]'s buffers a row takes.
pub(super) struct Widths {
    floats: [usize; 4],
    packing: Option<Packing>,
}

/// Some rows of each of those buffers, as one stretch of `steps` rows for each copy.
pub(super) struct Rows<'a> {
    buffers: [&'a mut [f32]; 4],
    bytes: &'a mut [u8],
    widths: &'a Widths,
    steps: usize,
}

impl Widths {
    pub(super) fn of(actor: &Actor) -> Self {
        let packing = actor.encoding.packing(actor.layout.row_size());
        let floats = if packing.is_some() { 0 } else { actor.layout.row_size() };
        Self { floats: [actor.encoding.number_count(), floats, actor.family.action_size(), 1], packing }
    }

    fn bytes(&self) -> usize {
        self.packing.as_ref().map_or(0, Packing::row_bytes)
    }
}

impl Collected {
    /// The steps that it took, a vine's branches included.
    pub(crate) fn steps(&self) -> u64 {
        let Experience { rewards, branches, .. } = &self.experience;
        (rewards.len() + branches.as_ref().map_or(0, |branches| branches.rewards.len())) as u64
    }

    /// About `count` of its observations with their masks, spread over the rows and as the environment gave them.
    pub(crate) fn raw_sample(&self, actor: &Actor, count: usize) -> Vec<f32> {
        let (rows, layout) = (self.experience.rewards.len(), actor.layout);
        let raw_input = |row: usize| {
            let start = row * layout.row_size();
            let mut input =
                Observations::from(&self.experience.observations).to_floats(start..start + layout.input_size);
            let numbers = &self.raw_numbers[row * actor.encoding.number_count()..];
            actor
                .encoding
                .numbers()
                .flatten()
                .zip(numbers)
                .for_each(|(index, &number)| input[index] = number);
            input
        };
        (0..rows).step_by(rows.div_ceil(count).max(1)).flat_map(raw_input).collect()
    }

    /// Adds empty rows for `steps` steps of `copies` copies.
    pub(super) fn grow<'a>(&'a mut self, widths: &'a Widths, copies: usize, steps: usize) -> Rows<'a> {
        fn tail<T: Clone + Default>(buffer: &mut Vec<T>, length: usize) -> &mut [T] {
            let start = buffer.len();
            buffer.resize(start + length, T::default());
            &mut buffer[start..]
        }
        let ((buffers, bytes), mut width) = (self.buffers(), widths.floats.into_iter());
        let buffers = buffers.map(|buffer| tail(buffer, copies * steps * width.next().unwrap_or(0)));
        Rows { buffers, bytes: tail(bytes, copies * steps * widths.bytes()), widths, steps }
    }

    pub(super) fn append(&mut self, mut other: Self) {
        let rows_before = if other.experience.rewards.is_empty() { 0 } else { self.experience.rewards.len() };
        let ((ours, our_bytes), (theirs, their_bytes)) = (self.buffers(), other.buffers());
        ours.into_iter().zip(theirs).for_each(|(ours, theirs)| ours.append(theirs));
        our_bytes.append(their_bytes);
        self.experience.trajectories.extend(other.experience.trajectories);
        self.episodes.extend(other.episodes);
        self.states.extend(other.states);
        self.idle.extend(other.idle.iter().map(|row| rows_before + row));
    }

    /// Drops the idle rows, and hands the observations to the experience.
    pub(super) fn seal(mut self, widths: &Widths) -> Self {
        fn remove<T: Copy>(buffer: &mut Vec<T>, width: usize, rows: &[usize]) {
            for (removed, &row) in rows.iter().enumerate() {
                let end = rows.get(removed + 1).map_or(buffer.len(), |next| next * width);
                buffer.copy_within((row + 1) * width..end, (row - removed) * width);
            }
            buffer.truncate(buffer.len() - rows.len() * width);
        }
        let idle = std::mem::take(&mut self.idle);
        let (buffers, bytes) = self.buffers();
        buffers.into_iter().zip(widths.floats).for_each(|(buffer, width)| remove(buffer, width, &idle));
        remove(bytes, widths.bytes(), &idle);
        self.experience.observations = match &widths.packing {
            Some(packing) => ObservationRows::Packed(packing.rows(std::mem::take(&mut self.bytes))),
            None => std::mem::take(&mut self.floats).into(),
        };
        self
    }

    fn buffers(&mut self) -> ([&mut Vec<f32>; 4], &mut Vec<u8>) {
        let Experience { actions, rewards, .. } = &mut self.experience;
        ([&mut self.raw_numbers, &mut self.floats, actions, rewards], &mut self.bytes)
    }
}

impl<'a> Rows<'a> {
    /// Takes the rows of the first copies away.
    pub(super) fn split_off(&mut self, copies: usize) -> Self {
        let (widths, steps) = (self.widths, self.steps);
        let bytes = self.bytes.split_off_mut(..copies * steps * widths.bytes()).unwrap_or_default();
        let take =
            |i: usize| self.buffers[i].split_off_mut(..copies * steps * widths.floats[i]).unwrap_or_default();
        Self { buffers: std::array::from_fn(take), bytes, widths, steps }
    }

    /// Takes a step in each of a group's copies, and writes it into that copy's row `t`.
    #[inline]
    pub(super) fn step(&mut self, group: &mut Group, actor: &mut Actor, t: usize) -> Result<(), Error> {
        let [raw_numbers, observations, actions, rewards] = &mut self.buffers;
        let ([numbers, _, action_size, ..], row_size) = (self.widths.floats, actor.layout.row_size());
        let row = |copy: usize| copy * self.steps + t;
        for (copy, input) in group.observations.chunks(actor.layout.input_size).enumerate() {
            let mut place = &mut raw_numbers[row(copy) * numbers..];
            for range in actor.encoding.numbers() {
                place.split_off_mut(..range.len()).unwrap_or_default().copy_from_slice(&input[range]);
            }
        }
        group.step(actor, Choice::Sample)?;
        for (copy, outcome) in group.outcomes.iter().enumerate() {
            let (row, seen) = (row(copy), &actor.inputs[copy * row_size..][..row_size]);
            match &self.widths.packing {
                Some(packing) => packing.pack(seen, &mut self.bytes[row * packing.row_bytes()..]),
                None => observations[row * row_size..][..row_size].copy_from_slice(seen),
            }
            actions[row * action_size..][..action_size]
                .copy_from_slice(&actor.samples[copy * action_size..][..action_size]);
            rewards[row] = outcome.reward as f32;
        }
        Ok(())
    }
}
