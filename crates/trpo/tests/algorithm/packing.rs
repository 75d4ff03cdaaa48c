//! Packed rows give back what was put in.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use trpo::{Observations, Packing};

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_range_of_packed_rows_has_its_values(
        runs in vec((any::<bool>(), 1..40_usize), 1..6),
        rows in 1..5_usize,
        noise in vec(any::<u32>(), 800),
        ends in any::<[Index; 2]>(),
    ) {
        let pixels = Vec::from_iter(runs.iter().flat_map(|&(is_pixel, length)| vec![is_pixel; length]));
        let value = |(bits, &is_pixel): (u32, &bool)| if is_pixel { f32::from(bits as u8) } else { f32::from_bits(bits) };
        let values = Vec::from_iter(noise.into_iter().zip(pixels.iter().cycle()).map(value).take(rows * pixels.len()));

        let packing = Packing::new(pixels.len(), |index| pixels[index]);
        let floats = pixels.iter().filter(|&&is_pixel| !is_pixel).count();
        prop_assert_eq!(packing.row_bytes(), pixels.len() + 3 * floats);
        let mut bytes = vec![0; rows * packing.row_bytes()];
        for (row, bytes) in values.chunks(pixels.len()).zip(bytes.chunks_mut(packing.row_bytes())) {
            packing.pack(row, bytes);
        }
        let packed = packing.rows(bytes);

        let [a, b] = ends.map(|end| end.index(values.len() + 1));
        let bits = |values: &[f32]| Vec::from_iter(values.iter().map(|x| x.to_bits()));
        prop_assert_eq!(Observations::from(&packed).size(), values.len());
        for range in [a.min(b)..a.max(b), 0..values.len()] {
            prop_assert_eq!(bits(&Observations::from(&packed).to_floats(range.clone())), bits(&values[range]));
        }
    }
}
