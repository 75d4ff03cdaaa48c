//! The algorithm against closed forms and Burn's own autodiff, on every engine.

mod advantages;
mod closed_forms;
mod fixtures;
mod formulas;
mod layers;
mod methods;
mod packing;
mod profile;
mod ranks;
mod recurrence;
mod solver;
mod step;
mod user_modules;
