"""Inputs that the tests make for themselves, and ways to call the command."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import PIL.Image
from scipy.ndimage import gaussian_filter
from scipy.special import entr

import stegmeter

ROOT = Path(__file__).parents[1]
COMMAND = str(Path(sys.executable).with_name("stegmeter"))
# One quick cell, in this process.
QUICK = ("embedder=uerd", "classifier=ridge", "splits=2", "workers=1")


def photo(seed=0, height=64, width=64, grain=5):
    """Shading, texture and grain: enough of a photograph for every method."""
    rng = np.random.default_rng(seed)
    shading, texture = (gaussian_filter(rng.normal(size=(height, width)), sigma) for sigma in (6, 1))
    noise = rng.normal(size=(height, width)) * np.linspace(0.2, 1, width)
    return (128 + 500 * shading + 6 * grain * texture + grain * noise).clip(0, 255).astype(np.uint8)


def colour_photo(seed=0, height=64, width=64, grain=5):
    return np.dstack([photo(1000 * channel + seed, height, width, grain) for channel in range(3)])


def jpeg(seed=0, height=64, width=64, quality=75):
    return stegmeter.Pixels(photo(seed, height, width)).compress(quality)


def image_for(plugin, pixels, quality=75):
    image = stegmeter.Pixels(pixels)
    return image.compress(quality) if plugin.domain is stegmeter.Jpeg else image


def save(pixels, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(pixels).save(path, **options)
    return path


def make_covers(folder, count=24, suffix=".jpg", first=0, side=64, **options):
    for seed in range(first, first + count):
        save(photo(seed, side, side), folder / f"{seed}{suffix}", **options)
    return folder


def entropy(plus, minus):
    return float((entr(plus) + entr(minus) + entr(1 - plus - minus)).sum() / np.log(2))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text), encoding="utf-8")
    return path


def plugin_file(path, name, costs="image.table + 0.0 * image.values", top="", attributes=""):
    """Write a cost embedder whose costs are one expression."""
    lines = [
        "import numpy as np",
        "import stegmeter",
        top,
        "class Plugin(stegmeter.CostEmbedder):",
        f"    name = {name!r}",
        "    domain = stegmeter.Jpeg",
        f"    {attributes}",
        "    def costs(self, image):",
        f"        return {costs}",
        "@stegmeter.hookimpl",
        "def stegmeter_embedders():",
        "    return [Plugin]",
    ]
    return write(path, "\n".join(lines))


def command(*arguments, status=0, **options):
    """Run the installed command in a process of its own."""
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == status, done.stderr
    return done


def cells(cli, *arguments):
    return json.loads(cli("report", "--format", "json", *arguments).stdout)


def evaluate(covers, **options):
    usual = {"embedder": "uerd", "detector": "dctr", "classifier": "ridge", "splits": 2, "workers": 1}
    return stegmeter.evaluate(covers=covers, **usual | options)


def cache_files(workspace, stage):
    """When each entry was written: reading one changes its times, but not its inode."""
    return {path.name: path.stat().st_ino for path in Path(workspace).glob(f"cache/*/{stage}/*.npy")}
