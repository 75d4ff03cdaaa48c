//! A picture of an environment, as shapes for someone else to turn into pixels.

use std::ops::Range;

/// A place in the world as `[x, y]`, with x to the right and y up.
pub type Point = [f64; 2];

/// An opaque colour as red, green and blue. The named ones go well together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Color(pub [u8; 3]);

impl Color {
    /// The background of every scene.
    pub const PAPER: Self = Self([250, 250, 247]);
    /// Nearly black, for joints and outlines.
    pub const INK: Self = Self([40, 48, 64]);
    /// A light grey, for ground and guides.
    pub const GREY: Self = Self([220, 224, 229]);
    /// A strong blue, for bodies.
    pub const BLUE: Self = Self([52, 116, 204]);
    /// A warm orange, for the part to watch.
    pub const ORANGE: Self = Self([240, 140, 50]);
    /// A green, for goals.
    pub const GREEN: Self = Self([48, 164, 108]);
    /// A red, for limits.
    pub const RED: Self = Self([218, 72, 72]);
}

/// A filled figure. All its lengths are in the world's units.
#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// A filled circle.
    Disc {
        /// Its centre.
        centre: Point,
        /// Its radius.
        radius: f64,
    },
    /// A thick line with round ends and bends. With two points, it is a capsule.
    Line {
        /// The points that it joins, in order.
        points: Vec<Point>,
        /// Its full thickness.
        width: f64,
    },
    /// A filled polygon.
    Polygon {
        /// Its corners, in order around it.
        corners: Vec<Point>,
    },
}

/// What an environment looks like at one step.
///
/// The view may move between steps, to follow a robot for example. It should keep its proportions.
///
/// ```
/// use trpo_env::{Color, Scene};
///
/// let x = 0.3;
/// let scene = Scene::new(x - 2.0..x + 2.0, -0.5..1.5, 0.05)
///     .floor(0.0)
///     .line([[x, 0.2], [x, 1.0]], 0.1, Color::ORANGE)
///     .disc([x, 0.2], 0.2, Color::BLUE);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
#[non_exhaustive]
pub struct Scene {
    /// What is visible, from left to right.
    pub x: Range<f64>,
    /// What is visible, from bottom to top.
    pub y: Range<f64>,
    /// How long one step lasts in real time.
    pub step_seconds: f64,
    /// What to paint on [`Color::PAPER`], from back to front.
    pub shapes: Vec<(Shape, Color)>,
}

impl Scene {
    /// An empty view of the rectangle `x` by `y`, for a step that lasts `step_seconds`.
    pub fn new(x: Range<f64>, y: Range<f64>, step_seconds: f64) -> Self {
        Self { x, y, step_seconds, shapes: Vec::new() }
    }

    /// Adds a [`Shape::Disc`].
    pub fn disc(self, centre: Point, radius: f64, color: Color) -> Self {
        self.with(Shape::Disc { centre, radius }, color)
    }

    /// Adds a [`Shape::Line`].
    pub fn line(self, points: impl IntoIterator<Item = Point>, width: f64, color: Color) -> Self {
        self.with(Shape::Line { points: points.into_iter().collect(), width }, color)
    }

    /// Adds a [`Shape::Polygon`].
    pub fn polygon(self, corners: impl IntoIterator<Item = Point>, color: Color) -> Self {
        self.with(Shape::Polygon { corners: corners.into_iter().collect() }, color)
    }

    /// Adds an upright rectangle.
    pub fn rectangle(self, x: Range<f64>, y: Range<f64>, color: Color) -> Self {
        self.polygon([[x.start, y.start], [x.end, y.start], [x.end, y.end], [x.start, y.end]], color)
    }

    /// Adds level ground below `height`, across the view. Its marks show motion in a view that
    /// follows something: one at every whole x, or at a power of ten that leaves 2 to 20 in view.
    pub fn floor(self, height: f64) -> Self {
        const MOST_MARKS: u8 = 20;
        let (Range { start: left, end: right }, bottom) = (self.x.clone(), self.y.start.min(height));
        let span = right - left;
        let spacing = 10_f64.powf((span / f64::from(MOST_MARKS)).log10().ceil());
        let (pen, depth) = (span / 320.0, span / 60.0);
        let ground = self.rectangle(left..right, bottom..height, Color::GREY);
        (0..=MOST_MARKS)
            .map(|mark| ((left / spacing).ceil() + f64::from(mark)) * spacing)
            .take_while(|&x| x <= right)
            .fold(ground, |scene, x| scene.line([[x, height], [x, height - depth]], pen, Color::INK))
            .line([[left, height], [right, height]], pen, Color::INK)
    }

    fn with(mut self, shape: Shape, color: Color) -> Self {
        self.shapes.push((shape, color));
        self
    }
}
