//! The staged sums that GPUs use, against sums on the host.

use burn::backend::Dispatch;
use burn::tensor::{Device, Tensor, TensorData};
use trpo_graph::{ROWS, trace};

#[test]
fn sums_in_stages_leave_no_row_out() {
    let graph = trace(&[&[ROWS, 3]], |inputs| {
        let x = inputs.get::<2>(0);
        vec![x.clone().sum_dim(0), x.clone().max_dim(0), x.clone().transpose().matmul(x)]
    });
    let (graph, device) = (graph.unwrap(), Device::flex());
    for rows in [1, 512, 1024, 1337, 40_001] {
        // Small whole numbers, whose sums are exact in any order. The largest come last.
        let value = |row: usize, column: usize| {
            ((row * 7 + column * 3) % 5 + usize::from(row == rows - 1) * 9) as f32
        };
        let values = Vec::from_iter((0..3 * rows).map(|index| value(index / 3, index % 3)));
        let x = Tensor::<2>::from_data(TensorData::new(values, [rows, 3]), &device).into_dispatch();
        let found = graph.replay_on_gpu::<Dispatch>(vec![x], rows, device.as_dispatch()).into_iter();
        let found = Vec::from_iter(
            found.map(|x| Vec::from_iter(Tensor::<2>::from_dispatch(x).into_data().iter::<f32>())),
        );

        let column = |j: usize| (0..rows).map(move |row| value(row, j));
        assert_eq!(found[0], [0, 1, 2].map(|j| column(j).sum::<f32>()));
        assert_eq!(found[1], [0, 1, 2].map(|j| column(j).fold(0.0, f32::max)));
        let product =
            |index: usize| column(index / 3).zip(column(index % 3)).map(|(a, b)| a * b).sum::<f32>();
        assert_eq!(found[2], Vec::from_iter((0..9).map(product)));
    }
}
