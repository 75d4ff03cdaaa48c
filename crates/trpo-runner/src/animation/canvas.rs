//! Turns a scene into anti-aliased pixels.

use tiny_skia::{FillRule, LineCap, LineJoin, Paint, Path, PathBuilder, Pixmap, Stroke, Transform};
use trpo_env::{Color, Point, Scene, Shape};

use crate::error::Fault;

const LONGER_SIDE: f64 = 480.0;
/// Pixels beyond which `f32` is too coarse to place an edge.
const REACH: f64 = 1e7;
/// Thinner lines are widened to this many pixels, so that they stay visible.
const THINNEST: f32 = 1.1;

/// The width and height in pixels of a picture with the proportions of `scene`.
pub fn size(scene: &Scene) -> Result<[u16; 2], Fault> {
    let [width, height] = extent(scene)?;
    Ok([width, height].map(|side| (side / width.max(height) * LONGER_SIDE).round().max(1.0) as u16))
}

fn extent(scene: &Scene) -> Result<[f64; 2], Fault> {
    let extent = [&scene.x, &scene.y].map(|range| range.end - range.start);
    if extent.iter().all(|side| side.is_normal() && *side > 0.0) {
        Ok(extent)
    } else {
        Err(format!("a scene's view must be finite and not empty, not {:?} by {:?}", scene.x, scene.y).into())
    }
}

/// Pixels to paint on. They start transparent, so they differ from those of any scene.
pub struct Canvas(Pixmap);

impl Canvas {
    pub fn new([width, height]: [u16; 2]) -> Result<Self, Fault> {
        Ok(Self(Pixmap::new(width.into(), height.into()).ok_or("the picture has no pixels")?))
    }

    /// Red, green, blue and alpha, from the top row down.
    pub fn rows(&self) -> impl Iterator<Item = &[[u8; 4]]> {
        self.0.data().as_chunks().0.chunks_exact(self.0.width() as usize)
    }

    /// Replaces the picture with that of `scene`.
    pub fn paint(&mut self, scene: &Scene) -> Result<(), Fault> {
        let camera = Camera::new(scene, [self.0.width(), self.0.height()].map(f64::from))?;
        self.0.fill(opaque(Color::PAPER));
        for (shape, color) in &scene.shapes {
            if let Some(outline) = camera.outline(shape) {
                let mut paint = Paint::default();
                paint.set_color(opaque(*color));
                self.0.fill_path(&outline, &paint, FillRule::Winding, Transform::identity(), None);
            }
        }
        Ok(())
    }
}

fn opaque(Color([red, green, blue]): Color) -> tiny_skia::Color {
    tiny_skia::Color::from_rgba8(red, green, blue, u8::MAX)
}

/// From the world to pixels. It works in `f64`, so a view far from the origin is as sharp as any.
struct Camera {
    world_centre: Point,
    pixel_centre: Point,
    scale: f64,
}

impl Camera {
    /// Fits the whole view into the picture without stretching it.
    fn new(scene: &Scene, pixels: [f64; 2]) -> Result<Self, Fault> {
        let [width, height] = extent(scene)?;
        Ok(Self {
            world_centre: [&scene.x, &scene.y].map(|range| range.start.midpoint(range.end)),
            pixel_centre: pixels.map(|side| side / 2.0),
            scale: (pixels[0] / width).min(pixels[1] / height),
        })
    }

    /// `None` for a shape that is empty, not finite or out of reach.
    fn outline(&self, shape: &Shape) -> Option<Path> {
        match shape {
            Shape::Disc { centre, radius } => {
                let [x, y] = self.point(*centre)?;
                PathBuilder::from_circle(x, y, self.length(*radius)?)
            }
            Shape::Line { points, width } => {
                let width = self.length(*width)?.max(THINNEST);
                let pen = Stroke {
                    width,
                    line_cap: LineCap::Round,
                    line_join: LineJoin::Round,
                    ..Stroke::default()
                };
                self.path(points)?.stroke(&pen, 1.0)
            }
            Shape::Polygon { corners } => self.path(corners),
        }
    }

    fn path(&self, points: &[Point]) -> Option<Path> {
        let mut path = PathBuilder::new();
        let [x, y] = self.point(*points.first()?)?;
        path.move_to(x, y);
        // The first point comes again, so that a line of one point is a dot.
        for &point in points {
            let [x, y] = self.point(point)?;
            path.line_to(x, y);
        }
        path.finish()
    }

    fn point(&self, [x, y]: Point) -> Option<[f32; 2]> {
        Some([
            within_reach(self.pixel_centre[0] + (x - self.world_centre[0]) * self.scale)?,
            within_reach(self.pixel_centre[1] - (y - self.world_centre[1]) * self.scale)?,
        ])
    }

    fn length(&self, length: f64) -> Option<f32> {
        within_reach(length * self.scale).filter(|&pixels| pixels > 0.0)
    }
}

fn within_reach(pixels: f64) -> Option<f32> {
    (pixels.abs() <= REACH).then_some(pixels as f32)
}
