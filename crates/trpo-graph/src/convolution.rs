//! Two-dimensional convolution, with no padding.
//!
//! ⟨y, x ∗ w⟩ is linear in each of the image x, the filter w and the output y. Its derivative in any
//! one of them is a function of the other two, so those three functions are closed under
//! differentiation. Burn has all three, but cannot differentiate the last.

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::ops::ConvOptions;
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, Backend, TensorMetadata};
use burn::tensor::FloatDType;
use serde::{Deserialize, Serialize};

use crate::shape::{counts_rows, resized, row_axis};
use crate::{Builder, Error, Id, Op};

/// One of a convolution's three tensors, computed from the other two in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Convolution {
    /// Which one.
    pub part: ConvolutionPart,
    /// The steps between windows, down and across.
    pub stride: [usize; 2],
}

/// A convolution's tensors. Channels come last, so that each line of a window is one run in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConvolutionPart {
    /// `[rows, height, width, channels]`
    Image,
    /// `[window height, window width, channels, filters]`
    Filter,
    /// `[rows, windows down, windows across, filters]`
    Output,
}

impl ConvolutionPart {
    const ALL: [Self; 3] = [Self::Image, Self::Filter, Self::Output];

    /// Image, filter and output, from this part and the other two.
    pub fn arrange<T>(self, own: T, [a, b]: [T; 2]) -> [T; 3] {
        match self {
            Self::Image => [own, a, b],
            Self::Filter => [a, own, b],
            Self::Output => [a, b, own],
        }
    }

    fn others(self) -> [Self; 2] {
        std::array::from_fn(|index| Self::ALL[index + usize::from(index >= self as usize)])
    }

    /// The permutations from Burn's axes to ours, and back.
    fn axes(self) -> [[usize; 4]; 2] {
        if self == Self::Filter { [[2, 3, 1, 0], [3, 2, 0, 1]] } else { [[0, 2, 3, 1], [0, 3, 1, 2]] }
    }
}

impl Convolution {
    /// Whether a result and two operands can have these shapes.
    pub(crate) fn fits(self, shape: &[usize], operands: [&[usize]; 2]) -> bool {
        let [x @ &[rows, _, _, channels], w @ &[_, _, _, filters], y] = self.part.arrange(shape, operands)
        else {
            return false;
        };
        let windows =
            |axis: usize| Some(x[1 + axis].checked_sub(w[axis])?.checked_div(self.stride[axis])? + 1);
        let rows_lead = counts_rows(rows) && [&x[1..], w].iter().all(|shape| row_axis(shape).is_none());
        rows_lead
            && w[2] == channels
            && windows(0).zip(windows(1)).is_some_and(|(h, w)| y == [rows, h, w, filters])
    }

    pub(crate) fn compute<B: Backend>(
        self,
        operands: [FloatTensor<B>; 2],
        shape: &[usize],
        device: &B::Device,
    ) -> FloatTensor<B> {
        let ([a, b], [first, second], [from_burn, to_burn]) =
            (operands, self.part.others(), self.part.axes());
        let (a, b) = (B::float_permute(a, &first.axes()[1]), B::float_permute(b, &second.axes()[1]));
        let options = ConvOptions::new(self.stride, [0; 2], [1; 2], 1);
        // Burn reads the result's shape from a tensor.
        let blank = || B::float_empty(to_burn.map(|axis| shape[axis]).into(), device, FloatDType::F32);
        let result = match self.part {
            ConvolutionPart::Image => B::conv2d_x_backward(blank(), a, b, options),
            ConvolutionPart::Filter => B::conv2d_weight_backward(a, blank(), b, options),
            ConvolutionPart::Output => B::conv2d(a, b, None, options),
        };
        B::float_permute(result, &from_burn)
    }

    /// The same, on Burn's autodiff.
    pub(crate) fn compute_tracked<B: Backend>(
        self,
        operands: [FloatTensor<Autodiff<B>>; 2],
        shape: &[usize],
        device: &B::Device,
    ) -> FloatTensor<Autodiff<B>> {
        let values = operands.each_ref().map(|operand| operand.primitive().clone());
        let result = self.compute::<B>(values.clone(), shape, device);
        let nodes = operands.each_ref().map(|operand| operand.node());
        match Backward::<B, 2>::prepare::<NoCheckpointing>(self, nodes).compute_bound().stateful() {
            OpsKind::Tracked(step) => step.finish((values, device.clone()), result),
            OpsKind::UnTracked(step) => step.finish(result),
        }
    }
}

impl<B: Backend> Backward<B, 2> for Convolution {
    type State = ([FloatTensor<B>; 2], B::Device);

    fn backward(self, ops: Ops<Self::State, 2>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let (operands, device) = ops.state;
        let all = self.part.arrange(gradients.consume::<B>(&ops.node), operands);
        for (parent, part) in ops.parents.into_iter().zip(self.part.others()) {
            let Some(parent) = parent else { continue };
            let others = part.others().map(|other| all[other as usize].clone());
            let gradient = Self { part, ..self }.compute::<B>(others, &all[part as usize].shape(), &device);
            gradients.register::<B>(parent.id, gradient);
        }
    }
}

impl Builder {
    /// A convolution whose operands and result, of this shape, have Burn's order of axes.
    pub(crate) fn convolution(
        &mut self,
        kind: Convolution,
        operands: [Id; 2],
        shape: &[usize],
    ) -> Result<Id, Error> {
        let ([from_burn, to_burn], others) = (kind.part.axes(), kind.part.others());
        let operands = [0, 1].map(|index| self.permute(operands[index], &others[index].axes()[0]));
        let shape = from_burn.map(|axis| shape[axis]);
        if !kind.fits(&shape, operands.map(|id| self.shape(id))) {
            return Err(Error::Unsupported(
                "a convolution that is not of each row's image by one filter".into(),
            ));
        }
        let result = self.intern(Op::Convolution(kind), &operands, shape.to_vec());
        Ok(self.permute(result, &to_burn))
    }

    /// Zeros before and after the last two axes.
    pub(crate) fn pad_image(&mut self, image: Id, padding: [(usize, usize); 2]) -> Id {
        (2..4).zip(padding).fold(image, |image, (axis, (before, after))| {
            let [before, after] =
                [before, after].map(|length| self.full(0.0, &resized(self.shape(image), axis, length)));
            self.concat(&[before, image, after], axis)
        })
    }

    /// Adds a bias to each channel of a convolution's result, before that is put in Burn's order.
    pub(crate) fn add_to_channels(&mut self, image: Id, bias: Option<Id>) -> Id {
        let [from_burn, to_burn] = ConvolutionPart::Output.axes();
        let channels_last = self.permute(image, &from_burn);
        let sum = self.affine(channels_last, None, bias, 3);
        self.permute(sum, &to_burn)
    }
}
