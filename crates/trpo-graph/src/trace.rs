//! Records Burn code as a graph.

use std::sync::Mutex;

use burn::backend::capture::CaptureBackend;
use burn::backend::ops::FloatTensorOps;
use burn::backend::tensor::FloatTensor;
use burn::backend::{BackendTypes, DispatchDevice};
use burn::tensor::{Device, FloatDType, Tensor};

use crate::import::{Origin, import};
use crate::{Error, Graph, catch_panic};

pub(crate) type Traced = FloatTensor<CaptureBackend>;
type CaptureDevice = <CaptureBackend as BackendTypes>::Device;

/// The symbolic tensors that traced code starts from.
pub struct Inputs {
    tensors: Vec<Traced>,
    device: Device,
}

impl Inputs {
    /// The input of this index, whose rank must be `D`.
    pub fn get<const D: usize>(&self, index: usize) -> Tensor<D> {
        Tensor::from_primitive::<CaptureBackend>(self.tensors[index].clone())
    }

    /// The device that records. Other tensors that are moved to it become constants.
    pub fn device(&self) -> &Device {
        &self.device
    }
}

/// The graph of `code`, for inputs of these shapes. Nothing is computed.
pub fn trace<const D: usize>(
    shapes: &[&[usize]],
    code: impl FnOnce(&Inputs) -> Vec<Tensor<D>>,
) -> Result<Graph, Error> {
    record(shapes, Origin::Code, |tensors, device| {
        let outputs =
            code(&Inputs { tensors, device: Device::new(DispatchDevice::Capture(*device)) }).into_iter();
        let traced = outputs.map(|output| output.try_into_primitive::<CaptureBackend>().ok());
        traced.collect::<Option<_>>().ok_or(Error::Failed("its result is on another device".into()))
    })
}

/// The graph of code that works on the capture backend directly.
pub(crate) fn record(
    shapes: &[&[usize]],
    origin: Origin,
    code: impl FnOnce(Vec<Traced>, &CaptureDevice) -> Result<Vec<Traced>, Error>,
) -> Result<Graph, Error> {
    // A process can make only 65,536 capture devices, so finished ones wait here.
    static IDLE: Mutex<Vec<CaptureDevice>> = Mutex::new(Vec::new());
    let idle = || IDLE.lock().unwrap_or_else(|poisoned| poisoned.into_inner());

    let device = idle().pop().unwrap_or_default();
    let (mut inputs, mut outputs) = (Vec::new(), Ok(Vec::new()));
    let captured = device.capture_scope(|scope| {
        // Inputs hold no data, so code that reads one fails instead of baking its value in.
        let empty =
            |shape: &&[usize]| CaptureBackend::float_empty(shape.to_vec().into(), &device, FloatDType::F32);
        let tensors: Vec<Traced> = shapes.iter().map(empty).collect();
        inputs = tensors.iter().zip(shapes).map(|(tensor, shape)| (tensor.id(), shape.to_vec())).collect();
        outputs = catch_panic(|| code(tensors, &device))
            .flatten()
            .map(|tensors| tensors.iter().map(Traced::id).collect());
        scope.complete([], [])
    });
    idle().push(device);
    let outputs = outputs?;
    import(&captured.map_err(|error| Error::Failed(error.to_string()))?, &inputs, &outputs, origin)
}
