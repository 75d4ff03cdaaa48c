//! Decodes GIFs as a viewer would, and checks what it would show.

use trpo_env::{Arguments, Color, Scene, Task};

use super::encode_gif;

/// The screen after one frame.
struct Screen {
    width: usize,
    pixels: Vec<Color>,
    centiseconds: u16,
}

impl Screen {
    fn at(&self, x: usize, y: usize) -> Color {
        self.pixels[y * self.width + x]
    }
}

fn play(scenes: &[Scene]) -> Vec<Screen> {
    let bytes = encode_gif(scenes).unwrap();
    let mut decoder = gif::DecodeOptions::new().read_info(bytes.as_slice()).unwrap();
    assert_eq!(decoder.repeat(), gif::Repeat::Infinite);
    let palette = decoder.global_palette().unwrap().as_chunks::<3>().0.to_vec();
    let width = usize::from(decoder.width());
    let mut pixels = vec![Color([255, 0, 255]); width * usize::from(decoder.height())];
    let mut screens = Vec::new();
    while let Some(frame) = decoder.read_next_frame().unwrap() {
        assert_eq!(frame.dispose, gif::DisposalMethod::Keep);
        let [left, top, columns] = [frame.left, frame.top, frame.width].map(usize::from);
        for (i, &index) in frame.buffer.iter().enumerate() {
            if Some(index) != frame.transparent {
                pixels[(top + i / columns) * width + left + i % columns] = Color(palette[usize::from(index)]);
            }
        }
        screens.push(Screen { width, pixels: pixels.clone(), centiseconds: frame.delay });
    }
    screens
}

/// Ten pixels to the unit.
fn stage(step_seconds: f64) -> Scene {
    Scene::new(0.0..48.0, 0.0..6.0, step_seconds)
}

#[test]
fn it_plays_in_real_time_and_ends_on_the_last_scene() {
    for (step_seconds, count, total, frames) in [
        (0.05, 41, 205, 41),
        (1.0 / 30.0, 100, 333, 100),
        (0.02, 50, 100, 50),
        (0.01, 51, 51, 25),
        (0.008, 250, 200, 100),
        (1e-9, 3, 2, 1),
        (600.0, 2, 120_000, 2),
    ] {
        let mut scenes = vec![stage(step_seconds); count - 1];
        scenes.push(stage(step_seconds).disc([1.0, 1.0], 1.0, Color::RED));
        let screens = play(&scenes);
        assert_eq!(screens.iter().map(|screen| u32::from(screen.centiseconds)).sum::<u32>(), total);
        assert_eq!(screens.len(), frames, "{step_seconds}");
        assert!(screens.iter().all(|screen| screen.centiseconds >= 2));
        assert_eq!(screens[frames - 1].at(10, 50), Color::RED);
    }
}

#[test]
fn shapes_land_on_their_pixels_in_order_with_y_up() {
    // So far from the origin that `f32` could not tell the shapes apart.
    let x = 1e9;
    let screen = &play(&[Scene::new(x..x + 48.0, 0.0..6.0, 0.1)
        .rectangle(x - 1e4..x + 10.05, 0.0..2.0, Color::BLUE)
        .disc([x + 5.0, 2.0], 1.0, Color::RED)
        .line([[x + 20.0, 4.0], [x + 30.0, 4.0]], 2.0, Color::GREEN)
        .line([[x + 40.0, 4.0]], 2.0, Color::INK)])[0];
    assert_eq!((screen.width, screen.pixels.len()), (480, 480 * 60));
    for (x, y, color) in [
        (0, 39, Color::PAPER),
        (0, 40, Color::BLUE),
        (50, 48, Color::RED),
        (50, 51, Color::BLUE),
        (250, 11, Color::GREEN),
        (250, 8, Color::PAPER),
        (308, 20, Color::GREEN),
        (308, 11, Color::PAPER),
        (400, 20, Color::INK),
    ] {
        assert_eq!(screen.at(x, y), color, "at {x}, {y}");
    }
    // The rectangle covers half of this pixel.
    let half = Color::BLUE.0[0].midpoint(Color::PAPER.0[0]);
    assert!(screen.at(100, 50).0[0].abs_diff(half) < 16);
}

#[test]
fn each_frame_looks_as_its_scene_does_alone() {
    let scenes: Vec<_> = (0..70)
        .map(|step| f64::from(step / 3))
        .map(|time| stage(0.05).disc([1.7 * time, 3.0 + 2.0 * time.sin()], 1.0, Color::BLUE))
        .collect();
    let screens = play(&scenes);
    assert_eq!(screens.len(), scenes.len());
    for (step, screen) in screens.iter().enumerate() {
        assert!(screen.pixels == play(&scenes[step..=step])[0].pixels, "step {step}");
    }
}

#[test]
fn more_colours_than_a_gif_holds_come_out_close() {
    let color = |x: u16| Color([7, 31, 101].map(|rate| (x * rate % 251 + x / 251) as u8));
    let stripe = |scene: Scene, x| scene.rectangle(f64::from(x) / 10.0..48.0, 0.0..6.0, color(x));
    let screen = &play(&[(0..480).fold(stage(0.1), stripe)])[0];
    for x in 0..480 {
        let (found, wanted) = (screen.at(x.into(), 30).0, color(x).0);
        assert!((0..3).all(|i| found[i].abs_diff(wanted[i]) < 43), "{found:?} for {wanted:?}");
    }
}

#[test]
fn a_swinging_pendulum_makes_a_small_file() {
    let mut pendulum = Task::find("pendulum").unwrap().factory(&Arguments::new()).unwrap().make(1).unwrap();
    let swing = |step| {
        pendulum.restore(0, &[0.3 * f64::from(step), 0.0]).unwrap();
        pendulum.draw(0).unwrap()
    };
    let bytes = encode_gif(&(0..=200).map(swing).collect::<Vec<_>>()).unwrap().len();
    assert!(bytes < 250_000, "{bytes}");
}

#[test]
fn shapes_that_cannot_be_drawn_are_left_out() {
    let mut scene = stage(0.1).line([], 1.0, Color::RED).polygon([], Color::RED);
    for bad in [f64::NAN, f64::INFINITY, -1e300, 1e30] {
        scene = scene
            .disc([bad, 1.0], 1.0, Color::RED)
            .line([[1.0, 1.0], [bad, 2.0]], 1.0, Color::RED)
            .polygon([[1.0, 1.0], [9.0, 1.0], [5.0, bad]], Color::RED);
    }
    for bad in [f64::NAN, f64::INFINITY, 1e30, 0.0, -1.0] {
        scene = scene.disc([1.0, 1.0], bad, Color::RED).line([[1.0, 1.0], [9.0, 2.0]], bad, Color::RED);
    }
    assert!(play(&[scene])[0].pixels.iter().all(|&pixel| pixel == Color::PAPER));
}

#[test]
fn a_sliver_of_a_view_stays_a_small_picture() {
    let screen = &play(&[Scene::new(0.0..1e-200, 0.0..1e200, 0.1)])[0];
    assert_eq!((screen.width, screen.pixels.len()), (1, 480));
}

#[test]
fn senseless_views_and_durations_are_errors() {
    let message = |scene| encode_gif(&[stage(0.1), scene]).unwrap_err().to_string();
    for x in [0.0..0.0, 1.0..-1.0, f64::NAN..1.0, 0.0..f64::INFINITY, f64::MIN..f64::MAX] {
        assert!(message(Scene::new(x, 0.0..1.0, 0.1)).contains("view"));
    }
    for seconds in [0.0, -1.0, f64::NAN, 601.0] {
        assert!(message(stage(seconds)).contains("seconds"));
    }
    assert!(encode_gif(&[]).is_err());
}
