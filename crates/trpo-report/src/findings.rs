//! Says in plain words what looks wrong with a run, and which setting to try.
//!
//! Low entropy and a useless critic are both normal once a task is solved, so those rules also ask
//! whether the return suffered.

use std::fmt;

use crate::band::Quartiles;
use crate::group::Group;
use crate::history::Quantity;
use crate::progress::{self, Progress};
use crate::remedies::{
    LARGER_BATCH, LESS_ENTROPY, LONGER_RUN, LONGER_STEPS, MORE_BACKTRACKS, MORE_CRITIC_EPOCHS, MORE_DAMPING,
    MORE_FISHER_STATES, OTHER_CRITIC_RATE, SLOWER_CRITIC, setting, shorter_steps, suggest,
};
use crate::run::{FAR_ABOVE, Run};
use crate::text::{count, number};

/// A rule gives its evidence and advice if it applies to the run.
type Rule = fn(&Run) -> Option<String>;

const RULES: [(&str, Rule); 11] = [
    ("Numbers stopped being finite", non_finite),
    ("Steps were too large", overflowed),
    ("Steps changed the policy too much", huge_steps),
    ("Most steps were rejected", rejected),
    ("Entropy collapsed", entropy_collapsed),
    ("The entropy bonus outweighs the reward", bonus_dominates),
    ("The critic explains nothing", useless_critic),
    ("The return fell far from its best", return_fell),
    ("No episode ended", no_episode),
    ("The return never changed", constant_return),
    ("The return did not improve", no_progress),
];

/// One rule that applies to some runs of one group.
pub struct Finding {
    pub title: &'static str,
    /// Which runs, unless the report has only one.
    pub scope: String,
    pub advice: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}. {}", self.title, self.scope, self.advice)
    }
}

pub fn of(groups: &[Group]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for group in groups {
        for (title, rule) in RULES {
            let mut hits = group.runs.iter().filter_map(|run| Some((&run.name, rule(run)?)));
            let Some((name, advice)) = hits.next() else { continue };
            let scope = match (hits.count() + 1, group.runs.len()) {
                (_, 1) if groups.len() == 1 => String::new(),
                (1, _) => format!(" in {name}"),
                (hit, all) => format!(" in {hit} of {all} seeds, such as {name}"),
            };
            findings.push(Finding { title, scope, advice });
        }
    }
    findings
}

fn non_finite(run: &Run) -> Option<String> {
    (run.non_finite > 0).then(|| {
        format!(
            "The gradient or the Fisher product held NaN or infinity in {}. Check the environment's \
             observations and rewards.{}",
            count(run.non_finite, "iteration"),
            suggest(run, &[SLOWER_CRITIC]),
        )
    })
}

fn overflowed(run: &Run) -> Option<String> {
    (run.non_finite_steps > 0).then(|| {
        format!(
            "The step gave NaN or infinity in {}, and was dropped.{}",
            count(run.non_finite_steps, "iteration"),
            suggest(run, &[shorter_steps(run)]),
        )
    })
}

fn huge_steps(run: &Run) -> Option<String> {
    (run.huge_steps > 0 && return_suffered(run)).then(|| {
        format!(
            "The mean KL was huge in {}, and reached {}.{}",
            count(run.huge_steps, "iteration"),
            number(run.largest_huge_kl),
            suggest(run, &[shorter_steps(run)]),
        )
    })
}

/// Whether the return fell, or had the time and the room to rise and did not clearly do so.
fn return_suffered(run: &Run) -> bool {
    let had_its_chance = run.returns() >= 20 && !run.starts_trained();
    return_fell(run).is_some() || (had_its_chance && Progress::of(run).is_some_and(|p| !p.clearly_improved()))
}

fn rejected(run: &Run) -> Option<String> {
    let iterations = run.history.iterations;
    let rejected = run.rejected.saturating_sub(run.non_finite + run.non_finite_steps);
    // A long run that has converged has no better step to find.
    let converged =
        || Progress::of(run).is_some_and(|p| p.improved() && !p.fell()) && iterations - run.rejected >= 100;
    if iterations < 5 || 2 * rejected <= iterations || converged() {
        return None;
    }
    let (cause, remedies): (_, &[_]) = if 2 * run.zero_gradients > rejected {
        let cause = " The gradient was zero: either the rewards tell no actions apart, or the policy has \
                     stopped exploring. Check the rewards.";
        (cause, &[shorter_steps(run)])
    } else if 2 * run.declined > rejected {
        (" The method itself declined to move, so check its condition for taking a step.", &[])
    } else if run.settings.number("update.fisher_fraction").is_some_and(|share| share < 1.0) {
        ("", &[MORE_FISHER_STATES, MORE_DAMPING])
    } else {
        ("", &[shorter_steps(run), MORE_DAMPING, MORE_BACKTRACKS])
    };
    Some(format!("{rejected} of {iterations} left the policy as it was.{cause}{}", suggest(run, remedies)))
}

fn entropy_collapsed(run: &Run) -> Option<String> {
    let (first, progress) = (run.first_entropy?, Progress::of(run)?);
    let last = *run.history.values(Quantity::Entropy).last()?;
    // A Gaussian's entropy has no natural zero, but its σ has.
    let (spread_before, spread) = run.stds.unwrap_or((first, last));
    let best = run.history.values(Quantity::EvalReturn).into_iter().fold(progress.best, f64::max);
    let missed_target =
        run.settings.number("eval.target_return").is_some_and(|target| target - best > 0.1 * target.abs());
    let stuck = progress.fell() || missed_target || !(progress.improved() || run.starts_trained());
    (run.history.iterations >= 10 && spread < 0.05 * spread_before && stuck).then(|| {
        format!(
            "It went from {} to {} nats, so the policy has stopped exploring, at a return of {}.{}",
            number(first),
            number(last),
            number(progress.end),
            suggest(run, &[shorter_steps(run), LARGER_BATCH]),
        )
    })
}

fn bonus_dominates(run: &Run) -> Option<String> {
    let bonus = run.settings.number("update.entropy_bonus").filter(|bonus| *bonus > 0.0)?;
    let (first, last) = (run.first_entropy?, *run.history.values(Quantity::Entropy).last()?);
    let widened = run.stds.is_some_and(|(first, last)| last > 2.0 * first);
    // Discrete choices start at their greatest entropy, so a large bonus can only hold them there.
    let held = bonus >= 0.1 && last >= first - 0.05 * first.abs();
    // With no reward to outweigh, the bonus is not at fault.
    let rewards_vary = run.return_jumps.get() != Some(0.0);
    ((widened || held) && rewards_vary && return_suffered(run)).then(|| {
        format!(
            "Entropy went from {} to {} nats, so the policy is paid more for acting at random than for \
             the task.{}",
            number(first),
            number(last),
            suggest(run, &[LESS_ENTROPY]),
        )
    })
}

fn useless_critic(run: &Run) -> Option<String> {
    let (history, progress) = (&run.history, Progress::of(run)?);
    // Every critic starts out wrong, and at the best return there may be no variance to explain.
    let shares: Vec<_> = (history.bins.iter().skip(5_usize.div_ceil(history.width())))
        .filter(|bin| {
            bin.mean(Quantity::Return).is_some_and(|value| {
                progress.is_short_of_best(value) || !(progress.improved() || run.starts_trained())
            })
        })
        .filter_map(|bin| bin.mean(Quantity::ExplainedVariance))
        .collect();
    let enough = shares.len() * history.width() >= 15 && 4 * shares.len() >= history.bins.len();
    let median = Quartiles::of(shares)?.median;
    (enough && median < 0.1).then(|| {
        let advice = match run.settings.get("rollout.normalize") {
            Some("false") => " Try `rollout.normalize=true`.".to_owned(),
            _ => suggest(run, &[OTHER_CRITIC_RATE, MORE_CRITIC_EPOCHS]),
        };
        format!(
            "Its median explained variance was {median:.2} while the return had room to rise, so the \
             advantages are noisy.{advice}"
        )
    })
}

fn return_fell(run: &Run) -> Option<String> {
    let progress = Progress::of(run)?;
    let sank_from = (run.returns() >= 20 && progress.fell()).then_some(progress.best);
    progress::collapsed_from(run).into_iter().chain(sank_from).reduce(f64::max).map(|best| {
        format!(
            "It reached {} and ended at {}.{}",
            number(best),
            number(progress.end),
            suggest(run, &[shorter_steps(run), LARGER_BATCH]),
        )
    })
}

fn no_episode(run: &Run) -> Option<String> {
    (run.history.iterations >= 10 && run.returns() == 0).then(|| {
        format!(
            "There is no return to show after {} steps. Try a limit, or a lower one, in {}.",
            run.steps(),
            setting(run, "env.max_episode_steps"),
        )
    })
}

fn constant_return(run: &Run) -> Option<String> {
    let value = run.first_return.get()?;
    let constant = run.returns() >= 25 && run.return_jumps.get() == Some(0.0);
    (constant && !run.starts_trained()).then(|| {
        format!(
            "It was {} throughout, so the policy may never have met the reward. Try more {} or a larger {}.",
            number(value),
            setting(run, "steps"),
            setting(run, "env.max_episode_steps"),
        )
    })
}

fn no_progress(run: &Run) -> Option<String> {
    let progress = Progress::of(run)?;
    if run.returns() < 30 || progress.improved() || run.starts_trained() {
        return None;
    }
    // The other findings name a cause, which is more use than this symptom.
    let [causes @ .., _this] = RULES;
    if causes.iter().any(|(_, rule)| rule(run).is_some()) {
        return None;
    }
    let measured = Quartiles::of(run.history.values(Quantity::Kl)).map(|kl| kl.median);
    // Without a δ, the steps that it took say how long they are.
    let remedies: &[_] = match run.settings.number("update.kl_limit").or(measured) {
        Some(limit) if run.uses_adam() && measured.is_some_and(|kl| kl > FAR_ABOVE * limit) => {
            &[shorter_steps(run)]
        }
        Some(..0.001) => &[LONGER_STEPS],
        Some(0.1..) => &[shorter_steps(run)],
        _ => &[LONGER_RUN, LARGER_BATCH],
    };
    let (start, end) = (number(progress.start), number(progress.end));
    Some(format!("It began at {start} and ended at {end}.{}", suggest(run, remedies)))
}
