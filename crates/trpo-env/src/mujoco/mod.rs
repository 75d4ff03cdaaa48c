//! Gymnasium's v5 MuJoCo tasks, on MuJoCo's own library and Gymnasium's own models.
//!
//! `library`, `model` and `simulation` hold all of this crate's `unsafe`.

mod layout;
mod library;
mod locate;
mod locomotion;
mod model;
pub mod pendulums;
mod picture;
mod robot;
pub mod runners;
mod simulation;
