//! Gymnasium's classic control tasks, with its constants, spaces and time limits.
//!
//! Each saves the numbers of Gymnasium's `state`, in the same order. Starting states have the same
//! distribution, but a seed draws different ones.

pub mod acrobot;
pub mod cart_pole;
pub mod mountain_car;
pub mod mountain_car_continuous;
pub mod pendulum;
mod pictures;
