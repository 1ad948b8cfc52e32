"""The built wheel beside the example package, outside the checkout; and the docs' commands and code."""

import inspect
import json
import os
import re
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

import stegmeter
from support import ROOT, make_covers

UV = str(Path(sys.executable).with_name("uv"))


def shell(script, folder, environment):
    path = os.pathsep.join([str(environment / "bin"), os.environ["PATH"]])
    variables = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST")} | {"PATH": path}
    done = subprocess.run(["bash", "-euc", script], cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_the_wheel_runs_the_example_packages_plugins_beside_its_own(tmp_path):
    environment = tmp_path / "environment"
    subprocess.run([UV, "venv", "-q", "--python", sys.executable, environment], check=True)
    subprocess.run([UV, "build", "-q", "--wheel", "-o", tmp_path, ROOT], check=True)
    example = shutil.copytree(ROOT / "examples/stegmeter-example", tmp_path / "example")
    install = [UV, "pip", "install", "-q", "--no-deps", "--python", environment, *tmp_path.glob("*.whl"), example]
    subprocess.run(install, check=True)
    # The dependencies are borrowed. Their folder's own .pth files, which lead to the checkout, are not read.
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    make_covers(tmp_path / "covers", 12)

    assert shell("python -c 'import stegmeter; print(stegmeter.__file__)'", tmp_path, environment).startswith(
        str(packages)
    )
    script = "stegmeter run experiment=example covers.path=covers workers=2 >&2; stegmeter report --format json"
    found = {(c["embedder"], c["detector"], c["classifier"]) for c in json.loads(shell(script, tmp_path, environment))}
    detectors = ("blockiness", "shrunk_lda"), ("dctr", "fld_ensemble")
    assert found == {(embedder, *detector) for embedder in ("magnitude", "uerd") for detector in detectors}
    assert "3 passed" in shell("python -m pytest example", tmp_path, environment)


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/extending.md", "docs/models.md"])
@pytest.mark.slow
def test_the_commands_and_code_in_the_docs_run(tmp_path, workspace, page):
    """A block that opens with a file's name is saved under it. `make`, `pip` and `ui` have their own tests."""
    make_covers(tmp_path / "BOSSbase", 8, ".pgm")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    ran = 0
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S):
        if named := re.match(r"# (\w+\.py)\n", code):
            (tmp_path / named[1]).write_text(code)
            continue
        if language == "python":
            (tmp_path / "snippet.py").write_text(code)
            code = "python snippet.py"
        lines = [
            line for line in code.splitlines() if not line.startswith(("make ", "pip ", "source ", "stegmeter ui"))
        ]
        ran += bool(shell("\n".join(lines), tmp_path, Path(sys.prefix)))
    assert ran >= 2


def test_the_tutorials_embedder_is_the_example_file():
    assert (ROOT / "examples/my_cost.py").read_text() in (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")


def test_every_public_name_is_documented():
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    assert [name for name in stegmeter.__all__ if not re.search(rf"`{name}\b", page)] == []
    public = [getattr(stegmeter, name) for name in stegmeter.__all__]
    assert all(item.__doc__ for item in public if inspect.isclass(item) or inspect.isfunction(item))
