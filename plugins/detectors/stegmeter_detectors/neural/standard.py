"""The field's standard networks, with their published recipes. They need a GPU for days, or hours at least."""

from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

import stegmeter
from stegmeter import ColourJpeg, Jpeg, Pixels
from stegmeter_detectors.neural.base import Count, NetworkDetector, Positive
from stegmeter_detectors.neural.recipe import Recipe, adamax, one_cycle, one_drop, sgd, staircase

if TYPE_CHECKING:
    from torch import nn

_SRNET_PAPER = (
    "M. Boroumand, M. Chen and J. Fridrich, Deep residual network for steganalysis of digital images, "
    "IEEE Transactions on Information Forensics and Security, 2019"
)


class _AnyPlanes(NetworkDetector):
    """A network that takes the planes of a colour image together."""

    @abstractmethod
    def _network(self, planes: int) -> nn.Module: ...

    def network(self) -> nn.Module:
        return self._network(1)

    def colour_network(self) -> nn.Module:
        return self._network(3)


class SrNet(_AnyPlanes):
    """A deep residual network with no fixed filters."""

    name = "srnet"
    citation = _SRNET_PAPER
    steps = 500_000
    recipe = Recipe(adamax, rate=1e-3, schedule=one_drop, best_from=0.8)
    curriculum: tuple[Positive, ...] = (0.4, 0.3, 0.2)

    def _network(self, planes: int) -> nn.Module:
        from stegmeter_detectors.neural import srnet

        return srnet.SRNet(srnet.plain_layer(planes))


class ScaSrNet(SrNet):
    """SRNet with knowledge of the selection channel."""

    name = "sca_srnet"
    aware = True

    def _network(self, planes: int, power: float = 1.0) -> nn.Module:
        from stegmeter_detectors.neural import srnet

        return srnet.SRNet(srnet.AwareLayer(planes, power))

    def _network_for(self, kind: type) -> nn.Module:
        planes = 1 if kind in (Jpeg, Pixels) else 3
        return self._network(planes, power=0.5 if kind in (Jpeg, ColourJpeg) else 1.0)


class JXuNet(_AnyPlanes):
    """Twenty layers on truncated 4 x 4 DCT residuals."""

    name = "jxunet"
    citation = "G. Xu, Deep convolutional neural network to detect J-UNIWARD, ACM IH&MMSec, 2017"
    steps = 90_000
    recipe = Recipe(sgd, rate=1e-3, schedule=staircase(18), averaged_steps=256)

    def _network(self, planes: int) -> nn.Module:
        from stegmeter_detectors.neural.xunet import jxunet

        return jxunet(planes)


class XuNet(_AnyPlanes):
    """Five small layers on one high-pass residual."""

    name = "xunet"
    citation = (
        "G. Xu, H.-Z. Wu and Y.-Q. Shi, Structural design of convolutional neural networks for steganalysis, "
        "IEEE Signal Processing Letters, 2016"
    )
    steps = 120_000
    recipe = Recipe(sgd, rate=1e-3, schedule=staircase(24))
    batch: Count = 32

    def _network(self, planes: int) -> nn.Module:
        from stegmeter_detectors.neural.xunet import xunet

        return xunet(planes)


class EfficientNet(_AnyPlanes):
    """An ImageNet classifier, without the stride in its stem.

    Parameters
    ----------
    backbone : str
        timm's name of an EfficientNet.
    pretrained : bool
        Whether to start from ImageNet weights.
    weights : Path, optional
        A file or folder with those weights. The default is the Hugging Face hub.
    """

    name = "efficientnet"
    citation = (
        "Y. Yousfi, J. Butora, J. Fridrich and C. Fuji Tsang, Improving EfficientNet for JPEG steganalysis, "
        "ACM IH&MMSec, 2021"
    )
    libraries: ClassVar[tuple[str, ...]] = ("torch", "timm")
    training_only = ("weights",)
    steps = 100_000
    recipe = Recipe(rate=1e-3, schedule=one_cycle, unpaired_from=0.0, best_from=0.0)
    batch: Count = 12
    backbone: str = "efficientnet_b0"
    pretrained: bool = True
    weights: Path | None = None

    def prepare(self, device: str) -> str:
        found = super().prepare(device)
        from stegmeter_detectors.neural.efficientnet import require_backbone

        require_backbone(self.backbone)
        return found

    def trial(self) -> Self:
        """Return one that needs no download."""
        brief = super().trial()
        return type(self)(**brief.get_params() | {"pretrained": self.pretrained and self.weights is not None})

    def initialise(self, network: nn.Module) -> None:
        if self.pretrained:
            network.load_imagenet(self.weights)  # type: ignore[operator]

    def _network(self, planes: int) -> nn.Module:
        from stegmeter_detectors.neural import efficientnet

        return efficientnet.EfficientNet(self.backbone, planes)


@stegmeter.hookimpl
def stegmeter_detectors() -> list[type]:
    return [SrNet, ScaSrNet, JXuNet, XuNet, EfficientNet]
