//! One whole PPO update against Stable-Baselines3's, on every device. `tests/pytorch/record_ppo.py`
//! made the files.

use std::sync::mpsc::{Sender, channel};

use rand::SeedableRng;
use safetensors::SafeTensors;
use trpo::method::Ppo;
use trpo::{
    Agent, CompiledCritic, CompiledPolicy, Error, Experience, Family, Method, MlpConfig, Step, StepSettings,
    TracedModule, Trajectory, Update, UpdateSettings, trace_critic, trace_policy,
};
use trpo_env::Stream;

use crate::fixtures::{devices, test_file};

/// Tells the order in which a method would meet the rows in each epoch.
struct Order(Sender<Vec<usize>>);

impl Method for Order {
    fn step(&mut self, Update { surrogate, settings, rng, .. }: Update) -> Result<Step, Error> {
        let whole = StepSettings { batch: surrogate.rows(), ..settings.clone() };
        surrogate.for_each_minibatch(&whole, rng, |rows| {
            self.0.send(rows.to_vec()).unwrap();
            Ok(())
        })?;
        Step::by(surrogate, 0.0, surrogate.gradient())
    }
}

fn compare(case: &str, inputs: usize, family: Family, step: StepSettings) {
    let bytes = std::fs::read(test_file(&format!("pytorch/ppo-{case}.safetensors"))).unwrap();
    let file = SafeTensors::deserialize(&bytes).unwrap();
    let read = |name: &str| bytemuck::pod_collect_to_vec::<u8, f32>(file.tensor(name).unwrap().data());
    let flat = |kind: &str, network: &TracedModule| {
        Vec::from_iter(network.layout().iter().flat_map(|p| read(&format!("{kind}/{}", p.name))))
    };
    let [observations, actions, rewards, starts] =
        ["observations", "actions", "rewards", "episode_starts"].map(read);
    let episodes = starts.chunk_by(|_, &start| start == 0.0);
    let mut trajectories =
        Vec::from_iter(episodes.map(|rows| Trajectory { steps: rows.len(), cut_at: None }));
    trajectories.last_mut().unwrap().cut_at = Some(read("last_observation"));
    let experience =
        Experience { observations: observations.into(), actions, rewards, trajectories, branches: None };
    let settings = UpdateSettings { step: StepSettings { epochs: 4, ..step }, ..UpdateSettings::default() };

    let (config, host) =
        (MlpConfig { hidden: vec![16, 16], ..MlpConfig::default() }, burn::tensor::Device::flex());
    let rng = &mut Stream::seed_from_u64(0);
    let (policy, ..) = trace_policy(&config.init_policy(inputs, &family, rng, &host), inputs).unwrap();
    let (critic, _) = trace_critic(&config.init_critic(inputs, rng, &host), inputs).unwrap();
    for device in devices() {
        let update = |method: Box<dyn Method>| {
            let engine = device.engine().unwrap();
            let policy = CompiledPolicy::from_traced(
                &engine,
                policy.clone(),
                family.clone(),
                flat("before/policy", &policy),
            );
            let critic = CompiledCritic::from_traced(&engine, critic.clone(), flat("before/critic", &critic));
            let mut agent = Agent::new(policy.unwrap(), Some(critic.unwrap()), 0);
            agent.method = method;
            agent.update(&experience, &settings).unwrap();
            [agent.policy.parameters(), agent.critic.unwrap().parameters()]
                .map(|theta| theta.to_vec().unwrap())
        };
        let (sender, orders) = channel();
        update(Box::new(Order(sender)));
        let recorded = std::fs::read_to_string(test_file("pytorch/ppo-order.json")).unwrap();
        assert_eq!(format!("{:?}", Vec::from_iter(orders)), recorded.trim(), "record again with this order");

        for (found, (name, network)) in
            update(Box::<Ppo>::default()).iter().zip([("policy", &policy), ("critic", &critic)])
        {
            let [before, after] = ["before", "after"].map(|time| flat(&format!("{time}/{name}"), network));
            for parameter in network.layout() {
                let distance = |theta: &[f32]| {
                    parameter.range.clone().map(|i| (theta[i] - after[i]).powi(2)).sum::<f32>().sqrt()
                };
                let error = distance(found) / distance(&before);
                println!(
                    "{case} on {device}: the {name}'s {} is off by {error:.1e} of its change",
                    parameter.name
                );
                assert!(error < 1e-3);
            }
        }
    }
}

#[test]
fn at_its_defaults_on_cart_pole() {
    compare("categorical", 4, Family::Categorical { choices: 2 }, StepSettings::default());
}

#[test]
fn with_much_clipping_and_an_entropy_bonus_on_pendulum() {
    let step = StepSettings {
        batch: 32,
        learning_rate: 0.02,
        entropy_bonus: 0.05,
        critic_weight: 1e-3,
        ..StepSettings::default()
    };
    compare("gaussian", 3, Family::Gaussian { dimensions: 1 }, step);
}
