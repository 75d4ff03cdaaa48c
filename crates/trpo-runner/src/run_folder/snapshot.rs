//! The files that are replaced whole at each checkpoint, as bytes.

use std::path::Path;

use super::{BEST, CHECKPOINT, CONFIG, Directory, LAST, POLICY, SPARE, checkpoint};
use crate::{Error, Settings, Summary, TrainedPolicy, Trainer};

pub(super) struct Snapshot {
    pub(super) settings: Settings,
    pub(super) summary: Summary,
    pub(super) config: Vec<u8>,
    /// None in a stored run that has lost its checkpoints.
    pub(super) checkpoint: Option<Vec<u8>>,
    /// The delivered one.
    pub(super) policy: Vec<u8>,
    pub(super) last: Vec<u8>,
    pub(super) best: Option<Vec<u8>>,
}

impl Snapshot {
    /// The trainer as it is now, unless an iteration has failed halfway.
    pub(super) fn of(trainer: &Trainer) -> Result<Option<Self>, Error> {
        let Some(state) = trainer.state()? else { return Ok(None) };
        let encode = |policy: &TrainedPolicy| policy.encode().map_err(Error::in_file(Path::new(POLICY)));
        Ok(Some(Self {
            config: state.settings.to_toml()?.into_bytes(),
            checkpoint: Some(checkpoint::encode(&state).map_err(Error::in_file(Path::new(CHECKPOINT)))?),
            policy: encode(state.delivered())?,
            last: encode(state.policy())?,
            best: state
                .best()
                .or(trainer.is_judged_by_training().then(|| state.policy()))
                .map(encode)
                .transpose()?,
            settings: state.settings,
            summary: state.summary,
        }))
    }

    /// The checkpoint takes its place first, since the others can be written again from it.
    pub(super) fn write_to(&self, folder: &Directory, with_config: bool) -> Result<(), Error> {
        let files = [
            (CHECKPOINT, self.checkpoint.as_ref()),
            (SPARE, self.checkpoint.as_ref()),
            (CONFIG, with_config.then_some(&self.config)),
            (LAST, Some(&self.last)),
            (POLICY, Some(&self.policy)),
            (BEST, self.best.as_ref()),
        ];
        folder
            .replace(&Vec::from_iter(files.into_iter().filter_map(|(name, bytes)| Some((name, &bytes?[..])))))
    }
}
