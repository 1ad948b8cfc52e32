"""Whatever changes what a plugin computes changes its key, and nothing else does."""

import importlib
import os
import py_compile
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import stegmeter
from staleness_support import SHAPE, rarely, verified, work
from stegmeter import PluginError
from stegmeter.core.provenance.syntax import parse
from stegmeter.extensions.framework_code import modules_behind
from stegmeter.extensions.methods import Method
from stegmeter.workers import Workers
from support import QUICK, cache_files, cells, command, evaluate, plugin_file, write

IMPORTS = "import functools, importlib, os, subprocess, sys, tempfile\nfrom pathlib import Path\n"
IMPORTS += "HERE = Path(__file__).parent\n"


@pytest.fixture
def sweep(restart):
    """Plan the plugin `p` in a new process, do its work, and return its key and its number."""

    def call(folder="project"):
        restart()
        method = verified(Method.named("embedder", "p", {}, tuple(sorted(Path.cwd().glob(f"{folder}/p*.py")))))
        return method.key, work(method)

    return call


def project(power, top="", attributes=""):
    return plugin_file(Path("project/p.py").absolute(), "p", rarely(power), IMPORTS + top, attributes)


NUMBER, CONSTANT = ("k.txt", "{}"), ("k.py", "K = {}")
READ = "int((HERE / 'k.txt').read_text())"
LATE_IMPORT = "def k():\n sys.path.append(str(HERE / 'vendor'))\n import k\n return k.K"
OTHER = (
    "import stegmeter\nclass Other(stegmeter.CostEmbedder):\n name = 'other'\n domain = stegmeter.Jpeg\n"
    " def costs(self, image): return {}\n@stegmeter.hookimpl\ndef stegmeter_embedders(): return [Other]"
)
# The file that is edited with its text, then the plugin's power, its module's code and its attributes.
ROUTES = {
    "imported module": (CONSTANT, "K", "from k import K", ""),
    "package": (("lib/__init__.py", "K = {}"), "lib.K", "import lib.filters", ""),
    "late import": (("vendor/k.py", "K = {}"), "k()", LATE_IMPORT, ""),
    "importlib": (CONSTANT, "importlib.import_module('K'.lower()).K", "", ""),
    "file at import": (NUMBER, "K", f"K = {READ}", ""),
    "file at construction": (NUMBER, "self.k", "", f"def __init__(self): self.k = {READ}"),
    "file at work": (NUMBER, READ, "", ""),
    "file read once": (NUMBER, "k()", f"k = functools.cache(lambda: {READ})", ""),
    "file read by numpy": (NUMBER, "np.loadtxt('project/k.txt')", "", ""),
    "file read by a program": (NUMBER, "int(subprocess.check_output(['cat', HERE / 'k.txt']))", "", ""),
    "bare text parameter": (("../k", "{}"), "int(Path(self.file).read_text())", "", "file: str = 'k'"),
    "path in a mapping": (NUMBER, "np.loadtxt(self.k['a'][0])", "", "k: dict = {'a': [HERE / 'k.txt']}"),
    "fetched plugin": (("p2.py", OTHER), "stegmeter.embedder('other').costs(image)", "", ""),
    "held plugin": (("p2.py", OTHER), "self.base.costs(image)", "", "base: object = stegmeter.embedder('other')"),
    "kernel's constant": (CONSTANT, "k()", "from k import K\n@stegmeter.kernel\ndef k(): return K", ""),
    "numba's own cache": (CONSTANT, "k()", "import numba, k as m\n@numba.njit(cache=True)\ndef k(): return m.K", ""),
    "kernel's array": (NUMBER, "k()", f"K = np.array([{READ}])\n@stegmeter.kernel\ndef k(): return K[0]", ""),
    "kernel's callee": (
        ("k.py", "import stegmeter\n@stegmeter.kernel\ndef inner(): return {}"),
        "k()",
        "from k import inner\n@stegmeter.kernel\ndef k(): return inner()",
        "",
    ),
}


@pytest.mark.parametrize("route", ROUTES)
def test_an_edit_gives_a_new_key_and_undoing_it_the_old_one(sweep, route):
    (file, text), *code = ROUTES[route]
    project(*code)
    write(Path("project/lib/filters.py"), "")
    outcomes = []
    for power in 1, 3, 3, 1:
        write(Path("project", file), text.format(power))
        outcomes.append(sweep())
    first, changed, repeated, undone = outcomes
    assert (undone, repeated) == (first, changed)
    assert not set(changed) & set(first)


@pytest.mark.parametrize(
    "code",
    [
        ("int(os.getenv('POWER', 1))", ""),
        ("K", "K = int(os.environ.get('POWER', 1))"),
        ("K", "K = int(os.environ.setdefault('POWER', '1'))"),
    ],
)
def test_an_environment_variable_counts_and_is_not_stored(sweep, monkeypatch, code):
    project(code[0], code[1] + "\nEVERYTHING = dict(os.environ)")
    monkeypatch.setenv("POWER", "")
    monkeypatch.delenv("POWER")
    monkeypatch.setenv("UNRELATED", "0")
    unset = sweep()
    monkeypatch.setenv("UNRELATED", "1")
    assert sweep() == unset
    monkeypatch.setenv("POWER", "0_0_3")
    assert not set(sweep()) & set(unset)
    assert not any(b"0_0_3" in path.read_bytes() for path in Path("workspace").rglob("*.json"))


def test_a_file_that_appears_counts(sweep):
    project("1 + len(list(HERE.glob('*.flag')))")
    before = sweep()
    write(Path("project/notes.txt"), "")
    assert sweep() == before
    write(Path("project/a.flag"), "")
    assert not set(sweep()) & set(before)


def test_a_change_that_cannot_be_traced_shows_in_the_outputs(sweep):
    plugin_file(Path("project/p.py"), "p", SHAPE.format("os.stat('k').st_size / 1000"), IMPORTS)
    keys = []
    for size in 1000, 1001, 1000:
        write(Path("k"), "x" * size)
        keys.append(sweep()[0])
    assert keys[0] == keys[2] != keys[1]


def test_comments_docstrings_and_formatting_change_no_key(sweep):
    helper = write(Path("project/k.py"), "def k(a=1):\n    return max(a, 1)")
    plugin = project("k()", "from k import k")
    before = sweep()
    write(helper, '"""A module."""\n\n\ndef k(\n  a = 1,\n):\n  "Says k."\n  return (max(a, 0x1))  # One.')
    write(plugin, "# A comment.\n" + plugin.read_text())
    assert sweep() == before


def test_what_a_plugin_writes_or_draws_changes_no_key(sweep):
    scratch = """
def k():
    with open("log", "a") as log:
        print("called", file=log)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cp", "log", f"{folder}/copy"])
        return len(Path(folder, "copy").read_text()[:1])
"""
    plugin_file(Path("project/p.py"), "p", SHAPE.format("k() + np.random.rand()"), IMPORTS + scratch)
    assert sweep()[0] == sweep()[0]


def test_a_text_parameter_is_not_taken_for_a_file(sweep):
    project("1", attributes="mode: str = 'auto'")
    before = sweep()
    write(Path("auto"), "anything")
    assert sweep() == before


def test_a_copied_project_keeps_its_keys_until_its_own_data_changes(sweep):
    project(f"k({READ})", "@stegmeter.kernel\ndef k(power): return np.ones(1)[0] * power")
    write(Path("project/k.txt"), "1")
    before = sweep()
    shutil.copytree("project", "copy")
    assert sweep("copy") == before
    write(Path("copy/k.txt"), "3")
    assert sweep("copy")[0] != before[0]


def test_code_runs_from_its_source_whatever_bytecode_lies_beside_it(sweep):
    helper = write(Path("project/k.py"), "K = 1")
    project("K", "from k import K")
    before, status = sweep(), helper.stat()
    py_compile.compile(helper)
    write(helper, "K = 3")
    os.utime(helper, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert sweep()[1] != before[1]


def test_a_file_that_changes_between_two_shards_is_refused(restart):
    write(Path("project/k.txt"), "1")
    method = verified(Method.named("embedder", "p", {}, (project(READ),)))
    work(method)
    write(Path("project/k.txt"), "3")
    with pytest.raises(PluginError, match=r"k\.txt of p changed during the run"):
        work(method)


def test_a_damaged_memory_of_versions_is_no_error(sweep):
    project("1")
    before = sweep()
    for path in Path("workspace").rglob("outputs-*"):
        path.write_bytes(b"")
    after = sweep()
    assert after[1] == before[1]
    assert sweep() == after


@pytest.mark.slow
def test_workers_compute_with_what_was_assigned_to_a_module(restart, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write(tmp_path / "project/k.py", "K = 1").parent)
    project("k.K", "import k")
    plugin = importlib.import_module("p")
    outcomes = []
    for power in 1, 3:
        plugin.k.K = power
        method = Method.of(plugin.Plugin()).verified(tmp_path, Workers(2))
        assert Workers(2).call(work, method) == work(method)
        outcomes += [method.key, work(method)]
    assert len(set(outcomes)) == 4


def test_a_function_inside_a_librarys_estimator_counts():
    keys = [Method.of(make_pipeline(FunctionTransformer(lambda x, k=k: x**k), SVC())).key for k in (1, 1, 2)]
    assert keys[0] == keys[1] != keys[2]


def test_a_built_in_needs_no_trial_and_has_one_key_by_name_and_as_an_instance():
    method = Method.named("embedder", "crf", {"passes": 5})
    assert verified(method).key == method.key == Method.of(stegmeter.embedder("crf", passes=5)).key
    assert not Path("workspace").exists()


class Wrapper(stegmeter.Embedder):
    name = "wrapper"
    domain = stegmeter.Jpeg
    base: Any = "uerd"
    files: tuple[Path, ...] = ()

    def embed(self, image, analysis, bits, rng):
        return image.values


def test_a_plugin_as_a_parameter_is_recorded_flat_and_keyed_whole():
    file = write(Path("a.txt"), "")
    five, six = (Method.of(Wrapper(base=stegmeter.embedder("crf", passes=passes))) for passes in (5, 6))
    assert five.record.label == "wrapper(base=crf, base.passes=5)"
    assert five.record.parameters["base.weights"] == "all"
    assert five.key != six.key
    assert five.record.code == six.record.code
    assert Method.of(Wrapper(base=stegmeter.embedder("uerd"))).record.label == "wrapper"
    assert Method.of(Wrapper(base=Wrapper(files=[file]))).paths() == [file]


def test_a_plugin_files_sources_come_with_their_relative_paths(restart):
    helper = write(Path("project/lib/k.py"), "K = 1  # Kept.")
    plugin = project("K", "from lib.k import K")
    sources = Method.named("embedder", "p", {}, (plugin,)).sources()
    assert list(sources.items()) == [("p.py", plugin.read_bytes()), ("lib/k.py", helper.read_bytes())]
    assert Method.named("embedder", "uerd", {}, (plugin,)).sources() == {}


def test_the_frameworks_digest_follows_what_computes():
    behind = modules_behind("stegmeter.core.sender")
    assert {"stegmeter.core.simulator", "stegmeter.core.dct", "stegmeter.core.arrays"} <= behind
    assert not {"stegmeter.core.keystream", "stegmeter.core.blame", "stegmeter.results.statistics"} & behind


def test_code_that_differs_has_another_digest():
    sources = [b"x = 1", b"x = 1.0", b"x = '1'", b"x = True", b"f(a)(b)", b"f(a, b)", b"x[a:]", b"x[:a]"]
    sources += [b"if a:\n b\nc", b"if a:\n b\n c", b"x = {**a, b: c}", b"x = {b: a, **c}", b"x = None"]
    assert len({parse(source).digest for source in sources}) == len(sources)


@pytest.mark.slow
def test_another_blas_kernel_is_no_edit(tmp_path):
    costs = "1 + abs(image.values.astype(np.float32) @ MIX[:8, :8])"
    mix = "MIX = np.linalg.inv(np.random.default_rng(0).random((200, 200)).astype(np.float32))"
    plugin = plugin_file(tmp_path / "p.py", "p", costs, mix)
    code = f"""
from pathlib import Path
from stegmeter.extensions.behaviour import arithmetic
from stegmeter.extensions.methods import Method
from stegmeter.workers import Workers
print(Method.named("embedder", "p", {{}}, (Path({str(plugin)!r}),)).verified(Path(), Workers(1)).key, arithmetic())
"""
    environments = [os.environ, os.environ | {"OPENBLAS_CORETYPE": "Nehalem"}]
    here, there = (subprocess.check_output([sys.executable, "-c", code], env=each).split() for each in environments)
    if here[1] == there[1]:
        pytest.skip("this BLAS has no other kernel")
    assert here[0] == there[0]


@pytest.mark.slow
def test_edits_recompute_exactly_what_depends_on_them(cli, tmp_path, workspace, jpeg_covers):
    helper = write(tmp_path / "p/helpers/shape.py", "POWER = 1")
    first = plugin_file(
        tmp_path / "p/a.py", "a", "(1.0 + abs(image.values)) ** -POWER", "from helpers.shape import POWER"
    )
    second = plugin_file(tmp_path / "p/b.py", "b")

    def run():
        command("run", "-p", first, "-p", second, "-m", "embedder=a,b", *QUICK[1:], f"covers.path={jpeg_covers}")
        rates = {cell["embedder"]: cell["metrics"]["change_rate"] for cell in cells(cli)}
        return rates, cache_files(workspace, "stegos"), cache_files(workspace, "cover_features")

    rates, stegos, covers = run()
    write(helper, "POWER = 3.0")
    edited, more_stegos, same_covers = run()
    assert edited["a"] != rates["a"]
    assert (edited["b"], same_covers, len(more_stegos)) == (rates["b"], covers, 1.5 * len(stegos))
    write(helper, "POWER = 1")
    assert run() == (rates, more_stegos, covers)


@pytest.mark.slow
def test_a_module_edited_in_a_live_interpreter_is_never_run_stale(tmp_path, jpeg_covers, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    plugin_file(tmp_path / "live.py", "live")
    live = importlib.import_module("live")
    before = evaluate(jpeg_covers, embedder=live.Plugin(), workers=2).metrics["change_rate"]
    plugin_file(tmp_path / "live.py", "live", "np.ones(image.values.shape)")
    with pytest.raises(PluginError, match="reload it"):
        evaluate(jpeg_covers, embedder=live.Plugin(), workers=2)
    rates = [
        evaluate(jpeg_covers, embedder=importlib.reload(live).Plugin(), workers=n).metrics["change_rate"]
        for n in (2, 1)
    ]
    assert rates[0] == rates[1] != before


def test_a_file_parameter_counts_by_content(tmp_path):
    plugin = plugin_file(tmp_path / "p.py", "p", top="from pathlib import Path", attributes="weights: Path = Path('w')")

    def key(name, content):
        return Method.named("embedder", "p", {"weights": write(tmp_path / name, content)}, (plugin,)).key

    assert key("a", "one") == key("b", "one") != key("a", "other")
    with pytest.raises(stegmeter.SettingError, match="does not exist"):
        Method.named("embedder", "p", {"weights": "missing"}, (plugin,))


def test_a_file_edited_during_a_run_files_nothing(tmp_path, jpeg_covers):
    class Editing(stegmeter.CostEmbedder):
        name = "editing"
        domain = stegmeter.Jpeg
        weights: str = str(write(tmp_path / "weights", "1"))

        def costs(self, image):
            write(tmp_path / "weights", "22")
            return np.ones(image.values.shape)

    with pytest.raises(PluginError, match="changed during the run"):
        evaluate(jpeg_covers, embedder=Editing(), workspace=tmp_path)
    assert not cache_files(tmp_path, "stegos")


@pytest.mark.slow
def test_workers_that_find_an_edited_source_refuse_it(cli, tmp_path, workspace, jpeg_covers):
    # Constructing the plugin edits it, after the main process has loaded it and before its workers do.
    edit = "def __init__(self): open(__file__, 'a').write('\\nEDITED = 1')"
    plugin = plugin_file(tmp_path / "p.py", "p", attributes=edit)
    said = command("run", "-p", plugin, "embedder=p", "workers=2", f"covers.path={jpeg_covers}", status=1)
    assert "changed during the run" in said.stderr
    assert not cache_files(workspace, "stegos")
