//! The geometry of the pictures, against closed forms.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_6};

use trpo_env::{Arguments, CLASSIC_TASKS, Color, Error, Point, Scene, Shape, Task};

fn draw(task: &str, state: &[f64]) -> Scene {
    // The second copy, so that drawing the wrong one shows.
    let mut copies = Task::find(task).unwrap().factory(&Arguments::new()).unwrap().make(2).unwrap();
    copies.restore(1, state).unwrap();
    copies.draw(1).unwrap()
}

fn lines(scene: &Scene, color: Color) -> Vec<&[Point]> {
    let shapes = scene.shapes.iter().filter(|shape| shape.1 == color);
    shapes
        .filter_map(|(shape, _)| match shape {
            Shape::Line { points, .. } => Some(points.as_slice()),
            _ => None,
        })
        .collect()
}

fn discs(scene: &Scene, color: Color) -> Vec<(Point, f64)> {
    let shapes = scene.shapes.iter().filter(|shape| shape.1 == color);
    shapes
        .filter_map(|(shape, _)| match *shape {
            Shape::Disc { centre, radius } => Some((centre, radius)),
            _ => None,
        })
        .collect()
}

fn distance(a: Point, b: Point) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

#[track_caller]
fn assert_link(scene: &Scene, color: Color, expected: [Point; 2]) {
    let found = lines(scene, color)[0];
    assert!(distance(found[0], expected[0]) + distance(found[1], expected[1]) < 1e-12, "{found:?}");
}

#[test]
fn the_pole_leans_right_from_its_cart() {
    let scene = draw("cartpole", &[-1.5, 9.0, FRAC_PI_6, 9.0]);
    assert_link(&scene, Color::ORANGE, [[-1.5, 0.0], [-1.0, 0.75_f64.sqrt()]]);
    assert_eq!(scene.step_seconds, 0.02);
}

#[test]
fn the_pendulum_turns_anticlockwise_from_upright() {
    let scene = draw("pendulum", &[FRAC_PI_6, 3.0]);
    assert_link(&scene, Color::ORANGE, [[0.0, 0.0], [-0.5, 0.75_f64.sqrt()]]);
    assert_eq!(scene.step_seconds, 0.05);
}

#[test]
fn the_acrobots_second_angle_counts_from_its_first_link() {
    let scene = draw("acrobot", &[FRAC_PI_2, FRAC_PI_6, 1.0, 1.0]);
    assert_link(&scene, Color::BLUE, [[0.0, 0.0], [1.0, 0.0]]);
    assert_link(&scene, Color::ORANGE, [[1.0, 0.0], [1.0 + 0.75_f64.sqrt(), 0.5]]);
    assert!(lines(&scene, Color::GREEN)[0].iter().all(|point| point[1] == 1.0));
    assert_eq!(scene.step_seconds, 0.2);
}

#[test]
fn both_cars_stand_on_the_road_in_view_and_have_their_own_goal() {
    let road = |x: f64| [x, 0.36 * (3.0 * x).sin()];
    for (task, goal) in [("mountaincar", 0.5), ("mountaincarcontinuous", 0.45)] {
        for position in [-1.2, -0.9, -FRAC_PI_6, 0.0, 0.6] {
            let scene = draw(task, &[position, 0.0]);
            let [surface, flagpole] = lines(&scene, Color::INK)[..] else { panic!("{scene:?}") };
            assert!(surface.iter().all(|&point| distance(point, road(point[0])) < 1e-12));
            assert!(distance(flagpole[0], road(goal)) < 1e-6);

            let [(rear, radius), (front, _)] = discs(&scene, Color::INK)[..] else { panic!("{scene:?}") };
            for wheel in [rear, front] {
                let gaps = (-15_000..10_000).map(|i| distance(wheel, road(f64::from(i) * 1e-4)));
                assert!((gaps.fold(f64::INFINITY, f64::min) - radius).abs() < 1e-6);
                assert!(wheel[1] > road(wheel[0])[1]);
                assert!(scene.x.contains(&wheel[0]) && scene.y.contains(&wheel[1]));
            }
            let centre = road(position);
            assert!((distance(rear, centre) - distance(front, centre)).abs() < 2e-3);
        }
    }
}

#[test]
fn a_floors_marks_stay_put_and_few() {
    let marks = |x| {
        let scene = Scene::new(x, -1.0..1.0, 0.1).floor(0.0);
        let upright = lines(&scene, Color::INK).into_iter().filter(|line| line[1][1] < 0.0);
        upright.map(|line| line[0][0]).collect::<Vec<_>>()
    };
    assert_eq!(marks(-1.5..2.5), [-1.0, 0.0, 1.0, 2.0]);
    assert_eq!(marks(40.2..44.2), [41.0, 42.0, 43.0, 44.0]);
    assert_eq!(marks(50.0..350.0), [100.0, 200.0, 300.0]);
    for degenerate in [0.0..0.0, 1.0..-1.0, 0.0..f64::INFINITY, f64::NAN..1.0] {
        assert!(marks(degenerate).is_empty());
    }
}

#[test]
fn a_missing_copy_cannot_be_drawn() {
    let copies = CLASSIC_TASKS[0].factory(&Arguments::new()).unwrap().make(2).unwrap();
    assert!(matches!(copies.draw(2), Err(Error::NoSuchCopy { index: 2, copies: 2 })));
}
