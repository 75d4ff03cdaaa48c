//! The algorithm against closed forms and Burn's own autodiff, on every engine.

mod advantages;
mod closed_forms;
mod fixtures;
mod layers;
mod methods;
mod ranks;
mod solver;
mod step;
mod user_modules;
