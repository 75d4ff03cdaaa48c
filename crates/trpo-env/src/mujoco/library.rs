//! MuJoCo's library, loaded once at run time, so that building needs nothing of it.

use std::error::Error as _;
use std::ffi::{c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::layout::{Headers, Layout};
use super::locate;
use crate::Error;

/// 3.5.0, in `mj_version`'s form. Sizes have been 64 bits wide since then.
const OLDEST_VERSION: c_int = 3_005_000;

pub(super) type Advance = unsafe extern "C" fn(model: *const c_void, data: *mut c_void);

type WarningHandler = Option<extern "C" fn(message: *const c_char)>;

pub(super) struct Library {
    pub(super) load_xml:
        unsafe extern "C" fn(*const c_char, *const c_void, *mut c_char, c_int) -> *mut c_void,
    pub(super) delete_model: unsafe extern "C" fn(*mut c_void),
    pub(super) make_data: unsafe extern "C" fn(*const c_void) -> *mut c_void,
    pub(super) delete_data: unsafe extern "C" fn(*mut c_void),
    pub(super) reset_data: Advance,
    pub(super) forward: Advance,
    pub(super) step: Advance,
    pub(super) check_positions: Advance,
    pub(super) check_velocities: Advance,
    pub(super) body_forces: Advance,
    pub(super) model: Layout,
    pub(super) options: Layout,
    pub(super) data: Layout,
    pub(super) warning: Layout,
    pub(super) warning_kinds: usize,
    /// The folder of Gymnasium's models.
    pub(super) models: PathBuf,
    handle: libloading::Library,
}

impl Library {
    pub(super) fn get() -> Result<&'static Self, Error> {
        static LOADED: Mutex<Option<&Library>> = Mutex::new(None);
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        // A failure is not remembered, so a program may install the packages and try again.
        if let Some(library) = *loaded {
            return Ok(library);
        }
        let find = || {
            let (path, models) = (locate::library()?, locate::models()?);
            Self::load(&path, models).map_err(|cause| format!("{}: {cause}", path.display()))
        };
        Ok(*loaded.insert(Box::leak(Box::new(find().map_err(locate::unusable)?))))
    }

    /// Runs `work`, whose warnings MuJoCo would print and write to MUJOCO_LOG.TXT. The handler that prevents that
    /// serves the whole process, so it is there only meanwhile, and never in place of the user's own.
    pub(super) fn quietly<T>(&self, work: impl FnOnce() -> T) -> T {
        extern "C" fn ignore(_message: *const c_char) {}
        static IN_TURN: Mutex<()> = Mutex::new(());

        let _turn = IN_TURN.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the symbol has the type that `mujoco.h` declares, and lives as long as the library.
        unsafe {
            match symbol::<*mut WarningHandler>(&self.handle, "mju_user_warning") {
                Ok(handler) if handler.read().is_none() => {
                    handler.write(Some(ignore));
                    let result = work();
                    handler.write(None);
                    result
                }
                _ => work(),
            }
        }
    }

    fn load(path: &Path, models: PathBuf) -> Result<Self, String> {
        // SAFETY: this runs the library's initialisers, which we trust as the user's own program does.
        let handle = unsafe { libloading::Library::new(path) }
            .map_err(|cause| cause.source().unwrap_or(&cause).to_string())?;
        // SAFETY: here and below, each symbol is given the type that `mujoco.h` declares for it.
        let version = unsafe { symbol::<unsafe extern "C" fn() -> c_int>(&handle, "mj_version")?() };
        check_version(version)?;
        let text = locate::headers(path)?;
        let headers = Headers::new(&text);
        if headers.number("mjVERSION_HEADER")? != version as usize {
            return Err("the headers beside it are of another version".into());
        }
        let structure =
            |name| headers.structure(name).map_err(|cause| format!("in its headers' `{name}`, {cause}"));

        // SAFETY: as above.
        unsafe {
            Ok(Self {
                load_xml: symbol(&handle, "mj_loadXML")?,
                delete_model: symbol(&handle, "mj_deleteModel")?,
                make_data: symbol(&handle, "mj_makeData")?,
                delete_data: symbol(&handle, "mj_deleteData")?,
                reset_data: symbol(&handle, "mj_resetData")?,
                forward: symbol(&handle, "mj_forward")?,
                step: symbol(&handle, "mj_step")?,
                check_positions: symbol(&handle, "mj_checkPos")?,
                check_velocities: symbol(&handle, "mj_checkVel")?,
                body_forces: symbol(&handle, "mj_rnePostConstraint")?,
                model: structure("mjModel")?,
                options: structure("mjOption")?,
                data: structure("mjData")?,
                warning: structure("mjWarningStat")?,
                warning_kinds: headers.number("mjNWARNING")?,
                models,
                handle,
            })
        }
    }
}

fn check_version(version: c_int) -> Result<(), &'static str> {
    if version >= OLDEST_VERSION { Ok(()) } else { Err("it is older than MuJoCo 3.5") }
}

/// # Safety
///
/// `T` must be the symbol's type, and must not be used after `handle` is dropped.
unsafe fn symbol<T: Copy>(handle: &libloading::Library, name: &str) -> Result<T, String> {
    // SAFETY: passed on to the caller.
    unsafe { handle.get::<T>(name.as_bytes()) }
        .map(|symbol| *symbol)
        .map_err(|_| format!("it has no `{name}`"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_are_compared_in_both_of_their_forms() {
        // 3.3.7, 3.4.0, 3.5.0, 3.11.0 and 4.2.0
        let accepted =
            [337, 340, 3_005_000, 3_011_000, 4_002_000].map(|version| super::check_version(version).is_ok());
        assert_eq!(accepted, [false, false, true, true, true]);
    }
}
