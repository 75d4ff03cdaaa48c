//! What a row holds: the observation, any action mask, and whatever is remembered from the step before.

use trpo::{Family, StepLayout, TracedModule};

use crate::Error;
use crate::exploration::Exploration;

#[derive(Clone, Copy, Debug)]
pub(crate) struct RowLayout {
    pub(crate) observation_size: usize,
    /// The observation and its mask.
    pub(crate) input_size: usize,
    pub(crate) memory: Memory,
}

/// What an environment keeps from one step for the next. It is all 0 at an episode's start.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Memory {
    Nothing,
    Noise(Exploration),
    /// The policy's state, the link to the row before, and the critic's state.
    States {
        policy: usize,
        critic: usize,
    },
}

impl RowLayout {
    pub(crate) fn memory_size(self) -> usize {
        match self.memory {
            Memory::Nothing => 0,
            Memory::Noise(noise) => noise.memory_size(),
            Memory::States { policy, critic } => policy + 1 + critic,
        }
    }

    pub(crate) fn row_size(self) -> usize {
        self.input_size + self.memory_size()
    }

    /// Marks the row that follows from this memory as one that does not go on from the row before it.
    pub(crate) fn unlink(self, memory: &mut [f32]) {
        if let Memory::States { policy, .. } = self.memory {
            memory[policy] = 0.0;
        }
    }

    /// A policy as a function of rows. With `steps`, a recurrent one takes that many in a run, for
    /// training. Without, it takes one, and gives its next state too.
    pub(crate) fn policy(
        self,
        network: &TracedModule,
        family: &Family,
        steps: Option<usize>,
    ) -> Result<TracedModule, Error> {
        Ok(match (self.memory, steps) {
            (Memory::Nothing, _) => network.clone(),
            (Memory::Noise(noise), _) => noise.policy(network, family)?,
            (Memory::States { .. }, Some(steps)) => self.of_policy().unroll(network, steps)?,
            (Memory::States { .. }, None) => self.of_policy().single(network, 0..network.output_width())?,
        })
    }

    /// A critic as a function of rows, for training.
    pub(crate) fn critic(self, network: &TracedModule, steps: usize) -> Result<TracedModule, Error> {
        Ok(match self.memory {
            Memory::States { .. } => self.of_critic().unroll(network, steps)?,
            _ if network.input_width() == self.row_size() => network.clone(),
            _ => self.of_critic().single(network, 0..1)?,
        })
    }

    /// A recurrent critic's next state as a function of one row.
    pub(crate) fn critic_state(self, network: &TracedModule) -> Result<TracedModule, Error> {
        Ok(self.of_critic().single(network, 1..network.output_width())?)
    }

    fn of_policy(self) -> StepLayout {
        let link = self.of_critic().link;
        StepLayout {
            width: self.row_size(),
            observation: 0..self.input_size,
            state: self.input_size..link,
            link,
        }
    }

    fn of_critic(self) -> StepLayout {
        let (link, state) = match self.memory {
            Memory::States { policy, critic } => (self.input_size + policy, critic),
            _ => (0, 0),
        };
        StepLayout {
            width: self.row_size(),
            observation: 0..self.observation_size,
            state: link + 1..link + 1 + state,
            link,
        }
    }
}
