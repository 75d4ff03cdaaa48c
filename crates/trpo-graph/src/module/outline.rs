//! A traced module as data, so that it can be stored and used without the module's code.

use serde::{Deserialize, Serialize};

use super::{Parameter, TracedModule};
use crate::shape::counts_rows;
use crate::{Bits, ConvolutionPart, Error, Graph, Id, Node, Op, ROWS};

/// A [`TracedModule`] less the values of its constants, which can be too many for a text format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outline {
    inputs: Vec<Vec<usize>>,
    nodes: Vec<Node>,
    output: Id,
    parameters: Vec<Parameter>,
}

impl TracedModule {
    /// Its outline, and the values of each constant in the order of the nodes.
    pub fn to_parts(&self) -> (Outline, Vec<Vec<f32>>) {
        let (inputs, nodes) = (self.graph.inputs().to_vec(), self.graph.nodes().to_vec());
        let constants = self.graph.nodes().iter().filter_map(|node| match &node.op {
            Op::Constant(values) => Some(values.iter().map(|bits| bits.0).collect()),
            _ => None,
        });
        let outline =
            Outline { inputs, nodes, output: self.graph.outputs()[0], parameters: self.layout.clone() };
        (outline, constants.collect())
    }

    /// The inverse of [`to_parts`](Self::to_parts). It checks everything, so the parts may be damaged.
    pub fn from_parts(outline: Outline, constants: Vec<Vec<f32>>) -> Result<Self, Error> {
        let Outline { inputs, mut nodes, output, parameters } = outline;
        let mut constants = constants.into_iter();
        for node in &mut nodes {
            if let Op::Constant(values) = &mut node.op {
                *values = constants.next().into_iter().flatten().map(Bits).collect();
            }
        }
        let graph = Graph::validated(inputs, &nodes, &[output])?;
        let is_derivative =
            |node: &Node| matches!(node.op, Op::Convolution(kind) if kind.part != ConvolutionPart::Output);
        if graph.nodes().iter().any(is_derivative) {
            return Err(Error::Damaged("it holds a convolution's derivative".into()));
        }
        let ports: Vec<&[usize]> =
            graph.inputs().iter().map(Vec::as_slice).chain([graph.output_shape(0)]).collect();
        match ports[..] {
            [&[count], &[ROWS, width], [ROWS, _]] if fills(&parameters, count) && !counts_rows(width) => {
                Self::by_rows(graph, parameters)?.in_proportion()
            }
            _ => Err(Error::Damaged("it does not map its parameters and rows to rows".into())),
        }
    }
}

/// Whether the parameters lie end to end in a θ of this length, which may have one value of padding.
fn fills(parameters: &[Parameter], count: usize) -> bool {
    let end = parameters.iter().try_fold(0_usize, |start, Parameter { shape, range, .. }| {
        let end =
            start.checked_add(shape.iter().try_fold(1_usize, |size, &length| size.checked_mul(length))?)?;
        (*range == (start..end)).then_some(end)
    });
    end.is_some_and(|end| count == if counts_rows(end) { end.saturating_add(1) } else { end })
}
