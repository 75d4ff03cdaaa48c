//! What only a GPU does, on whatever adapter there is.

use crate::fixtures::Sandbox;

#[test]
fn a_large_network_acts_as_it_does_on_the_cpu_and_resumes_exactly() {
    let sandbox = Sandbox::new("gpu-acting");
    let run = "train pendulum --no-preset --set rollout.envs=300 --set rollout.steps=2 --set policy.hidden=[384,384] \
               --set update.cg_iterations=2 --set critic.epochs=1 --set eval.every=0 --set env.max_episode_steps=2";
    sandbox.json(&format!("{run} --device cpu --steps 1200 --out cpu"));
    sandbox.json(&format!("{run} --device wgpu --steps 1200 --out whole"));
    let [cpu, gpu] = ["cpu", "whole"].map(|run| sandbox.metrics(run));
    for (cpu, gpu) in cpu.iter().zip(&gpu) {
        for key in ["return", "improvement"] {
            assert!(
                (gpu[key].as_f64().unwrap() / cpu[key].as_f64().unwrap() - 1.0).abs() < 1e-3,
                "{cpu} {gpu}"
            );
        }
    }
    sandbox.json(&format!("{run} --device wgpu --steps 600 --out halves"));
    sandbox.json("resume halves --steps 1200");
    sandbox.assert_same_run("whole", "halves");
}
