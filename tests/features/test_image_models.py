"""Image models from a folder or the hub, against transformers' own forward pass."""

import json
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers

from how2.common.errors import How2Error
from how2.common.files import bundled
from how2.processing.features.image_models import resized_side
from how2.processing.features.visual import VisualOptions, load_extractor
from how2.processing.media.frames import stream_frames
from tests.features.pictures import (
    PROCESSOR,
    TRANSFORMER,
    cosines,
    noise,
    normalised,
    save_model,
    save_resnet,
    write_video,
)

FRAMES = noise(32)


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "noise.mkv", FRAMES)


def extract(folder, video, precision="fp32", **settings):
    config = VisualOptions(model=str(folder), precision=precision, device="cpu", **settings)
    return load_extractor(config).extract(video)[0]


@pytest.mark.parametrize("layer_type", ["basic", "bottleneck"])
def test_a_fused_resnet_equals_the_original(tmp_path, video, layer_type):
    model = save_resnet(tmp_path, layer_type)
    expected = model(normalised(FRAMES[4::8])).pooler_output.reshape(2, 2, -1).mean(dim=1).numpy()
    np.testing.assert_allclose(extract(tmp_path, video, frames_per_window=2), expected, atol=1e-5)
    assert cosines(extract(tmp_path, video, "bf16", frames_per_window=2), expected).min() >= 0.999


def test_a_classifier_without_a_pooler_gives_its_class_token(tmp_path, video):
    model = save_model(
        tmp_path, transformers.ViTForImageClassification, transformers.ViTConfig(**TRANSFORMER)
    )
    expected = model.vit(normalised(FRAMES[8::16])).last_hidden_state[:, 0]
    np.testing.assert_allclose(extract(tmp_path, video), expected, atol=1e-5)
    assert cosines(extract(tmp_path, video, "bf16"), expected.numpy()).min() >= 0.999


def test_a_convolutional_model_gives_its_pooled_output(tmp_path, video):
    config = transformers.ConvNextConfig(num_stages=2, hidden_sizes=[8, 16], depths=[1, 1])
    model = save_model(tmp_path, transformers.ConvNextModel, config)
    np.testing.assert_allclose(
        extract(tmp_path, video), model(normalised(FRAMES[8::16])).pooler_output, atol=1e-5
    )


def test_a_model_of_images_and_text_gives_its_image_towers_output(tmp_path, video):
    config = transformers.CLIPConfig(text_config=TRANSFORMER, vision_config=TRANSFORMER)
    model = save_model(tmp_path, transformers.CLIPModel, config)
    (tmp_path / "preprocessor_config.json").unlink()
    (tmp_path / "processor_config.json").write_text(json.dumps({"image_processor": PROCESSOR}))
    expected = model.vision_model(normalised(FRAMES[8::16])).pooler_output
    np.testing.assert_allclose(extract(tmp_path, video), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "settings", "short_side", "shape"),
    [
        ("ConvNext", {"size": 224, "crop_pct": 0.875}, 256, (224, 224)),
        ("ConvNext", {"size": {"shortest_edge": 384}, "crop_pct": 0.875}, 438, (384, 384)),
        ("CLIP", {"size": {"shortest_edge": 256}, "crop_size": 224}, 256, (224, 224)),
        ("CLIP", {"size": {"shortest_edge": 40}, "do_center_crop": False}, 40, (40, 40)),
        ("ViT", {"size": {"height": 48, "width": 64}}, 64, (48, 64)),
        ("ViT", {"size": 224}, 224, (224, 224)),
    ],
)
def test_frames_are_sized_as_the_model_asks(tmp_path, kind, settings, short_side, shape):
    save_resnet(tmp_path, image_processor_type=f"{kind}ImageProcessor", **settings)
    encoder = load_extractor(VisualOptions(model=str(tmp_path), precision="fp32")).encoder
    [frame] = stream_frames(write_video(tmp_path / "tall.mkv", noise(1, 51, 29)))
    assert encoder.short_side == short_side
    assert encoder.preprocess(frame).shape == (3, *shape)


def test_a_timm_processor_has_its_sizes_in_its_data_config():
    assert resized_side(SimpleNamespace(data_config={"input_size": (3, 224, 224), "crop_pct": 0.95})) == 235


def refusal(folder):
    with pytest.raises(How2Error) as raised:
        load_extractor(VisualOptions(model=str(folder)))
    # A subclass would set one video aside and go on.
    assert raised.type is How2Error
    return str(raised.value)


def test_a_folder_without_a_whole_model_is_refused(tmp_path):
    assert "There is no model folder" in refusal(tmp_path / "absent")
    assert "has no config.json" in refusal(tmp_path)
    save_resnet(tmp_path)
    assert "Give the folder" in refusal(tmp_path / "model.safetensors")
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"depths": [2, 3]}))
    assert "is not a whole ResNetModel" in refusal(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    assert "Cannot load the model" in refusal(tmp_path)
    (tmp_path / "preprocessor_config.json").unlink()
    assert "not an image model" in refusal(tmp_path)


def test_a_model_that_cannot_describe_an_image_is_refused(tmp_path):
    save_model(tmp_path / "text", transformers.BertModel, transformers.BertConfig(**TRANSFORMER))
    assert "cannot turn an image into a vector" in refusal(tmp_path / "text")
    save_model(tmp_path / "masking", transformers.ViTMAEModel, transformers.ViTMAEConfig(**TRANSFORMER))
    assert "another vector each time" in refusal(tmp_path / "masking")


@pytest.mark.slow
def test_the_default_model_agrees_with_transformers_on_the_sample():
    name = VisualOptions().model
    exact, automatic = (load_extractor(VisualOptions(precision=each)).encoder for each in ("fp32", "auto"))
    frames = list(islice(stream_frames(bundled("sample") / "boil-an-egg.mp4"), 0, 400, 80))
    pictures = np.stack([frame.rgb(256)[16:240, 115:339] for frame in frames])
    images = np.stack([exact.preprocess(frame) for frame in frames])[:, None]
    assert images.shape == (5, 1, 3, 224, 224)
    expected = (
        transformers.AutoModel.from_pretrained(name)(normalised(pictures)).pooler_output.flatten(1).numpy()
    )
    np.testing.assert_allclose(exact.encode(images), expected, atol=1e-3)
    vectors = automatic.encode(images)
    assert cosines(vectors, expected).min() >= 0.999
    torch.set_num_threads(2)
    np.testing.assert_array_equal(automatic.encode(images), vectors)
    torch.set_num_threads(1)
