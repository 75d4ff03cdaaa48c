//! Which scenes to show, and for how long, so that an episode plays in real time.

use trpo_env::Scene;

use crate::error::Fault;

/// Browsers stretch a delay of under 2 centiseconds to 10.
const SHORTEST: u64 = 2;
/// A delay is 16 bits of centiseconds, which is 655 seconds.
const LONGEST_STEP_SECONDS: f64 = 600.0;

/// A scene that gets a frame.
pub struct Shot<'a> {
    pub scene: &'a Scene,
    pub centiseconds: u16,
}

/// Skips the scenes that come too soon after the one before, but never the last.
pub fn schedule(scenes: &[Scene]) -> Result<Vec<Shot<'_>>, Fault> {
    // Rounding the clock, not the delays, keeps the rounding from adding up.
    let tick = |seconds: f64| (100.0 * seconds).round() as u64;
    let mut starts: Vec<(u64, &Scene)> = Vec::new();
    let mut clock = 0.0;
    for scene in scenes {
        let seconds = scene.step_seconds;
        if !(seconds > 0.0 && seconds <= LONGEST_STEP_SECONDS) {
            let allowed = format!("more than 0 and at most {LONGEST_STEP_SECONDS} seconds");
            return Err(format!("a scene's step must last {allowed}, not {seconds:?}").into());
        }
        if starts.last().is_none_or(|&(start, _)| tick(clock) >= start + SHORTEST) {
            starts.push((tick(clock), scene));
        }
        clock += seconds;
    }

    // The final frame needs its time too, and shows how the episode ended.
    let mut end = tick(clock).max(SHORTEST);
    starts.pop_if(|(start, _)| *start + SHORTEST > end);
    if let (Some((_, shown)), Some(last)) = (starts.last_mut(), scenes.last()) {
        *shown = last;
    }

    let mut shots = Vec::with_capacity(starts.len());
    for (start, scene) in starts.into_iter().rev() {
        shots.push(Shot { scene, centiseconds: u16::try_from(end - start)? });
        end = start;
    }
    shots.reverse();
    Ok(shots)
}
