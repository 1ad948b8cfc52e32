"""What colour, side information, wrappers, lattices and real coding cost, each beside the plain case."""

import argparse
from functools import partial

from threadpoolctl import threadpool_limits

from common import colour_mosaics, cpu_seconds, machine, remember_keys, show
from stegmeter import detector, embed, embedder
from stegmeter.core.extraction import extract

PAYLOAD = 0.4


def comparisons(colour, model):
    """Yield a name, the plain call and the other."""
    colour_jpeg = colour.compress(75, "4:4:4")
    grey, jpeg = colour.planes[1], colour_jpeg.planes[0]

    def embedding(name, image, height=None, quality=None, **parameters):
        return partial(embed, embedder(name, **parameters), image, PAYLOAD, height=height, quality=quality)

    for name in "juniward", "uerd", "jmipod", "crf":
        yield f"{name}: 4:4:4 over grey", embedding(name, jpeg), embedding(name, colour_jpeg)
    for name in "hill", "suniward":
        yield f"{name}: RGB over grey", embedding(name, grey), embedding(name, colour)
    for name in "dctr", "gfr", "ccjrm":
        yield f"{name}: 4:4:4 over grey", *(partial(extract, detector(name), image) for image in (jpeg, colour_jpeg))
    yield "spam: RGB over grey", *(partial(extract, detector("spam"), image) for image in (grey, colour))
    yield "si_uniward over juniward", embedding("juniward", jpeg), embedding("si_uniward", grey, quality=75)
    for name in "esi", "bbc", "bbm":
        yield f"{name} over juniward", embedding("juniward", jpeg), embedding(name, jpeg, base="juniward")
    yield "cmd over hill", embedding("hill", grey), embedding("cmd", grey, base="hill")
    yield "juniward: coded over simulated", embedding("juniward", jpeg), embedding("juniward", jpeg, height=10)
    if model:
        yield "balanced over crf", embedding("crf", jpeg), embedding("balanced", jpeg, model=model)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", required=True, help="a folder of lossless images, at least 320 x 320")
    parser.add_argument("--model", help="a covernet for JPEG, to time `balanced` with")
    parser.add_argument("--sides", nargs="+", type=int, default=[128, 512, 2048])
    options = parser.parse_args()
    remember_keys()
    rows = {}
    with threadpool_limits(1):
        for side in options.sides:
            for name, *calls in comparisons(next(colour_mosaics(options.images, side, side)), options.model):
                for call in calls:
                    call()
                plain, other = (cpu_seconds(call, 9 if side <= 512 else 1) for call in calls)
                rows.setdefault(name, [name]).extend([f"{1000 * other:.1f}", f"{other / plain:.1f}x"])
    print(machine())
    show(rows.values(), ["", *(text for side in options.sides for text in (f"{side}², ms", "ratio"))])


if __name__ == "__main__":
    main()
