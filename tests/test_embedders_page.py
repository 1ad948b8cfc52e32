"""The examples in docs/embedders.md."""

import re
import shlex

import pytest

from support import ROOT


@pytest.mark.slow
def test_the_examples_run(cli, tmp_path, monkeypatch, capfd):
    """A block that opens with a file's name is saved under it."""
    monkeypatch.syspath_prepend(tmp_path)
    page, printed = (ROOT / "docs/embedders.md").read_text(encoding="utf-8"), []
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page, re.S):
        if named := re.match(r"# (\w+\.py)\n", code):
            (tmp_path / named[1]).write_text(code)
        elif language == "sh":
            assert "ok     achieved payload" in cli(*shlex.split(code)[1:]).stdout
        else:
            exec(code, {})
            printed.append(capfd.readouterr().out.strip())
    assert printed[:2] == ["5", "b'meet at noon'"]
