//! All that passes between the host and a Burn device. A read waits for the device, so reads are kept few.

use burn::tensor::{Device, Int, Tensor, TensorData};

use crate::Error;

pub(super) fn upload<const D: usize>(values: Vec<f32>, shape: [usize; D], device: &Device) -> Tensor<D> {
    #[cfg(test)]
    tests::count(|counts| counts.uploaded += values.len());
    Tensor::from_data(TensorData::new(values, shape), device)
}

pub(super) fn upload_indices(indices: impl Iterator<Item = usize>, device: &Device) -> Tensor<1, Int> {
    let indices = Vec::from_iter(indices.map(|index| index as i32));
    #[cfg(test)]
    tests::count(|counts| counts.uploaded += indices.len());
    Tensor::from_data(&indices[..], device)
}

pub(super) fn read<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>, Error> {
    let values: Vec<f32> = tensor.try_into_vec_as().map_err(failure)?;
    #[cfg(test)]
    tests::count(|counts| (counts.reads, counts.read) = (counts.reads + 1, counts.read + values.len()));
    Ok(values)
}

pub(super) fn failure(cause: impl ToString) -> Error {
    let cause = cause.to_string();
    // Burn nests its causes, and follows the last with backtraces.
    let root = cause.rsplit("Caused by:").next().and_then(|last| last.trim().lines().next());
    let cause = root.unwrap_or_default().trim_start_matches("it failed: ");
    Error::Device(format!("the device has failed, and may be lost or out of memory: {cause}"))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::method::{Ppo, TrustRegion};
    use crate::{
        Agent, CompiledCritic, CompiledPolicy, Engine, Experience, Family, Method, MlpConfig, Trajectory,
        UpdateSettings,
    };

    const ROWS: usize = 512;
    const WIDTH: usize = 100;

    #[derive(Debug, Default)]
    pub(super) struct Counts {
        pub(super) reads: usize,
        /// Values, as is `uploaded`.
        pub(super) read: usize,
        pub(super) uploaded: usize,
    }

    thread_local!(static COUNTS: RefCell<Counts> = RefCell::default());

    pub(super) fn count(note: impl FnOnce(&mut Counts)) {
        COUNTS.with_borrow_mut(note);
    }

    /// The transfers of an agent's second update, less the line search's one read of three numbers for each backtrack.
    fn transfers(method: impl Method + 'static, cg_iterations: usize, epochs: usize) -> Counts {
        let engine = Engine::wgpu().unwrap_or_else(|_| Engine::flex());
        let (config, device, mut rng) =
            (MlpConfig::default(), Device::flex(), Xoshiro256PlusPlus::seed_from_u64(0));
        let policy = config.init_policy(WIDTH, &Family::Gaussian { dimensions: 2 }, &mut rng, &device);
        let critic =
            CompiledCritic::new(&engine, &config.init_critic(WIDTH, &mut rng, &device), WIDTH).unwrap();
        let mut agent = Agent::new(CompiledPolicy::new(&engine, &policy, WIDTH).unwrap(), Some(critic), 0);
        agent.method = Box::new(method);
        let mut random = |count: usize| Vec::from_iter((0..count).map(|_| rng.random_range(-1.0..1.0_f32)));
        let experience = Experience {
            observations: random(ROWS * WIDTH).into(),
            actions: random(ROWS * 2),
            rewards: random(ROWS),
            trajectories: vec![Trajectory { steps: ROWS, cut_at: Some(random(WIDTH)) }],
            branches: None,
        };
        let mut settings = UpdateSettings::default();
        (settings.step.cg_iterations, settings.step.epochs, settings.fit.epochs) =
            (cg_iterations, epochs, epochs);
        settings.step.batch = settings.fit.batch;
        agent.update(&experience, &settings).unwrap();
        COUNTS.take();
        let report = agent.update(&experience, &settings).unwrap();
        assert!(report.step.accepted() && report.critic_steps == 4 * epochs);
        let (counts, backtracks) = (COUNTS.take(), report.step.backtracks);
        Counts { reads: counts.reads - backtracks, read: counts.read - 3 * backtracks, ..counts }
    }

    #[test]
    fn an_update_reads_six_times_however_long_it_iterates() {
        for (cg_iterations, epochs) in [(2, 1), (20, 6)] {
            let counts = transfers(TrustRegion, cg_iterations, epochs);
            // The critic's value of each row and of the cut, and ten numbers.
            assert_eq!((counts.reads, counts.read), (6, ROWS + 1 + 10));
            assert_eq!(transfers(Ppo::default(), cg_iterations, epochs).reads, 5);
        }
    }

    #[test]
    fn values_from_many_tiles_take_one_read() {
        let (engine, rng) = (Engine::flex(), &mut Xoshiro256PlusPlus::seed_from_u64(0));
        let critic =
            CompiledCritic::new(&engine, &MlpConfig::default().init_critic(1, rng, &Device::flex()), 1)
                .unwrap();
        let rows = 2 * engine.tile_rows(64) + 1;
        COUNTS.take();
        assert_eq!((critic.values(&vec![0.5; rows]).unwrap().len(), COUNTS.take().reads), (rows, 1));
    }

    #[test]
    fn observations_are_uploaded_once() {
        for counts in [transfers(TrustRegion, 10, 5), transfers(Ppo::default(), 10, 5)] {
            assert!((ROWS * WIDTH..3 * ROWS * WIDTH / 2).contains(&counts.uploaded), "{counts:?}");
        }
    }
}
