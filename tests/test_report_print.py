"""Figures and LaTeX tables, as they reach a paper."""

import re
import shutil
import subprocess
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pytest

from stegmeter.core.coding import Coding
from stegmeter.report import canvas
from stegmeter.report.figures import as_files, drawings, illustrate
from stegmeter.report.latex import latex
from stegmeter.report.published import PAPERS
from stegmeter.report.typesetting import tex
from synthetic import DETECTORS, EMBEDDERS, NASTY, at_quality, change_map, crf, made, method, report_of, sweep

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
LONG = method("premade", path="/home/someone/experiments/" + "W" * 90)


def drawn(results, kind, read=change_map, **spec):
    [section] = report_of(results, spec).sections
    with canvas.style():
        return [drawing.figure for drawing in drawings(section, read) if drawing.title.startswith(kind)]


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def compiled(body):
    start = r"\documentclass[journal]{IEEEtran}\usepackage{booktabs,graphicx}\begin{document}Text."
    Path("paper.tex").write_text(start + body + r"\end{document}", encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "-no-shell-escape", "paper"], capture_output=True)
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log
    return log


def test_panels_share_their_range_and_draw_matched_cells_only():
    results = [*sweep(), made("uerd", 0.49, tested=("crf", 0.4))]
    first, second = (figure.axes[0] for figure in drawn(results, "P_E"))
    assert (first.get_xlim(), first.get_ylim()) == (second.get_xlim(), second.get_ylim())
    assert first.get_ylim()[1] < 49
    assert legend(second.figure) == ["UERD", "J-UNIWARD", "J-MiPOD", "CRF"]
    assert second.lines[0].get_xydata() == pytest.approx(np.array([[r.payload, 100 * r.p_e] for r in results[2:4]]))
    assert [line.get_color() for line in first.lines] == [line.get_color() for line in second.lines]


def test_roc_curves_have_the_chance_line():
    [figure] = drawn([made("uerd", 0.2)], "ROC")
    assert legend(figure) == ["UERD", "chance"]
    assert figure.axes[0].lines[-1].get_xydata().tolist() == [[0, 0], [1, 1]]
    assert illustrate(made("uerd", 0.2, tested=("crf", 0.2)))["roc.png"].startswith(b"\x89PNG")


def test_an_ablation_has_its_parameter_on_the_axis_and_other_embedders_as_levels():
    results = [made(crf(passes=8), 0.3), made(crf(), 0.25), made(crf(passes=1), 0.2), made("uerd", 0.1)]
    [figure] = drawn(results, "P_E", x="embedder.passes")
    curve, level = figure.axes[0].lines
    assert legend(figure) == ["CRF", "UERD"]
    assert curve.get_xdata().tolist() == [1, 3, 8]
    assert curve.get_ydata() == pytest.approx([100 * result.p_e for result in results[2::-1]])
    assert level.get_ydata()[0] == pytest.approx(100 * results[3].p_e)

    [figure] = drawn([*results, made(crf(smoothing=False), 0.1)], "P_E", x="embedder.passes")
    assert legend(figure) == ["CRF", "CRF (smoothing=False)", "UERD"]
    assert figure.axes[0].lines[0].get_xdata().tolist() == [1, 3, 8]

    [figure] = drawn([made(crf(), 0.25), made(crf(weights="none"), 0.2)], "P_E", x="embedder.weights")
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ["all", "none"]


def test_change_maps_have_titles_and_scales_and_outlive_a_lost_file():
    def read(result):
        if result.embedder.name == "crf" or result.detector.name == "dctr":
            raise FileNotFoundError
        return change_map(result)

    results = [*sweep(), made("nsf5", 0.1, detector="gfr", scheme=Coding(kind="direct"))]
    [figure] = drawn(results, "Change", read)
    assert [axes.get_title() for axes in figure.axes[:-2]] == ["cover", "UERD", "J-UNIWARD", "J-MiPOD", "nsF5"]
    assert figure.get_suptitle().endswith("at 0.4 bpnzac (4 of 5 embedders)")
    probability, relative = figure.axes[-2:]
    assert (probability.get_xlabel(), relative.get_xlabel()[:6]) == ("probability of a change", "change")
    assert probability.get_xticks() == pytest.approx(
        [np.sqrt(1.5 * float(label.get_text())) for label in probability.get_xticklabels()]
    )
    assert not drawn([made("crf", 0.3)], "Change", read)


@pytest.mark.parametrize(
    ("results", "spec"),
    [
        ([made(f"embedder {n}", 0.3, payload) for n in range(32) for payload in (0.01, 0.02, 0.4)], {}),
        ([made(name, 0.3, bits, NASTY, unit="bits") for name in (LONG, "_a") for bits in (1e5, 1.05e5, 9e5)], {}),
        ([made(crf(passes=10**power), 0.3) for power in range(-6, 7)], {"x": "embedder.passes"}),
        ([made(crf(weights=f"a long choice {n}"), 0.3) for n in range(6)], {"x": "embedder.weights", "width": 160}),
    ],
    ids=["32 curves", "long names", "wide range", "categories"],
)
def test_ticks_and_legends_touch_nothing(results, spec):
    [figure] = drawn(results, "P_E", **spec)
    with canvas.style():
        figure.draw_without_rendering()
        [axes], [key] = figure.axes, figure.legends
        low, high = axes.get_xlim()
        ticks = [
            label.get_window_extent() for label in axes.get_xticklabels() if low <= label.get_position()[0] <= high
        ]
        parts = [axes.get_tightbbox(), key.get_window_extent()]
    assert len(ticks) >= 2
    assert not any(left.overlaps(right) for left, right in pairwise(ticks))
    assert not any(first.overlaps(second) for first, second in combinations(parts, 2))
    assert all(figure.bbox.padded(0.5).contains(*corner) for part in parts for corner in part.corners())
    assert axes.bbox.height / figure.dpi * 72 > 50
    assert canvas.width_of(figure) == pytest.approx(spec.get("width", 252))


def test_latex_prints_text_as_it_was_typed():
    assert tex("Bo\N{COMBINING DIAERESIS}hme--\N{GREEK SMALL LETTER BETA} 你") == r"Böhme-{}-$\beta$ U+4F60"


@pytest.mark.slow
@needs_latex
def test_sixteen_cells_and_their_curves_fit_an_ieee_column():
    report = report_of(sweep())
    files = as_files(report, change_map, "pdf")
    assert len(files) == 5
    for name, data in files.items():
        Path(name).write_bytes(data)
    matrix = [made(a, 0.4, tested=(b, 0.4)) for a in EMBEDDERS for b in EMBEDDERS if a != b]
    across = report_of(sweep(DETECTORS, [0.4]), {"columns": "detector", "intervals": False})
    body = latex(report) + latex(across) + latex(report_of(matrix))
    body += "".join(rf"\begin{{figure}}\includegraphics{{{name}}}\end{{figure}}" for name in files)
    assert "table*" not in body
    assert not re.findall("Overfull.*|Float too large", compiled(body))


@pytest.mark.slow
@needs_latex
@pytest.mark.parametrize("spec", [{}, {"width": "column"}], ids=str)
def test_wide_and_tall_tables_and_odd_names_fit_and_lose_no_figure(spec):
    payloads = (0.1, 0.2, 0.3, 0.4, 0.5)
    results = [
        result for q in (75, 95) for result in sweep(DETECTORS, payloads, covers=at_quality(q) | {"label": NASTY})
    ]
    results += [
        made(name, 0.3, covers={"label": NASTY}) for name in (NASTY, LONG, "[a--b]", "\N{GREEK SMALL LETTER BETA}")
    ]
    report = report_of(results, spec, baseline="uerd", secure_at=0.3, timings=True, paper=PAPERS["crf_table1"])
    source = latex(report)
    assert all(f"{100 * result.p_e:.2f}" in source for result in results)
    assert not re.findall("Overfull.*|Float too large", compiled(source))
