//! Which charts a report has, and how to read each.

use crate::band::{self, Quartiles};
use crate::chart::{COLOURS, Chart, Curve, Scale, Stroke};
use crate::group::{self, Group};
use crate::history::Quantity;
use crate::run::Run;

pub struct Figure {
    pub title: &'static str,
    pub caption: &'static str,
    curves: &'static [(Quantity, Stroke)],
    /// What to draw dashed, for the curves to be read against.
    level: Option<Level>,
    scale: Scale,
}

#[derive(Clone, Copy)]
enum Level {
    TargetReturn,
    /// δ, for the groups in which it applies to this KL.
    KlLimit(Quantity),
}

impl Level {
    fn points(self, group: &Group, steps: f64) -> Vec<(f64, Quartiles)> {
        let key = match self {
            Self::TargetReturn => "eval.target_return",
            Self::KlLimit(kl) if group.runs[0].limited_kl() != kl => return Vec::new(),
            Self::KlLimit(_) if group.runs.iter().any(|run| run.kl_limit_moved) => {
                return band::across(&group.runs, Quantity::KlLimit);
            }
            Self::KlLimit(_) => "update.kl_limit",
        };
        let value = group.settings().number(key).filter(|_| steps > 0.0);
        let level = value.map(Quartiles::exactly);
        level.map_or_else(Vec::new, |level| vec![(0.0, level), (steps, level)])
    }
}

pub const RETURN: Figure = Figure {
    title: "Return",
    caption: "The line is the mean return of training episodes, which sample their actions. Dots are \
              evaluations and dashes the target, if the run has them. Higher is better.",
    curves: &[(Quantity::Return, Stroke::Solid), (Quantity::EvalReturn, Stroke::Dots)],
    level: Some(Level::TargetReturn),
    scale: Scale::Linear(&[]),
};

pub const KL: Figure = Figure {
    title: "KL of each step",
    caption: "How far each step moved the policy, as a mean over the states. Dashes are δ, if the mean has \
              one: TRPO's limit, or an adaptive penalty's target. A rejected step counts as 0.",
    curves: &[(Quantity::Kl, Stroke::Solid)],
    level: Some(Level::KlLimit(Quantity::Kl)),
    scale: Scale::Logarithmic,
};

pub const DIAGNOSTICS: [Figure; 6] = [
    KL,
    Figure {
        title: "Largest KL of any state",
        caption: "How far each step moved the policy where it moved most. Dashes are δ, if it limits this \
                  and not the mean. Far above the mean, a few states took most of the change.",
        curves: &[(Quantity::MaxKl, Stroke::Solid)],
        level: Some(Level::KlLimit(Quantity::MaxKl)),
        scale: Scale::Logarithmic,
    },
    Figure {
        title: "Real against expected improvement",
        caption: "The surrogate's measured rise, and what its gradient predicted (dashed). A wide gap means \
                  that steps are too long for the prediction. Below 0, a step made the surrogate worse.",
        curves: &[(Quantity::Improvement, Stroke::Solid), (Quantity::ExpectedImprovement, Stroke::Dashed)],
        level: None,
        scale: Scale::Linear(&[0.0]),
    },
    Figure {
        title: "Backtracks",
        caption: "How often TRPO's line search shrank the step. Mostly 0 or 1 is healthy. Other methods have \
                  no search, and stay at 0.",
        curves: &[(Quantity::Backtracks, Stroke::Solid)],
        level: None,
        scale: Scale::Linear(&[0.0, 1.0]),
    },
    Figure {
        title: "Entropy",
        caption: "How random the actions are, in nats. It should fall as the return rises, not before. For \
                  continuous actions it can go below 0.",
        curves: &[(Quantity::Entropy, Stroke::Solid)],
        level: None,
        scale: Scale::Linear(&[0.0]),
    },
    Figure {
        title: "Critic's explained variance",
        caption: "1 is perfect and 0 no better than a constant; the chart stops at −1. Low values are \
                  harmless once every episode earns the same. A run without a critic has no line.",
        curves: &[(Quantity::ExplainedVariance, Stroke::Solid)],
        level: None,
        scale: Scale::Linear(&[0.0, 1.0]),
    },
];

impl Figure {
    pub fn chart(&self, groups: &[Group]) -> Chart {
        let steps = group::runs(groups).map(Run::steps).max().unwrap_or(0) as f64;
        let mut curves = Vec::new();
        for (group, colour) in groups.iter().zip(COLOURS) {
            for &(quantity, stroke) in self.curves {
                curves.push(Curve { colour, stroke, points: band::across(&group.runs, quantity) });
            }
        }
        if let Some(level) = self.level {
            let levels: Vec<_> = groups.iter().map(|group| level.points(group, steps)).collect();
            let shared = levels.windows(2).all(|pair| pair[0] == pair[1]);
            let colours: &[_] = if shared { &["currentColor"] } else { &COLOURS };
            for (points, &colour) in levels.into_iter().zip(colours) {
                curves.push(Curve { colour, stroke: Stroke::Dashed, points });
            }
        }
        Chart {
            curves,
            x_label: "environment steps".to_owned(),
            x_spans: vec![0.0, steps],
            scale: self.scale,
        }
    }
}
