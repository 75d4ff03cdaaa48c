//! Gymnasium's classic control tasks, with its constants, spaces and time limits.
//!
//! Each saves the numbers of Gymnasium's `state`, in the same order. Starting states have the same
//! distribution, but a seed draws different ones.

mod acrobot;
mod cart_pole;
mod mountain_car;
mod mountain_car_continuous;
mod pendulum;
mod pictures;

use crate::Task;

/// Every built-in task.
pub static TASKS: &[Task] =
    &[cart_pole::TASK, acrobot::TASK, mountain_car::TASK, mountain_car_continuous::TASK, pendulum::TASK];
