use crate::Error;

/// Samples gathered with the policy as it is now. Each row is one time step.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    /// Row after row, the values that the policy saw.
    pub observations: &'a [f32],
    /// Row after row, the action as it was sampled, before any clipping. A choice is its index.
    pub actions: &'a [f32],
    /// For each row, how much better the action was than the policy's average in that state.
    pub advantages: &'a [f32],
}

impl Batch<'_> {
    /// How many values each row's observation has.
    pub fn observation_size(&self) -> Result<usize, Error> {
        let (values, rows) = (self.observations.len(), self.advantages.len());
        if rows == 0 {
            return Err(Error::Data { what: "advantages", reason: "there are none".into() });
        }
        if values == 0 || values % rows != 0 {
            let reason = format!("{values} values do not make {rows} rows, one for each advantage");
            return Err(Error::Data { what: "observations", reason });
        }
        Ok(values / rows)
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
