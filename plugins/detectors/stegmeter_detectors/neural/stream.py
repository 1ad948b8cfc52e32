"""Training batches, made as they are needed. Each depends on the seed and its step alone, so a run can resume."""

import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from joblib.externals.loky.backend import get_context
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader, Dataset

from stegmeter import Pairs, StegmeterError

_COVERS_IN_MEMORY = 64
_MAX_LOADERS = 16


class CropPair[Crop](NamedTuple):
    """The same part of a cover and of its stego, or a batch of those."""

    cover: Crop
    stego: Crop

    def joined(self) -> Crop:
        """Return a batch's covers and then its stegos, as one batch."""
        cover: Any = self.cover
        stego: Any = self.stego
        joined: Crop = cover._make(torch.cat(fields) for fields in zip(cover, stego, strict=True))
        return joined


class Cutter(Protocol):
    """Makes `count` random examples of one cover."""

    @property
    def count(self) -> int: ...

    def __call__(self, pairs: Pairs, index: int, draw: int, rng: np.random.Generator) -> list[CropPair[Any]]: ...


@dataclass(frozen=True)
class Stream(Dataset[list[CropPair[Any]] | StegmeterError]):
    """Examples for `steps` batches, in rounds: each embeds a few covers afresh, and shuffles their crops."""

    pairs: Pairs
    cutter: Cutter
    batch: int
    steps: int
    seed: int

    @property
    def steps_per_round(self) -> int:
        """How many batches a round makes: two at least, so that pairs can be parted."""
        groups = min(_COVERS_IN_MEMORY // self.batch, math.ceil(self.steps / self.cutter.count))
        return max(groups, 2) * self.cutter.count

    def __getitem__(self, number: int) -> list[CropPair[Any]] | StegmeterError:
        rng = np.random.default_rng([self.seed, 0, number])
        covers = self.steps_per_round * self.batch // self.cutter.count
        examples = []
        for position in range(number * covers, (number + 1) * covers):
            epoch, place = divmod(position, len(self.pairs))
            index = np.random.default_rng([self.seed, 1, epoch]).permutation(len(self.pairs))[place]
            try:
                examples += self.cutter(self.pairs, int(index), epoch + 1, rng)
            except StegmeterError as error:
                # If a loader process raised it, PyTorch would add a traceback to its message.
                return error
        return [examples[place] for place in rng.permutation(len(examples))]

    def batches(self, start: int, unpaired_from: float, loaders: int) -> Iterator[list[CropPair[Any]]]:
        """Yield the batches from step `start` on. `loaders` processes work ahead, and do not alter them."""
        rounds = range(start // self.steps_per_round, math.ceil(self.steps / self.steps_per_round))
        made = _made_ahead(self, rounds, loaders) if loaders else map(self.__getitem__, rounds)
        for number, examples in zip(rounds, made, strict=True):
            if isinstance(examples, StegmeterError):
                raise examples
            groups = in_batches(examples, self.batch)
            for place, group in enumerate(groups):
                step = number * self.steps_per_round + place
                if not start <= step < self.steps:
                    continue
                partners = groups[place - 1] if step >= unpaired_from * self.steps else group
                yield [CropPair(one.cover, other.stego) for one, other in zip(group, partners, strict=True)]


def _made_ahead(stream: Stream, rounds: range, loaders: int) -> Iterator[Any]:
    """Yield rounds that other processes make. A thread receives each while the last one is being learned."""
    loader: DataLoader[Any] = DataLoader(
        stream,
        batch_size=None,
        sampler=rounds,
        num_workers=loaders,
        collate_fn=_unchanged,
        worker_init_fn=_use_one_thread,
        # Python's own ways to start a process would run the user's script again in each.
        multiprocessing_context=get_context("loky"),
        generator=torch.Generator(),
    )
    arriving = iter(loader)
    with ThreadPoolExecutor(1) as receiver:
        next_round = receiver.submit(next, arriving, None)
        while (examples := next_round.result()) is not None:
            next_round = receiver.submit(next, arriving, None)
            yield examples


def _use_one_thread(loader: int) -> None:
    threadpool_limits(1)


def _unchanged(examples: Any) -> Any:
    """Pass a round on as it is, where PyTorch would convert it."""
    return examples


def loader_count(device: torch.device) -> int:
    """Return how many processes should embed for a device. A GPU takes images faster than one core makes them."""
    if device.type == "cpu":
        return 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores - 1, _MAX_LOADERS)


def in_batches(examples: list[CropPair[Any]], size: int) -> list[list[CropPair[Any]]]:
    """Group examples in their order."""
    return [examples[start : start + size] for start in range(0, len(examples), size)]


def stack(items: Sequence[Any], device: torch.device) -> Any:
    """Stack arrays, or named tuples of arrays field by field, as float32 tensors."""
    if isinstance(items[0], tuple):
        return type(items[0])(*(stack(fields, device) for fields in zip(*items, strict=True)))
    return torch.from_numpy(np.stack(items)).to(device, torch.float32)
