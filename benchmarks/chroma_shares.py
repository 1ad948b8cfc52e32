"""How well the joint spread predicts where the ALASKA2 organisers' stegos have their changes.

Their payloads are unknown, so each is fitted to the stego's number of changes. Chroma's share is then a prediction.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.optimize import brentq

import stegmeter
from stegmeter.core.sender import Sender

SCHEMES = [
    ("JUNIWARD", stegmeter.embedder("juniward")),
    ("UERD", stegmeter.embedder("uerd")),
    ("JMiPOD", stegmeter.embedder("jmipod", level_shift=0, smoothing=False)),
    ("JMiPOD", stegmeter.embedder("jmipod", level_shift=0)),
    ("JMiPOD", stegmeter.embedder("jmipod")),
]


def chroma_share(cover: stegmeter.ColourJpeg, changes: stegmeter.Array) -> float:
    """Return the percentage of the changes, or of their expected number, that lie outside luminance."""
    return float(100 * (1 - cover.split(changes)[0].sum() / changes.sum()))


def error(embedder: stegmeter.Embedder, cover: stegmeter.ColourJpeg, stego: stegmeter.ColourJpeg) -> float:
    """Return how many points the predicted share is off."""
    sender, changed = Sender(embedder, cover), stego.values != cover.values

    def expected(payload: float) -> stegmeter.Array:
        return np.add(*sender.probabilities(payload))

    payload = brentq(lambda payload: expected(payload).sum() - changed.sum(), 1e-4, 2, rtol=1e-3)
    return abs(chroma_share(cover, expected(payload)) - chroma_share(cover, changed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds Cover, JMiPOD, JUNIWARD and UERD")
    folder = parser.parse_args().folder
    covers = [stegmeter.read_image(path, colour=True) for path in sorted((folder / "Cover").glob("*.jpg"))]
    for name, embedder in SCHEMES:
        errors = [error(embedder, x, stegmeter.read_image(folder / name / x.name, colour=True)) for x in covers]
        print(f"{embedder}: mean {np.mean(errors):.1f} points, worst {max(errors):.1f}")


if __name__ == "__main__":
    main()
