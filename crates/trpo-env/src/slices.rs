//! Checked conversions between the caller's slices and a task's own values.

use crate::Error;

/// Reads a discrete action.
pub fn read_choice(action: &[f32], choices: usize) -> Result<u8, Error> {
    let [action] = read("action", action)?;
    // The cast saturates and drops fractions, so only a valid index survives the way back.
    let index = action as u8;
    if f32::from(index) == action && usize::from(index) < choices {
        Ok(index)
    } else {
        Err(Error::InvalidChoice { action, choices })
    }
}

/// Reads a continuous action of one element, which may lie outside its bounds.
pub fn read_control(action: &[f32]) -> Result<f32, Error> {
    let [control] = read("action", action)?;
    check_finite("action", action).map(|()| control)
}

/// Reads a saved state.
pub fn read_state<const N: usize>(state: &[f64]) -> Result<[f64; N], Error> {
    check_finite("saved state", state)?;
    read("saved state", state)
}

/// Writes an observation, rounding it to `f32`.
pub fn write_observation(values: impl AsRef<[f64]>, observation: &mut [f32]) -> Result<(), Error> {
    check_length("observation", observation, values.as_ref().len())?;
    observation.iter_mut().zip(values.as_ref()).for_each(|(to, &from)| *to = from as f32);
    Ok(())
}

pub fn check_length<T>(what: &'static str, values: &[T], expected: usize) -> Result<(), Error> {
    if values.len() == expected {
        Ok(())
    } else {
        Err(Error::WrongLength { what, expected, found: values.len() })
    }
}

pub fn check_finite(what: &'static str, values: &[impl Copy + Into<f64>]) -> Result<(), Error> {
    let mut values = values.iter().map(|&value| value.into());
    values.find(|value| !value.is_finite()).map_or(Ok(()), |value| Err(Error::NotFinite { what, value }))
}

fn read<T: Copy, const N: usize>(what: &'static str, values: &[T]) -> Result<[T; N], Error> {
    check_length(what, values, N).map(|()| std::array::from_fn(|index| values[index]))
}
