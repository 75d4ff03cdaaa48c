//! Folders whose fate depends on the process's exit status, which Python does not tell its own exit handlers.

use std::path::PathBuf;

/// Removes the folders when the process exits with status 0, and otherwise prints the message. Returns whether
/// this system can do that.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(crate) fn remove_on_success(folders: Vec<PathBuf>, message: String) -> bool {
    use std::ffi::{c_int, c_void};
    use std::io::Write;

    struct Plan {
        folders: Vec<PathBuf>,
        message: String,
        process: u32,
    }

    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }

    extern "C" fn carry_out(status: c_int, plan: *mut c_void) {
        // SAFETY: it is the box that was given to `on_exit`, which calls this once.
        let plan = unsafe { Box::from_raw(plan.cast::<Plan>()) };
        match status {
            _ if plan.process != std::process::id() => {}
            0 => plan.folders.iter().for_each(|folder| drop(std::fs::remove_dir_all(folder))),
            _ => drop(writeln!(std::io::stderr(), "{}", plan.message)),
        }
    }

    let plan = Box::new(Plan { folders, message, process: std::process::id() });
    // SAFETY: this is glibc's signature, and Python never unloads the module that holds the handler.
    unsafe { on_exit(carry_out, Box::into_raw(plan).cast()) == 0 }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn remove_on_success(_: Vec<PathBuf>, _: String) -> bool {
    false
}
