"""Image models from a folder or the hub, against transformers' own forward pass."""

import json
import subprocess
import sys
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers

from how2.common.errors import How2Error
from how2.common.files import bundled
from how2.processing.features.image_models import resized_side
from how2.processing.features.visual import extract
from how2.processing.features.visual_encoders import TorchEncoder
from how2.processing.features.visual_models import load_with_transformers
from how2.processing.media.frames import stream_frames
from how2.stages.visual import VisualSettings, load_encoder
from tests.features.pictures import (
    PROCESSOR,
    TEXT_TOWER,
    TRANSFORMER,
    cosines,
    noise,
    normalised,
    save_model,
    save_resnet,
    save_tokenizer,
    write_video,
)

FRAMES = noise(32)
CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "noise.mkv", FRAMES)


def vectors_of(folder, video, precision="fp32", **settings):
    config = VisualSettings(model=str(folder), precision=precision, device="cpu", **settings)
    return extract(load_encoder(config), video)[0]


@pytest.mark.parametrize("layer_type", ["basic", "bottleneck"])
def test_a_resnet_gives_its_pooled_output_averaged_over_the_frames(tmp_path, video, layer_type):
    model = save_resnet(tmp_path, layer_type)
    expected = model(normalised(FRAMES[4::8])).pooler_output.reshape(2, 2, -1).mean(dim=1).numpy()
    np.testing.assert_allclose(vectors_of(tmp_path, video, frames_per_window=2), expected, atol=1e-5)
    assert cosines(vectors_of(tmp_path, video, "bf16", frames_per_window=2), expected).min() >= 0.999


def test_a_classifier_without_a_pooler_gives_its_class_token(tmp_path, video):
    model = save_model(
        tmp_path, transformers.ViTForImageClassification, transformers.ViTConfig(**TRANSFORMER)
    )
    expected = model.vit(normalised(FRAMES[8::16])).last_hidden_state[:, 0]
    np.testing.assert_allclose(vectors_of(tmp_path, video), expected, atol=1e-5)
    assert cosines(vectors_of(tmp_path, video, "bf16"), expected.numpy()).min() >= 0.999


def test_a_convolutional_model_gives_its_pooled_output(tmp_path, video):
    config = transformers.ConvNextConfig(num_stages=2, hidden_sizes=[8, 16], depths=[1, 1])
    model = save_model(tmp_path, transformers.ConvNextModel, config)
    np.testing.assert_allclose(
        vectors_of(tmp_path, video), model(normalised(FRAMES[8::16])).pooler_output, atol=1e-5
    )


@pytest.mark.parametrize(("kind", "padding"), [("CLIP", False), ("Siglip", "max_length")])
def test_a_model_of_images_and_text_gives_vectors_in_the_shared_space(tmp_path, video, kind, padding):
    config = getattr(transformers, f"{kind}Config")(text_config=TEXT_TOWER, vision_config=TRANSFORMER)
    model = save_model(tmp_path, getattr(transformers, f"{kind}Model"), config)
    (tmp_path / "preprocessor_config.json").unlink()
    (tmp_path / "processor_config.json").write_text(json.dumps({"image_processor": PROCESSOR}))
    assert load_encoder(VisualSettings(model=str(tmp_path))).encode_text is None
    save_tokenizer(tmp_path)
    length = config.text_config.max_position_embeddings
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    tokens = tokenizer("an egg", padding=padding, truncation=True, max_length=length, return_tensors="pt")
    output = model(pixel_values=normalised(FRAMES[8::16]), **tokens)
    text = load_encoder(VisualSettings(model=str(tmp_path))).encode_text("an egg")
    expected = output.image_embeds @ output.text_embeds[0]
    np.testing.assert_allclose(cosines(vectors_of(tmp_path, video), text), expected, atol=1e-5)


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
    encoder = load_encoder(VisualSettings(model=str(tmp_path), precision="fp32"))
    [frame] = stream_frames(write_video(tmp_path / "tall.mkv", noise(1, 51, 29)))
    assert encoder.model.short_side == short_side
    assert encoder.preprocess(frame).shape == (3, *shape)


def test_a_timm_processor_has_its_sizes_in_its_data_config():
    assert resized_side(SimpleNamespace(data_config={"input_size": (3, 224, 224), "crop_pct": 0.95})) == 235


def refusal(folder):
    with pytest.raises(How2Error) as raised:
        load_encoder(VisualSettings(model=str(folder)))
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
    name = VisualSettings().model
    exact, threaded = (load_encoder(VisualSettings(device="cpu"), threads) for threads in (1, 2))
    frames = list(islice(stream_frames(bundled("sample") / "boil-an-egg.mp4"), 0, 400, 80))
    pictures = np.stack([frame.rgb(256)[16:240, 115:339] for frame in frames])
    images = np.stack([exact.preprocess(frame) for frame in frames])[:, None]
    assert images.shape == (5, 1, 3, 224, 224)
    expected = (
        transformers.AutoModel.from_pretrained(name)(normalised(pictures)).pooler_output.flatten(1).numpy()
    )
    np.testing.assert_allclose(exact.encode(images), expected, atol=1e-3)
    np.testing.assert_array_equal(threaded.encode(images), exact.encode(images))
    # This is how it runs on a GPU.
    on_torch = TorchEncoder(load_with_transformers(name, CPU), 1, CPU, torch.float32)
    np.testing.assert_array_equal(on_torch.preprocess(frames[0]), images[0, 0])
    assert cosines(on_torch.encode(images), exact.encode(images)).min() >= 0.9999


@pytest.mark.slow
def test_the_default_model_needs_no_torch(video):
    program = (
        "import pathlib, sys; sys.modules.update(torch=None, transformers=None, PIL=None)\n"
        "from how2.stages.visual import VisualSettings, blocked, extract, load_encoder\n"
        "print(extract(load_encoder(VisualSettings()), pathlib.Path(sys.argv[1])).vectors.shape)\n"
        "print(blocked(VisualSettings(device='cuda')))"
    )
    done = subprocess.run([sys.executable, "-c", program, video], capture_output=True, text=True)
    assert done.stdout.startswith("(2, 2048)\nThe 'neural' extra is needed"), done.stderr
