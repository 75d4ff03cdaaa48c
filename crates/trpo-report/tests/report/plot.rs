//! The line plot of any numbers.

use trpo_report::{Line, Plot};

fn svg(text: &str, lines: &[(&[(f64, f64)], bool)]) -> String {
    let line = |&(points, dashed): &(&[_], _)| Line { label: text.into(), points: points.to_vec(), dashed };
    Plot { title: text.into(), x_label: text.into(), lines: lines.iter().map(line).collect() }.svg()
}

#[test]
fn finite_points_fill_the_axes_at_any_scale() {
    for (unit, tick) in [(1.0, ">-3<"), (1e-9, ">-3e-9<")] {
        let points = [(-5.0, 0.0), (f64::NAN, 9.0), (-4.0, 4.0), (7.0, f64::INFINITY), (-1.0, 1.0)];
        let svg = svg("", &[(&points.map(|(x, y)| (x * unit, y)), false)]);
        assert!(svg.contains("d=\"M0,1000 250,0 1000,750\"") && svg.contains(tick), "{svg}");
    }
}

#[test]
fn every_line_is_drawn_in_its_own_stroke() {
    let mut lines = [(&[(0.0, 0.0), (1.0, 1.0)][..], false); 9];
    lines[8].1 = true;
    let svg = svg("", &lines);
    assert_eq!((svg.matches("class=\"line\"").count(), svg.matches("dasharray").count()), (9, 1));
}

#[test]
fn text_stays_text() {
    // The description, the title, the axis and the legend.
    assert_eq!(svg("<b>\u{1b}", &[(&[], false)]).matches("&lt;b&gt;\u{fffd}").count(), 4);
}
