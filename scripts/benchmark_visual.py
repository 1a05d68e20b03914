"""Time the visual models against their plain float32 forward pass, and measure how well they agree with it.

    python -m scripts.benchmark_visual [VIDEO] [--weights resnext-101-kinetics.pth] [--threads N] [--quick]

Without --weights the ResNeXt has made-up ones, which change its agreement but not its speed.
"""

import argparse
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace
from transformers import AutoModel

from how2.common.console import table
from how2.common.files import bundled
from how2.common.neural import has_fast_bfloat16, load_model
from how2.processing.features.resnext import load_resnext
from how2.processing.features.visual import (
    RESNEXT,
    WINDOW_FRAMES,
    VisualOptions,
    load_extractor,
    split_windows,
)
from how2.processing.media.frames import stream_frames
from tests.features.checkpoints import made_up_weights, save_as_the_authors_did

WINDOWS_PER_HOUR = 3600 * 30 / WINDOW_FRAMES
PLAIN = "plain fp32"

Encode = Callable[[np.ndarray], np.ndarray]


def plain_model(config: VisualOptions) -> Encode:
    """Return the unchanged module, called as its documentation shows."""
    model = load_resnext(Path(config.weights)) if config.weights else load_model(AutoModel, config.model)

    @torch.inference_mode()
    def encode(images: np.ndarray) -> np.ndarray:
        windows = torch.from_numpy(images)
        if config.weights:
            return model(windows.transpose(1, 2).contiguous()).numpy()
        return model(windows[:, 0].contiguous()).pooler_output.flatten(1).numpy()

    return encode


def timed(function, *arguments):
    started = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - started


def compare(config: VisualOptions, video: Path, threads: int, count: int, rounds: int) -> list[list[str]]:
    """Return a row for the plain model and for each of how2's precisions."""
    extractors = {each: load_extractor(replace(config, precision=each), threads) for each in ("fp32", "auto")}
    encoder = extractors["fp32"].encoder
    models = {PLAIN: plain_model(config)} | {name: each.encoder.encode for name, each in extractors.items()}
    windows = split_windows(stream_frames(video), encoder.frames_per_window, encoder.preprocess)
    images = np.stack([window.images for window in islice(windows, count)])
    batches = np.split(images, range(encoder.windows_per_batch, len(images), encoder.windows_per_batch))

    vectors, rates = {}, defaultdict(list)
    for encode in models.values():
        encode(batches[0])
    # Taking turns spreads any noise from the machine over all three.
    for _ in range(rounds):
        for name, encode in models.items():
            encoded, seconds = timed(list, map(encode, batches))
            vectors[name] = np.concatenate(encoded)
            rates[name].append(len(images) / seconds)

    rows = []
    for name in models:
        rate = statistics.median(rates[name])
        cosine = torch.cosine_similarity(
            *(torch.from_numpy(vectors[each]).double() for each in (name, PLAIN))
        )
        row = [config.model, name, f"{rate:.1f}", f"{rate / statistics.median(rates[PLAIN]):.2f}x"]
        row += [f"{cosine.min():.5f}", ""]
        if name == "auto":
            (whole, _), seconds = timed(extractors[name].extract, video)
            row[-1] = f"{seconds / len(whole) * WINDOWS_PER_HOUR / 60:.1f}"
        rows.append(row)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("video", nargs="?", type=Path, default=bundled("sample") / "boil-an-egg.mp4")
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--quick", action="store_true", help="one batch, to see that the script works")
    arguments = parser.parse_args()

    rows = [
        ["model", "precision", "windows/s", "to plain", "least cosine", "minutes per hour, with decoding"]
    ]
    with tempfile.TemporaryDirectory() as folder:
        weights = arguments.weights or save_as_the_authors_did(
            made_up_weights(), Path(folder) / "made-up.pth"
        )
        resnext = VisualOptions(model=RESNEXT, weights=str(weights), device="cpu")
        for config, count in ((resnext, 12), (VisualOptions(device="cpu"), 64)):
            size = (2, 1) if arguments.quick else (count, 5)
            rows += compare(config, arguments.video, arguments.threads, *size)
    bfloat16 = "has" if has_fast_bfloat16(torch.device("cpu")) else "lacks"
    print(f"torch {torch.__version__}, {arguments.threads} thread(s). This CPU {bfloat16} bfloat16.")
    print(table(rows, "<<>>>>"))


if __name__ == "__main__":
    main()
