//! Making copies of an environment.

use std::fmt;
use std::sync::Arc;

use crate::{Environment, Error, Spec, VectorEnvironment};

type Maker = dyn Fn(Request) -> Result<Box<dyn VectorEnvironment>, Error> + Send + Sync;

/// What copies are made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// To gather experience.
    Training,
    /// To score a policy. Such a copy must change nothing that the training copies use.
    Evaluation,
}

/// The copies that a factory is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// How many, at least one.
    pub copies: usize,
    /// What they are for.
    pub purpose: Purpose,
    /// For random numbers that cannot come from the copies' streams, such as a constructor's.
    pub seed: u64,
    /// Whether they are to write an action mask, as the factory's spec says.
    pub masked: bool,
}

/// Makes copies of one environment, on any thread. Its spec is always valid.
#[derive(Clone)]
pub struct Factory {
    name: String,
    spec: Spec,
    maker: Arc<Maker>,
    bytes_per_copy: usize,
    local: bool,
    fixed_copies: Option<usize>,
    keeps_time_limit: bool,
    mask_is_optional: bool,
}

impl Factory {
    /// A factory that calls `make` for each copy, and once now to read and validate the spec.
    pub fn new<E: Environment + 'static>(
        name: &str,
        make: impl Fn() -> E + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let spec = make().spec();
        Self::vector(name, spec.clone(), move |copies| {
            let environments: Vec<E> = (0..copies).map(|_| make()).collect();
            if environments.iter().any(|environment| environment.spec() != spec) {
                return Err(Error::InvalidSpec { part: "spec", reason: "it differs between copies".into() });
            }
            Ok(Box::new(environments))
        })
    }

    /// A factory that passes `make` the number of copies wanted. It validates `spec`.
    pub fn vector(
        name: &str,
        spec: Spec,
        make: impl Fn(usize) -> Result<Box<dyn VectorEnvironment>, Error> + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        Self::on_request(name, spec, move |request| make(request.copies))
    }

    /// The same, where `make` is told all that is known of the copies.
    pub fn on_request(
        name: &str,
        spec: Spec,
        make: impl Fn(Request) -> Result<Box<dyn VectorEnvironment>, Error> + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        spec.validate()?;
        Ok(Self {
            name: name.to_owned(),
            spec,
            maker: Arc::new(make),
            bytes_per_copy: 0,
            local: false,
            fixed_copies: None,
            keeps_time_limit: false,
            mask_is_optional: false,
        })
    }

    /// Says how much memory a copy takes, so that a run of too many is refused before it starts.
    pub fn with_bytes_per_copy(self, bytes_per_copy: usize) -> Self {
        Self { bytes_per_copy, ..self }
    }

    /// About how much memory a copy takes, or 0 if that is small or unknown.
    pub fn bytes_per_copy(&self) -> usize {
        self.bytes_per_copy
    }

    /// Has all copies made and stepped together, on the thread that trains. That suits an environment
    /// behind an interpreter's lock, or one with threads of its own.
    pub fn on_the_calling_thread(self) -> Self {
        Self { local: true, ..self }
    }

    /// Whether it was told [that](Self::on_the_calling_thread).
    pub fn is_local(&self) -> bool {
        self.local
    }

    /// Says that it hands out the same `copies` existing environments each time, and so has none to
    /// spare for evaluation. They are stepped on the calling thread.
    pub fn with_fixed_copies(self, copies: usize) -> Self {
        Self { fixed_copies: Some(copies), local: true, ..self }
    }

    /// How many copies there are, if no others can be made.
    pub fn fixed_copies(&self) -> Option<usize> {
        self.fixed_copies
    }

    /// Says that the copies truncate their episodes themselves, counting steps in their own way. The
    /// caller then enforces only a limit that is shorter than the spec's.
    pub fn keeping_its_time_limit(self) -> Self {
        Self { keeps_time_limit: true, ..self }
    }

    /// Whether it was told [that](Self::keeping_its_time_limit).
    pub fn keeps_time_limit(&self) -> bool {
        self.keeps_time_limit
    }

    /// Says that the copies [can leave out](Request::masked) their mask, since their observation shows it too.
    pub fn with_optional_mask(self) -> Self {
        Self { mask_is_optional: true, ..self }
    }

    /// The factory for a policy that was trained on `trained`: with no mask, if that had none and it is optional.
    pub fn fitted_to(&self, trained: &Spec) -> Self {
        let mut fitted = self.clone();
        fitted.spec.masked &= trained.masked || !self.mask_is_optional;
        fitted
    }

    /// The environment's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The spec that every copy shares.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Makes one or more copies. Each needs a reset or a restore before its first step.
    pub fn make(&self, copies: usize) -> Result<Box<dyn VectorEnvironment>, Error> {
        self.make_for(Purpose::Training, copies, 0)
    }

    /// The same, for this purpose and from this [seed](Request::seed).
    pub fn make_for(
        &self,
        purpose: Purpose,
        copies: usize,
        seed: u64,
    ) -> Result<Box<dyn VectorEnvironment>, Error> {
        if copies == 0 {
            return Err(Error::NoCopies);
        }
        (self.maker)(Request { copies, purpose, seed, masked: self.spec.masked })
    }
}

impl fmt::Debug for Factory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Factory").field("name", &self.name).field("spec", &self.spec).finish_non_exhaustive()
    }
}
