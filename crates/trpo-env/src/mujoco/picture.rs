//! A model's geometry, flattened.

use std::ffi::c_int;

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
    let scene = Scene::new(centre - half..centre + half, heights.clone(), step_seconds);
    let scene = match view {
        View::Side(_) => scene.floor(0.0),
        // No floor is seen from above, so its marks run along the lower edge.
        View::Above(reach) => scene.floor(heights.start + 0.15 * reach),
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
        let color = if geom % 2 == 0 { Color::ORANGE } else { Color::BLUE };
        scene.line(ends, 2.0 * radius + half / 120.0, Color::INK).line(ends, 2.0 * radius, color)
    })
}
