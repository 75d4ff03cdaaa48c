//! Spaces, and the checks on a spec.

use trpo_env::{Space, Spec};

const INFINITY: f32 = f32::INFINITY;

fn bounded(low: &[f32], high: &[f32]) -> Space {
    Space::bounded(low.to_vec(), high.to_vec())
}

#[test]
fn spaces_survive_json() {
    // 7.038531e-26 changes if its shortest digits are read as f64 and then rounded.
    let awkward = bounded(&[-INFINITY, 0.1, f32::MIN, 7.038531e-26], &[0.3, INFINITY, f32::MAX, 1.0]);
    let nested = Space::Dict(vec![
        ("frame".into(), Space::image(&[4, 84, 84])),
        ("rest".into(), Space::Tuple(vec![Space::multi_discrete(&[2, 3]), Space::MultiBinary(vec![2, 2])])),
    ]);
    for space in [Space::Discrete(3), Space::unbounded(2), awkward, nested] {
        let json = serde_json::to_string(&space).unwrap();
        assert!(json.len() < 400);
        assert_eq!(serde_json::from_str::<Space>(&json).unwrap(), space, "{json}");
    }
}

#[test]
fn infinite_bounds_are_stored_by_name() {
    let json = serde_json::to_string(&Space::symmetric(&[INFINITY, 2.0])).unwrap();
    assert_eq!(json, r#"{"Box":{"low":["-inf",-2.0],"high":["inf",2.0],"shape":[2],"dtype":"float32"}}"#);
    for wrong in ["null", r#""wide""#] {
        let error = serde_json::from_str::<Space>(&json.replace(r#""inf""#, wrong)).unwrap_err();
        assert!(error.to_string().contains("a bound"), "{error}");
    }
}

#[test]
fn spaces_report_their_size_and_name() {
    assert_eq!((Space::Discrete(5).size(), Space::unbounded(4).size()), (1, 4));
    assert_eq!(format!("{:12}|{}", Space::Discrete(2), Space::unbounded(4)), "Discrete(2) |Box(4)");
}

#[test]
fn invalid_specs_say_what_is_wrong() {
    let valid = Spec::new(Space::unbounded(1), bounded(&[1.0], &[1.0]), 1);
    valid.validate().unwrap();
    let observing = |observation| Spec { observation, ..valid.clone() };
    let acting = |action| Spec { action, ..valid.clone() };
    for (spec, expected) in [
        (observing(Space::Tuple(vec![])), "observation space is invalid: it has no elements"),
        (
            observing(Space::Dict(vec![(
                "a".into(),
                Space::Tuple(vec![Space::Discrete(2), Space::Discrete(0)]),
            )])),
            "in `a.1`, it must have 1 to",
        ),
        (observing(Space::MultiBinary(vec![1 << 20, 1 << 20])), "may have 16777216"),
        (valid.clone().with_mask(), "Box(1) has no choices to mask"),
        (observing(Space::unbounded(0)), "observation space is invalid: it has no elements"),
        (acting(Space::Discrete(0)), "action space is invalid: it must have 1 to"),
        (acting(Space::Discrete((1 << 24) + 1)), "choices, not 16777217"),
        (acting(bounded(&[0.0], &[1.0, 1.0])), "1 lower and 2 upper bounds"),
        (acting(bounded(&[0.0, 2.0], &[1.0, 1.0])), "element 1 has bounds [2, 1]"),
        (acting(bounded(&[f32::NAN], &[1.0])), "[NaN, 1]"),
        (acting(bounded(&[0.0], &[f32::NAN])), "[0, NaN]"),
        (acting(bounded(&[INFINITY], &[INFINITY])), "[inf, inf]"),
        (acting(bounded(&[-INFINITY], &[-INFINITY])), "[-inf, -inf]"),
        (Spec { max_episode_steps: 0, ..valid.clone() }, "max_episode_steps must be at least 1"),
    ] {
        let message = spec.validate().unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
