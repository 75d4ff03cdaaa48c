//! One model in motion: a safe view of `mjData`.

use std::ffi::{c_int, c_void};
use std::ops::{Index, IndexMut};
use std::ptr::NonNull;
use std::sync::Arc;

use super::library::{Advance, Library};
use super::locate::unusable;
use super::model::{Field, Model};
use crate::Error;

const SPARE_BYTES: usize = 256 << 20;

/// MuJoCo prints and logs a warning only if its count is 0. So our counts start from 1, which keeps these simulations
/// quiet and leaves all others in the process as they are.
const UNWARNED: c_int = 1;

pub(super) struct Simulation {
    pub(super) model: Arc<Model>,
    data: NonNull<c_void>,
}

// SAFETY: it owns its `mjData`, which is tied to no thread.
unsafe impl Send for Simulation {}

impl Simulation {
    pub(super) fn new(model: &Arc<Model>) -> Result<Self, Error> {
        let no_memory = || Error::failed("there is no memory or address space for another simulation");
        // MuJoCo ends the process if it cannot allocate, so first see whether there is room, with some to spare.
        let mut room = Vec::<u8>::new();
        room.try_reserve_exact(SPARE_BYTES + model.used_bytes + model.reserved_bytes)
            .map_err(|_| no_memory())?;
        drop(std::hint::black_box(room));
        // SAFETY: the model is valid.
        let data = NonNull::new(unsafe { (model.raw.library.make_data)(model.raw.pointer) });
        let mut simulation = Self { model: model.clone(), data: data.ok_or_else(no_memory)? };
        // The first array starts the buffer, so this checks the layout up to the arrays.
        let buffer = simulation.library().data.offset::<*const c_void>("buffer").map_err(unusable)?;
        if simulation.pointer_at(buffer) != simulation.array(Field::Positions).cast() {
            return Err(unusable("the library does not lay out its data as its headers say"));
        }
        simulation.set_warning_counts(UNWARNED);
        Ok(simulation)
    }

    /// Returns to the model's own pose, at rest.
    pub(super) fn reset(&mut self) {
        self.call(self.library().reset_data);
        self.set_warning_counts(UNWARNED);
    }

    /// Computes all that follows from the positions and velocities, and lets no time pass.
    pub(super) fn forward(&mut self) {
        self.call(self.library().forward);
    }

    /// Takes steps of the model's time step, and refuses their result if MuJoCo warned of anything.
    pub(super) fn advance(&mut self, steps: usize) -> Result<(), Error> {
        // A step checks only the state that it starts from.
        let checks = [self.library().check_positions, self.library().check_velocities];
        for function in std::iter::repeat_n(self.library().step, steps).chain(checks) {
            self.call(function);
            // On a huge or NaN value MuJoCo starts over from the model's pose, which would look like a step.
            if self.has_warned() {
                // That also clears the counts. These stay quiet, and are an error until the next reset.
                self.set_warning_counts(UNWARNED + 1);
                return Err(Error::Unstable);
            }
        }
        Ok(())
    }

    /// Fills in [`Field::BodyForces`], which a step leaves out.
    pub(super) fn compute_body_forces(&mut self) {
        self.call(self.library().body_forces);
    }

    fn has_warned(&self) -> bool {
        // SAFETY: an `int` lies at each of these offsets.
        let count = |&offset: &usize| unsafe { self.data.byte_add(offset).cast::<c_int>().read() };
        self.model.warning_counts.iter().any(|offset| count(offset) != UNWARNED)
    }

    fn set_warning_counts(&mut self, count: c_int) {
        for &offset in &self.model.warning_counts {
            // SAFETY: as above.
            unsafe { self.data.byte_add(offset).cast::<c_int>().write(count) }
        }
    }

    fn library(&self) -> &'static Library {
        self.model.raw.library
    }

    fn call(&mut self, function: Advance) {
        // SAFETY: the data was made for this model, and no slice of it is borrowed.
        unsafe { function(self.model.raw.pointer, self.data.as_ptr()) }
    }

    fn pointer_at(&self, offset: usize) -> *mut f64 {
        // SAFETY: the offsets are those of pointers in `mjData`.
        unsafe { self.data.byte_add(offset).cast::<*mut f64>().read() }
    }

    fn array(&self, field: Field) -> *mut [f64] {
        let place = self.model.places[field as usize];
        let start = if place.length == 0 { std::ptr::dangling_mut() } else { self.pointer_at(place.offset) };
        std::ptr::slice_from_raw_parts_mut(start, place.length)
    }
}

impl Index<Field> for Simulation {
    type Output = [f64];

    fn index(&self, field: Field) -> &[f64] {
        // SAFETY: the array lives as long as the data, and MuJoCo writes to it only under `&mut self`.
        unsafe { &*self.array(field) }
    }
}

impl IndexMut<Field> for Simulation {
    fn index_mut(&mut self, field: Field) -> &mut [f64] {
        // SAFETY: as in `index`.
        unsafe { &mut *self.array(field) }
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        // SAFETY: it came from `mj_makeData`.
        unsafe { (self.library().delete_data)(self.data.as_ptr()) }
    }
}
