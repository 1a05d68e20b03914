"""The 3D ResNeXt-101 of Hara, Kataoka and Satoh (2018), whose pooled output is How2's action feature."""

import pickle
from pathlib import Path

import torch
from torch import Tensor, nn

from how2.common.errors import How2Error
from how2.common.neural import first_sentence, quiet
from how2.processing.features.fused_resnet import Residual

SIDE = 112
# Subtracted from RGB values of 0 to 255.
MEAN = (114.7748, 107.7354, 99.4750)

_GROUPS = 32
_KINETICS_CLASSES = 400


class Block(nn.Module):
    """A bottleneck block. The attribute names here and below are those of the authors' checkpoint."""

    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        outputs = 2 * width
        self.conv1 = nn.Conv3d(inputs, width, 1, bias=False)
        self.bn1 = nn.BatchNorm3d(width)
        self.conv2 = nn.Conv3d(width, width, 3, stride, padding=1, groups=_GROUPS, bias=False)
        self.bn2 = nn.BatchNorm3d(width)
        self.conv3 = nn.Conv3d(width, outputs, 1, bias=False)
        self.bn3 = nn.BatchNorm3d(outputs)
        self.downsample = nn.Sequential()
        if inputs != outputs:
            self.downsample.extend(
                [nn.Conv3d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm3d(outputs)]
            )

    def layers(self) -> Residual:
        """Return the block's convolutions, each with its batch norm."""
        branch = [(self.conv1, self.bn1), (self.conv2, self.bn2), (self.conv3, self.bn3)]
        return Residual(branch, (self.downsample[0], self.downsample[1]) if self.downsample else None)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = self.bn1(self.conv1(inputs)).relu_()
        hidden = self.bn2(self.conv2(hidden)).relu_()
        return self.bn3(self.conv3(hidden)).add_(self.downsample(inputs)).relu_()


class ResNeXt101(nn.Module):
    """The network, which maps windows of shape (batch, 3, 16, 112, 112) to vectors, (batch, 2048)."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv3d(3, 64, 7, stride=(1, 2, 2), padding=3, bias=False)
        self.bn1 = nn.BatchNorm3d(64)
        self.maxpool = nn.MaxPool3d(3, stride=2, padding=1)
        self.layer1 = _stage(64, 128, blocks=3, stride=1)
        self.layer2 = _stage(256, 256, blocks=4, stride=2)
        self.layer3 = _stage(512, 512, blocks=23, stride=2)
        self.layer4 = _stage(1024, 1024, blocks=3, stride=2)
        # The classifier is never run. It is here so that every tensor of a checkpoint is checked.
        self.fc = nn.Linear(2048, _KINETICS_CLASSES)

    def blocks(self) -> list[Block]:
        """Return the residual blocks in order."""
        return [module for module in self.modules() if isinstance(module, Block)]

    def forward(self, windows: Tensor) -> Tensor:
        hidden = self.maxpool(self.bn1(self.conv1(windows)).relu_())
        for block in self.blocks():
            hidden = block(hidden)
        return hidden.mean(dim=(2, 3, 4))


def _stage(inputs: int, width: int, blocks: int, stride: int) -> nn.Sequential:
    return nn.Sequential(
        Block(inputs, width, stride), *(Block(2 * width, width, 1) for _ in range(blocks - 1))
    )


def load_resnext(path: Path) -> ResNeXt101:
    """Return the model with the weights of `resnext-101-kinetics.pth`, and refuse any other tensors."""
    tensors = _read_tensors(path)
    with torch.device("meta"):
        model = ResNeXt101()
    expected = model.state_dict()
    # PyTorch began to count batches after the checkpoint was made.
    tensors |= {key: torch.tensor(0) for key in expected if key.endswith("num_batches_tracked")}
    if problem := _mismatch(tensors, expected):
        raise How2Error(f"{path} is not the Kinetics-400 ResNeXt-101 (resnext-101-kinetics.pth): {problem}.")
    model.load_state_dict(tensors, assign=True)
    return model.float().eval()


def _read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        with quiet():
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise How2Error(
            f"{path} is not a PyTorch checkpoint of tensors and plain values, so it was not loaded. "
            "If it was downloaded, check that it is not a web page."
        ) from error
    # What torch raises for a damaged file depends on where the damage lies.
    except Exception as error:
        raise How2Error(
            f"Cannot read the checkpoint {path}. Is it complete? {first_sentence(error)}"
        ) from error
    tensors = checkpoint.get("state_dict", checkpoint) if isinstance(checkpoint, dict) else None
    if not isinstance(tensors, dict) or not all(isinstance(value, Tensor) for value in tensors.values()):
        raise How2Error(f"{path} holds no model weights.")
    # The authors saved the model inside a DataParallel wrapper.
    return {str(key).removeprefix("module."): value for key, value in tensors.items()}


def _mismatch(found: dict[str, Tensor], expected: dict[str, Tensor]) -> str | None:
    for key, tensor in expected.items():
        if key not in found:
            return f"it lacks {key}"
        if found[key].shape != tensor.shape:
            return f"{key} has shape {tuple(found[key].shape)}, not {tuple(tensor.shape)}"
        if not found[key].isfinite().all():
            return f"{key} holds values that are not finite"
    return next((f"it also holds {key}" for key in found if key not in expected), None)
