//! Ranks, played by threads, against one process with the whole batch.

use std::ops::Range;
use std::sync::{Arc, Barrier, Mutex};

use trpo::method::{Natural, Penalty, Ppo, TrustRegion, Vanilla};
use trpo::{Batch, Engine, FisherEstimate, KlStatistic, Method, Ranks, Reduction, StepReport, StepSettings};

use crate::fixtures::{Samples, Sandwich, change_by, engines, relative_error};

#[derive(Debug)]
struct Thread {
    rank: usize,
    table: Arc<(Barrier, Vec<Mutex<Vec<f64>>>)>,
}

impl Thread {
    fn exchange(&self, own: Vec<f64>, combine: fn(f64, f64) -> f64) -> Vec<f64> {
        let (barrier, places) = &*self.table;
        *places[self.rank].lock().unwrap() = own;
        barrier.wait();
        let all = places.iter().map(|place| place.lock().unwrap().clone());
        let total = all.reduce(|a, b| a.into_iter().zip(b).map(|(a, b)| combine(a, b)).collect());
        barrier.wait();
        total.unwrap()
    }
}

impl Ranks for Thread {
    fn rank(&self) -> usize {
        self.rank
    }

    fn count(&self) -> usize {
        self.table.1.len()
    }

    fn all_reduce(&self, reduction: Reduction, values: &mut [f32]) {
        let combine = if reduction == Reduction::Max { f64::max } else { |a, b| a + b };
        let totals = self.exchange(values.iter().map(|&x| x.into()).collect(), combine);
        values.iter_mut().zip(totals).for_each(|(value, total)| *value = total as f32);
    }

    fn all_sum(&self, values: &mut [f64]) {
        let totals = self.exchange(values.to_vec(), |a, b| a + b);
        values.copy_from_slice(&totals);
    }
}

/// Uneven, and one is a single row.
const SHARES: [Range<usize>; 3] = [0..1, 1..190, 190..300];

/// The step of one process, and that of the ranks, which must all take the same.
fn steps(
    engine: &Engine,
    method: impl Method + Clone,
    settings: &StepSettings,
) -> [(Vec<f32>, StepReport); 2] {
    let Samples { observations, actions, advantages } = &Samples::new(300);
    let step = |mut method, engine: Engine, Range { start, end }| {
        let batch = Batch::new(
            &observations[3 * start..3 * end],
            &actions[2 * start..2 * end],
            &advantages[start..end],
        );
        change_by(&mut method, &engine, &Sandwich::new(|x| x.tanh()), &batch, settings)
    };
    let table = Arc::new((Barrier::new(SHARES.len()), SHARES.map(|_| Mutex::default()).into()));
    let [first, second, third] = std::thread::scope(|scope| {
        let spawn = |rank: usize| {
            let (method, engine) =
                (method.clone(), engine.clone().among(Thread { rank, table: table.clone() }));
            // A rank that waits holds a thread of its pool.
            let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
            scope.spawn(move || pool.install(|| step(method, engine, SHARES[rank].clone())))
        };
        [0, 1, 2].map(spawn).map(|thread| thread.join().unwrap())
    });
    assert!(first == second && first == third && first.1.accepted(), "{engine:?}");
    [step(method, engine.clone(), 0..300), first]
}

fn assert_alike([(alone, expected), (together, found)]: [(Vec<f32>, StepReport); 2]) {
    assert!(relative_error(&together, &alone) < 1e-3);
    let figures = |r: StepReport| [r.improvement, r.kl, r.max_kl, r.entropy, r.gradient_norm];
    for (found, expected) in figures(found).into_iter().zip(figures(expected)) {
        assert!((found / expected - 1.0).abs() < 1e-3, "{found} and {expected}");
    }
}

#[test]
fn ranks_take_the_step_of_the_whole_batch() {
    let usual = StepSettings::default();
    engines().iter().for_each(|engine| assert_alike(steps(engine, TrustRegion, &usual)));
    let engine = &Engine::cpu();
    for settings in [
        StepSettings { kl: KlStatistic::Max, ..usual.clone() },
        StepSettings { fisher: FisherEstimate::Empirical, entropy_bonus: 0.1, ..usual.clone() },
    ] {
        assert_alike(steps(engine, TrustRegion, &settings));
    }
    assert_alike(steps(engine, Natural, &usual));
    assert_alike(steps(engine, Vanilla, &usual));
    // With one minibatch, its order does not matter.
    let whole = StepSettings { batch: 300, learning_rate: 0.01, ..usual };
    assert_alike(steps(engine, Ppo::default(), &whole));
    assert_alike(steps(engine, Penalty::default(), &whole));
}

#[test]
fn ranks_keep_in_step_when_they_outnumber_the_rows_that_are_picked() {
    let settings = StepSettings { batch: 2, epochs: 1, fisher_fraction: 0.005, ..StepSettings::default() };
    let [_, (_, report)] = steps(&Engine::cpu(), Ppo::default(), &settings);
    assert!(report.improvement > 0.0);
    let [_, (_, report)] = steps(&Engine::cpu(), TrustRegion, &settings);
    assert!(report.improvement > 0.0 && report.kl <= settings.kl_limit);
}
