use burn::prelude::*;
use trpo::{Engine, Solution, SolverStop, Vector, conjugate_gradient};

use crate::fixtures::*;

/// Solves a diagonal system with vectors on the host, and on each Burn device.
fn solve(diagonal: &[f32], b: &[f32], iterations: usize) -> Vec<Solution> {
    let solve_on = |engine| {
        let place = |values: Vec<f32>| match Engine::device(&engine) {
            Some(device) => Vector::from(Tensor::<1>::from_data(&values[..], device)),
            None => Vector::from(values),
        };
        let product = |v: &Vector| Ok(place(v.to_vec()?.iter().zip(diagonal).map(|(v, d)| v * d).collect()));
        conjugate_gradient(product, &place(b.to_vec()), iterations, 1e-5).unwrap()
    };
    engines().into_iter().map(solve_on).collect()
}

#[test]
fn n_iterations_solve_n_equations_however_ill_conditioned() {
    let diagonal: Vec<f32> = (0..12).map(|k| 2.5_f32.powi(k)).collect();
    let exact: Vec<f32> = diagonal.iter().map(|d| d.recip()).collect();
    for solution in solve(&diagonal, &[1.0; 12], 12) {
        assert!(relative_error(&solution.x.to_vec().unwrap(), &exact) < 1e-3, "{solution:?}");
        assert!((solution.curvature / f64::from(exact.iter().sum::<f32>()) - 1.0).abs() < 1e-3);
    }
}

#[test]
fn the_tolerance_is_relative_and_later_iterations_change_nothing() {
    for scale in [1e-6, 1.0, 1e6] {
        for solution in solve(&[1.0, 2.0, 2.0], &[scale; 3], 10) {
            assert_eq!(solution.stop, SolverStop::Converged);
            assert!(relative_error(&solution.x.to_vec().unwrap(), &[scale, scale / 2.0, scale / 2.0]) < 1e-6);
        }
    }
}

#[test]
fn one_iteration_reports_its_residual() {
    for solution in solve(&[1.0, 3.0], &[1.0, 1.0], 1) {
        assert_eq!(
            (solution.stop, solution.products, solution.curvature),
            (SolverStop::IterationLimit, 1, 1.0)
        );
        assert!((solution.residual - 0.5).abs() < 1e-6);
    }
}

#[test]
fn a_singular_matrix_stops_it_with_what_it_had() {
    for (diagonal, x) in [([0.0, 0.0], [0.0, 0.0]), ([1.0, 0.0], [2.0, 2.0]), ([-1.0, -1.0], [0.0, 0.0])] {
        for solution in solve(&diagonal, &[1.0, 1.0], 10) {
            assert_eq!(
                (solution.stop, solution.x.to_vec().unwrap()),
                (SolverStop::NonPositiveCurvature, x.to_vec())
            );
        }
    }
}
