//! Writes a graph as an ONNX model. Each primitive has one rule, so whatever traces also exports.

mod proto;

use prost::Message;

use crate::shape::{counts_rows, with_rows};
use crate::{Binary, Convolution, Graph, Node, Op, ROWS, Reduction, Unary};
use proto::{Attribute, BOOL, FLOAT, INT64, UINT8, ValueInfo};

/// The versions of ONNX 1.8, which are old enough for most runtimes.
const IR_VERSION: i64 = 7;
const OPERATOR_SET: i64 = 13;

/// One of a model's inputs or outputs, as its users see it.
#[derive(Clone, Debug)]
pub struct OnnxPort {
    /// Its name.
    pub name: String,
    /// Its axes after the first, which is the batch.
    pub shape: Vec<usize>,
    /// The type of its elements.
    pub element: OnnxType,
}

/// A type of elements. The graph's own are floats, and are cast.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum OnnxType {
    Float = FLOAT as isize,
    Byte = UINT8 as isize,
    Integer = INT64 as isize,
}

impl OnnxPort {
    fn info(&self) -> ValueInfo {
        ValueInfo::rows(&self.name, self.element as i32, &self.shape)
    }
}

impl Graph {
    /// The bytes of an ONNX model of this graph.
    ///
    /// # Panics
    ///
    /// If there is not one port for each of the graph's inputs and outputs, which are matrices of rows.
    pub fn to_onnx(&self, inputs: &[OnnxPort], outputs: &[OnnxPort]) -> Vec<u8> {
        assert!(
            (inputs.len(), outputs.len()) == (self.inputs().len(), self.outputs().len()),
            "ports that do not fit"
        );
        let mut writer = Writer { graph: proto::Graph::default(), inputs, rows: None };
        let mut names: Vec<String> = Vec::new();
        for node in self.nodes() {
            let operands: Vec<&str> = node.operands.iter().map(|&id| names[id].as_str()).collect();
            names.push(writer.write(node, &operands));
        }
        for (port, &id) in outputs.iter().zip(self.outputs()) {
            let shaped = writer.reshape(&names[id], &[&[ROWS], &port.shape[..]].concat());
            let (inputs, output) = (vec![writer.cast(&shaped, port.element as i32)], port.name.clone());
            writer.graph.nodes.push(proto::Node {
                inputs,
                output,
                op_type: "Identity".into(),
                attribute: None,
            });
        }
        let [inputs, outputs] = [inputs, outputs].map(|ports| ports.iter().map(OnnxPort::info).collect());
        let graph = proto::Graph { name: "policy".into(), inputs, outputs, ..writer.graph };
        let model = proto::Model {
            ir_version: IR_VERSION,
            producer_name: "trpo".into(),
            producer_version: env!("CARGO_PKG_VERSION").into(),
            graph,
            opset_import: proto::OperatorSet { version: OPERATOR_SET },
        };
        model.encode_to_vec()
    }
}

/// Each method adds to the model, and returns the name of the new value.
struct Writer<'a> {
    graph: proto::Graph,
    inputs: &'a [OnnxPort],
    /// The number of rows at run time, once something has needed it.
    rows: Option<String>,
}

impl Writer<'_> {
    fn write(&mut self, Node { op, shape, .. }: &Node, x: &[&str]) -> String {
        match *op {
            Op::Input(index) => {
                let floats = self.cast(&self.inputs[index].name, FLOAT);
                self.reshape(&floats, shape)
            }
            // A module holds no derivative of one.
            Op::Convolution(Convolution { stride, .. }) => {
                let image = self.node("Transpose", &x[..1], Attribute::ints("perm", &[0, 3, 1, 2]));
                let filter = self.node("Transpose", &x[1..], Attribute::ints("perm", &[3, 2, 0, 1]));
                let output = self.node("Conv", &[&image, &filter], Attribute::ints("strides", &stride));
                self.node("Transpose", &[&output], Attribute::ints("perm", &[0, 2, 3, 1]))
            }
            Op::Scalar(value) => self.floats([value.0], shape),
            Op::Constant(ref values) => self.floats(values.iter().map(|bits| bits.0), shape),
            Op::Unary(function) => self.unary(function, x[0]),
            Op::Binary(function) => self.binary(function, x),
            Op::Select => {
                let condition = self.cast(x[0], BOOL);
                self.node("Where", &[&condition, x[1], x[2]], None)
            }
            Op::Matmul => self.node("MatMul", x, None),
            Op::Reduce(Reduction::Sum, axis) => {
                let axes = self.integers([axis as i64]);
                self.node("ReduceSum", &[x[0], &axes], None)
            }
            Op::Reduce(Reduction::Max, axis) => self.node("ReduceMax", x, Attribute::ints("axes", &[axis])),
            Op::Reshape => self.reshape(x[0], shape),
            Op::Expand => {
                let shape = self.shape_at_run_time(shape);
                self.node("Expand", &[x[0], &shape], None)
            }
            Op::Permute(ref axes) => self.node("Transpose", x, Attribute::ints("perm", axes)),
            Op::Slice { axis, start } => {
                let [start, end, axis] =
                    [start, start + shape[axis], axis].map(|n| self.integers([n as i64]));
                self.node("Slice", &[x[0], &start, &end, &axis], None)
            }
            Op::Concat(axis) => self.node("Concat", x, Attribute::int("axis", axis as i64)),
            Op::Scan(_) => unreachable!("a recurrent module is exported as its one step"),
        }
    }

    fn unary(&mut self, function: Unary, x: &str) -> String {
        match function {
            Unary::Recip => self.node("Reciprocal", &[x], None),
            Unary::Log1p => {
                let one = self.floats([1.0], &[1]);
                let sum = self.node("Add", &[x, &one], None);
                self.node("Log", &[&sum], None)
            }
            // ONNX has the others under our names.
            _ => self.node(&format!("{function:?}"), &[x], None),
        }
    }

    fn binary(&mut self, function: Binary, x: &[&str]) -> String {
        let result = match function {
            Binary::GreaterEqual => self.node("GreaterOrEqual", x, None),
            _ => self.node(&format!("{function:?}"), x, None),
        };
        if function.is_comparison() { self.cast(&result, FLOAT) } else { result }
    }

    fn cast(&mut self, x: &str, to: i32) -> String {
        self.node("Cast", &[x], Attribute::int("to", to.into()))
    }

    fn reshape(&mut self, x: &str, shape: &[usize]) -> String {
        let shape =
            self.integers(shape.iter().map(|&length| if counts_rows(length) { -1 } else { length as i64 }));
        self.node("Reshape", &[x, &shape], None)
    }

    /// fixed + slope · rows, since each length is one or the other.
    fn shape_at_run_time(&mut self, shape: &[usize]) -> String {
        let (fixed, at_one) = (with_rows(shape, 0), with_rows(shape, 1));
        let slope = self.integers(at_one.iter().zip(&fixed).map(|(one, zero)| (one - zero) as i64));
        let (fixed, rows) = (self.integers(fixed.iter().map(|&length| length as i64)), self.rows());
        let growth = self.node("Mul", &[&slope, &rows], None);
        self.node("Add", &[&fixed, &growth], None)
    }

    fn rows(&mut self) -> String {
        let rows = self.rows.take().unwrap_or_else(|| {
            let (shape, first) = (self.node("Shape", &[&self.inputs[0].name], None), self.integers([0]));
            self.node("Gather", &[&shape, &first], None)
        });
        self.rows.insert(rows).clone()
    }

    fn node(&mut self, op_type: &str, inputs: &[&str], attribute: Option<Attribute>) -> String {
        let output = format!("{}_{}", op_type.to_lowercase(), self.graph.nodes.len());
        let inputs = inputs.iter().map(|&name| name.to_owned()).collect();
        self.graph.nodes.push(proto::Node {
            inputs,
            output: output.clone(),
            op_type: op_type.into(),
            attribute,
        });
        output
    }

    fn floats(&mut self, values: impl IntoIterator<Item = f32>, shape: &[usize]) -> String {
        self.initializer(FLOAT, shape, values.into_iter().flat_map(f32::to_le_bytes).collect())
    }

    fn integers(&mut self, values: impl IntoIterator<Item = i64>) -> String {
        let bytes: Vec<u8> = values.into_iter().flat_map(i64::to_le_bytes).collect();
        self.initializer(INT64, &[bytes.len() / size_of::<i64>()], bytes)
    }

    fn initializer(&mut self, data_type: i32, shape: &[usize], raw_data: Vec<u8>) -> String {
        let name = format!("constant_{}", self.graph.initializers.len());
        let dims = shape.iter().map(|&length| length as i64).collect();
        self.graph.initializers.push(proto::Tensor { dims, data_type, name: name.clone(), raw_data });
        name
    }
}
