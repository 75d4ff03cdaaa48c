//! One file of PyTorch's results, and the comparison with ours.

use rand::SeedableRng;
use safetensors::SafeTensors;
use trpo::method::TrustRegion;
use trpo::{
    Batch, CompiledPolicy, Engine, Family, Fisher, InstructionSet, Observations, StepSettings, Surrogate,
    TracedModule, Vector,
};
use trpo_env::Stream;
use trpo_runner::Device;

use crate::fixtures::{devices, test_file};

pub struct Recording {
    case: &'static str,
    bytes: Vec<u8>,
}

impl Recording {
    pub fn load(case: &'static str) -> Self {
        Self { case, bytes: std::fs::read(test_file(&format!("pytorch/{case}.safetensors"))).unwrap() }
    }

    /// Each row, with its pixels at the end.
    pub fn observations(&self) -> Vec<Vec<f32>> {
        let (values, count) = (self.read("observations"), self.read("advantages").len());
        let mut rows: Vec<_> = values.chunks(values.len() / count).map(<[f32]>::to_vec).collect();
        if let Ok(pixels) = self.file().tensor("pixels") {
            for (row, pixels) in rows.iter_mut().zip(pixels.data().chunks(pixels.shape()[1])) {
                row.extend(pixels.iter().copied().map(f32::from));
            }
        }
        rows
    }

    /// Checks a traced policy on every device, and with every instruction set.
    pub fn compare(&self, traced: &(TracedModule, Family, Vec<f32>), observations: Observations) {
        let compiled =
            InstructionSet::available().into_iter().map(|set| (set.name().to_owned(), Engine::cpu_with(set)));
        let others = devices().into_iter().filter(|&device| device != Device::Cpu);
        for (name, engine) in
            compiled.chain(others.map(|device| (device.to_string(), device.engine().unwrap())))
        {
            let (network, family, theta) = traced.clone();
            let policy = CompiledPolicy::from_traced(&engine, network, family, theta).unwrap();
            self.compare_compiled(&format!("{} on {name}", self.case), policy, observations);
        }
    }

    fn compare_compiled(&self, label: &str, mut policy: CompiledPolicy, observations: Observations) {
        let [actions, advantages] = ["actions", "advantages"].map(|name| self.read(name));
        let batch = Batch::new(observations, &actions, &advantages);
        let layout = policy.network().layout().to_vec();
        let flat = |kind: &str| {
            Vector::from(
                layout.iter().flat_map(|p| self.read(&format!("{kind}/{}", p.name))).collect::<Vec<_>>(),
            )
        };
        let assert_matches = |kind: &str, found: &Vector, limit: f32| {
            let (expected, found) = (flat(kind).to_vec().unwrap(), found.to_vec().unwrap());
            for parameter in &layout {
                let sum = |term: &dyn Fn(usize) -> f32| {
                    parameter.range.clone().map(|i| term(i).powi(2)).sum::<f32>()
                };
                let error = (sum(&|i| found[i] - expected[i]) / sum(&|i| expected[i])).sqrt();
                println!("{label}: {kind} of {} is off by {error:.1e}", parameter.name);
                assert!(error < limit);
            }
        };
        policy.set_parameters(&flat("theta")).unwrap();
        assert_matches("gradient", Surrogate::new(&policy, &batch).unwrap().gradient(), 1e-4);
        let fisher = Fisher::new(&policy, observations, 0.0).unwrap();
        assert_matches("product", &fisher.product(&flat("vector")).unwrap(), 1e-4);
        assert_matches("product", &fisher.literal_product(&flat("vector")).unwrap(), 1e-4);

        let settings =
            StepSettings { cg_iterations: 10, cg_tolerance: 0.0, damping: 0.1, ..StepSettings::default() };
        let report =
            trpo::step(&mut TrustRegion, &mut policy, &batch, &settings, &mut Stream::seed_from_u64(0))
                .unwrap();
        let mut change = policy.parameters().clone();
        change.add_scaled(&(-1.0).into(), &flat("theta"));
        assert_matches("step", &change, 1e-2);
        assert_eq!(report.backtracks as f32, self.read("backtracks")[0]);
        let entropy = self.file().tensor("entropy").is_ok().then_some(("entropy", report.entropy));
        for (name, found) in
            [("kl", report.kl), ("improvement", report.improvement)].into_iter().chain(entropy)
        {
            let error = (found / f64::from(self.read(name)[0]) - 1.0).abs();
            println!("{label}: {name} is off by {error:.1e}");
            assert!(error < 1e-3);
        }
    }

    fn file(&self) -> SafeTensors<'_> {
        SafeTensors::deserialize(&self.bytes).unwrap()
    }

    fn read(&self, name: &str) -> Vec<f32> {
        bytemuck::pod_collect_to_vec(self.file().tensor(name).unwrap().data())
    }
}
