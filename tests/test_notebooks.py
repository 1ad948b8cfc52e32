"""A plugin that is defined in a notebook gets a new key when a later cell changes what it computes."""

import sys
from pathlib import Path
from types import ModuleType

import pytest

from staleness_support import rarely, verified, work
from stegmeter import PluginError
from stegmeter.extensions.methods import Method
from support import write


@pytest.fixture
def notebook(monkeypatch, restart):
    """Run cells that have no file, and return the verified plugin `Mine`."""
    main = ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", main)

    def cell(code=""):
        exec(compile(code, "<cell>", "exec"), vars(main))
        return verified(Method.of(main.Mine()))

    return cell


def mine(power, top=""):
    return f"""
import functools, numpy as np, stegmeter
{top}
class Mine(stegmeter.CostEmbedder):
    name, domain = "mine", stegmeter.Jpeg
    def costs(self, image):
        return {rarely(power)}
"""


@pytest.mark.parametrize(
    ("power", "top", "edit"),
    [
        ("k()", "def k(): return 1", "def k(): return 3"),
        ("K", "K = 1", "K = 3"),
        ("k(2)", "k = np.sign", "k = np.square"),
        ("K['a'][0]", "K = {'a': np.ones(2)}", "K['a'][0] = 3"),
        ("k()", "K = 1\nk = functools.cache(lambda: K)", "K = 3"),
        ("k()", "K = 1\nk = stegmeter.kernel(lambda: K)", "K = 3"),
        ("k.power", "class K: power = 1\nk = K()", "k.power = 3"),
        ("getattr(self, 'k', 1)", "", "Mine.k = 3"),
        ("k()", "k = functools.partial(int, 1)", "k = functools.partial(int, 3)"),
    ],
)
def test_a_later_cell_changes_the_key_and_the_number(notebook, power, top, edit):
    first = notebook(mine(power, top))
    before = work(first)
    assert notebook("unrelated = 1").key == notebook("# Again.\n" + mine(power, top)).key == first.key
    work(notebook())
    second = notebook(edit)
    assert second.key != first.key
    assert work(second) != before


def test_a_notebooks_counter_is_no_edit(notebook):
    first = notebook(mine("calls.append(1) or 1", "calls = []"))
    work(first)
    assert notebook().key == first.key


def test_a_notebook_that_keeps_an_edited_file_is_refused(notebook):
    write(Path("k.txt"), "1")
    top = "kept = {}\ndef k():\n if not kept: kept['k'] = float(np.loadtxt('k.txt'))\n return kept['k']"
    work(notebook(mine("k()", top)))
    write(Path("k.txt"), "3")
    with pytest.raises(PluginError, match="has not read it again"):
        work(notebook())
