"""Spec files, as users type them."""

import pytest

from stegmeter.errors import SettingError
from stegmeter.report.cells import label_cells
from stegmeter.report.chapters import PAPER, chapters
from stegmeter.report.document import Report
from stegmeter.report.latex import latex
from stegmeter.report.spec import read_spec
from support import write
from synthetic import crf, made, sweep

SPEC = """
    names:
      crf(passes=5): NO
      crf: Ours
      gfr: Gabor
    embedder: [crf(passes=5), crf, juniward]
    detector: [gfr, dctr]
    payload: [0.40, 0.2]
    intervals: off
    worst_case: no
    caption: 50 % of P_E & more
    label: tab:main
    width: page
"""


@pytest.fixture(scope="module")
def cells():
    others = [result for result in sweep() if result.embedder.name != "crf"]
    return label_cells([*others, made(crf(), 0.3, detector="gfr"), made(crf(passes=5), 0.35, detector="gfr")])


def report(path, cells):
    spec = read_spec(path)
    spec.require_axis(cells)
    return Report(spec.choose(cells), spec=spec)


def test_a_spec_sets_names_order_cells_intervals_caption_label_and_width(cells, tmp_path):
    laid_out = report(write(tmp_path / "table.yaml", SPEC), cells)
    [[table]] = [chapter.tables for chapter in chapters(laid_out, PAPER)]
    expected = [("Gabor", "NO"), ("Gabor", "Ours (passes=3)"), ("Gabor", "J-UNIWARD"), ("DCTR", "J-UNIWARD")]
    assert [row.labels for row in table.rows] == expected
    assert [column.heading for column in table.columns] == ["0.4", "0.2"]
    assert not any(value.details for row in table.rows for value in row.values)
    start = "\\begin{table*}[tp]\n\\caption{50~\\% of $P_\\mathrm{E}$ \\& more}\n\\label{tab:main}\n"
    assert start in latex(laid_out)


def test_detectors_can_be_the_columns(cells, tmp_path):
    laid_out = report(write(tmp_path / "table.yaml", "columns: detector\nembedder: uerd\npayload: 0.4"), cells)
    [[table]] = [chapter.tables for chapter in chapters(laid_out, PAPER)]
    assert [column.heading for column in table.columns] == ["DCTR", "GFR", "worst case"]
    [row] = table.rows
    assert [value.text for value in row.values] == [f"{100 * laid_out.cells[at].result.p_e:.2f}" for at in (0, 1, 1)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_spec_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "table.yaml").write_text("caption: Böhme\r\nlabel: a\r\n", encoding=encoding, newline="")
    assert read_spec(tmp_path / "table.yaml").caption == "Böhme"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("embedders: [crf]", r"unknown key 'embedders' \(did you mean embedder\?\)"),
        ("embedder: [J-UNIWARD]", "unknown embedder 'J-UNIWARD'.*juniward"),
        ("embedder: []", "embedder cannot be"),
        ("embedder: {a: b}", "embedder cannot be"),
        ("names: {juniwrad: J}", r"'juniwrad' \(did you mean juniward\?\)"),
        ("names: [a]", "names cannot be"),
        ("names: {uerd: J-UNIWARD}", "would both be named 'J-UNIWARD'"),
        ("intervals: maybe", "intervals cannot be 'maybe'"),
        ("width: 3in", "column, page, or 120 to 1000 points"),
        ("label: a}b", "a label takes"),
        ("secure_payload: 40", "a fraction between 0 and 0.5"),
        ("x: embedder.pases", r"did you mean embedder\.passes"),
        ("tables: matrix", "none of the spec's tables: matrix"),
        ("baseline: uerd\nown_base: true", "choose one"),
        ("caption:", "caption has no value"),
        ("label: a\nlabel: b", "label is given again on line 2"),
        ("label: a\ncaption: Errors: all", "line 2: not valid YAML"),
        ("- caption", "made of lines such as"),
        ("caption: B\xf6hme", "save it as UTF-8"),
    ],
)
def test_a_mistake_in_a_spec_is_named(cells, tmp_path, content, cause):
    (tmp_path / "table.yaml").write_text(content, encoding="latin-1")
    with pytest.raises(SettingError, match=cause):
        latex(report(tmp_path / "table.yaml", cells))
