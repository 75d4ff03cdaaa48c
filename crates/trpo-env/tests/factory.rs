//! A user's own environment, made by a factory and stepped as a vector.

use std::sync::atomic::{AtomicUsize, Ordering};

use rand::{RngExt, SeedableRng};
use trpo_env::{Environment, Error, Factory, Outcome, Space, Spec, Stream};

/// Observes its action and a random number, and fails on a negative action.
struct Echo {
    limit: usize,
}

impl Environment for Echo {
    fn spec(&self) -> Spec {
        Spec::new(Space::unbounded(3), Space::unbounded(2), self.limit)
    }

    fn reset(&mut self, _: &mut Stream, observation: &mut [f32]) -> Result<(), Error> {
        observation.fill(0.0);
        Ok(())
    }

    fn step(
        &mut self,
        action: &[f32],
        stream: &mut Stream,
        observation: &mut [f32],
    ) -> Result<Outcome, Error> {
        if action[0] < 0.0 {
            return Err(Error::failed(std::io::Error::other("the motor stalled")));
        }
        observation.copy_from_slice(&[action[0], action[1], stream.random()]);
        Ok(Outcome { reward: action[0].into(), ..Outcome::default() })
    }
}

fn echo() -> Factory {
    Factory::new("Echo", || Echo { limit: 10 }).unwrap()
}

/// Steps two copies with buffers of the given lengths.
fn step_two(actions: &[f32], streams: usize, observations: usize, outcomes: usize) -> Result<(), Error> {
    echo().make(2)?.step(
        actions,
        &mut vec![Stream::seed_from_u64(0); streams],
        &mut vec![0.0; observations],
        &mut vec![Outcome::default(); outcomes],
    )
}

#[test]
fn each_copy_gets_its_own_row_and_stream() {
    let factory = echo();
    let mut copies = std::thread::scope(|scope| scope.spawn(|| factory.make(2)).join().unwrap()).unwrap();
    let mut streams = [1, 2].map(Stream::seed_from_u64);
    let draws = streams.clone().map(|mut stream| stream.random::<f32>());
    let (mut observations, mut outcomes) = ([0.0; 6], [Outcome::default(); 2]);

    copies.step(&[1.0, 2.0, 3.0, 4.0], &mut streams, &mut observations, &mut outcomes).unwrap();
    assert_eq!(observations, [1.0, 2.0, draws[0], 3.0, 4.0, draws[1]]);
    assert_eq!(outcomes.map(|outcome| outcome.reward), [1.0, 3.0]);
}

#[test]
fn buffers_that_do_not_fit_the_copies_are_errors() {
    for (result, expected) in [
        (step_two(&[0.0; 3], 2, 6, 2), "action buffer has length 3"),
        (step_two(&[], 2, 6, 2), "action buffer has length 0"),
        (step_two(&[0.0; 4], 1, 6, 2), "stream buffer has length 1"),
        (step_two(&[0.0; 4], 2, 7, 2), "observation buffer has length 7"),
        (step_two(&[0.0; 4], 2, 6, 3), "outcome buffer has length 3"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn an_index_beyond_the_copies_is_an_error() {
    let mut copies = echo().make(2).unwrap();
    let reset = copies.reset(2, &mut Stream::seed_from_u64(0), &mut [0.0; 3]);
    for result in [reset, copies.save(2).map(drop), copies.restore(2, &[])] {
        assert!(matches!(result, Err(Error::NoSuchCopy { index: 2, copies: 2 })));
    }
}

#[test]
fn saving_and_drawing_are_optional() {
    let mut copies = echo().make(1).unwrap();
    assert!(matches!(copies.save(0), Err(Error::CannotSave)));
    assert!(matches!(copies.restore(0, &[]), Err(Error::CannotSave)));
    assert!(matches!(copies.draw(0), Err(Error::CannotDraw)));
}

#[test]
fn an_environments_own_error_reaches_the_caller_intact() {
    let error = step_two(&[0.0, 0.0, -1.0, 0.0], 2, 6, 2).unwrap_err();
    assert_eq!(error.to_string(), "the motor stalled");
    assert!(matches!(error, Error::Failed(cause) if cause.is::<std::io::Error>()));
}

#[test]
fn a_factory_refuses_an_invalid_spec() {
    assert!(matches!(Factory::new("Echo", || Echo { limit: 0 }), Err(Error::InvalidSpec { .. })));
    let vector = Factory::vector("Echo", Echo { limit: 0 }.spec(), |copies| echo().make(copies));
    assert!(matches!(vector, Err(Error::InvalidSpec { .. })));
}

#[test]
fn a_factory_refuses_no_copies_and_unlike_copies() {
    assert!(matches!(echo().make(0), Err(Error::NoCopies)));
    let made = AtomicUsize::new(1);
    let drifting =
        Factory::new("Echo", move || Echo { limit: made.fetch_add(1, Ordering::Relaxed) }).unwrap();
    assert!(matches!(drifting.make(1), Err(Error::InvalidSpec { .. })));
}
