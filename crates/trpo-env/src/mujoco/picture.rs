//! A model's geometry, flattened.

use std::ffi::c_int;
use std::ops::Range;

use super::model::Field;
use super::simulation::Simulation;
use crate::{Color, Scene};

/// Values of `mjtGeom`. Besides the floor, the tasks have only these.
const SPHERE: c_int = 2;
const CAPSULE: c_int = 3;

/// The picture's width over its height.
const ASPECT: f64 = 16.0 / 9.0;

#[derive(Clone, Copy)]
pub(super) enum View {
    /// From the side, following the robot over the floor, up to this height.
    Side(f64),
    /// From above, following the robot, this far to either side.
    Above(f64),
    /// From the side and standing still, up to this height.
    Fixed(f64),
}

pub(super) fn draw(simulation: &Simulation, view: View, position: f64, step_seconds: f64) -> Scene {
    let (centre, heights, up, depth) = match view {
        View::Side(top) => (position, -0.15 * top..top, 2, 1),
        View::Above(reach) => {
            let y = simulation[Field::Positions][1];
            (position, y - reach..y + reach, 1, 2)
        }
        View::Fixed(top) => (0.0, -0.25 * top..top, 2, 1),
    };
    let half = ASPECT * (heights.end - heights.start) / 2.0;
    let scene = Scene::new(centre - half..centre + half, heights, step_seconds);
    let scene = match view {
        View::Side(_) => scene.floor(0.0),
        View::Above(_) => dotted(scene),
        View::Fixed(_) => scene,
    };

    let (model, centres) = (&simulation.model, &simulation[Field::GeomPositions]);
    let mut geoms = Vec::from_iter(
        (0..model.geom_types.len()).filter(|&geom| matches!(model.geom_types[geom], SPHERE | CAPSULE)),
    );
    geoms.sort_by(|a, b| centres[3 * b + depth].total_cmp(&centres[3 * a + depth]));
    geoms.into_iter().fold(scene, |scene, geom| {
        let (centre, rotation) = (&centres[3 * geom..], &simulation[Field::GeomRotations][9 * geom..]);
        let radius = model.geom_sizes[3 * geom];
        let half_length =
            if model.geom_types[geom] == CAPSULE { model.geom_sizes[3 * geom + 1] } else { 0.0 };
        // A capsule lies along its own z, which is its rotation's last column.
        let ends = [-half_length, half_length]
            .map(|along| [0, up].map(|axis| centre[axis] + along * rotation[3 * axis + 2]));
        let color = color(&model.body_parents, model.geom_bodies[geom]);
        scene.line(ends, 2.0 * radius + half / 120.0, Color::INK).line(ends, 2.0 * radius, color)
    })
}

/// A dot at each whole x and y, which shows motion in a view that follows.
fn dotted(scene: Scene) -> Scene {
    let wholes = |span: &Range<f64>| span.start.ceil() as i64..=span.end.floor() as i64;
    let (xs, ys) = (wholes(&scene.x), wholes(&scene.y));
    let dots = xs.flat_map(|x| ys.clone().map(move |y| [x as f64, y as f64]));
    dots.fold(scene, |scene, dot| scene.disc(dot, 0.05, Color::GREY))
}

/// Limbs take turns in colour. Bodies are numbered depth first from the world, so a new limb begins
/// at each one that does not hang on the one before.
fn color(parents: &[c_int], body: c_int) -> Color {
    match (2..=body).filter(|&other| parents[other as usize] != other - 1).count() % 2 {
        _ if body == 0 => Color::GREY,
        0 => Color::ORANGE,
        _ => Color::BLUE,
    }
}
