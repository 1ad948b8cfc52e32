"""Defaults for Optuna's sweeper, and its answer."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigLoadError
from omegaconf import DictConfig

from stegmeter.errors import SettingError

# A warden wants the least P_E, and a sender the most.
_WARDEN_KEYS = ("detector", "classifier")
_ANSWER = "optimization_results.yaml"
_OPTUNA = "hydra/sweeper/optuna.yaml"
_UNSET = "auto"


def leave_direction_open() -> None:
    """Replace Optuna's default direction, which would find the least secure embedder."""
    Plugins.instance()
    with suppress(ConfigLoadError):
        stored = ConfigStore.instance().load(_OPTUNA)
        stored.node.direction = _UNSET
        ConfigStore.instance().store(stored.name, stored.node, stored.group, provider=stored.provider)


def tuning_overrides(sweeper: DictConfig, axes: Sequence[Override], seed: int) -> list[str]:
    """Return the direction and the sampler's seed, where the user gave none."""
    overrides = []
    if sweeper.get("direction") == _UNSET:
        swept = [axis.key_or_group for axis in axes if axis.is_sweep_override()]
        of_warden = [key for key in swept if key.startswith(_WARDEN_KEYS)]
        if 0 < len(of_warden) < len(swept):
            raise SettingError(
                "this search tunes both sides, which want opposite things; "
                "say hydra.sweeper.direction=maximize (the most secure) or minimize (the best detector)"
            )
        overrides.append(f"hydra.sweeper.direction={'minimize' if of_warden else 'maximize'}")
    sampler = sweeper.get("sampler")
    if sampler and "seed" in sampler and sampler.seed is None:
        # The same command then makes the same trials, and finds those that are done.
        overrides.append(f"hydra.sweeper.sampler.seed={seed % 2**32}")
    return overrides


def best_trial(folder: Path) -> str | None:
    """Return the line that names the best setting, if the sweeper left one in its folder."""
    if not (folder / _ANSWER).is_file():
        return None
    answer = yaml.safe_load((folder / _ANSWER).read_text(encoding="utf-8"))
    setting = " ".join(f"{key}={value}" for key, value in answer["best_params"].items())
    return (
        f"Best trial: {setting}, with P_E {100 * answer['best_value']:.2f} %. "
        "The best of many is flattered by chance, so confirm it on other covers."
    )
