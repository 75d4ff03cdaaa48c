use trpo_policy::Family;

use crate::{Error, Estimator, Observations};

/// Samples gathered with the policy as it is now. Each row is one state, with one action or, from a
/// vine, with K.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    /// Row after row, the values that the policy saw.
    pub observations: Observations<'a>,
    /// Row after row, each action as it was sampled, before any clipping. A choice is its index.
    pub actions: &'a [f32],
    /// For each action, how much better it was than the policy's average in that state. Where a row
    /// has several, their Q̂ serves as well.
    pub advantages: &'a [f32],
    /// How the actions were chosen.
    pub estimator: Estimator,
}

impl<'a> Batch<'a> {
    /// A single path's batch: one sampled action in each row.
    pub fn new(observations: impl Into<Observations<'a>>, actions: &'a [f32], advantages: &'a [f32]) -> Self {
        Self { observations: observations.into(), actions, advantages, estimator: Estimator::SinglePath }
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.advantages.len().div_ceil(self.estimator.actions().max(1))
    }

    /// How many values each row's observation has.
    pub fn observation_size(&self) -> Result<usize, Error> {
        let (values, rows) = (self.observations.size(), self.rows());
        if rows == 0 {
            return Err(Error::Data { what: "advantages", reason: "there are none".into() });
        }
        if values == 0 || values % rows != 0 {
            let reason = format!("{values} values do not make {rows} rows, as the advantages do");
            return Err(Error::Data { what: "observations", reason });
        }
        Ok(values / rows)
    }

    /// Checks the advantages, and that the actions are of this family.
    pub(crate) fn check(&self, family: &Family) -> Result<(), Error> {
        let count = self.estimator.actions();
        check_rows("advantages", self.advantages, self.rows(), count)?;
        check_rows("actions", self.actions, self.rows(), count * family.action_size())?;
        let in_order = |(index, &action): (usize, &f32)| action == (index % count) as f32;
        let reason = match (
            self.actions.chunks(family.action_size()).find(|action| !family.allows(action)),
            self.estimator,
        ) {
            (Some([action]), _) => format!("{action} is no action of a {family:?}"),
            (Some(action), _) => format!("{action:?} is no action of a {family:?}"),
            (_, Estimator::SelfNormalized(1)) => "self-normalising needs two or more in each row".into(),
            (_, Estimator::AllActions(choices))
                if *family != (Family::Categorical { choices })
                    || !self.actions.iter().enumerate().all(in_order) =>
            {
                format!("each row must hold every choice of a {family:?}, in order")
            }
            _ => return Ok(()),
        };
        Err(Error::Data { what: "actions", reason })
    }
}

/// Checks that `values` are finite and make `rows` rows of `width`, at least one.
pub(crate) fn check_rows(what: &'static str, values: &[f32], rows: usize, width: usize) -> Result<(), Error> {
    let reason = if values.is_empty() {
        "there are none".to_owned()
    } else if values.len() != rows * width {
        format!("{rows} rows of {width} need {} values, not {}", rows * width, values.len())
    } else if values.iter().fold(true, |finite, value| finite & value.is_finite()) {
        return Ok(());
    } else {
        let index = values.iter().take_while(|value| value.is_finite()).count();
        format!("row {} holds {}", index / width, values[index])
    };
    Err(Error::Data { what, reason })
}
