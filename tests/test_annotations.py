"""Python evaluates annotations late, so a plugin may use names in them that only a type checker sees."""

import subprocess
import sys

import pytest

from support import QUICK, cells, write

PLUGINS = """
from typing import TYPE_CHECKING, ClassVar

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import stegmeter

if TYPE_CHECKING:
    from numpy import ndarray

class Typed(stegmeter.CostEmbedder):
    '''Flat costs.'''

    name = "typed"
    domain = stegmeter.Jpeg
    offset: float = 1.0
    table: ClassVar[ndarray]
    _memo: ndarray

    def costs(self, image: stegmeter.Jpeg) -> ndarray:
        return image.table + 0.0 * image.values + self.offset

class TypedLda(LinearDiscriminantAnalysis):
    name = "typed_lda"

    def fit(self, X: ndarray, y: ndarray) -> TypedLda:
        return super().fit(X, y)

@stegmeter.hookimpl
def stegmeter_embedders():
    return [Typed]

@stegmeter.hookimpl
def stegmeter_classifiers():
    return [TypedLda]
"""
SCRIPT = """
options = {{"detector": "dctr", "covers": {covers!r}, "splits": 1, "workers": 2}}
print(stegmeter.evaluate(embedder=Typed(), classifier=TypedLda(), **options).key)
"""


def test_a_plugin_file_may_name_types_that_it_does_not_import(run, cli, tmp_path):
    write(tmp_path / "typed.py", PLUGINS)
    run("-p", "typed.py", "embedder=typed", "classifier=typed_lda")
    assert [(cell["embedder"], cell["classifier"]) for cell in cells(cli)] == [("typed", "typed_lda")]


def test_the_type_of_a_parameter_must_be_imported(cli, tmp_path, jpeg_covers):
    write(tmp_path / "typed.py", PLUGINS.replace("offset: float = 1.0", "offset: ndarray | None = None"))
    failed = cli("run", "-p", "typed.py", *QUICK[1:], "embedder=typed", f"covers.path={jpeg_covers}", status=1)
    assert "the parameters of Typed have a type that is not imported" in failed.stderr


@pytest.mark.slow
def test_a_scripts_annotated_classes_reach_workers_and_its_comments_change_no_key(tmp_path, jpeg_covers):
    def key(plugins):
        # cloudpickle, which takes a script's classes to the workers, evaluates their annotations.
        script = plugins.replace("if TYPE_CHECKING:", "if True:")
        write(tmp_path / "script.py", script + SCRIPT.format(covers=str(jpeg_covers)))
        done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert key(PLUGINS) == key("# A comment.\n" + PLUGINS.replace("Flat costs", "Nearly flat costs"))
