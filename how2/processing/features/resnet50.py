"""The default model, ResNet-50, on ONNX Runtime. Its graph is built from the hub's weights, without torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

from how2.common.hub import fetch_model, loading
from how2.common.neural import onnx_session
from how2.processing.features.visual import RESNET, Floats, Pixels, centre_crop
from how2.processing.media.frames import Frame

SHORT_SIDE = 256
_CROP_SIDE = 224
_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")
_REVISION = "34c2154c194f829b11125337b98c8f5f9965ff19"
# ImageNet's mean and standard deviation, for red, green and blue from 0 to 255.
_MEAN, _DEVIATION = (255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])).astype(np.float32)
_BLOCKS_PER_STAGE = (3, 4, 6, 3)
_BATCH_NORM_KEYS = ("weight", "bias", "running_mean", "running_var")
# The newest `onnx` would write a format that ONNX Runtime does not read yet.
_OPSET, _IR_VERSION = 17, 8


class OnnxResNet:
    """An `Encoder` that computes in float32 on the CPU, and averages over each window's frames."""

    sampling = encode_text = None
    # A larger batch falls out of the cache and runs slower.
    windows_per_batch = 1

    def __init__(self, frames_per_window: int, threads: int) -> None:
        self.frames_per_window = frames_per_window
        folder = fetch_resnet50()
        with loading(str(folder), _FILES[-1:]):
            graph = _build_graph(load_file(folder / _FILES[-1])).SerializeToString()
        self._session = onnx_session(graph, threads)

    def preprocess(self, frame: Frame) -> Floats:
        """Return the frame as the model's input, (3, 224, 224)."""
        return transform(frame.rgb(SHORT_SIDE))

    def encode(self, images: Floats) -> Floats:
        """Return vectors, (windows, 2048), for images of shape (windows, frames, 3, 224, 224)."""
        [pooled] = self._session.run(None, {"images": images.reshape(-1, *images.shape[2:])})
        return pooled.reshape(*images.shape[:2], -1).mean(axis=1)


def fetch_resnet50() -> Path:
    """Return the folder of the model's files, which are downloaded on first use."""
    return fetch_model(RESNET, _FILES, _REVISION)


def transform(pixels: Pixels) -> Floats:
    """Return the network's input, (3, 224, 224), for RGB pixels whose short side is 256."""
    return np.moveaxis((centre_crop(pixels, _CROP_SIDE, _CROP_SIDE) - _MEAN) / _DEVIATION, -1, 0)


def _build_graph(tensors: Mapping[str, NDArray[Any]]) -> onnx.ModelProto:
    """Return the network up to its global average pooling. ONNX Runtime fuses the layers as it loads them."""
    nodes: list[onnx.NodeProto] = []

    def node(operator: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [f"output{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def layer(hidden: str, key: str, stride: int = 1) -> str:
        weight = f"resnet.{key}.convolution.weight"
        hidden = node("Conv", hidden, weight, strides=[stride] * 2, pads=[tensors[weight].shape[-1] // 2] * 4)
        statistics = (f"resnet.{key}.normalization.{name}" for name in _BATCH_NORM_KEYS)
        return node("BatchNormalization", hidden, *statistics)

    hidden = node("Relu", layer("images", "embedder.embedder", 2))
    hidden = node("MaxPool", hidden, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, count in enumerate(_BLOCKS_PER_STAGE):
        for number in range(count):
            key, stride = f"encoder.stages.{stage}.layers.{number}", 2 if stage and not number else 1
            shortcut = hidden if number else layer(hidden, f"{key}.shortcut", stride)
            branch = node("Relu", layer(hidden, f"{key}.layer.0"))
            branch = node("Relu", layer(branch, f"{key}.layer.1", stride))
            hidden = node("Relu", node("Add", layer(branch, f"{key}.layer.2"), shortcut))
    pooled = node("GlobalAveragePool", hidden)
    graph = helper.make_graph(
        nodes,
        "resnet50",
        [helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, [None, 3, _CROP_SIDE, _CROP_SIDE])],
        [helper.make_tensor_value_info(pooled, onnx.TensorProto.FLOAT, None)],
        [
            numpy_helper.from_array(tensors[name], name)
            for each in nodes
            for name in each.input
            if name in tensors
        ],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION)
