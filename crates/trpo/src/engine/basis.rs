use burn::tensor::Tensor;

use super::tiles::MOST_ELEMENTS;
use super::vector::sum_along;
use super::{Scalar, Vector};

/// Vectors that are orthogonal to each other.
#[derive(Default)]
pub(crate) struct Basis {
    /// Those on the host, each with its squared length.
    vectors: Vec<(Vector, Scalar)>,
    /// Those on a device, as the unit rows of matrices, so that a few operations serve them all.
    matrices: Vec<Tensor<2>>,
}

impl Basis {
    /// Adds a vector of this squared length, unless `condition` is zero.
    pub(crate) fn push_if(&mut self, condition: &Scalar, vector: &Vector, squared_length: &Scalar) {
        let Some(device) = vector.device().or(condition.device()) else {
            return self
                .vectors
                .extend((condition.known() != Some(0.0)).then(|| (vector.clone(), squared_length.clone())));
        };
        let scale = (&Scalar::from(1.0) / &squared_length.sqrt()).only_if(condition);
        let row = scale.times(vector.on(&device)).unsqueeze::<2>();
        let with_room =
            self.matrices.pop_if(|last| last.shape().num_elements() + vector.size() <= MOST_ELEMENTS);
        self.matrices.push(Tensor::cat(with_room.into_iter().chain([row]).collect(), 0));
    }

    /// r ← r − Σ (r · b) b / (b · b)
    pub(crate) fn remove_from(&self, r: &mut Vector) {
        for (b, squared_length) in &self.vectors {
            r.add_scaled(&-(&r.dot(b) / squared_length), b);
        }
        for matrix in &self.matrices {
            let row = r.on(&matrix.device()).unsqueeze::<2>();
            let overlaps = sum_along(matrix.clone() * row.clone(), 1);
            *r = (row - (matrix.clone() * overlaps).sum_dim(0)).squeeze_dim::<1>(0).into();
        }
    }
}
