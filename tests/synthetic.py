"""Results with chosen names and error rates, for which nothing is embedded or trained."""

import io
import zlib

import numpy as np
import PIL.Image

from stegmeter.core.coding import Coding
from stegmeter.extensions.methods import MethodRecord
from stegmeter.report.cells import label_cells
from stegmeter.report.document import Report
from stegmeter.report.spec import Spec
from stegmeter.results.result import CHANGE_MAP, CoversRecord, Mismatch, Result
from stegmeter.results.statistics import Trials, error_rate
from support import photo

NASTY = "=1+1 <script>alert('x')</script> $a_b$ & 50% #1 {\\input} |~^ [x] *ž* 你"
SIMULATED = Coding(kind="simulated")
EMBEDDERS = {"uerd": 1.5, "juniward": 1.25, "jmipod": 1.0, "crf": 0.8}
DETECTORS = {"ccjrm": 1.2, "dctr": 1.8, "gfr": 2.4, "sca_gfr": 2.8}


def method(name, defaults=(), code="1", **changed):
    changed = {key.replace("__", "."): value for key, value in changed.items()}
    parameters = dict(defaults) | changed
    return MethodRecord(name=name, parameters=parameters, changed=changed, code=code, inputs="", citation="A paper")


def crf(**changed):
    return method("crf", {"smoothing": True, "weights": "all", "passes": 3}, **changed)


def covers_record(**fields):
    usual = {"label": "boss", "digest": "d75", "files": "f", "count": 2000, "qualities": {"75": 2000}}
    usual |= {"sizes": {"64 x 64": 2000}, "preparation": "", "demo": False, "left_out": {}}
    return CoversRecord(**usual | fields)


def at_quality(quality):
    return {"digest": f"d{quality}", "qualities": {str(quality): 2000}}


def change_map(result):
    cover = photo()
    brightness = np.abs(cover - np.roll(cover, 1, axis=0).astype(int)) * 8
    file = io.BytesIO()
    PIL.Image.fromarray(np.hstack([cover, brightness.clip(0, 230).astype(np.uint8)])).save(file, "PNG")
    return file.getvalue()


def made(embedder, rate, payload=0.4, detector="dctr", covers=(), metrics=(), draw=0, splits=2, tested=None, **fields):
    """Make a result whose every image is misjudged with probability `rate`. `tested` is an embedder and a payload."""
    embedder, detector = (method(given) if isinstance(given, str) else given for given in (embedder, detector))
    covers = covers_record(**dict(covers))
    rng = np.random.default_rng(zlib.crc32(repr((embedder, detector, rate, payload, tested, draw, fields)).encode()))
    in_test = np.arange(covers.count) % 2 == np.arange(splits)[:, None] % 2
    mistakes = np.where(in_test, rng.binomial(2, rate, in_test.shape), -1)
    p_e, low, high = error_rate(Trials.of_distinct(mistakes))
    measured = {"P_E": p_e, "P_E_low": low, "P_E_high": high, "P_D": 1 - p_e, "P_FA": p_e, "accuracy": 1 - p_e}
    measured |= {"seconds_analysis": 0.0000213912, "seconds_embedding": 0.004, "seconds_features": 0.25}
    if tested:
        fields["tested_on"] = Mismatch(embedder=method(tested[0]), payload=tested[1], scheme=SIMULATED)
    usual = {
        "key": rng.bytes(12).hex() + covers.digest,
        "classifier": method("fld_ensemble"),
        "unit": "bpnzac",
        "scheme": SIMULATED,
        "test_covers": None,
        "seed": 0,
        "roc": (np.linspace(0, 1, 101) ** ((2 * rate) ** 1.5)).tolist(),
        "versions": {},
        "finished": 1_700_000_000_000,
        "attachments": {CHANGE_MAP: change_map(None)},
    }
    return Result(
        embedder=embedder,
        detector=detector,
        payload=payload,
        covers=covers,
        splits=splits,
        metrics=measured | dict(metrics),
        packed_mistakes=Result.pack(mistakes),
        **usual | fields,
    )


def sweep(detectors=("dctr", "gfr"), payloads=(0.2, 0.4), **fields):
    """Make four embedders' curves, which fall as real ones do."""
    return [
        made(embedder, 0.5 * np.exp(-payload * weakness * DETECTORS[detector]), payload, detector, **fields)
        for embedder, weakness in EMBEDDERS.items()
        for detector in detectors
        for payload in payloads
    ]


def report_of(results, spec=(), **options):
    spec = Spec(**dict(spec))
    return Report(spec.choose(label_cells(results)), spec=spec, **options)
