"""Dynamic int8 quantisation of a torch network's linear layers, for the CPU.

torch's own is deprecated, so the products run on ONNX Runtime. Weights have a scale per output channel and
activations one per frame, which keeps an outlier in one frame from costing the others their precision.
"""

import onnx
import onnxruntime
import torch
from torch import nn

from how2.common.neural import onnx_session

# With 8-bit weights, the 16-bit sums of AVX2's multiply-add saturate.
_MAX_WEIGHT = 63
# Temporary copies of whole matrices would fragment the heap, by half a gigabyte for Parakeet.
_CHANNELS_AT_ONCE = 64
_PRODUCT = """
<ir_version: 8, opset_import: ["": 17]>
product (float[B, T, K] x, int8[K, N] weight, float[N] weight_scale) => (float[B, T, N] y) <
    float least = {1e-12}
> {
    magnitude = Abs(x)
    peak = ReduceMax<axes = [-1]>(magnitude)
    frame_scale = Max(peak, least)
    unit = Div(x, frame_scale)
    quantised, scale, zero = DynamicQuantizeLinear(unit)
    sums = MatMulInteger(quantised, weight, zero)
    floats = Cast<to = 1>(sums)
    scales = Mul(scale, weight_scale)
    unit_product = Mul(floats, scales)
    y = Mul(unit_product, frame_scale)
}
"""


class Int8Linear(nn.Module):
    """Takes the place of an `nn.Linear`, or of an `nn.Conv1d` whose kernel has one tap."""

    def __init__(self, layer: nn.Linear | nn.Conv1d, session: onnxruntime.InferenceSession) -> None:
        super().__init__()
        weight = layer.weight.detach().flatten(1)
        scale = torch.maximum(weight.amax(dim=1), -weight.amin(dim=1)).clamp(min=1e-12) / _MAX_WEIGHT
        rounded = torch.empty(weight.T.shape, dtype=torch.int8)
        for first in range(0, len(weight), _CHANNELS_AT_ONCE):
            rows = slice(first, first + _CHANNELS_AT_ONCE)
            rounded[:, rows] = (weight[rows] / scale[rows, None]).round_().T
        self._weights = {"weight": rounded.numpy(), "weight_scale": scale.numpy()}
        self._session, self._channels_first, self.bias = session, isinstance(layer, nn.Conv1d), layer.bias

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Return the layer's output: batch x frames x channels, with the last two swapped for a Conv1d."""
        frames = x.mT if self._channels_first else x
        (product,) = self._session.run(None, {"x": frames.contiguous().numpy(), **self._weights})
        y = torch.from_numpy(product) if self.bias is None else torch.from_numpy(product) + self.bias
        return y.mT if self._channels_first else y


def quantise(network: nn.Module, threads: int) -> None:
    """Replace the network's linear layers and pointwise convolutions with `Int8Linear`s, in place."""
    session = onnx_session(onnx.parser.parse_model(_PRODUCT).SerializeToString(), threads)
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Linear) or (
            isinstance(layer, nn.Conv1d) and (layer.kernel_size, layer.groups) == ((1,), 1)
        ):
            network.set_submodule(name, Int8Linear(layer, session))
