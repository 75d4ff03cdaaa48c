//! How a policy's distribution serves an action space.

use trpo::Family;
use trpo_env::{Leaf, Space};

use crate::Error;
use crate::error::usage;
use crate::settings::Continuous;

/// The distribution that serves an action space.
pub(crate) fn family_for(space: &Space, continuous: Continuous) -> Family {
    let leaves = space.leaves();
    let is_box = |leaf: &Leaf| matches!(leaf.space, Space::Box { .. });
    let parts = leaves.chunk_by(|a, b| is_box(a) && is_box(b)).flat_map(|run| {
        let dimensions = run.iter().map(|leaf| leaf.range.len()).sum();
        match continuous {
            _ if !is_box(&run[0]) => {
                run[0].space.choices().into_iter().map(|choices| Family::Categorical { choices }).collect()
            }
            Continuous::Gaussian => vec![Family::Gaussian { dimensions }],
            Continuous::Beta => vec![Family::Beta { dimensions }],
        }
    });
    Family::joint(parts)
}

/// Refuses a family whose actions are not those of the space.
pub(crate) fn check_serves(family: &Family, space: &Space) -> Result<(), Error> {
    let needed = family_for(space, Continuous::Gaussian);
    let alike = |(found, needed): (&Family, Family)| {
        *found == needed || matches!((found, needed), (Family::Beta { .. }, Family::Gaussian { .. }))
    };
    let variables = if family.action_size() == space.size() { family.variables() } else { Vec::new() };
    if variables.is_empty() || !variables.iter().zip(needed.variables()).all(alike) {
        return Err(usage(format!(
            "the policy gives a {family:?}, but the actions, {space}, need a {needed:?}"
        )));
    }
    let is_unbounded_beta = |(family, element): (&Family, &Element)| {
        matches!(family, Family::Beta { .. }) && !element.is_bounded()
    };
    match variables.iter().zip(&ActionBounds::of(space).0).position(is_unbounded_beta) {
        Some(index) => Err(usage(format!(
            "a Beta distribution needs two finite bounds, which the action's element {index} lacks"
        ))),
        None => Ok(()),
    }
}

/// Refuses bounds so wide that they probably mean none, since a new policy explores all the way between them.
pub(crate) fn check_bounds_are_real(space: &Space) -> Result<(), Error> {
    const WIDEST: f32 = 1e8;
    match ActionBounds::of(space).0.iter().enumerate().find(|(_, element)| element.scale >= WIDEST / 2.0) {
        Some((index, Element { low, high, .. })) => Err(usage(format!(
            "the action's element {index} has the bounds {low:e} and {high:e}, and a policy explores all between \
             them; write no bound as infinity or, if these are real, use larger units"
        ))),
        None => Ok(()),
    }
}

/// Maps the policy's range, where [−1, 1] is the usual size of an action, onto each box. So a task
/// learns the same whatever its units. Choices pass as they are.
pub(crate) struct ActionBounds(pub(crate) Vec<Element>);

#[derive(Clone, Copy)]
pub(crate) struct Element {
    pub(crate) centre: f32,
    pub(crate) scale: f32,
    pub(crate) low: f32,
    pub(crate) high: f32,
    /// Whether it is rounded.
    pub(crate) whole: bool,
}

impl Element {
    fn new(low: f32, high: f32, whole: bool) -> Self {
        // Environments often write "no bound" as the largest float.
        let (centre, scale) = match (low > f32::MIN, high < f32::MAX) {
            // The outer whole numbers get as wide a share as the others.
            (true, true) => (low.midpoint(high), high.midpoint(-low) + if whole { 0.5 } else { 0.0 }),
            (true, false) => ((low + 1.0).max(0.0), 1.0),
            (false, true) => ((high - 1.0).min(0.0), 1.0),
            (false, false) => (0.0, 1.0),
        };
        Self { centre, scale, low, high, whole }
    }

    fn is_bounded(&self) -> bool {
        self.low > f32::MIN && self.high < f32::MAX
    }
}

impl ActionBounds {
    pub(crate) fn of(space: &Space) -> Self {
        let elements = space.leaves().into_iter().flat_map(|leaf| match leaf.space {
            Space::Box { low, high, dtype, .. } => {
                low.iter().zip(high).map(|(&low, &high)| Element::new(low, high, dtype.is_whole())).collect()
            }
            _ => vec![Element::new(f32::MIN, f32::MAX, false); leaf.range.len()],
        });
        Self(elements.collect())
    }

    /// The squared size of a sample, once it is clipped to the bounds.
    pub(crate) fn effort(&self, sample: &[f32]) -> f64 {
        let square = |(&value, element): (&f32, &Element)| {
            f64::from(if element.is_bounded() { value.clamp(-1.0, 1.0) } else { value }).powi(2)
        };
        sample.iter().zip(&self.0).map(square).sum()
    }

    pub(crate) fn fit(&self, action: &mut [f32]) {
        for (value, &Element { centre, scale, low, high, whole }) in action.iter_mut().zip(&self.0) {
            let scaled = centre + *value * scale;
            *value = if whole { scaled.round_ties_even() } else { scaled }.clamp(low, high);
        }
    }
}
