//! Checked conversions between the caller's slices and a task's fixed-size values.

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
    let [action] = read("action", action)?;
    if action.is_finite() {
        Ok(action)
    } else {
        Err(Error::NotFinite { what: "action", value: action.into() })
    }
}

/// Reads a saved state.
pub fn read_state<const N: usize>(state: &[f64]) -> Result<[f64; N], Error> {
    match state.iter().find(|value| !value.is_finite()) {
        Some(&value) => Err(Error::NotFinite { what: "saved state", value }),
        None => read("saved state", state),
    }
}

/// Writes an observation, rounding it to `f32`.
pub fn write_observation<const N: usize>(values: [f64; N], observation: &mut [f32]) -> Result<(), Error> {
    if observation.len() != N {
        return Err(Error::WrongLength { what: "observation", expected: N, found: observation.len() });
    }
    observation.copy_from_slice(&values.map(|value| value as f32));
    Ok(())
}

fn read<T: Copy, const N: usize>(what: &'static str, values: &[T]) -> Result<[T; N], Error> {
    values.try_into().map_err(|_| Error::WrongLength { what, expected: N, found: values.len() })
}
