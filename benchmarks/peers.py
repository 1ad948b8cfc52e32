"""Runs the other packages' public functions for the benchmarks, in an environment of their own.

Each line of input names a step and its files. Each answer is JSON: usually the CPU seconds, without reading.
"""

import importlib.metadata
import json
import sys
import time
import warnings
from contextlib import redirect_stdout

import numpy as np
import PIL.Image

PAYLOAD = 0.4
# EBS divides by zero in flat blocks, and RJCA objects to the qualities that are timed.
warnings.filterwarnings("ignore", module="conseal.ebs|sealwatch.rjca")


def timed(function):
    start = time.process_time()
    output = function()
    return time.process_time() - start, output


def versions():
    import conseal
    import sealwatch
    from threadpoolctl import threadpool_info

    found = {
        package.__name__: f"{importlib.metadata.version(package.__name__)} ({package.get_backend()})"
        for package in (conseal, sealwatch)
    }
    return found | {"BLAS": sorted({pool["architecture"] for pool in threadpool_info() if "architecture" in pool})}


def jpeg_step(name, path, quality):
    import conseal
    import jpeglib
    import scipy.fft
    import sealwatch

    file, pixels, quality = jpeglib.read_dct(path), np.asarray(PIL.Image.open(path)), int(quality)
    values, table = file.Y, file.qt[0]

    def decompressed():
        blocks = scipy.fft.idctn(values * table.astype(float), axes=(2, 3), norm="ortho")
        return blocks.swapaxes(1, 2).reshape(pixels.shape)

    if name == "simulator":
        costs, count = conseal.juniward.compute_cost_adjusted(pixels, values, table), conseal.tools.nzAC(values)
        return timed(lambda: conseal.simulate.ternary(costs, PAYLOAD, count, seed=1))[0]
    steps = {
        "juniward costs": lambda: conseal.juniward.compute_cost_adjusted(pixels, values, table),
        "juniward": lambda: conseal.juniward.simulate_single_channel(pixels, values, table, PAYLOAD, seed=1),
        "uerd": lambda: conseal.uerd.simulate_single_channel(values, table, PAYLOAD, seed=1),
        "nsf5": lambda: conseal.nsF5.simulate_single_channel(values, PAYLOAD, seed=1),
        "f5": lambda: conseal.F5.simulate_single_channel(values, PAYLOAD, seed=1),
        "ebs": lambda: conseal.ebs.simulate_single_channel(values, table, PAYLOAD, seed=1),
        "jrm": lambda: sealwatch.jrm.extract(values),
        "pharm": lambda: sealwatch.pharm.extract(
            decompressed(), implementation=sealwatch.PHARM_ORIGINAL, q={75: 5, 95: 2}[quality], num_projections=900
        ),
        "rjca": lambda: sealwatch.rjca.attack(values, table),
        "dctr": lambda: sealwatch.dctr.extract(decompressed(), {75: 4, 95: 0.8}[quality]),
        "gfr": lambda: sealwatch.gfr.extract_from_file(path, qf=quality),
        "ccjrm": lambda: sealwatch.ccjrm.extract(values, qt=table),
    }
    return timed(steps[name])[0] if name in steps else None


def pixel_step(name, path, quality):
    import conseal
    import sealwatch

    pixels = np.array(PIL.Image.open(path))
    if name in ("suniward", "hill", "wow", "mipod", "hugo"):
        return timed(lambda: getattr(conseal, name).simulate_single_channel(pixels, PAYLOAD, seed=1))[0]

    def crm():
        return sealwatch.crm.extract(pixels, Tc=3, implementation=sealwatch.CRM_ORIGINAL)

    steps = {
        "lsbm": lambda: conseal.lsb.simulate(pixels, PAYLOAD, modify=conseal.LSB_MATCHING, seed=1),
        "lsbr": lambda: conseal.lsb.simulate(pixels, PAYLOAD, modify=conseal.LSB_REPLACEMENT, seed=1),
        "spam": lambda: sealwatch.spam.extract(pixels),
        "srm": lambda: sealwatch.srm.extract(pixels),
        "hcf_com": lambda: sealwatch.hcfcom.extract(pixels),
        "chi_square": lambda: sealwatch.chi2.attack(pixels),
        "spa": lambda: sealwatch.spa.attack(pixels),
        "ws": lambda: sealwatch.ws.attack(pixels),
        "crm": crm,
        "scrmq1": lambda: (crm(), [sealwatch.srmq1.extract(plane) for plane in np.moveaxis(pixels, 2, 0)]),
    }
    return timed(steps[name])[0] if name in steps else None


def outputs(path, target):
    """Save what has no reference file: HILL's costs and SPAM's features."""
    import conseal
    import sealwatch

    pixels = np.array(PIL.Image.open(path))
    hill = np.minimum(*conseal.hill.compute_cost_adjusted(pixels))
    np.savez(target, hill=hill, spam=sealwatch.tools.flatten(sealwatch.spam.extract(pixels)))


def ensemble(path):
    import sealwatch

    arrays = np.load(path)
    train, test = arrays["train"], arrays["test"]
    trainer = sealwatch.ensemble_classifier.FldEnsembleTrainer(
        train[0::2].copy(), train[1::2].copy(), seed=1, verbose=0
    )
    seconds, (model, _) = timed(trainer.train)
    return seconds, float(np.mean((model.predict(test) > 0) != np.arange(len(test)) % 2))


def trellis(path):
    import pystc

    arrays = np.load(path)
    cover, costs, message = arrays["cover"], arrays["costs"], arrays["message"].tobytes()
    seconds, stego = timed(lambda: pystc.hide(message, cover, costs, costs, 1, mx=2**20, mn=-(2**20)))
    return seconds, float(costs[stego != cover].sum())


for line in sys.stdin:
    step, *arguments = json.loads(line)
    with redirect_stdout(sys.stderr):
        answer = globals()[step](*arguments)
    print(json.dumps(answer), flush=True)
