//! A Burn module as a graph of its flat parameter vector θ.

mod outline;
mod parameters;
mod verify;

use burn::module::Module;
use burn::tensor::Tensor;

use crate::{Error, Graph, ROWS, catch_panic, trace};
pub use outline::Outline;
pub use parameters::Parameter;

/// A module's forward pass as the graph of (θ, rows) ↦ rows, where θ holds every trainable
/// parameter once. Frozen parameters and other tensors are constants of the graph.
#[derive(Clone, Debug, PartialEq)]
pub struct TracedModule {
    graph: Graph,
    layout: Vec<Parameter>,
    sequence_length: usize,
}

impl TracedModule {
    /// Traces `forward` on rows of `width` values, and returns the trace with the module's θ.
    ///
    /// A trace misses some things that Burn code can do. [`verify`](Self::verify) finds those.
    pub fn new<M: Module>(
        module: &M,
        width: usize,
        forward: impl FnOnce(&M, Tensor<2>) -> Tensor<2>,
    ) -> Result<(Self, Vec<f32>), Error> {
        let (layout, theta) = catch_panic(|| parameters::flatten(module)).flatten()?;
        let graph = trace(&[&[theta.len()], &[ROWS, width]], |inputs| {
            let module = module.valid().to_device(inputs.device());
            vec![forward(&parameters::view_of(module, &layout, inputs.get(0)), inputs.get(1))]
        })?;
        Ok((Self::by_rows(graph, layout)?.in_proportion()?, theta))
    }

    /// The same parameters in another graph of (θ, rows) ↦ rows, such as one that calls this one.
    pub fn with_graph(&self, graph: Graph) -> Result<Self, Error> {
        self.with_graph_of_sequences(graph, 1)?.in_proportion()
    }

    /// The same for a graph that takes its rows in sequences of this many steps.
    pub fn with_graph_of_sequences(&self, graph: Graph, steps: usize) -> Result<Self, Error> {
        match graph.inputs() {
            [theta, rows]
                if *theta == [self.parameter_count()]
                    && matches!(rows[..], [ROWS, _])
                    && steps > 0
                    && [1, steps].contains(&graph.sequence_length())
                    && graph.outputs().len() == 1 =>
            {
                Ok(Self { sequence_length: steps, ..Self::by_rows(graph, self.layout.clone())? })
            }
            _ => Err(Error::Failed("it does not map these parameters and rows to rows".into())),
        }
    }

    /// Whatever can be stored passes through here, so that it can be loaded too.
    fn in_proportion(self) -> Result<Self, Error> {
        self.graph.check_proportion().map(|()| self)
    }

    /// Refuses a graph unless it maps each row to a row by itself.
    fn by_rows(graph: Graph, layout: Vec<Parameter>) -> Result<Self, Error> {
        graph.refuse_totals()?;
        if graph.output_shape(0)[0] != graph.inputs()[1][0] {
            return Err(Error::Failed("its output does not have one row for each row of its input".into()));
        }
        Ok(Self { graph, layout, sequence_length: 1 })
    }

    /// The graph of (θ, rows) ↦ rows.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Where each of the module's trainable tensors lies in θ.
    pub fn layout(&self) -> &[Parameter] {
        &self.layout
    }

    /// The length of θ.
    pub fn parameter_count(&self) -> usize {
        self.graph.inputs()[0][0]
    }

    /// How many rows in a run it takes at once: 1, unless it is a recurrent module unrolled.
    pub fn sequence_length(&self) -> usize {
        self.sequence_length
    }

    /// Values in a row of the input.
    pub fn input_width(&self) -> usize {
        self.graph.inputs()[1][1]
    }

    /// Values in a row of the output.
    pub fn output_width(&self) -> usize {
        self.graph.output_shape(0)[1]
    }

    /// Writes θ into a module of the traced architecture, on whatever device that is.
    pub fn store<M: Module>(&self, theta: &[f32], module: &mut M) -> Result<(), Error> {
        let stored = catch_panic(|| parameters::with_values(module.clone(), &self.layout, theta))?;
        *module =
            stored.ok_or(Error::Parameters("it lacks parameters of the module that was traced".into()))?;
        Ok(())
    }
}
