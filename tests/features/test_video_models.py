"""Video models: their windows, and their vectors against transformers' own forward pass.

All but X-CLIP are tiny and have random weights, so they show only that loading and preprocessing are right.
"""

import json

import numpy as np
import pytest
import torch
import transformers

from how2.common.errors import How2Error
from how2.processing.features.visual import XCLIP, ClipSampling, extract
from how2.processing.media.frames import stream_frames
from how2.stages.visual import VisualSettings, load_encoder
from tests.features.pictures import (
    TRANSFORMER,
    FrameNumbers,
    cosines,
    counting,
    noise,
    normalised,
    panning,
    save_model,
    save_xclip,
    write_video,
)

FRAMES = noise(4)
CLIPS = TRANSFORMER | {"num_frames": 4}


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def sampling(frames, rate, takes_fewer=False):
    encoder = FrameNumbers()
    encoder.sampling = ClipSampling(frames, rate, takes_fewer)
    return encoder


def encoded(folder, frames=FRAMES):
    encoder = load_encoder(VisualSettings(model=str(folder), device="cpu"))
    images = [encoder.preprocess(each) for each in stream_frames(write_video(folder / "clip.mkv", frames))]
    return encoder, encoder.encode(np.stack(images)[None])


@pytest.mark.parametrize("frame_rate", [10, 25, 50])
def test_frames_are_taken_at_the_models_rate_whatever_the_videos(tmp_path, frame_rate):
    video = counting(tmp_path, 4 * frame_rate, np.arange(4 * frame_rate) / frame_rate)
    vectors, times, _ = extract(sampling(4, 4), video)
    np.testing.assert_array_equal(vectors[:2].ravel(), np.floor((np.arange(8) + 0.5) / 4 * frame_rate))
    np.testing.assert_allclose(times[:2], [[0, 1], [1, 2]])


def test_windows_fill_each_shot_and_span_no_cut(tmp_path):
    frames = np.concatenate([panning(length, seed) for seed, length in enumerate([60, 5, 30])])
    frames[:, 0, 0, 0] = np.arange(95)
    vectors, times, cuts = extract(sampling(4, 4), write_video(tmp_path / "shots.mkv", frames))
    np.testing.assert_allclose(cuts, [2.4, 2.6])
    np.testing.assert_allclose(times[:, 0], [0, 1, 1.6875, 2.4, 2.6, 3.225])
    np.testing.assert_allclose(times[:, 1], [*times[1:, 0], 3.8])
    shots = np.searchsorted([60, 65], vectors, side="right")
    assert shots.tolist() == [[shot] * 4 for shot in (0, 0, 0, 1, 2, 2)]


@pytest.mark.parametrize(("length", "seen"), [(1, 1), (25, 2), (40, 4), (100, 8)])
def test_a_short_shot_costs_no_more_frames_than_it_needs(tmp_path, length, seen):
    assert extract(sampling(8, 2, takes_fewer=True), counting(tmp_path, length)).vectors.shape == (1, seen)


@pytest.mark.parametrize(
    ("kind", "sizes", "rate"),
    [
        ("VideoMAE", CLIPS, 7.5),
        ("Timesformer", CLIPS, 4 * 30 / 256),
        ("Vivit", CLIPS | {"tubelet_size": [2, 8, 8]}, 15),
        ("VJEPA2", {"hidden_size": 24, "num_attention_heads": 2, "num_hidden_layers": 1}, 4),
    ],
)
def test_a_video_classifier_gives_what_its_last_layer_is_given(tmp_path, kind, sizes, rate):
    if kind == "VJEPA2":
        sizes |= {"frames_per_clip": 4, "crop_size": 32, "pred_num_hidden_layers": 1}
    config = getattr(transformers, f"{kind}Config")(**sizes)
    model = save_model(tmp_path, getattr(transformers, f"{kind}ForVideoClassification"), config)
    if kind == "VJEPA2":
        (tmp_path / "preprocessor_config.json").rename(tmp_path / "video_preprocessor_config.json")
    encoder, vectors = encoded(tmp_path)
    assert encoder.sampling == (4, pytest.approx(rate), False) and encoder.encode_text is None
    logits = model(normalised(FRAMES)[None]).logits
    np.testing.assert_allclose(model.classifier(torch.from_numpy(vectors)), logits, atol=1e-5)


def test_a_video_model_without_a_classifier_gives_the_mean_of_its_last_layer(tmp_path):
    model = save_model(tmp_path, transformers.VideoMAEModel, transformers.VideoMAEConfig(**CLIPS))
    expected = model(normalised(FRAMES)[None]).last_hidden_state.mean(dim=1)
    np.testing.assert_allclose(encoded(tmp_path)[1], expected, atol=1e-5)
    (tmp_path / "preprocessor_config.json").unlink()
    with pytest.raises(How2Error, match="no readable preprocessor_config"):
        encoded(tmp_path)


@pytest.mark.parametrize("kind", ["VivitImageProcessor", "VideoMAEImageProcessorPil"])
def test_frames_are_prepared_as_the_models_processor_does(tmp_path, kind):
    save_model(tmp_path, transformers.VideoMAEModel, transformers.VideoMAEConfig(**CLIPS))
    processor = getattr(transformers, kind)(size={"shortest_edge": 40}, crop_size={"height": 32, "width": 32})
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor.to_dict()))
    frames = noise(4, 40, 64)
    encoder, _ = encoded(tmp_path, frames)
    ours = [encoder.preprocess(each) for each in stream_frames(tmp_path / "clip.mkv")]
    np.testing.assert_allclose(ours, processor(list(frames))["pixel_values"][0], atol=1e-5)


@pytest.mark.parametrize("distinct", [1, 2, 4])
def test_xclip_gives_for_fewer_frames_what_it_would_with_each_repeated(tmp_path, distinct):
    model = save_xclip(tmp_path)
    clip = normalised(FRAMES[:distinct].repeat(4 // distinct, axis=0))[None]
    expected = model.get_video_features(clip).pooler_output
    np.testing.assert_allclose(encoded(tmp_path, FRAMES[:distinct])[1], expected, atol=1e-5)


@pytest.mark.slow
def test_the_real_xclip_tells_which_colour_is_shown(tmp_path):
    colours = {"red": (220, 20, 20), "green": (20, 180, 20), "blue": (20, 20, 220)}
    frames = np.uint8([np.full((64, 64, 3), each) for each in colours.values()]).repeat(25, axis=0)
    encoder = load_encoder(VisualSettings(model=XCLIP, device="cpu"))
    vectors, times, _ = extract(encoder, write_video(tmp_path / "colours.mkv", frames))
    assert encoder.sampling == (8, 0.8, True) and vectors.shape == (3, 512)
    np.testing.assert_allclose(times, [[0, 1], [1, 2], [2, 3]])
    texts = np.stack([encoder.encode_text(f"The screen is {name}.") for name in colours])
    assert cosines(texts[:, None], vectors).argmax(axis=1).tolist() == [0, 1, 2]
    assert encoder.encode_text("A sentence too long for the model. " * 30).shape == (512,)
