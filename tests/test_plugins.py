"""Other people's plugins: loading, checking, and never serving stale results."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import stegmeter
from stegmeter import PluginError
from stegmeter.extensions.checks import run_checks
from stegmeter.extensions.registry import KINDS, Registry, registry
from support import QUICK, ROOT, cells, plugin_file, write

# balanced needs a model, and is checked with one in its own tests.
BUILT_IN = [name for kind in KINDS for name in registry(()).entries[kind] if name not in ("premade", "balanced")]


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_meets_the_contract(cli, name):
    if name in registry(()).entries["detector"] and isinstance(stegmeter.detector(name), stegmeter.TrainedDetector):
        try:
            stegmeter.detector(name).prepare("cpu")
        except stegmeter.SettingError as missing:
            pytest.skip(str(missing))
    assert " ms per " in cli("check", name).stdout


def embedder_with(function):
    members = {"name": "faulty", "domain": stegmeter.Pixels, "embed": lambda self, x, _, bits, rng: function(x, bits)}
    return type("Faulty", (stegmeter.Embedder,), members)()


def detector_with(function):
    members = {"name": "faulty", "domain": stegmeter.Pixels, "extract": lambda self, image: function(image)}
    return type("Faulty", (stegmeter.Detector,), members)()


class Reversed(LogisticRegression):
    def decision_function(self, X):
        return -super().decision_function(X)


def unpicklable():
    detector = detector_with(lambda x: [1.0])
    detector.source = (number for number in range(3))
    return detector


@pytest.mark.parametrize(
    ("plugin", "failure"),
    [
        (embedder_with(lambda x, bits: x.values ^ np.random.randint(0, 2, x.shape)), "determinism"),
        (embedder_with(lambda x, bits: np.bitwise_xor(x.values, 1, out=x.values)), "input untouched"),
        (embedder_with(lambda x, bits: x.values + 1), "value range"),
        (embedder_with(lambda x, bits: stegmeter.Embedding(x.values ^ 1, bits / 2)), "achieved payload"),
        (detector_with(lambda x: x.values[0]), "constant feature length"),
        (detector_with(lambda x: [np.inf if x.values.min() == 0 else 1]), "finite values"),
        (detector_with(lambda x: [x.values.reshape(-1, 8).sum()]), "odd sizes"),
        (detector_with(lambda x: [1 / int(np.ptp(x.values[:, :8]))]), "flat regions"),
        (unpicklable(), "pickling"),
        (Reversed(), "direction"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_fails_its_check(plugin, failure):
    assert failure in run_checks(plugin).failures
    with pytest.raises(PluginError, match=f"{failure}: "):
        stegmeter.check(plugin)


def test_parameters_are_checked_on_construction():
    assert stegmeter.embedder("crf", passes=5).get_params()["passes"] == 5
    for parameters, message in ({"passes": 0}, "crf.passes cannot be 0"), ({"weights": "some"}, "'all', 'blocks'"):
        with pytest.raises(stegmeter.SettingError, match=message):
            stegmeter.embedder("crf", **parameters)


def test_the_listing_and_the_reference_page_come_from_the_plugins(cli):
    listed = json.loads(cli("plugins", "-p", ROOT / "examples/my_cost.py", "--format", "json").stdout)
    busy = next(plugin for plugin in listed if plugin["name"] == "busy")
    assert (busy["domains"], busy["parameters"], busy["origin"]) == (
        ["Jpeg"],
        {"floor": 1.0},
        str(ROOT / "examples/my_cost.py"),
    )
    assert "smoothing=true" in cli("plugins").stdout
    assert cli("plugins", "--format", "md").stdout == (ROOT / "docs/plugins.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_plugin_that_fails_to_import_blocks_only_its_own_jobs(cli, tmp_path, jpeg_covers):
    broken = plugin_file(tmp_path / "broken.py", "broken", top="import not_installed")
    said = cli("run", "-p", broken, "-m", "embedder=broken,uerd", *QUICK[1:], f"covers.path={jpeg_covers}", status=1)
    assert "No module named 'not_installed'" in said.stderr
    assert [cell["embedder"] for cell in cells(cli)] == ["uerd"]


def test_installed_packages_mistakes_name_the_package(tmp_path, monkeypatch):
    modules = {
        "twin": plugin_file(tmp_path / "twin.py", "uerd"),
        "typo": write(tmp_path / "typo.py", "import stegmeter\n@stegmeter.hookimpl\ndef stegmeter_embeders(): ..."),
        "unmarked": write(tmp_path / "unmarked.py", "def stegmeter_embedders(): ..."),
        "exits": write(tmp_path / "exits.py", "raise SystemExit(3)"),
    }
    for name in modules:
        write(tmp_path / f"{name}-1.dist-info/METADATA", f"Name: {name}-package\nVersion: 1\n")
        write(tmp_path / f"{name}-1.dist-info/entry_points.txt", f"[stegmeter]\nuerd = {name}\n")
    monkeypatch.syspath_prepend(tmp_path)
    plugins = Registry()
    messages = "\n".join(problem.message for problem in plugins.problems)
    assert "typo-package is not a valid plugin: unknown hook 'stegmeter_embeders' (did you mean" in messages
    assert "unmarked-package is not a valid plugin: it has no function marked" in messages
    assert "exits-package failed to load" in messages
    assert plugins.find("embedder", "juniward").origin == "stegmeter"
    with pytest.raises(PluginError, match="used by both twin-package and stegmeter"):
        plugins.find("embedder", "uerd")


def test_a_helper_hidden_by_another_module_is_an_error(tmp_path):
    write(tmp_path / "random.py", "")
    [problem] = Registry([plugin_file(tmp_path / "p.py", "p", top="import random")]).problems
    assert "random.py is hidden by" in problem.message


@pytest.mark.slow
def test_a_built_in_name_loads_no_other_plugin():
    code = "import sys, stegmeter; stegmeter.embedder('hill'); print('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def test_a_plugin_file_fetches_one_that_is_given_later_by_name(tmp_path):
    first = plugin_file(tmp_path / "first.py", "first", top="BASE = stegmeter.embedder('later')")
    plugins = registry((first, plugin_file(tmp_path / "later.py", "later")))
    assert not plugins.problems
    assert sys.modules[plugins.find("embedder", "first").plugin.__module__].BASE.name == "later"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_a_new_plugins_tests_pass_as_generated(cli, tmp_path, kind):
    cli("new-plugin", "my-idea", "--kind", kind)
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST")}
    done = subprocess.run([sys.executable, "-m", "pytest", "my-idea"], capture_output=True, text=True, env=environment)
    assert "1 passed" in done.stdout
    assert "not empty" in cli("new-plugin", "my-idea", status=1).stderr
