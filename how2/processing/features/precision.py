"""The choice between float32 and bfloat16 for a visual model."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from how2.common.neural import has_fast_bfloat16
from how2.processing.features.frame_windows import Pixels

# From prepared images to one vector each.
Network = Callable[[Tensor], Tensor]

# For 0.999 on video, whose worst frames have about ten times the error of the trial cards.
_LEAST_COSINE = 0.9999


def at_precision(
    build: Callable[[torch.dtype], Network], precision: str, device: torch.device, trial: Callable[[], Tensor]
) -> Network:
    """`auto` is bfloat16 if the hardware has it and these weights bear it on the input that `trial` makes."""
    if precision == "bf16":
        return build(torch.bfloat16)
    exact = build(torch.float32)
    if precision == "fp32" or not has_fast_bfloat16(device):
        return exact
    halved = build(torch.bfloat16)
    with torch.inference_mode():
        inputs = trial()
        agreement = torch.cosine_similarity(halved(inputs), exact(inputs)).min()
    return halved if agreement >= _LEAST_COSINE else exact


def trial_cards(count: int, height: int, width: int) -> Pixels:
    """Colour bars, print on a slide, and mottled tiles in turn. Flat graphics suffer most from rounding."""
    rows, columns = np.mgrid[:height, :width]
    bars = 255 * (columns[..., None] * 8 // width >> np.arange(3) & 1)
    slide = np.dstack([np.where((rows // 6 % 4 == 0) & (columns // 5 % 7 > 1), 30, 235)] * 3)
    random = np.random.RandomState(0)
    tiles = random.randint(200, size=(height, width, 3))[rows // 16, columns // 16]
    cards = np.stack([bars, slide, tiles + random.randint(50, size=tiles.shape)]).astype(np.uint8)
    return cards[np.arange(count) % len(cards)]
