"""The result of one cell, as it is stored: ``result.json``, format 2."""

import base64
import json
import zlib
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from stegmeter.core.arrays import Array
from stegmeter.core.coding import Coding
from stegmeter.core.digests import digest
from stegmeter.errors import StegmeterError
from stegmeter.extensions.methods import MethodRecord
from stegmeter.results.statistics import Estimate, Trials

FORMAT = 2
DEFAULT_STUDY = "stegmeter"
RECORD, SCORES, CHANGE_MAP, CONFIG = "result.json", "scores.npz", "change_map.png", "config.yaml"

# Follows the name of a result whose plugin has changed since.
OLDER = " [older version]"

_FEW_COVERS, _WIDE_INTERVAL = 100, 0.2


class FormatError(StegmeterError):
    """Something stored by a newer release."""


def require_format(found: int, what: str) -> None:
    """Refuse what this release may misread."""
    if found > FORMAT:
        raise FormatError(f"{what} has format {found}, but this stegmeter reads up to {FORMAT}; upgrade stegmeter")


class CoversRecord(BaseModel, frozen=True):
    """A cover set as a result remembers it.

    Attributes
    ----------
    digest, files : str
        Digests of the covers as prepared, and of their files alone.
    qualities, sizes : dict
        How many covers have each.
    left_out : dict
        The cause for each file that was left out.
    colour : bool
        Whether all three planes were used.
    copies : int
        How many covers are flipped, turned or re-saved copies of another.
    """

    label: str
    digest: str
    files: str
    count: int
    qualities: dict[str, int]
    sizes: dict[str, int]
    preparation: str
    demo: bool
    left_out: dict[str, str]
    colour: bool = False
    copies: int = 0

    @property
    def quality(self) -> str:
        """The quality, or the mix of them."""
        if len(self.qualities) == 1:
            return next(iter(self.qualities))
        return "mixed (" + ", ".join(f"{quality}: {count}" for quality, count in self.qualities.items()) + ")"

    @property
    def size(self) -> str:
        """The size, if all covers have one."""
        return next(iter(self.sizes)) if len(self.sizes) == 1 else "mixed sizes"


class SplitSizes(BaseModel, frozen=True):
    """How many covers the first split gave to each purpose."""

    training: int
    validation: int
    test: int


class Mismatch(BaseModel, frozen=True):
    """What the test stegos were made with, where that differs from the training stegos."""

    embedder: MethodRecord
    payload: float | None
    scheme: Coding


class Result(BaseModel, frozen=True):
    """One embedder against one detector at one payload.

    Attributes
    ----------
    p_e, p_e_low, p_e_high : float
        The detection error and its 95 % interval, as fractions.
    payload : float or None
        None for premade stegos of unknown payload.
    classifier : MethodRecord or None
        None for a detector that trains itself.
    tested_on : Mismatch or None
        The test stegos' embedder and payload, if they are not those that the detector was trained for.
    spread : str or None
        How a grey embedder's message was divided among colour planes.
    sizes : SplitSizes or None
        None for plain half splits.
    planned_splits : int or None
        The splits of the other cells in its table, if it used only the first of them, as a network does.
    seconds : float
        The time that computing it took.
    learning_curves : dict
        The steps and values of each figure that a training logged, in the first split.
    metrics : dict
        Everything that is logged to MLflow, by the same names.
    roc : list of float
        The mean detection rate at false-alarm rates 0, 0.01, ..., 1.
    attachments : dict
        Files by name: per-image scores, the change map and the config. They are stored beside the record.
    """

    format: int = FORMAT
    key: str
    study: str = DEFAULT_STUDY
    embedder: MethodRecord
    detector: MethodRecord
    classifier: MethodRecord | None
    payload: float | None
    unit: str
    scheme: Coding
    spread: str | None = None
    tested_on: Mismatch | None = None
    covers: CoversRecord
    test_covers: CoversRecord | None
    extra_covers: CoversRecord | None = None
    sizes: SplitSizes | None = None
    splits: int
    planned_splits: int | None = None
    seed: int
    metrics: dict[str, float]
    roc: list[float] = Field(repr=False)
    learning_curves: dict[str, list[tuple[int, float]]] = Field(default_factory=dict, repr=False)
    packed_mistakes: str = Field(repr=False)
    copy_of: dict[int, int] = Field(default_factory=dict, repr=False)
    versions: dict[str, str] = Field(repr=False)
    seconds: float = 0.0
    finished: int
    attachments: dict[str, bytes] = Field(default_factory=dict, exclude=True, repr=False)

    def to_json(self) -> bytes:
        """Return the record. Escapes keep file names that are not valid Unicode."""
        return json.dumps(self.model_dump(), indent=1).encode()

    @classmethod
    def from_json(cls, data: bytes) -> Result:
        """Read a record."""
        fields = json.loads(data)
        require_format(fields["format"], "a stored result")
        return cls(**(_from_format_1(fields) if fields["format"] == 1 else fields))

    @staticmethod
    def pack(mistakes: Array) -> str:
        """Encode `mistakes` for the record."""
        return base64.b64encode(zlib.compress(mistakes.astype(np.int8).tobytes())).decode()

    @property
    def mistakes(self) -> Array:
        """``(splits, covers)``: 0, 1 or 2 mistakes on a cover and its stego, and -1 where it was not tested."""
        return np.frombuffer(zlib.decompress(base64.b64decode(self.packed_mistakes)), np.int8).reshape(self.splits, -1)

    @property
    def trials(self) -> Trials:
        """Its mistakes, and the picture that each cover shows."""
        pictures = np.arange(self.mistakes.shape[1])
        pictures[list(self.copy_of)] = list(self.copy_of.values())
        return Trials(self.mistakes, pictures)

    @property
    def coding(self) -> str:
        """The scheme as text: "simulated", "direct", "premade" or "stc(h=HEIGHT)"."""
        return str(self.scheme)

    @property
    def p_e(self) -> float:
        """The mean over splits of (P_FA + P_MD) / 2, at the threshold fixed in training."""
        return self.metrics["P_E"]

    @property
    def p_e_low(self) -> float:
        """The lower end of the 95 % interval."""
        return self.metrics["P_E_low"]

    @property
    def p_e_high(self) -> float:
        """The upper end of the 95 % interval."""
        return self.metrics["P_E_high"]

    @property
    def estimate(self) -> Estimate:
        """P_E with its interval."""
        return Estimate(self.p_e, self.p_e_low, self.p_e_high)

    @property
    def methods(self) -> dict[str, MethodRecord]:
        """Its plugins, by the key that chose each."""
        methods = {"embedder": self.embedder, "detector": self.detector}
        if self.classifier:
            methods["classifier"] = self.classifier
        if self.tested_on:
            methods["test_embedder"] = self.tested_on.embedder
        return methods

    @property
    def cover_sets(self) -> list[CoversRecord]:
        """The training covers and, if they differ, the test covers."""
        return [self.covers, *filter(None, [self.test_covers])]

    @property
    def demo(self) -> bool:
        """Whether it rests on the demo covers, which overlap."""
        return any(covers.demo for covers in self.cover_sets)

    @property
    def too_small(self) -> bool:
        """Whether the sample is too small to conclude anything."""
        few = min(covers.count - covers.copies for covers in self.cover_sets) < _FEW_COVERS
        return few or self.p_e_high - self.p_e_low > _WIDE_INTERVAL

    @cached_property
    def trial(self) -> str:
        """Results with the same trial were tested on the same covers in the same splits."""
        parts: list[object] = [[covers.digest for covers in self.cover_sets], self.planned_splits or self.splits]
        parts.append(self.seed)
        if self.sizes:
            parts += [self.sizes.model_dump(), self.extra_covers.digest if self.extra_covers else None]
        return digest(*parts)

    @cached_property
    def curve(self) -> str:
        """Results on one curve differ in payload, and perhaps in the version of their code."""
        parts: list[object] = [self.trial, self.coding]
        parts.append([(method.name, method.changed) for method in self.methods.values()])
        if self.tested_on:
            # Unless a test payload was given, it follows the training payload along the curve.
            fixed_payload = None if self.tested_on.payload == self.payload else self.tested_on.payload
            parts += [fixed_payload, str(self.tested_on.scheme)]
        usual_unit = "bpp" if self.covers.quality == "lossless" else "bpnzac"
        if self.spread or self.unit != usual_unit:
            parts += [self.spread, self.unit]
        return digest(*parts)


def _from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Format 1 held the coding as its label."""
    kind, _, height = fields.pop("coding").removesuffix(")").partition("(h=")
    return fields | {"format": FORMAT, "scheme": {"kind": kind, "height": height or None}}
