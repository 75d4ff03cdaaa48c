//! Between a module's parameters and one flat vector θ.

use std::ops::Range;

use burn::module::{Module, ModuleMapper, ModuleVisitor, Param, ParamId};
use burn::tensor::{DType, Tensor, TensorData};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::shape::counts_rows;

/// One trainable tensor of a module.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    /// Its path in the module, such as `layers.0.weight`. A tied tensor has the first of its paths.
    pub name: String,
    /// Its shape.
    pub shape: Vec<usize>,
    /// Where its elements lie in θ, in row-major order.
    pub range: Range<usize>,
    /// Every path at which it is trainable. A frozen copy has its id, but is not among these.
    paths: Vec<String>,
}

/// The module's layout and its θ.
pub(super) fn flatten<M: Module>(module: &M) -> Result<(Vec<Parameter>, Vec<f32>), Error> {
    let mut flattener = Flattener::default();
    module.visit(&mut flattener);
    let Flattener { layout, mut theta, fault, .. } = flattener;
    if let Some(fault) = fault.or(theta.is_empty().then(|| "it has no trainable parameter".into())) {
        return Err(Error::Parameters(fault));
    }
    // Such a length would be taken for a number of rows.
    if counts_rows(theta.len()) {
        theta.push(0.0);
    }
    Ok((layout, theta))
}

/// The module with its trainable tensors replaced by slices of `theta`.
pub(super) fn view_of<M: Module>(module: M, layout: &[Parameter], theta: Tensor<1>) -> M {
    module.map(&mut Replacer { layout, source: Source::Tensor(&theta), path: Vec::new(), replaced: 0 })
}

/// The module with new values in its trainable tensors, if it has this layout.
pub(super) fn with_values<M: Module>(module: M, layout: &[Parameter], theta: &[f32]) -> Option<M> {
    let mut replacer = Replacer { layout, source: Source::Values(theta), path: Vec::new(), replaced: 0 };
    let module = module.map(&mut replacer);
    (replacer.replaced == layout.iter().map(|parameter| parameter.paths.len()).sum::<usize>())
        .then_some(module)
}

#[derive(Default)]
struct Flattener {
    path: Vec<String>,
    layout: Vec<Parameter>,
    ids: Vec<ParamId>,
    theta: Vec<f32>,
    fault: Option<String>,
}

impl ModuleVisitor for Flattener {
    fn enter_module(&mut self, name: &str, _container: &str) {
        self.path.push(name.to_owned());
    }

    fn exit_module(&mut self, _name: &str, _container: &str) {
        self.path.pop();
    }

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        // Off an autodiff device no tensor requires a gradient, so ask whether it would in training.
        if !param.valid().train().is_require_grad() {
            return;
        }
        let (name, data) = (self.path.join("."), param.val().into_data());
        let (shape, start) = (data.shape().to_vec(), self.theta.len());
        let (DType::F32, Ok(values)) = (data.dtype(), data.as_slice::<f32>()) else {
            self.fault =
                Some(format!("its parameter `{name}` is {:?}, and only F32 is supported", data.dtype()));
            return;
        };
        if !values.iter().all(|value| value.is_finite()) {
            self.fault = Some(format!("its parameter `{name}` holds NaN or an infinity"));
        }
        match self.ids.iter().position(|&id| id == param.id).map(|index| &mut self.layout[index]) {
            Some(tied) if tied.shape == shape && self.theta[tied.range.clone()] == *values => {
                tied.paths.push(name)
            }
            Some(tied) => {
                self.fault =
                    Some(format!("its parameters `{}` and `{name}` share an id but differ", tied.name));
            }
            None => {
                self.theta.extend(values);
                let (range, paths) = (start..self.theta.len(), vec![name.clone()]);
                self.layout.push(Parameter { name, shape, range, paths });
                self.ids.push(param.id);
            }
        }
    }
}

struct Replacer<'a> {
    layout: &'a [Parameter],
    source: Source<'a>,
    path: Vec<String>,
    replaced: usize,
}

enum Source<'a> {
    Tensor(&'a Tensor<1>),
    Values(&'a [f32]),
}

impl ModuleMapper for Replacer<'_> {
    fn enter_module(&mut self, name: &str, _container: &str) {
        self.path.push(name.to_owned());
    }

    fn exit_module(&mut self, _name: &str, _container: &str) {
        self.path.pop();
    }

    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let path = self.path.join(".");
        let matches = |known: &&Parameter| known.paths.contains(&path) && known.shape == param.dims();
        let Some(Parameter { range, .. }) = self.layout.iter().find(matches) else {
            return param;
        };
        self.replaced += 1;
        param.map(|old| match self.source {
            Source::Tensor(theta) => theta.clone().slice(range.clone()).reshape(old.dims()),
            Source::Values(theta) => {
                let new = Tensor::from_data(
                    TensorData::new(theta[range.clone()].to_vec(), old.dims()),
                    &old.device(),
                );
                if old.is_require_grad() { new.require_grad() } else { new }
            }
        })
    }
}
