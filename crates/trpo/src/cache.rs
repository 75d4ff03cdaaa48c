use std::sync::{Arc, Mutex, PoisonError};

use crate::Error;

/// Programs that are compiled when they are first needed.
pub(crate) struct Cache<Key, Programs>(Mutex<Vec<(Key, Arc<Programs>)>>);

impl<Key: PartialEq, Programs> Cache<Key, Programs> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    pub(crate) fn get(
        &self,
        key: Key,
        compile: impl FnOnce() -> Result<Programs, Error>,
    ) -> Result<Arc<Programs>, Error> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, programs)) = known.iter().find(|(known, _)| *known == key) {
            return Ok(programs.clone());
        }
        Ok(known.push_mut((key, Arc::new(compile()?))).1.clone())
    }
}
