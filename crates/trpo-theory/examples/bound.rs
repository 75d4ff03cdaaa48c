//! Draws the bound along one step, and what it costs to obey it.
//!
//! `cargo run --example bound [-- FOLDER]` writes `bound.svg` and `progress.svg`, by default to
//! `runs/theory`.

use std::path::PathBuf;
use std::{env, fs};

use rand::SeedableRng;
use trpo_env::Stream;
use trpo_report::{Line, Plot};
use trpo_theory::{Error, Evaluation, Mdp, Policy};

const STATES: usize = 5;
const ACTIONS: usize = 3;
/// Chosen so that L overshoots η visibly. On many random MDPs the two can hardly be told apart.
const SEED: u64 = 6;
const DELTA: f64 = 0.01;
const ITERATIONS: usize = 400;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = env::args_os().nth(1).map_or_else(|| PathBuf::from("runs/theory"), PathBuf::from);
    fs::create_dir_all(&folder).map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
    // C grows as 1/(1−γ)², so only a short horizon leaves the bound's peak wide enough to see.
    fs::write(folder.join("bound.svg"), along_a_step(0.5)?.svg())?;
    fs::write(folder.join("progress.svg"), progress(0.9)?.svg())?;
    println!("Wrote bound.svg and progress.svg to {}", folder.display());
    Ok(())
}

/// The same rewards and transitions at any γ, and the uniform policy on them.
fn problem(gamma: f64) -> Result<(Mdp, Evaluation), Error> {
    let mdp = Mdp::random(STATES, ACTIONS, gamma, &mut Stream::seed_from_u64(SEED))?;
    let uniform = mdp.evaluate(&Policy::softmax(ACTIONS, &[0.0; STATES * ACTIONS])?)?;
    Ok((mdp, uniform))
}

/// η, L and the bound as the logits move along the gradient.
fn along_a_step(gamma: f64) -> Result<Plot, Error> {
    let (mdp, old) = problem(gamma)?;
    let gradient = old.gradient();
    let norm = gradient.iter().map(|slope| slope * slope).sum::<f64>().sqrt();
    let (mut eta, mut surrogate, mut bound) = (Vec::new(), Vec::new(), Vec::new());
    for length in (-25..=150).map(|step| f64::from(step) / 50.0) {
        let logits: Vec<f64> = gradient.iter().map(|slope| length * slope / norm).collect();
        let new = Policy::softmax(ACTIONS, &logits)?;
        eta.push((length, mdp.evaluate(&new)?.eta()));
        surrogate.push((length, old.surrogate(&new)?));
        bound.push((length, old.bound(&new)?));
    }
    // The bound falls so far that all of it would flatten the other two curves.
    let floor = bound[0].1;
    bound.retain(|&(_, value)| value >= floor);
    Ok(Plot {
        title: format!("The return, its surrogate and the bound (γ = {gamma})"),
        x_label: "Length of the step along the gradient".into(),
        lines: vec![line("η", eta, false), line("L", surrogate, true), line("L − C · max KL", bound, false)],
    })
}

/// η by iteration under the penalty and under a trust region. Prints how the two compare.
fn progress(gamma: f64) -> Result<Plot, Error> {
    let (mdp, first) = problem(gamma)?;
    let optimum = mdp.optimum()?.eta();
    println!("γ = {gamma}: η starts at {:.3}, and the optimum is {optimum:.3}", first.eta());
    let kl = first.policy().max_kl(&first.minorise_maximise())?;
    println!("C = {:.1}, so the first minorise-maximise step has max KL {kl:.2e}", first.penalty());

    let mut lines = vec![
        line("Theoretical C", climb(&mdp, &first, |old| Ok(old.minorise_maximise()))?, false),
        line(
            &format!("Trust region, δ = {DELTA}"),
            climb(&mdp, &first, |old| old.trust_region(DELTA))?,
            false,
        ),
    ];
    let target = first.eta() + 0.9 * (optimum - first.eta());
    for Line { label, points, .. } in &lines {
        let needed = points.iter().position(|&(_, eta)| eta >= target);
        let needed = needed.map_or(format!("over {ITERATIONS}"), |needed| needed.to_string());
        println!("{label}: {needed} iterations close 90% of the gap");
    }
    lines.push(line("Optimum", vec![(0.0, optimum), (ITERATIONS as f64, optimum)], true));
    Ok(Plot {
        title: format!("The return η by iteration (γ = {gamma})"), x_label: "Iteration".into(), lines
    })
}

fn climb(
    mdp: &Mdp,
    first: &Evaluation,
    step: impl Fn(&Evaluation) -> Result<Policy, Error>,
) -> Result<Vec<(f64, f64)>, Error> {
    let (mut now, mut points) = (first.clone(), vec![(0.0, first.eta())]);
    for iteration in 1..=ITERATIONS {
        now = mdp.evaluate(&step(&now)?)?;
        points.push((iteration as f64, now.eta()));
    }
    Ok(points)
}

fn line(label: &str, points: Vec<(f64, f64)>, dashed: bool) -> Line {
    Line { label: label.into(), points, dashed }
}
