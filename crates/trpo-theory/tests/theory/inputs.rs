use rand::SeedableRng;
use trpo_env::Stream;
use trpo_theory::{Error, Mdp, Policy};

use crate::{coin, two_states};

#[test]
fn bad_mdps_are_refused() {
    let one_state = |rewards: &[f64], stay: &[f64], gamma| Mdp::new(1, rewards, stay, &[1.0], gamma);
    assert!(matches!(one_state(&[0.0; 2], &[1.0], 0.5), Err(Error::WrongLength { what: "rewards", .. })));
    assert!(matches!(one_state(&[0.0], &[], 0.5), Err(Error::WrongLength { what: "transitions", .. })));
    assert!(matches!(one_state(&[f64::NAN], &[1.0], 0.5), Err(Error::NotFinite { .. })));
    for bad in [1.1, -0.1, f64::NAN] {
        assert!(matches!(one_state(&[0.0], &[bad], 0.5), Err(Error::NotDistribution { .. })));
        assert!(matches!(one_state(&[0.0], &[1.0], bad), Err(Error::InvalidGamma(_))));
    }
    assert_eq!(one_state(&[0.0], &[1.0], 1.0), Err(Error::InvalidGamma(1.0)));
    assert!(matches!(
        Mdp::new(1, &[0.0; 2], &[0.5; 4], &[1.5, -0.5], 0.5),
        Err(Error::NotDistribution { .. })
    ));
    assert!(matches!(one_state(&[f64::MAX], &[1.0], 0.5).unwrap().optimum(), Err(Error::NotFinite { .. })));

    let mut rng = Stream::seed_from_u64(0);
    assert_eq!(Mdp::random(usize::MAX, 0, 0.5, &mut rng), Err(Error::Empty));
    assert!(matches!(Mdp::random(usize::MAX, 2, 0.5, &mut rng), Err(Error::TooLarge { .. })));
}

#[test]
fn bad_policies_and_regions_are_refused() {
    assert_eq!(Policy::softmax(0, &[0.0]), Err(Error::Empty));
    assert!(matches!(Policy::softmax(2, &[0.0; 3]), Err(Error::WrongLength { .. })));
    assert!(matches!(Policy::softmax(1, &[f64::INFINITY]), Err(Error::NotFinite { .. })));

    let (mdp, other) = (two_states(0.5), Policy::softmax(4, &[0.0; 4]).unwrap());
    let (old, wrong) =
        (mdp.evaluate(&coin(0.5)).unwrap(), Error::WrongShape { expected: [2, 2], found: [1, 4] });
    assert_eq!(mdp.evaluate(&other), Err(wrong.clone()));
    assert_eq!(old.surrogate(&other), Err(wrong.clone()));
    assert_eq!(old.policy().max_kl(&other), Err(wrong));
    for delta in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert!(matches!(old.trust_region(delta), Err(Error::InvalidDelta(_))));
    }
}
