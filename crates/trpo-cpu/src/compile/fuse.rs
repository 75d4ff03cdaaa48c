//! Finds runs of nodes that one kernel can compute without storing what lies between.

use trpo_graph::{Binary, Bits, Convolution, Graph, Id, Op, Stage};

use crate::kernel::Elementwise;

/// How a node is computed.
#[derive(Clone)]
pub(super) enum Fusion {
    /// By its own operation.
    Plain,
    Elementwise(Elementwise, Vec<Id>),
    Product(Product),
    /// With an addend, if there is one.
    Convolution(Convolution, [Id; 2], Option<Id>),
}

/// (a · b + addend) · (1 − squared²)
#[derive(Clone, Copy)]
pub(super) struct Product {
    pub(super) factors: [Id; 2],
    pub(super) addend: Option<Id>,
    pub(super) squared: Option<Id>,
}

/// For each node, how to compute it, or `None` if it has been absorbed into its readers.
pub(super) fn fuse(graph: &Graph, stages: &[Stage]) -> Vec<Option<Fusion>> {
    let mut fuser = Fuser { graph, stages, uses: graph.use_counts(), fusions: Vec::new() };
    for id in 0..graph.nodes().len() {
        let fusion = fuser.fusion(id);
        fuser.fusions.push(fusion);
    }
    let mut needed = vec![false; graph.nodes().len()];
    graph.outputs().iter().for_each(|&id| needed[id] = true);
    for (id, fusion) in fuser.fusions.iter().enumerate().rev() {
        let operands = match fusion {
            _ if !needed[id] => continue,
            Fusion::Plain => graph.nodes()[id].operands.clone(),
            Fusion::Elementwise(_, operands) => operands.clone(),
            Fusion::Convolution(_, operands, addend) => operands.iter().chain(addend).copied().collect(),
            Fusion::Product(p) => p.factors.into_iter().chain(p.addend).chain(p.squared).collect(),
        };
        operands.into_iter().for_each(|id| needed[id] = true);
    }
    fuser.fusions.into_iter().zip(needed).map(|(fusion, needed)| needed.then_some(fusion)).collect()
}

struct Fuser<'a> {
    graph: &'a Graph,
    stages: &'a [Stage],
    uses: Vec<usize>,
    fusions: Vec<Fusion>,
}

impl Fuser<'_> {
    fn fusion(&self, id: Id) -> Fusion {
        let node = &self.graph.nodes()[id];
        let x = &node.operands;
        let either_way =
            |rule: &dyn Fn(Id, Id) -> Option<Fusion>| rule(x[1], x[0]).or_else(|| rule(x[0], x[1]));
        let function = match node.op {
            Op::Matmul => {
                return Fusion::Product(Product { factors: [x[0], x[1]], addend: None, squared: None });
            }
            Op::Convolution(kind) => return Fusion::Convolution(kind, [x[0], x[1]], None),
            Op::Unary(function) => Elementwise::Unary(function),
            Op::Binary(function) => Elementwise::Binary(function),
            Op::Select => Elementwise::Select,
            _ => return Fusion::Plain,
        };
        let fused = match node.op {
            Op::Binary(Binary::Add) => either_way(&|term, other| self.fuse_sum(id, term, other)),
            Op::Binary(Binary::Mul) => either_way(&|factor, other| self.fuse_slope(id, factor, other)),
            _ => None,
        };
        fused.unwrap_or_else(|| Fusion::Elementwise(function, x.clone()))
    }

    fn fuse_sum(&self, sum: Id, term: Id, other: Id) -> Option<Fusion> {
        match self.absorbable(term, sum)? {
            Fusion::Product(product @ Product { addend: None, squared: None, .. }) => {
                Some(Fusion::Product(Product { addend: Some(other), ..*product }))
            }
            &Fusion::Convolution(kind, operands, None) => {
                Some(Fusion::Convolution(kind, operands, Some(other)))
            }
            Fusion::Elementwise(Elementwise::Binary(Binary::Mul), x) => {
                Some(Fusion::Elementwise(Elementwise::MulAdd, vec![x[0], x[1], other]))
            }
            _ => None,
        }
    }

    fn fuse_slope(&self, id: Id, factor: Id, other: Id) -> Option<Fusion> {
        let (one, square) = self.operands_of(Binary::Sub, factor)?;
        let (base, again) = self.operands_of(Binary::Mul, square)?;
        if base != again || self.graph.nodes()[one].op != Op::Scalar(Bits(1.0)) {
            return None;
        }
        Some(match self.absorbable(other, id) {
            Some(Fusion::Product(product @ Product { squared: None, .. })) => {
                Fusion::Product(Product { squared: Some(base), ..*product })
            }
            _ => Fusion::Elementwise(Elementwise::MulOneMinusSquare, vec![other, base]),
        })
    }

    /// How `inner` is computed, if only `reader` needs it, at the same time and in the same shape.
    fn absorbable(&self, inner: Id, reader: Id) -> Option<&Fusion> {
        let nodes = self.graph.nodes();
        let alike = self.stages[inner] == self.stages[reader] && nodes[inner].shape == nodes[reader].shape;
        (alike && self.uses[inner] == 1).then(|| &self.fusions[inner])
    }

    fn operands_of(&self, function: Binary, id: Id) -> Option<(Id, Id)> {
        let node = &self.graph.nodes()[id];
        (node.op == Op::Binary(function)).then(|| (node.operands[0], node.operands[1]))
    }
}
