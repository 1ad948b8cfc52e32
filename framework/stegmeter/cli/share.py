"""`stegmeter share`."""

import argparse
import logging
import shlex
import zipfile

from stegmeter.cli.handover.packing import pack, reproduce_command
from stegmeter.errors import StegmeterError
from stegmeter.files.outputs import require_writable, writing
from stegmeter.report.cells import FILTERS, filter_cells, label_cells
from stegmeter.report.text import printable
from stegmeter.tracking.study import Study

log = logging.getLogger("stegmeter")


def share(options: argparse.Namespace) -> None:
    """Write the cells that the same filters would report to one zip archive."""
    require_writable(options.output, options.overwrite)
    study = Study(options.workspace, options.study)
    if not (results := study.results()):
        raise StegmeterError(f"there are no results in {study}; `stegmeter run` makes some")
    filters = {key: getattr(options, key) for key in FILTERS if getattr(options, key)}
    cells = sorted(filter_cells(label_cells(results), filters), key=lambda cell: cell.asked)
    manifest, files = pack(study, [cell.result for cell in cells])
    with writing(options.output) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in sorted(files.items()):
            archive.writestr(name, data)

    if unrepeatable := len(cells) - sum(len(recipe.results) for recipe in manifest.recipes):
        log.warning(
            "warning: %d results came from Python and have no config, so they cannot be reproduced", unrepeatable
        )
    for name in [*sorted(name for name in files if name.startswith("plugins/")), *manifest.inputs]:
        log.info("Packed %s", printable(name))
    command = reproduce_command(manifest, shlex.quote(options.output.name))
    log.info("Wrote %d results. To compute them again and compare:\n\n    %s", len(cells), printable(command))
