"""How well and how quickly copies of a picture are found, and stegos are told from innocent copies.

python benchmarks/copies.py folder JPEGS        the groups in a folder, and the time that finding them adds
python benchmarks/copies.py recall FOLDER       the share of made copies that is found among the whole folder
python benchmarks/copies.py scaling             the time to group up to 100,000 pictures that look alike
python benchmarks/copies.py stegos LOSSLESS     how often a pair is taken for cover and stego
"""

import argparse
import io
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import PIL.Image
import simplejpeg

import stegmeter
from common import machine, show
from stegmeter.core.dct import block_dct
from stegmeter.core.sender import Sender
from stegmeter.covers.copies import group_copies
from stegmeter.covers.facts import inspect_file
from stegmeter.covers.preparation import Preparation
from stegmeter.covers.signatures import picture_position, signature
from stegmeter.covers.sources import Folder
from stegmeter.covers.stego_check import is_stego_of
from stegmeter.files.images import parse_image

PAYLOADS = (0.05, 0.1, 0.4, 1.0)
JPEG_EMBEDDERS = ("uerd", "juniward", "jmipod", "nsf5")
PIXEL_EMBEDDERS = ("lsbm", "hill", "wow", "suniward", "mipod")
SPREAD_SPECTRUM = ("ssis_additive", "ssis_multiplicative", "ssis_dct_additive", "ssis_dct_multiplicative")
rng = np.random.default_rng(0)


def saved(pixels, quality):
    file = io.BytesIO()
    PIL.Image.fromarray(pixels).save(file, "JPEG", quality=int(quality))
    return parse_image(file.getvalue(), "copy", verify=False)


def turned(pixels):
    """Return one of the seven other orientations."""
    way = rng.integers(1, 8)
    return np.ascontiguousarray(np.rot90(pixels.T if way >= 4 else pixels, way % 4))


def resized(pixels, factor):
    size = [round(side * factor) for side in reversed(pixels.shape)]
    return np.asarray(PIL.Image.fromarray(pixels).resize(size, PIL.Image.Resampling.BICUBIC))


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def folder(options):
    source = Folder(options.folder)
    names, signatures = source.names(), []
    group_copies([signature(stegmeter.read_image(options.folder / name)) for name in names[:2]])
    checking = signing = 0
    for name in names:
        checking += timed(inspect_file, source, name, Preparation())[1]
        signed, seconds = timed(signature, parse_image(source.read(name), name, verify=False))
        signatures.append(signed)
        signing += seconds
    groups, grouping = timed(group_copies, signatures)
    show(
        [[names[first], name] for name, first in zip(names, groups, strict=True) if names[first] != name],
        ["Picture", "Copy"],
    )
    # A file's check includes its signature.
    checking -= signing
    steps = {"checking the files": checking, "signatures": signing, "grouping": grouping}
    show(
        [[step, f"{spent:.2f}", f"{spent / checking:.0%}"] for step, spent in steps.items()], ["Step", "CPU s", "Share"]
    )
    positions = [picture_position(signed) for signed in signatures]
    print("Pictures in each tenth of the positions:", np.histogram(positions, 10, (0, 1))[0].tolist())


def recall(options):
    paths = sorted(options.folder.iterdir())
    signatures = [signature(stegmeter.read_image(path)) for path in paths]
    chosen = rng.permutation(np.arange(options.skip, len(paths)))[: options.count]
    originals = [stegmeter.read_image(paths[index]).pixels for index in chosen]
    kinds = {
        "flipped or turned, lossless": lambda pixels: stegmeter.Pixels(turned(pixels)),
        "saved at 60 to 95": lambda pixels: saved(pixels, rng.integers(60, 96)),
        "flipped or turned, at 60 to 95": lambda pixels: saved(turned(pixels), rng.integers(60, 96)),
        "the same, saved twice": lambda pixels: saved(turned(saved(pixels, rng.integers(60, 96)).pixels), 60),
        "flipped or turned, at 40": lambda pixels: saved(turned(pixels), 40),
        "flipped or turned, at 20": lambda pixels: saved(turned(pixels), 20),
        "half the size, at 75": lambda pixels: saved(resized(pixels, 0.5), 75),
        "0.75 of the size, at 75": lambda pixels: saved(resized(pixels, 0.75), 75),
        "no copy: moved by 2 pixels": lambda pixels: saved(np.pad(pixels, [(0, 0), (2, 0)], "edge")[:, :-2], 75),
    }
    rows = []
    for kind, make in kinds.items():
        made = [signature(make(pixels)) for pixels in originals]
        groups = group_copies(signatures + made)
        found = np.count_nonzero(groups[len(paths) :] == groups[chosen])
        stays = [
            (picture_position(copy) < 0.4) == (picture_position(signatures[index]) < 0.4)
            for copy, index in zip(made, chosen, strict=True)
        ]
        rows.append([kind, f"{found} of {len(made)}", f"{np.mean(stays):.1%}"])
    show(rows, ["Copy", "Grouped", "Same side of position 0.4"])


def scaling(options):
    side, planted = 64, 500
    rows = []
    for kind, background, grain in [("nearly flat", 128, 2), ("one layout", np.linspace(60, 200, side), 6)]:
        signatures, copies = [], []
        for index in range(100_000):
            noise = grain * rng.standard_normal((side, side), np.float32)
            pixels = np.rint(background + noise).astype(np.uint8)
            signatures.append(signature(stegmeter.Pixels(pixels)))
            if index < planted:
                copies.append(signature(saved(turned(pixels), 90)))
        group_copies(copies)
        for count in (10_000, 100_000):
            groups, seconds = timed(group_copies, signatures[:count] + copies)
            found = np.count_nonzero(groups[count:] == np.arange(planted))
            merged = count - len(set(groups[:count]))
            rows.append([kind, f"{count:,}", f"{seconds:.2f}", f"{found} of {planted}", str(merged)])
    show(rows, ["Pictures", "Count", "CPU s", "Copies found", "Wrongly grouped"])


def stego_pairs(pixels, quality):
    lossless = stegmeter.Pixels(pixels)
    families = [
        ("JPEG", saved(pixels, quality), JPEG_EMBEDDERS),
        ("pixels", lossless, PIXEL_EMBEDDERS + SPREAD_SPECTRUM),
    ]
    for domain, cover, names in families:
        for name in names:
            sender = Sender(stegmeter.embedder(name), cover)
            for payload in PAYLOADS:
                yield (f"{name} ({domain})", str(payload)), cover, sender.embed(payload, rng)[0]
            yield (f"{name} ({domain})", "two"), sender.embed(0.4, rng)[0], sender.embed(0.4, rng)[0]
    for payload in PAYLOADS:
        replaced = np.where(rng.random(pixels.shape) < payload / 2, pixels ^ 1, pixels)
        yield ("LSB replacement", str(payload)), lossless, stegmeter.Pixels(replaced)


def innocent_pairs(colour, quality):
    pixels = np.asarray(PIL.Image.fromarray(colour).convert("L"))
    for kind, original in [("grey", pixels), ("colour", colour)]:
        first = again = saved(original, quality)
        for times in range(1, 5):
            again = saved(np.asarray(PIL.Image.open(io.BytesIO(again.container))), quality)
            if times in (1, 4):
                yield f"saved again, {kind}", first, again
    cover, lossless = saved(pixels, quality), stegmeter.Pixels(pixels)
    exact = block_dct(pixels - 128.0) / cover.table
    yield "an exact DCT", cover, cover.with_values(np.rint(exact).astype(int))
    yield "a dead zone", cover, cover.with_values(np.trunc(exact + 0.4 * np.sign(exact)).astype(int))
    fast = simplejpeg.encode_jpeg(pixels[..., None], quality, "GRAY", "Gray", fastdct=True)
    yield "a fast DCT", cover, parse_image(fast, "fast")
    decoded_fast = simplejpeg.decode_jpeg(cover.container, "GRAY", fastdct=True)[..., 0]
    yield "saved again after a fast decoder", cover, saved(decoded_fast, quality)
    yield "two decoders, lossless", stegmeter.Pixels(cover.pixels), stegmeter.Pixels(decoded_fast)
    for finer in (90, 97, 100):
        yield "by way of a finer JPEG", cover, saved(saved(pixels, finer).pixels, quality)
    for any_quality in (75, 90, 95, 98, 100):
        yield "a decoded JPEG and its original", lossless, stegmeter.Pixels(saved(pixels, any_quality).pixels)
    luma = colour @ [0.299, 0.587, 0.114]
    for grey in (luma, luma + 0.5, colour @ [0.2126, 0.7152, 0.0722] + 0.5, colour @ [0.3, 0.59, 0.11] + 0.5):
        yield "two grey conversions", lossless, stegmeter.Pixels(grey.astype(np.uint8))


def stegos(options):
    greys = [stegmeter.read_image(path).pixels for path in sorted(options.folder.iterdir())[options.skip :]]
    answers, innocent = defaultdict(list), defaultdict(list)
    for index, grey in enumerate(greys[: options.count]):
        pixels = np.ascontiguousarray(grey[:256, :256])
        quality = (75, 95)[index % 2]
        for case, first, second in stego_pairs(pixels, quality):
            answers[case].append(is_refused(first, second))
        # Two other pictures, blurred, lend the colours.
        blue, red = (resized(resized(greys[index - back][:256, :256], 1 / 8), 8) // 2 + 64 for back in (1, 2))
        colour = np.asarray(
            PIL.Image.merge("YCbCr", list(map(PIL.Image.fromarray, (pixels, blue, red)))).convert("RGB")
        )
        for case, first, second in innocent_pairs(colour, quality):
            innocent[case].append(is_refused(first, second))
    columns = [*map(str, PAYLOADS), "two"]
    methods = dict.fromkeys(method for method, _ in answers)
    show([[method, *(share(answers[method, column]) for column in columns)] for method in methods], ["Stego", *columns])
    show([[case, share(said)] for case, said in innocent.items()], ["Innocent copy", "Taken for a stego"])


def is_refused(first, second):
    return not group_copies([signature(first), signature(second)]).any() and is_stego_of(first, second)


def share(answers):
    return f"{sum(answers)} of {len(answers)}" if answers else ""


if __name__ == "__main__":
    parts = {part.__name__: part for part in (folder, recall, scaling, stegos)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--count", type=int, default=500, help="how many pictures to make copies or stegos of")
    parser.add_argument("--skip", type=int, default=0, help="leave out the first pictures, by name")
    arguments = parser.parse_args()
    print(machine(), end="\n\n")
    parts[arguments.part](arguments)
