"""covernet's two objectives: which values were changed, and whether any were."""

import math
from functools import reduce
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from stegmeter import Array, planes_of
from stegmeter_detectors.neural.classifier import verdict_losses
from stegmeter_detectors.neural.cover_model import FEATURES, CoverModel, Ratios, normalised
from stegmeter_detectors.neural.learners import Learner, ScoringLearner
from stegmeter_detectors.neural.patches import Patch, as_values, mirrored, patches_of
from stegmeter_detectors.neural.planes import Probabilities, tiles
from stegmeter_detectors.neural.stream import CropPair, stack

_HIDDEN = 128
_TILE_BLOCKS = 96
_MIN_CHANCE, _MIN_UNCHANGED = 1e-9, 0.05
_MAX_LOGIT = 20.0
_BLIND_LOG_ODDS = -4.0
_REGION_BLOCKS = 4
# The axes that each look at an image flips.
_LOOKS = (), (0, 1), (0,), (1,)
_IMAGE_WEIGHT, _REGION_WEIGHT, _CHANGE_WEIGHT = 0.25, 1.5, 1.0


class Prior(NamedTuple):
    """The log-odds of a change by +1, and by -1, against none, before the image is examined."""

    plus: Tensor
    minus: Tensor

    @classmethod
    def of(cls, patch: Patch) -> Prior:
        """Return the embedder's own."""
        chances, leans = patch.chances.flatten(3), patch.leans.flatten(3)
        unchanged = (1 - 2 * chances).clamp(min=_MIN_UNCHANGED)
        plus, minus = (chances + leans).clamp(min=_MIN_CHANCE), (chances - leans).clamp(min=_MIN_CHANCE)
        return cls(torch.log(plus / unchanged), torch.log(minus / unchanged))

    def of_images(self, images: slice) -> Prior:
        """Return that of a part of the batch."""
        return Prior(self.plus[images], self.minus[images])

    def detach(self) -> Prior:
        """Return it as a constant."""
        return Prior(self.plus.detach(), self.minus.detach())


class ChangeFinder(Learner):
    """The first stage: a cover model that learns by naming the changes in a stego."""

    is_replayable = True

    def __init__(self, cover_model: CoverModel) -> None:
        super().__init__()
        self.cover_model = cover_model

    def losses(self, batch: CropPair[Patch]) -> dict[str, Tensor]:
        ratios, prior, changes = self.cover_model(batch.stego), Prior.of(batch.stego), _changes(batch)
        loss = change_loss(prior.plus + ratios.plus, prior.minus + ratios.minus, changes)
        return {"loss": loss, "loss_over_guessing": loss.detach() / change_loss(prior.plus, prior.minus, changes)}

    def ratios(self, image: Any, device: torch.device) -> tuple[Array, Array]:
        """Return `Ratios.plus` and `Ratios.minus`, shaped like ``image.values``."""
        planes = zip(planes_of(image), patches_of(image, None), strict=True)
        found = [[as_values(side, plane).ravel() for side in self._of_plane(patch, device)] for plane, patch in planes]
        plus, minus = np.concatenate(found, axis=1).reshape(2, *image.values.shape)
        return plus, minus

    def _of_plane(self, patch: Patch, device: torch.device) -> Array:
        both = np.empty((2, *patch.values.shape), np.float32)
        # With a margin as wide as the network sees, the tiles leave no seams.
        margin = len(self.cover_model.layers)
        for rows, columns in tiles(patch.values.shape, _TILE_BLOCKS):
            top, left = max(rows.start - margin, 0), max(columns.start - margin, 0)
            wider = patch.part(slice(top, rows.stop + margin), slice(left, columns.stop + margin))
            ratios = self.cover_model(stack([wider], device))
            found = torch.cat([ratios.plus, ratios.minus]).cpu().numpy().reshape(2, *wider.values.shape)
            both[:, rows, columns] = found[
                :, rows.start - top : rows.stop - top, columns.start - left : columns.stop - left
            ]
        return both


class _Tally(NamedTuple):
    """Each block's weighted vote, ``(batch, rows, columns)``, and each image's sum of the weights."""

    votes: Tensor
    expected_changes: Tensor


class _Look(NamedTuple):
    """An image's score, and how large that would be if its blocks' votes had random signs."""

    score: float
    noise: float


def _score(votes: Tensor, expected_changes: Tensor) -> Tensor:
    # By the square root, noise has the same size in every image.
    return votes / (expected_changes + 1).sqrt()


class AwareVerdict(ScoringLearner):
    """The second stage: each block votes, with the weight of the changes that the embedder would make in it.

    A score within `doubt` times its noise of 0 is a close call.
    """

    is_replayable = True

    def __init__(self, cover_model: CoverModel, doubt: float) -> None:
        super().__init__()
        self.cover_model, self.doubt = cover_model, doubt
        self.hidden = nn.Linear(FEATURES + cover_model.slope.out_features + 1, _HIDDEN)
        self.vote = nn.Linear(_HIDDEN, 1)
        nn.init.zeros_(self.vote.weight)
        nn.init.zeros_(self.vote.bias)
        self.log_gain = nn.Parameter(torch.zeros(()))

    def prior(self, patch: Patch, ratios: Ratios) -> Prior:
        """Return what it expects of the embedder."""
        return Prior.of(patch)

    def prior_loss(self, prior: Prior, changes: Tensor) -> Tensor:
        """Return what is to be learned about the prior, given that of the covers."""
        return prior.plus.new_zeros(())

    def losses(self, batch: CropPair[Patch]) -> dict[str, Tensor]:
        both = batch.joined()
        ratios, changes = self.cover_model(both), _changes(batch)
        prior = self.prior(both, ratios)
        tally = self._tally(ratios, prior.detach())
        votes = _score(tally.votes, tally.expected_changes[:, None, None])
        verdict = verdict_losses(*votes.sum((1, 2)).chunk(2))
        # A verdict on every small region is many labels, and has a gradient with far less noise.
        regions = functional.avg_pool2d(votes, _REGION_BLOCKS, divisor_override=1) * self.log_gain.exp()
        local = (verdict_losses(*regions.chunk(2))["loss"] - math.log(2)) * regions[0].numel()
        of_covers, of_stegos = slice(len(changes)), slice(len(changes), None)
        known = prior.of_images(of_stegos).detach()
        located = change_loss(known.plus + ratios.plus[of_stegos], known.minus + ratios.minus[of_stegos], changes)
        located = located + self.prior_loss(prior.of_images(of_covers), changes)
        loss = _IMAGE_WEIGHT * verdict["loss"] + _REGION_WEIGHT * local + _CHANGE_WEIGHT * located
        return {"loss": loss, "verdict_loss": verdict["loss"], "error": verdict["error"]}

    def score(self, image: Any, probabilities: Probabilities | None, device: torch.device) -> float:
        # The network errs differently on each mirror image, so a close call gets further looks.
        patches, scores = patches_of(image, probabilities), []
        for flips in _LOOKS:
            look = self._look([reduce(mirrored, flips, patch) for patch in patches], device)
            scores.append(look.score)
            if abs(fmean(scores)) >= self.doubt * look.noise / math.sqrt(len(scores)):
                break
        return fmean(scores)

    def _look(self, patches: list[Patch], device: torch.device) -> _Look:
        tallies = []
        for patch in patches:
            for rows, columns in tiles(patch.values.shape, _TILE_BLOCKS):
                tile = stack([patch.part(rows, columns)], device)
                ratios = self.cover_model(tile)
                tallies.append(self._tally(ratios, self.prior(tile, ratios)))
        expected_changes = torch.cat([tally.expected_changes for tally in tallies]).sum()
        votes = _score(torch.cat([tally.votes.flatten() for tally in tallies]), expected_changes)
        return _Look(votes.sum().item(), votes.square().sum().sqrt().item())

    def _tally(self, ratios: Ratios, prior: Prior) -> _Tally:
        plus, minus = prior.plus.exp(), prior.minus.exp()
        unchanged = 1 / (1 + plus + minus)
        expected = ((plus + minus) * unchanged).sum(-1, keepdim=True)
        # Each value's log-likelihood ratio, if the cover model is right and the changes are independent.
        gain = plus * (ratios.plus.clamp(-8, 6).exp() - 1) + minus * (ratios.minus.clamp(-8, 6).exp() - 1)
        evidence = torch.log1p(unchanged * gain) * (10 / (expected + 0.05))
        inputs = torch.cat([normalised(ratios.features), evidence, torch.log(expected + 0.02)], -1)
        votes = self.vote(functional.silu(self.hidden(inputs))).float()
        return _Tally((votes * expected).squeeze(-1), expected.sum((1, 2, 3)))


class BlindVerdict(AwareVerdict):
    """For stegos without probabilities. It learns them, by predicting from a cover where its stego will differ."""

    def __init__(self, cover_model: CoverModel, doubt: float) -> None:
        super().__init__(cover_model, doubt)
        size = cover_model.slope.out_features
        self.channel = nn.Linear(FEATURES, size)
        nn.init.zeros_(self.channel.weight)
        nn.init.constant_(self.channel.bias, _BLIND_LOG_ODDS)
        self.by_nonzero = nn.Parameter(torch.zeros(size))

    def prior(self, patch: Patch, ratios: Ratios) -> Prior:
        guess = self.channel(ratios.features).float() + self.by_nonzero * (patch.values != 0).flatten(3)
        log_odds = -functional.softplus(-guess)
        return Prior(log_odds, log_odds)

    def prior_loss(self, prior: Prior, changes: Tensor) -> Tensor:
        return change_loss(prior.plus, prior.minus, changes)


def change_loss(plus: Tensor, minus: Tensor, changes: Tensor) -> Tensor:
    """Return the cross-entropy of the changes, in nats for each block, under log-odds of +1 and -1 against 0."""
    plus, minus = plus.clamp(max=_MAX_LOGIT), minus.clamp(max=_MAX_LOGIT)
    chosen = plus * changes.clamp(min=0) - minus * changes.clamp(max=0)
    return (torch.log(1 + plus.exp() + minus.exp()) - chosen).sum(-1).mean()


def _changes(batch: CropPair[Patch]) -> Tensor:
    changes: Tensor = (batch.stego.values - batch.cover.values).sign().flatten(3)
    return changes
