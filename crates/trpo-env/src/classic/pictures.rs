//! What the classic tasks look like.

use super::mountain_car::{LEFT_WALL, RIGHT_EDGE};
use crate::{Color, Point, Scene};

/// A cart at `position` between stops at ±`limit`, with its pole's tip at `pole` from the hinge.
pub fn cart_pole(position: f64, pole: Point, limit: f64, step_seconds: f64) -> Scene {
    const HALF_CART: f64 = 0.3;
    const WHEEL: f64 = 0.08;
    const FLOOR: f64 = -0.3;
    // The cart's side touches a stop as its centre reaches the limit.
    let stop = limit + HALF_CART;
    let hinge = [position, 0.0];
    let scene = Scene::new(-3.0..3.0, -0.7..1.55, step_seconds)
        .rectangle(-stop - 0.06..-stop, FLOOR..0.0, Color::RED)
        .rectangle(stop..stop + 0.06, FLOOR..0.0, Color::RED)
        .floor(FLOOR)
        .rectangle(position - HALF_CART..position + HALF_CART, FLOOR + WHEEL..0.02, Color::BLUE)
        .line([hinge, [position + pole[0], pole[1]]], 0.08, Color::ORANGE);
    let scene = pin(scene, hinge, 0.06);
    [-0.18, 0.18].into_iter().fold(scene, |scene, x| pin(scene, [position + x, FLOOR + WHEEL], WHEEL))
}

/// A rod from the origin to `tip`, and a ring where the tip should stay.
pub fn pendulum(tip: Point, step_seconds: f64) -> Scene {
    let scene = Scene::new(-2.24..2.24, -1.26..1.26, step_seconds)
        .disc([0.0; 2], 1.01, Color::GREY)
        .disc([0.0; 2], 0.99, Color::PAPER)
        .disc([0.0, 1.0], 0.14, Color::GREEN)
        .disc([0.0, 1.0], 0.115, Color::PAPER)
        .line([[0.0; 2], tip], 0.16, Color::ORANGE);
    pin(scene, [0.0; 2], 0.11)
}

/// Two links from the origin through `elbow` to `tip`, and the line that the tip must cross.
pub fn acrobot(elbow: Point, tip: Point, goal_height: f64, step_seconds: f64) -> Scene {
    let scene = Scene::new(-4.0..4.0, -2.25..2.25, step_seconds)
        .line([[-4.0, goal_height], [4.0, goal_height]], 0.035, Color::GREEN)
        .line([[-0.4, 0.0], [0.4, 0.0]], 0.16, Color::GREY)
        .line([[0.0; 2], elbow], 0.2, Color::BLUE)
        .line([elbow, tip], 0.2, Color::ORANGE);
    pin(pin(scene, [0.0; 2], 0.13), elbow, 0.13)
}

/// A car at `position` in the valley, and a flag at `goal`.
pub fn mountain_car(position: f64, goal: f64) -> Scene {
    // These tasks have no unit of time. Gymnasium shows 30 steps a second.
    const STEP_SECONDS: f64 = 1.0 / 30.0;
    const SEGMENTS: u8 = 64;
    let (left, right, bottom) = (LEFT_WALL - 0.14, RIGHT_EDGE + 0.14, -0.48);
    let surface = (0..=SEGMENTS).map(|i| road(left + (right - left) * f64::from(i) / f64::from(SEGMENTS)));
    let [_, foot] = road(goal);
    let top = foot + 0.22;
    let valley = Scene::new(left..right, bottom..0.69, STEP_SECONDS)
        .polygon(surface.clone().chain([[right, bottom], [left, bottom]]), Color::GREY)
        .line(surface, 0.008, Color::INK)
        .polygon([[goal, top], [goal + 0.12, top - 0.04], [goal, top - 0.08]], Color::GREEN)
        .line([[goal, foot], [goal, top]], 0.008, Color::INK);
    car(valley, position)
}

/// The height of the hills. Gravity pulls with cos 3x, so the road is a multiple of sin 3x.
const HILL: f64 = 0.36;

fn road(x: f64) -> Point {
    [x, HILL * (3.0 * x).sin()]
}

/// The unit vector along the road, to the right.
fn heading(x: f64) -> Point {
    let (sin, cos) = (3.0 * HILL * (3.0 * x).cos()).atan().sin_cos();
    [cos, sin]
}

fn car(scene: Scene, position: f64) -> Scene {
    const WHEEL: f64 = 0.024;
    const HALF_WHEELBASE: f64 = 0.055;
    let [cos, sin] = heading(position);
    // The road curves, so each wheel finds its own footing.
    let [rear, front] = [-HALF_WHEELBASE, HALF_WHEELBASE].map(|along| {
        let [x, y] = road(position + along * cos);
        let [cos, sin] = heading(x);
        [x - WHEEL * sin, y + WHEEL * cos]
    });
    let [x, y] = [rear[0].midpoint(front[0]), rear[1].midpoint(front[1])];
    let place = |[along, up]: Point| [x + along * cos - up * sin, y + along * sin + up * cos];
    let scene = scene
        .polygon([[-0.075, 0.03], [-0.055, 0.082], [0.02, 0.082], [0.058, 0.03]].map(place), Color::BLUE)
        .line([[-0.072, 0.022], [0.072, 0.022]].map(place), 0.048, Color::BLUE)
        .polygon([[-0.055, 0.048], [-0.046, 0.072], [0.014, 0.072], [0.032, 0.048]].map(place), Color::PAPER);
    pin(pin(scene, rear, WHEEL), front, WHEEL)
}

/// A joint or a wheel.
fn pin(scene: Scene, centre: Point, radius: f64) -> Scene {
    scene.disc(centre, radius, Color::INK).disc(centre, 0.4 * radius, Color::PAPER)
}
