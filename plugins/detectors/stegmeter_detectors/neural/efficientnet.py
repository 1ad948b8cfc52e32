"""timm's EfficientNets, without the stride in their stem, which would discard most of the changes."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from stegmeter import SettingError

_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
# ImageNet's mean and standard deviation, on the scale of 0 to 255.
_MEAN, _DEVIATION = 114.5, 57.6


class EfficientNet(nn.Module):
    """A backbone with random weights, until `load_imagenet` is called."""

    def __init__(self, backbone: str, planes: int) -> None:
        super().__init__()
        self.backbone, self.planes = backbone, planes
        require_backbone(backbone)
        self.model = self._create()
        stem: Any = self.model.conv_stem
        stem.stride = (1, 1)
        # The stem stays in float32: half precision would add noise of the size of the changes to the pixels.
        self.stem, self.model.conv_stem = stem, nn.Identity()

    def forward(self, pixels: Tensor) -> Tensor:
        with torch.autocast(pixels.device.type, enabled=False):
            maps = self.stem((pixels - _MEAN) / _DEVIATION)
        logits: Tensor = self.model(maps.contiguous(memory_format=torch.channels_last))
        return logits

    def load_imagenet(self, weights: Path | None) -> None:
        """Load all but the last layer from a file, from a folder as the hub lays it out, or else from the hub."""
        source = {} if weights is None else {"file": str(weights_file(weights))}
        try:
            trained = self._create(pretrained=True, pretrained_cfg_overlay=source).state_dict()
        except Exception as error:
            # The hub's client, its transport and the readers of two formats share no base class.
            reason = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:150]}"
            raise SettingError(
                f"cannot load the ImageNet weights of {self.backbone} from {weights or 'the Hugging Face hub'} "
                f"({reason}); give a folder with them as detector.weights, or set detector.pretrained=false"
            ) from None
        self.stem.load_state_dict({"weight": trained.pop("conv_stem.weight")})
        # timm starts a new last layer with weights of about 0.4, which makes the first logits huge.
        trained["classifier.weight"].normal_(std=0.01)
        self.model.load_state_dict(trained)

    def _create(self, **options: Any) -> Any:
        return _timm().create_model(self.backbone, in_chans=self.planes, num_classes=2, **options)


def require_backbone(name: str) -> None:
    """Refuse a name that is not one of timm's EfficientNets."""
    known = _timm().list_models(module="efficientnet")
    if name.partition(".")[0] not in known:
        raise SettingError(f"timm has no EfficientNet {name!r}; try efficientnet_b0 to efficientnet_b4, for example")


def weights_file(weights: Path) -> Path:
    """Return the file of weights that a path means."""
    for file in (weights, *(weights / name for name in _WEIGHT_FILES)):
        if file.is_file():
            return file
    raise SettingError(f"detector.weights must be a file, or a folder with {_WEIGHT_FILES[0]}, and {weights} is not")


def _timm() -> Any:
    try:
        import timm
    except (ImportError, RuntimeError) as error:
        raise SettingError(
            f"efficientnet needs timm, which fails to load ({error}); "
            "install torch and torchvision together, from one source"
        ) from None
    return timm
