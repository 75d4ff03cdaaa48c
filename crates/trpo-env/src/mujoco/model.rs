//! A compiled model, which every copy of a task shares and none changes.

use std::ffi::{CStr, CString, c_int, c_void};

use super::layout::CType;
use super::library::Library;
use super::locate::unusable;
use crate::Error;

/// The arrays of `mjData` that tasks use.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Positions,
    Velocities,
    WarmStart,
    Controls,
    BodyPositions,
    BodyCentres,
    BodyInertias,
    BodyVelocities,
    BodyForces,
    ActuatorForces,
    ConstraintForces,
    SitePositions,
    GeomPositions,
    GeomRotations,
}

/// In the order of [`Field`]: each array's name, and its length as a size of the model times a number.
const FIELDS: [(&str, &str, usize); 14] = [
    ("qpos", "nq", 1),
    ("qvel", "nv", 1),
    ("qacc_warmstart", "nv", 1),
    ("ctrl", "nu", 1),
    ("xpos", "nbody", 3),
    ("xipos", "nbody", 3),
    ("cinert", "nbody", 10),
    ("cvel", "nbody", 6),
    ("cfrc_ext", "nbody", 6),
    ("qfrc_actuator", "nv", 1),
    ("qfrc_constraint", "nv", 1),
    ("site_xpos", "nsite", 3),
    ("geom_xpos", "ngeom", 3),
    ("geom_xmat", "ngeom", 9),
];

/// Where an array's pointer lies in `mjData`, and the array's length.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) offset: usize,
    pub(super) length: usize,
}

pub(super) struct Model {
    pub(super) raw: RawModel,
    pub(super) places: Vec<Place>,
    /// Where the count of each kind of warning lies in `mjData`.
    pub(super) warning_counts: Vec<usize>,
    /// The memory that a simulation fills, and the address space that it reserves besides.
    pub(super) used_bytes: usize,
    pub(super) reserved_bytes: usize,
    pub(super) time_step: f64,
    pub(super) control_ranges: Vec<f64>,
    pub(super) body_masses: Vec<f64>,
    pub(super) body_parents: Vec<c_int>,
    pub(super) geom_bodies: Vec<c_int>,
    pub(super) geom_types: Vec<c_int>,
    pub(super) geom_sizes: Vec<f64>,
}

impl Model {
    /// Compiles one of Gymnasium's model files.
    pub(super) fn load(file: &str) -> Result<Self, Error> {
        let library = Library::get()?;
        let path = library.models.join(file);
        let model = CString::new(path.as_os_str().as_encoded_bytes()).map_err(|cause| cause.to_string());
        let model = model.and_then(|path| RawModel::load(library, &path)).and_then(Self::read);
        model.map_err(|cause| unusable(format!("{}: {cause}", path.display())))
    }

    fn read(raw: RawModel) -> Result<Self, String> {
        let Library { model, options, data, warning, warning_kinds, .. } = raw.library;
        let place = |&(name, size, factor): &(&str, &str, usize)| {
            Ok(Place { offset: data.offset::<*const f64>(name)?, length: raw.size(size)? * factor })
        };
        let warnings = data.offset_of("warning", &format!("mjWarningStat[{warning_kinds}]"))?;
        let first_count = warnings + warning.offset::<c_int>("number")?;
        let time_step = model.offset_of("opt", "mjOption")? + options.offset::<f64>("timestep")?;
        // The first array starts the buffer, so this checks the layout up to the arrays.
        if raw.field::<*const c_void>("buffer")? != raw.field::<*const f64>("qpos0")?.cast() {
            return Err("the library does not lay it out as its headers say".into());
        }
        // SAFETY: the types are those in the headers, and each array has the length that `mjmodel.h` gives it.
        unsafe {
            Ok(Self {
                places: FIELDS.iter().map(place).collect::<Result<_, String>>()?,
                warning_counts: (0..*warning_kinds).map(|kind| first_count + kind * warning.size).collect(),
                used_bytes: data.size + raw.size("nbuffer")?,
                reserved_bytes: raw.size("narena")?,
                time_step: raw.value(time_step),
                control_ranges: raw.array("actuator_ctrlrange", 2 * raw.size("nu")?)?,
                body_masses: raw.array("body_mass", raw.size("nbody")?)?,
                body_parents: raw.array("body_parentid", raw.size("nbody")?)?,
                geom_bodies: raw.array("geom_bodyid", raw.size("ngeom")?)?,
                geom_types: raw.array("geom_type", raw.size("ngeom")?)?,
                geom_sizes: raw.array("geom_size", 3 * raw.size("ngeom")?)?,
                raw,
            })
        }
    }

    pub(super) fn length(&self, field: Field) -> usize {
        self.places[field as usize].length
    }
}

/// Owns an `mjModel`.
pub(super) struct RawModel {
    pub(super) library: &'static Library,
    pub(super) pointer: *mut c_void,
}

// SAFETY: nothing writes to a model, and MuJoCo lets threads share one.
unsafe impl Send for RawModel {}
// SAFETY: as above.
unsafe impl Sync for RawModel {}

impl RawModel {
    fn load(library: &'static Library, path: &CStr) -> Result<Self, String> {
        let mut message = [0_u8; 1000];
        // SAFETY: the path ends in a NUL, and the message's length is given.
        let load = || unsafe {
            (library.load_xml)(
                path.as_ptr(),
                std::ptr::null(),
                message.as_mut_ptr().cast(),
                message.len() as c_int,
            )
        };
        // Some of Gymnasium's files use attributes that MuJoCo warns of as deprecated.
        let pointer = library.quietly(load);
        if pointer.is_null() {
            let message = CStr::from_bytes_until_nul(&message).unwrap_or_default();
            return Err(message.to_string_lossy().trim().to_owned());
        }
        Ok(Self { library, pointer })
    }

    fn size(&self, name: &str) -> Result<usize, String> {
        Ok(self.field::<i64>(name)? as usize)
    }

    fn field<T: CType>(&self, name: &str) -> Result<T, String> {
        let offset = self.library.model.offset::<T>(name)?;
        // SAFETY: the headers say that a `T` lies there.
        Ok(unsafe { self.value(offset) })
    }

    /// # Safety
    ///
    /// A `T` must lie at this offset.
    unsafe fn value<T>(&self, offset: usize) -> T {
        // SAFETY: passed on to the caller.
        unsafe { self.pointer.byte_add(offset).cast::<T>().read() }
    }

    /// # Safety
    ///
    /// The field must point to `length` values.
    unsafe fn array<T: CType>(&self, name: &str, length: usize) -> Result<Vec<T>, String> {
        let start = self.field::<*const T>(name)?;
        // SAFETY: passed on to the caller.
        Ok((0..length).map(|index| unsafe { start.add(index).read() }).collect())
    }
}

impl Drop for RawModel {
    fn drop(&mut self) {
        // SAFETY: it came from `mj_loadXML`, and every simulation of it has been dropped.
        unsafe { (self.library.delete_model)(self.pointer) }
    }
}
