"""The result of one cell, as it is stored: ``result.json``, format 1."""

import base64
import json
import zlib
from functools import cached_property

import numpy as np
from pydantic import BaseModel, Field

from stegmeter.core.arrays import Array
from stegmeter.core.digests import digest
from stegmeter.errors import StegmeterError
from stegmeter.extensions.methods import MethodRecord
from stegmeter.results.statistics import Estimate

FORMAT = 1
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


class Result(BaseModel, frozen=True):
    """One embedder against one detector at one payload.

    Attributes
    ----------
    p_e, p_e_low, p_e_high : float
        The detection error and its 95 % interval, as fractions.
    payload : float or None
        None for premade stegos of unknown payload.
    coding : str
        "simulated", "direct" for an embedder that makes its own changes, "premade", or "stc(h=HEIGHT)".
    metrics : dict
        Everything that is logged to MLflow, by the same names.
    roc : list of float
        The mean detection rate at false-alarm rates 0, 0.01, ..., 1.
    attachments : dict
        Files by name: per-image scores, the change map and the config. They are stored beside the record.
    """

    format: int = FORMAT
    key: str
    embedder: MethodRecord
    detector: MethodRecord
    classifier: MethodRecord
    payload: float | None
    unit: str
    coding: str
    covers: CoversRecord
    test_covers: CoversRecord | None
    splits: int
    seed: int
    metrics: dict[str, float]
    roc: list[float] = Field(repr=False)
    packed_mistakes: str = Field(repr=False)
    versions: dict[str, str] = Field(repr=False)
    finished: int
    attachments: dict[str, bytes] = Field(default_factory=dict, exclude=True, repr=False)

    def to_json(self) -> bytes:
        """Return the record. Escapes keep file names that are not valid Unicode."""
        return json.dumps(self.model_dump(), indent=1).encode()

    @classmethod
    def from_json(cls, data: bytes) -> "Result":
        """Read a record."""
        fields = json.loads(data)
        require_format(fields["format"], "a stored result")
        return cls(**fields)

    @staticmethod
    def pack(mistakes: Array) -> str:
        """Encode `mistakes` for the record."""
        return base64.b64encode(zlib.compress(mistakes.astype(np.int8).tobytes())).decode()

    @property
    def mistakes(self) -> Array:
        """``(splits, covers)``: 0, 1 or 2 mistakes on a cover and its stego, and -1 where it was not tested."""
        return np.frombuffer(zlib.decompress(base64.b64decode(self.packed_mistakes)), np.int8).reshape(self.splits, -1)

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
        """The embedder, the detector and the classifier."""
        return {"embedder": self.embedder, "detector": self.detector, "classifier": self.classifier}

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
        few = min(covers.count for covers in self.cover_sets) < _FEW_COVERS
        return few or self.p_e_high - self.p_e_low > _WIDE_INTERVAL

    @cached_property
    def trial(self) -> str:
        """Results with the same trial were tested on the same covers in the same splits."""
        return digest([covers.digest for covers in self.cover_sets], self.splits, self.seed)

    @cached_property
    def curve(self) -> str:
        """Results on one curve differ in payload, and perhaps in the version of their code."""
        return digest(self.trial, self.coding, [(method.name, method.changed) for method in self.methods.values()])
