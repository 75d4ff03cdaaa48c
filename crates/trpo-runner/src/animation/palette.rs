//! The colours of a GIF. Scenes have few and flat ones, so they are known before any pixel is.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use trpo_env::{Color, Scene};

type Rgb = [u8; 3];

/// The index that leaves a pixel as it was.
pub const TRANSPARENT: u8 = 0;
/// The indices that remain for colours.
const ROOM: usize = 255;
/// More shades along an edge make the file larger, and look no smoother.
const MOST_BLENDS: usize = 7;

/// The scenes' own colours, then the blends of each pair that anti-aliased edges need.
pub struct Palette(Vec<Rgb>);

impl Palette {
    pub fn new(scenes: &[Scene]) -> Self {
        let used = scenes.iter().flat_map(|scene| &scene.shapes).map(|(_, color)| color.0);
        let own = thin(&used.chain([Color::PAPER.0]).collect());
        let pairs: Vec<_> = (0..own.len()).flat_map(|a| (0..a).map(move |b| (a, b))).collect();
        let blends = ((ROOM - own.len()) / pairs.len().max(1)).min(MOST_BLENDS);

        let mut colors = vec![Color::PAPER.0];
        colors.extend(&own);
        for (a, b) in pairs {
            colors.extend((1..=blends).map(|step| blend(own[a], own[b], step as f32 / (blends + 1) as f32)));
        }
        Self(colors)
    }

    /// Red, green and blue for each index, from the transparent one on.
    pub fn bytes(&self) -> &[u8] {
        self.0.as_flattened()
    }
}

/// Keeps one colour from each cell of the finest grid that leaves few enough.
fn thin(colors: &BTreeSet<Rgb>) -> Vec<Rgb> {
    let cells = |side: u8| -> BTreeMap<Rgb, Rgb> {
        colors.iter().map(|&color| (color.map(|part| part / side), color)).collect()
    };
    (1..=u8::MAX).map(cells).find(|cells| cells.len() <= ROOM).unwrap_or_default().into_values().collect()
}

fn blend(from: Rgb, to: Rgb, share: f32) -> Rgb {
    std::array::from_fn(|i| (f32::from(from[i]) * (1.0 - share) + f32::from(to[i]) * share).round() as u8)
}

/// Finds colours in a palette, and remembers them.
pub struct Matcher<'a> {
    palette: &'a Palette,
    known: HashMap<Rgb, u8>,
    /// Most pixels repeat their neighbour, which spares the hash.
    latest: Option<(Rgb, u8)>,
}

impl<'a> Matcher<'a> {
    pub fn new(palette: &'a Palette) -> Self {
        Self { palette, known: HashMap::new(), latest: None }
    }

    /// The index of the nearest opaque colour.
    pub fn nearest(&mut self, color: Rgb) -> u8 {
        if let Some((latest, index)) = self.latest
            && latest == color
        {
            return index;
        }
        let index = *self.known.entry(color).or_insert_with(|| {
            let gap =
                |other: &Rgb| (0..3).map(|i| u32::from(color[i].abs_diff(other[i])).pow(2)).sum::<u32>();
            let opaque = (0..=u8::MAX).zip(&self.palette.0).filter(|&(index, _)| index != TRANSPARENT);
            opaque.min_by_key(|(_, other)| gap(other)).map_or(TRANSPARENT, |(index, _)| index)
        });
        self.latest = Some((color, index));
        index
    }
}
