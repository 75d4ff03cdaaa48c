//! Checks nodes that come from outside, since engines take a graph's shapes on trust.

use crate::proportion::MOST_AXES;
use crate::shape::{broadcast, resized, with_rows};
use crate::{Error, Graph, Id, Node, Op};

/// The most elements that a value may have in one row, which keeps all sizes far from overflow.
const MAX_WIDTH: u64 = 1 << 32;

impl Graph {
    /// The graph of these nodes, if each one's shape follows from its operands'.
    pub(crate) fn validated(inputs: Vec<Vec<usize>>, nodes: &[Node], outputs: &[Id]) -> Result<Self, Error> {
        if !inputs.iter().all(|shape| is_modest(shape)) || outputs.iter().any(|&id| id >= nodes.len()) {
            return Err(Error::Damaged("an input or an output is out of range".into()));
        }
        for (id, node) in nodes.iter().enumerate() {
            let operands: Option<Vec<&[usize]>> =
                node.operands.iter().map(|&operand| Some(&nodes[..id].get(operand)?.shape[..])).collect();
            if !(is_modest(&node.shape) && operands.is_some_and(|operands| fits(node, &operands, &inputs))) {
                return Err(Error::Damaged(format!("node {id} does not fit its operands")));
            }
        }
        Ok(Self::pruned(inputs, nodes, outputs))
    }
}

fn is_modest(shape: &[usize]) -> bool {
    let width = with_rows(shape, 1).iter().try_fold(1_u64, |width, &length| width.checked_mul(length as u64));
    (1..=MOST_AXES).contains(&shape.len()) && width.is_some_and(|width| (1..=MAX_WIDTH).contains(&width))
}

fn fits(Node { op, shape, .. }: &Node, operands: &[&[usize]], inputs: &[Vec<usize>]) -> bool {
    let elements =
        |shape: &[usize]| shape.iter().fold(1_usize, |count, &length| count.saturating_mul(length));
    let expands =
        |x: &[usize]| x.len() == shape.len() && x.iter().zip(shape).all(|(&x, &y)| x == 1 || x == y);
    let differs_only_on = |x: &[usize], axis: usize| {
        x.len() == shape.len() && axis < x.len() && resized(x, axis, shape[axis]) == *shape
    };
    match (op, operands) {
        (Op::Input(index), []) => inputs.get(*index) == Some(shape),
        (Op::Scalar(_), []) => elements(shape) == 1,
        (Op::Constant(values), []) => elements(shape) == values.len(),
        (Op::Unary(_), [_]) | (Op::Binary(_), [_, _]) | (Op::Select, [_, _, _]) => {
            operands.iter().all(|x| expands(x))
                && operands.iter().fold(vec![1; shape.len()], |joint, x| broadcast(&joint, x)) == *shape
        }
        (Op::Matmul, [[m, k], [l, n]]) => k == l && *shape == [*m, *n],
        (Op::Convolution(kind), &[a, b]) => kind.fits(shape, [a, b]),
        (&Op::Reduce(_, axis), [x]) => differs_only_on(x, axis) && shape[axis] == 1,
        (Op::Reshape, [x]) => elements(x) == elements(shape),
        (Op::Expand, [x]) => expands(x),
        (Op::Permute(axes), [x]) => {
            axes.len() == x.len()
                && (0..x.len()).all(|axis| axes.contains(&axis))
                && axes.iter().map(|&axis| &x[axis]).eq(shape)
        }
        (&Op::Slice { axis, start }, [x]) => {
            differs_only_on(x, axis) && start.saturating_add(shape[axis]) <= x[axis]
        }
        (&Op::Concat(axis), [_, ..]) => {
            operands.iter().all(|x| differs_only_on(x, axis))
                && operands.iter().try_fold(0_usize, |sum, x| sum.checked_add(x[axis])) == Some(shape[axis])
        }
        _ => false,
    }
}
