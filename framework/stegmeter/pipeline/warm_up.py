"""Getting workers ready for a job while the command is still busy with other things."""

import importlib
from collections.abc import Sequence
from functools import partial

from stegmeter.core.arrays import load_compiler
from stegmeter.extensions.methods import Method
from stegmeter.pipeline.cell import Job
from stegmeter.workers import IsolatedWorkers


def warm_up(job: Job, workers: IsolatedWorkers) -> None:
    """Have each worker import what the job needs, and compile a share of its kernels for all."""
    methods = list({method.key: method for method in job.cells[0].methods}.values())
    count = workers.count()
    workers.start([partial(_get_ready, methods, methods[number::count]) for number in range(count)])


def _get_ready(methods: Sequence[Method], share: Sequence[Method]) -> None:
    importlib.import_module("stegmeter.pipeline.run")
    load_compiler()
    for method in methods:
        method.build()
    for method in share:
        method.rehearse()
