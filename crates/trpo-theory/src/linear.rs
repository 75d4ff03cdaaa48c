//! The linear algebra of a Markov chain.

pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

/// Solves x = b + γMx by Gaussian elimination. `matrix(i, j)` is Mᵢⱼ, whose rows or columns sum to 1.
///
/// I − γM is then diagonally dominant, so no pivoting is needed. A library would do more, and would
/// change the features of crates that Burn depends on.
pub fn solve_discounted(b: &[f64], gamma: f64, matrix: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    let n = b.len();
    let equation = |i| (0..n).map(|j| f64::from(i == j) - gamma * matrix(i, j)).chain([b[i]]).collect();
    let mut rows: Vec<Vec<f64>> = (0..n).map(equation).collect();
    for i in 0..n {
        let (done, rest) = rows.split_at_mut(i + 1);
        for row in rest {
            let factor = row[i] / done[i][i];
            row.iter_mut().zip(&done[i]).skip(i).for_each(|(entry, above)| *entry -= factor * above);
        }
    }
    let mut x = vec![0.0; n];
    for (i, row) in rows.iter().enumerate().rev() {
        x[i] = (row[n] - dot(&row[i + 1..n], &x[i + 1..])) / row[i];
    }
    x
}
