"""Takes the place of Hydra's basic sweeper, to launch only the jobs that have work left.

Hydra loads sweepers from this namespace alone.
"""

from pathlib import Path
from typing import Any

from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf


class RemainingJobs(Sweeper):
    """Launches the jobs whose overrides its task lists as `remaining`."""

    def __init__(self, max_batch_size: int | None, params: Any = None) -> None:
        self.max_batch_size = max_batch_size

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.config = config
        self.jobs = [job.overrides for job in task_function.remaining]  # type: ignore[attr-defined]
        self.launcher = Plugins.instance().instantiate_launcher(hydra_context, task_function, config)

    def sweep(self, arguments: list[str]) -> None:
        assert self.config is not None
        assert self.launcher is not None
        folder = Path(self.config.hydra.sweep.dir)
        folder.mkdir(parents=True, exist_ok=True)
        OmegaConf.save(self.config, folder / "multirun.yaml")
        # The command has resolved it once. A name such as ${now:...} would differ from job to job.
        workspace = [text for text in arguments if text.startswith("workspace=")]
        jobs = [[*overrides, *workspace] for overrides in self.jobs]
        batch_size = self.max_batch_size if self.max_batch_size else len(jobs)
        for start in range(0, len(jobs), batch_size):
            for job in self.launcher.launch(jobs[start : start + batch_size], initial_job_idx=start):
                # This raises what the job raised.
                _ = job.return_value
