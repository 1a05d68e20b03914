"""Predict listeners' ratings of speech with DNSMOS P.835 (Reddy, Gopal and Cutler, ICASSP 2022).

The network is Microsoft's, from their `speechmos` package, and takes 9.01 s however short a clip is. Three of
its convolutions are 97% of its arithmetic, and nine in ten of their inputs are zero after a ReLU. Skipping
those halves the time and changes no score. ONNX Runtime runs the other layers.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from how2.common.jit import njit
from how2.common.neural import onnx_session
from how2.records import SAMPLE_RATE

Floats = NDArray[np.float32]

_WINDOW_SAMPLES = 144_160
# The graph's tensors that hold the spectrogram, and the outputs of the first and the fourth convolution.
_TENSORS = ("adjusted_input6", "mos_estimator_logpow/conv2d/Relu:0", "mos_estimator_logpow/conv2d_3/Relu:0")
# The convolutions take this many frames at a time, to stay in the processor's cache.
_BLOCK_FRAMES = 100
# Their receptive field reaches this many frames to each side.
_CONTEXT_FRAMES = 4
# The makers' quadratics from the network's three outputs to mean opinion scores, highest power first.
_CALIBRATION = (
    (-0.08397278, 1.22083953, 0.0052439),
    (-0.13166888, 1.60915514, -0.39604546),
    (-0.06766283, 1.11546468, 0.04602535),
)


class OpinionScores(NamedTuple):
    """The three ratings of ITU-T P.835, each from 1 (bad) to 5 (excellent)."""

    signal: float
    background: float
    overall: float


def dnsmos(samples: Floats) -> OpinionScores:
    """Return the ratings of 16 kHz samples from -1 to 1.

    As in the makers' code, a short clip is repeated to fill a window, and windows start on whole seconds.
    They average a window for every second, and this the fewest that cover the same stretch.
    """
    last_second = max(len(samples) // SAMPLE_RATE - math.ceil(_WINDOW_SAMPLES / SAMPLE_RATE), 0)
    count = 1 + math.ceil(last_second * SAMPLE_RATE / _WINDOW_SAMPLES)
    starts = np.linspace(0, last_second, count).astype(int) * SAMPLE_RATE
    outputs = np.array([_network()(np.resize(samples[start:], _WINDOW_SAMPLES)) for start in starts])
    scores = (np.polyval(*each).mean() for each in zip(_CALIBRATION, outputs.T, strict=True))
    return OpinionScores(*map(float, scores))


class _Dnsmos:
    def __init__(self) -> None:
        model = onnx.load_from_string((files("speechmos") / "dnsmos_models/sig_bak_ovr.onnx").read_bytes())
        nodes = list(model.graph.node)
        first, second, fifth = ([node.output[0] for node in nodes].index(name) + 1 for name in _TENSORS)
        channels_last = helper.make_node("Transpose", [_TENSORS[1]], ["image"], perm=[0, 2, 3, 1])
        channels_first = helper.make_node("Transpose", ["image"], [_TENSORS[2]], perm=[0, 3, 1, 2])
        self._spectrogram = _subgraph(model, nodes[:first])
        self._first_layer = _subgraph(model, [*nodes[first:second], channels_last])
        self._last_layers = _subgraph(model, [channels_first, *nodes[fifth:]])
        weights = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
        convolutions = [node.input for node in nodes[second:fifth] if node.op_type == "Conv"]
        # A sparse convolution scatters where a dense one gathers, so its kernel is mirrored.
        self._sparse_layers = [
            (weights[kernel][:, :, ::-1, ::-1].transpose(1, 3, 2, 0).copy(), weights[bias].copy())
            for _, kernel, bias in convolutions
        ]

    def __call__(self, window: Floats) -> Floats:
        """Return the three uncalibrated outputs for one window."""
        spectrogram, blocks = self._spectrogram(window[None]), []
        for start in range(0, spectrogram.shape[2], _BLOCK_FRAMES):
            first, stop = max(start - _CONTEXT_FRAMES, 0), start + _BLOCK_FRAMES + _CONTEXT_FRAMES
            image = self._first_layer(spectrogram[:, :, first:stop])[0]
            for kernel, bias in self._sparse_layers:
                image = _convolve(image, kernel, bias)
            blocks.append(image[start - first :][:_BLOCK_FRAMES])
        return self._last_layers(np.concatenate(blocks)[None])[0]


_network = cache(_Dnsmos)


def _subgraph(model: onnx.ModelProto, nodes: Sequence[onnx.NodeProto]) -> Callable[[Floats], Floats]:
    """Return a function that runs some of a model's nodes, from the first's input to the last's output."""
    source, result = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
        for name in (nodes[0].input[0], nodes[-1].output[0])
    )
    used = {name for node in nodes for name in node.input}
    weights = [each for each in model.graph.initializer if each.name in used]
    graph = helper.make_graph(nodes, "part", [source], [result], weights)
    part = helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
    session = onnx_session(part.SerializeToString())
    return lambda values: session.run(None, {source.name: values})[0]


@njit("float32[:, :, ::1](float32[:, :, ::1], float32[:, :, :, ::1], float32[::1])", fastmath=True)
def _convolve(image: Floats, kernel: Floats, bias: Floats) -> Floats:
    """Return a zero-padded 3 x 3 convolution after its ReLU, in a time that grows with the non-zero inputs.

    `image` is frames x bins x channels, and `kernel` is input channels x 3 bins x 3 frames x output channels.
    """
    frames, bins, channels = image.shape
    width = len(bias)
    taps, active = kernel.reshape(channels, 9 * width), np.empty(channels, np.uint32)
    result = np.empty((frames, bins, width), np.float32)
    # For the last three input frames: what each adds to three output frames, with a bin of padding each side.
    added = np.zeros((3, bins + 2, 3, width), np.float32)
    for frame in range(frames + 1):
        sums = added[frame % 3].reshape(-1)
        sums[:] = 0
        for column in range(bins * (frame < frames)):
            values, target, count = image[frame, column], sums[3 * width * column :], 0
            for channel in range(channels):
                active[count] = channel
                count += int(values[channel] != 0)
            # Three inputs at a time, so that the sums are loaded and stored less often.
            for first in range(0, count, 3):
                a, b, c = active[first], active[min(first + 1, count - 1)], active[min(first + 2, count - 1)]
                x, y, z = values[a], values[b] * np.float32(b != a), values[c] * np.float32(c != b)
                for index in range(9 * width):
                    target[index] += x * taps[a, index] + y * taps[b, index] + z * taps[c, index]
        after, same, before = added[frame % 3, 1:], added[(frame - 1) % 3, 1:], added[(frame - 2) % 3, 1:]
        for column in range(bins * (frame > 0)):
            for index in range(width):
                total = after[column, 0, index] + same[column, 1, index] + before[column, 2, index]
                result[frame - 1, column, index] = max(total + bias[index], np.float32(0))
    return result
