//! A graph made ready for one engine, and the one place where its totals are completed across ranks.

use std::sync::Arc;

use trpo_graph::{Graph, Reduction};

use super::replayed::Replayed;
use super::{Backend, Engine, Rows, Vector};
use crate::Error;

pub(crate) struct Program {
    code: Code,
    engine: Engine,
}

enum Code {
    Cpu(Box<trpo_cpu::Program>),
    Burn(Box<Replayed>),
}

/// A graph's results for a batch that ranks may share.
pub(crate) struct Reduced<const N: usize> {
    /// Over the rows of all ranks.
    pub(crate) totals: [Vector; N],
    /// How many rows that is.
    pub(crate) rows: usize,
    /// For this rank's rows.
    pub(crate) per_row: Vec<Rows>,
}

impl Engine {
    pub(crate) fn compile(&self, graph: &Graph) -> Result<Program, Error> {
        let code = match &self.backend {
            Backend::Cpu(set) => Code::Cpu(trpo_cpu::Program::compile(graph, *set)?.into()),
            Backend::Burn(device) => Code::Burn(Replayed::new(graph, device)?.into()),
        };
        Ok(Program { code, engine: self.clone() })
    }
}

impl Program {
    /// Runs the graph on this rank alone. Inputs and outputs come in two kinds, each in the graph's order: those
    /// without rows, of which there are `N` outputs, and those with rows.
    pub(crate) fn run<const N: usize>(
        &self,
        vectors: &[&Vector],
        rows: &[&Rows],
    ) -> Result<([Vector; N], Vec<Rows>), Error> {
        const FOREIGN: &str = "rows are made by the engine that compiled the program";
        let (vectors, rows): (Vec<Vector>, Vec<Rows>) = match &self.code {
            Code::Cpu(program) => {
                let values = vectors.iter().map(|vector| vector.values()).collect::<Result<Vec<_>, _>>()?;
                let columns = rows.iter().map(|rows| match rows {
                    Rows::Cpu(column) => &**column,
                    Rows::Burn(_) => unreachable!("{FOREIGN}"),
                });
                let shared: Vec<&[f32]> = values.iter().map(|values| &**values).collect();
                let outputs = program.run(&shared, &columns.collect::<Vec<_>>());
                let columns = outputs.columns.into_iter().map(|column| Rows::Cpu(Arc::new(column)));
                (outputs.shared.into_iter().map(Vector::from).collect(), columns.collect())
            }
            Code::Burn(program) => {
                let tiles = rows.iter().map(|rows| match rows {
                    Rows::Burn(tiles) => tiles,
                    Rows::Cpu(_) => unreachable!("{FOREIGN}"),
                });
                let (vectors, tiles) = program.run(vectors, &tiles.collect::<Vec<_>>());
                (vectors, tiles.into_iter().map(Rows::Burn).collect())
            }
        };
        Ok((vectors.try_into().expect("as many outputs as the graph has"), rows))
    }

    /// Runs a graph whose outputs without rows are these reductions over rows. Each rank combines its own tiles, and
    /// the ranks then combine their results in the same way.
    pub(crate) fn reduce<const N: usize>(
        &self,
        reductions: [Reduction; N],
        vectors: &[&Vector],
        inputs: &[&Rows],
    ) -> Result<Reduced<N>, Error> {
        let ((mut totals, per_row), mut rows) = (self.run(vectors, inputs)?, inputs[0].size()[0]);
        let (ranks, own_rows) = (self.engine.ranks(), rows);
        for (total, reduction) in totals.iter_mut().zip(reductions).filter(|_| ranks.count() > 1) {
            let mut message = Vec::with_capacity(total.size() + 1);
            message.extend_from_slice(&total.values()?);
            match reduction {
                Reduction::Sum => {
                    // The count of rows travels with the sum, to save a message.
                    message.push(own_rows as f32);
                    ranks.all_reduce(reduction, &mut message);
                    rows = message.pop().map_or(rows, |count| count as usize);
                }
                Reduction::Max => {
                    // Ranks could disagree on the maximum of NaN and a number.
                    message.iter_mut().filter(|x| x.is_nan()).for_each(|x| *x = f32::INFINITY);
                    ranks.all_reduce(reduction, &mut message);
                }
            }
            *total = self.engine.vector(message)?;
        }
        Ok(Reduced { totals, rows, per_row })
    }
}
