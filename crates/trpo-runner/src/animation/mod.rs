//! An episode's scenes as a GIF that loops in real time.

mod canvas;
mod palette;
#[cfg(test)]
mod tests;
mod timing;

use gif::{DisposalMethod, Encoder, Frame, Repeat};
use rayon::prelude::*;
use trpo_env::Scene;

use canvas::Canvas;
use palette::{Matcher, Palette, TRANSPARENT};
use timing::Shot;

use crate::error::Fault;

/// Frames that one thread draws in a row. Each such run also redraws the frame before it.
const RUN: usize = 32;

/// Encodes `scenes`, one for each step including the first. Shapes that cannot be drawn are left
/// out; a view or a step's duration that makes no sense is an error.
pub(crate) fn encode_gif(scenes: &[Scene]) -> Result<Vec<u8>, Fault> {
    let size = canvas::size(scenes.first().ok_or("there is no scene to draw")?)?;
    let shots = timing::schedule(scenes)?;
    let palette = Palette::new(scenes);
    let runs = shots
        .par_chunks(RUN)
        .enumerate()
        .map(|(index, run)| draw_run(shots[..index * RUN].last(), run, size, &palette))
        .collect::<Result<Vec<_>, _>>()?;

    let mut encoder = Encoder::new(Vec::new(), size[0], size[1], palette.bytes())?;
    encoder.set_repeat(Repeat::Infinite)?;
    for frame in runs.iter().flatten() {
        encoder.write_lzw_pre_encoded_frame(frame)?;
    }
    Ok(encoder.into_inner()?)
}

/// The compressed frames of `run`, which follows the shot `before`.
fn draw_run(
    before: Option<&Shot>,
    run: &[Shot],
    size: [u16; 2],
    palette: &Palette,
) -> Result<Vec<Frame<'static>>, Fault> {
    let (mut old, mut new) = (Canvas::new(size)?, Canvas::new(size)?);
    if let Some(shot) = before {
        old.paint(shot.scene)?;
    }
    let mut matcher = Matcher::new(palette);
    let mut frames = Vec::with_capacity(run.len());
    for shot in run {
        new.paint(shot.scene)?;
        let mut frame = Frame {
            delay: shot.centiseconds,
            dispose: DisposalMethod::Keep,
            transparent: Some(TRANSPARENT),
            ..difference(&old, &new, &mut matcher)
        };
        frame.make_lzw_pre_encoded();
        frames.push(frame);
        std::mem::swap(&mut old, &mut new);
    }
    Ok(frames)
}

/// The least rectangle that turns `old` into `new`, transparent wherever they agree.
fn difference(old: &Canvas, new: &Canvas, matcher: &mut Matcher) -> Frame<'static> {
    let rows = || old.rows().zip(new.rows());
    let changes = rows().enumerate().filter(|(_, (old, new))| old != new).filter_map(|(y, (old, new))| {
        let differs = |&x: &usize| old[x] != new[x];
        Some([(0..new.len()).find(differs)?, y, (0..new.len()).rfind(differs)?, y])
    });
    // A frame cannot be empty, so one transparent pixel stands for no change.
    let [left, top, right, bottom] =
        changes.reduce(|a, b| [a[0].min(b[0]), a[1], a[2].max(b[2]), b[3]]).unwrap_or_default();
    let (width, height) = (right - left + 1, bottom - top + 1);
    let mut indices = Vec::with_capacity(width * height);
    for (old, new) in rows().skip(top).take(height) {
        let pixels = old[left..=right].iter().zip(&new[left..=right]);
        indices.extend(pixels.map(|(old, new)| match old == new {
            true => TRANSPARENT,
            false => matcher.nearest([new[0], new[1], new[2]]),
        }));
    }
    let [left, top, width, height] = [left, top, width, height].map(|pixels| pixels as u16);
    Frame { left, top, width, height, buffer: indices.into(), ..Frame::default() }
}
