use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

/// A random row-major matrix whose rows or columns, whichever are fewer, are orthogonal and of
/// length `gain`. Burn's own initialisers draw from a global generator, which a run cannot own.
pub(crate) fn orthogonal(rows: usize, columns: usize, gain: f64, rng: &mut impl Rng) -> Vec<f32> {
    let (count, length) = (rows.min(columns), rows.max(columns));
    let mut basis: Vec<Vec<f64>> = Vec::with_capacity(count);
    // Gram–Schmidt on normal vectors gives a uniformly distributed orthonormal set.
    for _ in 0..count {
        let mut vector: Vec<f64> = (0..length).map(|_| rng.sample(StandardNormal)).collect();
        for earlier in &basis {
            let overlap = dot(&vector, earlier);
            vector.iter_mut().zip(earlier).for_each(|(x, e)| *x -= overlap * e);
        }
        let norm = dot(&vector, &vector).sqrt();
        basis.push(vector.iter().map(|x| x / norm).collect());
    }
    let element = |i: usize, j: usize| if rows <= columns { basis[i][j] } else { basis[j][i] };
    (0..rows * columns).map(|index| (gain * element(index / columns, index % columns)) as f32).collect()
}

/// In several running sums, which lets the compiler use vectors.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let sums = a.iter().zip(b).fold([0.0; 8], |sums, (a, b)| std::array::from_fn(|i| sums[i] + a[i] * b[i]));
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}
