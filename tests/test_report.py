"""What a report finds in results, and what it says of them."""

import json
import re
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stegmeter.core.coding import Coding
from stegmeter.errors import SettingError
from stegmeter.report import digits, records, text
from stegmeter.report.cells import filter_cells, label_cells
from stegmeter.report.chapters import PAPER, TERMINAL, chapters
from stegmeter.report.comparison import holm
from stegmeter.report.names import PAPER_NAMES
from stegmeter.report.published import PAPERS
from stegmeter.results.colours import embedder_colours
from stegmeter.results.result import SplitSizes
from stegmeter.results.statistics import paired_test
from synthetic import EMBEDDERS, at_quality, covers_record, crf, made, method, report_of, sweep

STC = Coding(kind="stc", height=10)


def rows(results, **options):
    return json.loads(records.as_json(report_of(results, **options)))


def tables(results, voice=TERMINAL, **options):
    [chapter] = chapters(report_of(results, **options), voice)
    return chapter.tables


def labels(table):
    return [row.labels for row in table.rows]


def figures(table):
    return [[value.text for value in row.values] for row in table.rows]


def percent(result):
    return f"{100 * result.p_e:.2f}"


def wrapper(**changed):
    inner = {f"base.{key}": value for key, value in crf().parameters.items()}
    return method("balanced", {"base": "crf", "strength": 1} | inner, **changed)


def test_no_embedder_is_marked_in_the_control():
    found = rows([made("a", 0.5, payload=0), made("b", 0.3, payload=0)], baseline="a")
    assert not any(row["best"] or row.get("significant") for row in found)


def test_the_best_is_marked_with_those_that_cannot_be_told_from_it():
    results = [made("a", 0.4703), made("b", 0.4701), made("c", 0.35)]
    assert [row["best"] for row in rows(results)] == [True, True, False]
    assert text.markdown(report_of(results)).count("**") == 4


@given(st.lists(st.floats(0, 1), max_size=8), st.sampled_from([0.01, 0.05, 0.5]))
def test_holm_rejects_what_its_definition_does(p_values, level):
    rejected = []
    for step, p_value in enumerate(sorted(p_values)):
        if p_value * (len(p_values) - step) >= level:
            break
        rejected.append(p_value)
    assert [adjusted < level for adjusted in holm(p_values, len(p_values))] == [p in rejected for p in p_values]


def test_equal_embedders_are_seldom_told_apart_anywhere_in_a_table():
    few = {"count": 300}
    wrong = {"uncorrected": 0, "best": 0, "difference": 0}
    for draw in range(40):
        results = [made(name, 0.3, payload, covers=few, draw=draw) for payload in (0.1, 0.2, 0.3) for name in "abcd"]
        found = rows(results, baseline="a")
        pairs = [(a, b) for a, b in combinations(results, 2) if a.payload == b.payload]
        wrong["uncorrected"] += any(paired_test(a.trials, b.trials).p_value < 0.05 for a, b in pairs)
        wrong["best"] += not all(row["best"] for row in found)
        wrong["difference"] += any(row.get("significant") for row in found)
    assert wrong["uncorrected"] >= 8
    assert max(wrong["best"], wrong["difference"]) <= 2


@pytest.mark.parametrize("covers", [{"demo": True}, {"count": 24}])
def test_demo_covers_and_small_samples_claim_nothing(covers):
    results = [made("a", 0.45, covers=covers), made("b", 0.1, covers=covers)]
    assert not any(row["best"] or row.get("significant") for row in rows(results, baseline="a"))
    assert ("Demo" if "demo" in covers else "too wide, to conclude") in text.terminal(report_of(results))


def test_a_baseline_is_an_embedder_or_a_detector():
    results = [made("a", 0.4), made("b", 0.3), made("b", 0.2, detector="gfr")]
    for baseline, index in ("a", 1), ("dctr", 2):
        [row] = [row for row in rows(results, baseline=baseline) if "difference" in row]
        assert row["difference"] == pytest.approx(results[index].p_e - results[index - 1].p_e)
        assert row["difference_low"] < -0.1 < row["difference_high"] < 0
        assert row["significant"]


def test_each_variant_is_compared_with_its_own_base():
    embedders = [crf(), crf(passes=5), wrapper(), wrapper(base__passes=5), wrapper(base__passes=7), method("uerd")]
    results = [made(embedder, 0.1 + index / 20) for index, embedder in enumerate(embedders)]
    results += [made(crf(), 0.08, scheme=STC), made(method("cmd", {"base": "hill"}, base="uerd"), 0.4)]
    found = {row["embedder_label"]: row for row in rows(results, own_base=True) if "baseline" in row}
    assert {label: row["baseline"] for label, row in found.items()} == {
        "crf(passes=5)": "crf(passes=3)",
        "crf(passes=3) with stc(h=10)": "crf(passes=3)",
        "balanced(base=crf, base.passes=3)": "crf(passes=3)",
        "balanced(base=crf, base.passes=5)": "crf(passes=5)",
        "cmd(base=uerd)": "uerd",
    }
    assert found["cmd(base=uerd)"]["difference"] == pytest.approx(results[-1].p_e - results[5].p_e)
    with pytest.raises(SettingError, match="no variant has its own base"):
        rows(results[:1], own_base=True)


@pytest.mark.parametrize(
    "other",
    [
        {"seed": 1},
        {"covers": {"digest": "other", "files": "other"}},
        {"covers": {"digest": "other"}},
        {"covers": at_quality(95)},
        {"detector": "gfr"},
        {"unit": "bpp"},
        {"unit": "bits"},
        {"spread": "equal"},
        {"sizes": SplitSizes(training=1400, validation=100, test=500)},
    ],
    ids=str,
)
def test_unlike_cells_are_kept_apart_and_not_compared(other):
    results = [made("a", 0.45), made("b", 0.1, **other), made("a", 0.3, **other)]
    assert not any(row["best"] or "difference" in row for row in rows(results[:2], baseline="a"))
    places = {
        (chapter.title, row.labels, column): value.text
        for chapter in chapters(report_of(results, {"worst_case": False}), TERMINAL)
        for row in chapter.tables[0].rows
        for column, value in zip(chapter.tables[0].columns, row.values, strict=True)
    }
    assert sorted(filter(None, places.values())) == sorted(map(percent, results))


def test_parameters_coding_and_versions_label_their_rows():
    new = method("a", code="2")
    results = [made("a", 0.4, 0.1), made("a", 0.3), made(new, 0.2), made(method("a", code="2", x=1), 0.1)]
    results.append(made(new, 0.15, scheme=STC))
    expected = "a [older version]", None, "a", "a(x=1)", "a with stc(h=10)"
    found = {cell.embedder: cell.result for cell in label_cells(results)}
    assert found == {label: result for label, result in zip(expected, results, strict=True) if label}


def test_a_name_is_never_read_as_structure():
    name = "Marked with stc(h=7) [older version]"
    results = [made(name, 0.45), made("b", 0.2)]
    assert [(row["best"], row["older_version"]) for row in rows(results)] == [(True, False), (False, False)]
    assert f"real message: {name}, b." in text.terminal(report_of(results))


def test_a_wrapper_on_another_base_is_no_newer_version():
    results = [made(method("cmd", code=base, base=base), 0.3) for base in ("hill", "wow")]
    assert not any(cell.older for cell in label_cells(results))


def test_a_swept_parameter_is_shown_at_its_default_and_still_answers_to_the_plain_name():
    results = [made(embedder, 0.3) for embedder in (crf(passes=1), crf(), crf(smoothing=False))]
    cells = label_cells([*results, made(crf(), 0.3, seed=1)])
    default = "crf(smoothing=True, passes=3)"
    assert [cell.embedder for cell in cells] == ["crf(passes=1)", "crf(smoothing=False)", default, "crf"]
    assert len(filter_cells(cells, {"embedder": ["crf"]})) == 4
    assert [cell.embedder for cell in filter_cells(cells, {"embedder": ["crf()"]})] == [default, "crf"]
    assert ["difference" in row for row in rows(results, baseline="crf")] == [True, True, False]


def test_rows_keep_the_order_asked_for_and_columns_ascend():
    results = sweep(["gfr", "dctr"], [0.4, 0.2], covers=at_quality(100)) + sweep(["gfr", "dctr"], [0.2])
    [table] = tables(results, PAPER)
    embedders = "UERD", "J-UNIWARD", "J-MiPOD", "CRF"
    assert labels(table) == [(block, name) for block in ("GFR", "DCTR", "worst case") for name in embedders]
    assert table.columns == [(f"quality {q}, bpnzac", p) for q, p in ((75, "0.2"), (100, "0.2"), (100, "0.4"))]
    assert figures(table)[0] == [percent(results[index]) for index in (16, 1, 0)]


def test_papers_names_are_for_readers_and_typed_names_for_the_terminal():
    results = [
        made(wrapper(strength=2, base__passes=5), 0.3, detector="dctr+gfr"),
        made(method("my_cost", base="e"), 0.3, detector="sca_gfr", scheme=STC),
        made("si_uniward", 0.3, detector="sca_gfr", classifier=method("ridge")),
        made("nsf5", 0.3, detector="srnet", classifier=None),
    ]
    assert labels(tables(results, PAPER, spec={"worst_case": False})[0]) == [
        ("DCTR + GFR", "Balanced (strength=2) on CRF (passes=5)"),
        ("SCA-GFR with FLD ensemble", "my_cost (base=e) with STC (h=10)"),
        ("SCA-GFR with ridge", "SI-UNIWARD"),
        ("SRNet", "nsF5"),
    ]
    lines = text.terminal(report_of(results)).splitlines()
    assert lines[0].startswith("boss (2,000 covers")
    assert len([line for line in lines if line.startswith(("dctr+gfr + fld_ensemble ", "srnet "))]) == 2


@pytest.mark.slow
def test_every_built_in_plugin_has_its_papers_name(cli):
    listed = json.loads(cli("plugins", "--format", "json").stdout)
    assert {plugin["name"] for plugin in listed} - {"premade"} <= PAPER_NAMES.keys()


def test_the_worst_case_is_the_lowest_error_and_only_a_bound_where_a_detector_is_missing():
    results = [made("a", 0.4), made("a", 0.2, detector="gfr"), made("b", 0.1), made("b", 0.3, detector="gfr")]
    results += [made("c", 0.35), made("a", 0.01, tested=("b", 0.4))]
    worst = [row for row in tables(results)[0].rows if row.labels[0] == "worst case"]
    assert [(row.values[0].text, row.values[0].at_most) for row in worst] == [
        (percent(results[1]), False),
        (percent(results[2]), False),
        (percent(results[4]), True),
    ]


def test_the_matrix_has_matched_cells_on_its_diagonal_and_the_others_are_never_ranked():
    results = {(a, b): made(a, 0.49, tested=(b, 0.4)) for a in EMBEDDERS for b in reversed(EMBEDDERS)}
    results |= {(name, name): made(name, 0.3 / weakness) for name, weakness in EMBEDDERS.items()}
    errors, matrix, differences, _ = tables(list(results.values()), baseline="uerd", secure_at=0.3)
    assert [column.heading for column in matrix.columns] == list(EMBEDDERS)
    assert figures(matrix) == [[percent(results[a, b]) for b in EMBEDDERS] for a in EMBEDDERS]
    assert all(re.fullmatch(r"\([\d.]+-[\d.]+\)", *value.details) for row in matrix.rows for value in row.values)
    assert figures(errors) == [[percent(results[name, name])] for name in EMBEDDERS]
    assert len(differences.rows) == 3
    best = [(row["embedder"], row["test_embedder"]) for row in rows(list(results.values())) if row["best"]]
    assert best == [("crf", "crf")]


def test_a_matrix_spans_payloads_only_where_they_differ():
    following = [made("a", 0.3, payload, tested=("b", payload)) for payload in (0.2, 0.4)]
    assert [figures(table) for table in tables(following)] == [[[percent(result)]] for result in following]
    crossing = [made("a", 0.3, 0.2), made("a", 0.2, 0.2, tested=("a", 0.4)), made("a", 0.4, 0.4, tested=("a", 0.2))]
    _, matrix = tables(crossing)
    assert matrix.columns == [("tested on a", "0.2"), ("tested on a", "0.4")]
    assert figures(matrix) == [[percent(crossing[0]), percent(crossing[1])], [percent(crossing[2]), ""]]


def test_a_network_on_one_split_shares_the_table_and_its_tests():
    results = [made("a", 0.4), made("a", 0.2, detector="srnet", classifier=None, splits=1, planned_splits=2)]
    [chapter] = chapters(report_of(results), TERMINAL)
    assert any("first split only" in note and note.endswith(": srnet.") for note in chapter.notes)
    assert any("luck of training" in note and note.endswith(": srnet.") for note in chapter.notes)
    network = rows(results, baseline="dctr")[1]
    assert (network["classifier"], network["splits"], network["significant"]) == (None, 1, True)
    assert len(filter_cells(label_cells(results), {"classifier": ["none"]})) == 1


def test_a_title_counts_the_splits_that_were_run():
    network = made("a", 0.2, detector="srnet", classifier=None, splits=1, planned_splits=2)
    [alone], [shared] = (report_of(results).sections for results in ([network], [network, made("a", 0.4)]))
    assert alone.title.endswith("; 1 split, seed 0")
    assert shared.title.endswith("; 2 splits, seed 0")


def test_a_report_explains_its_terms_and_its_caveats():
    colour = {"colour": True, "copies": 3, "qualities": {str(quality): 100 for quality in range(70, 90)}}
    protocol = {
        "sizes": SplitSizes(training=14000, validation=1000, test=5000),
        "extra_covers": covers_record(label="bows2", files="b", left_out={"x.pgm": "damaged"}),
    }
    metrics = {"unseen_stegos": 7, "unchanged_stegos": 2}
    report = report_of([made("a", 0.3, covers=colour, spread="equal", metrics=metrics, **protocol)], secure_at=0.4)
    [chapter] = chapters(report, TERMINAL)
    assert chapter.tables[0].columns == [("mixed qualities, equal spread, bpnzac", "0.4")]
    assert "also on bows2" in chapter.title
    assert "14,000 training, 1,000 validation and 5,000 test" in chapter.title
    for expected in [
        "Higher is more secure",
        "bits per non-zero AC coefficient of all three planes (bpnzac)",
        "The secure payload is",
        "blind to them: 7 of a at 0.4 under dctr",
        "equal their cover: 2 of a at 0.4",
        "1 left out of bows2",
        "100 at 70, 100 at 71",
        "one trial with it: 3",
    ]:
        assert expected in text.terminal(report)


def test_secure_payloads_and_published_figures():
    results = [made("crf", 0.4, 0.2), made("crf", 0.2, 0.4)]
    paper = PAPERS["crf_table1"]
    row = rows(results, secure_at=0.3, paper=paper)[1]
    assert row["secure_payload_low"] < 0.3 < row["secure_payload_high"] < row["secure_payload"] + 0.02
    assert row["paper_p_e"] == 0.1813
    assert "These covers differ (2,000, 64 x 64)" in text.terminal(report_of(results, paper=paper))
    for unlike in {"tested": ("uerd", 0.4)}, {"unit": "bpp"}, {"covers": {"colour": True}}:
        assert not paper.figure(made("crf", 0.2, **unlike))


def test_the_ssis_papers_rates_stand_beside_ours():
    detector, covers = method("markov", {"order": 2}, order=1), {"qualities": {"lossless": 2000}}
    result = made("ssis_additive", 0.1, 0.91, detector, covers, {"P_D": 0.95}, unit="bpp")
    _, rates = tables([result], paper=PAPERS["ssis_table1"])
    assert rates.columns[0] == ("lossless, bpp", "true positives")
    assert (rates.rows[0].values[0].text, rates.rows[0].values[0].details) == ("95.00", ("paper 97.04",))


def test_a_secure_payload_out_of_range_says_on_which_side():
    results = [made("a", 0.4, 0.2), made("a", 0.2, 0.4)]
    first, last = (result.p_e for result in results)
    for p_e, pattern in [
        (0.05, r"above 0\.4"),
        (0.49, r"below 0\.2"),
        (last - 0.001, r"above 0\.4 \(at least 0\.3\d\d\)"),
        (first + 0.001, r"below 0\.2 \(at most 0\.2\d\d\)"),
        (0.3, r"0\.\d{3} \(0\.2\d\d to 0\.3\d\d\)"),
    ]:
        [value] = tables(results, secure_at=p_e)[1].rows[0].values
        assert re.fullmatch(pattern, " ".join([value.text, *value.details]))


@given(st.floats(1e-7, 1))
def test_no_figure_that_is_not_zero_reads_as_zero(number):
    assert float(digits.significant_digits(number)) == pytest.approx(number, rel=0.0051)
    assert float(digits.points(number, 1)) > 0 > float(digits.points(-number, 1))


def test_timings_keep_their_digits():
    _, embedders, detectors = tables([made("a", 0.3)], timings=True)
    assert (figures(embedders), figures(detectors)) == ([["0.0000214", "0.00400"]], [["0.250"]])


def test_a_plugins_metric_hides_no_column():
    [record] = records.records(report_of([made("a", 0.3, metrics={"seed": 7.0})]))
    assert (records.flat(record)["seed"], records.flat(record)["metrics.seed"]) == (0, 7.0)


def test_built_in_embedders_keep_their_colours_and_all_differ():
    alone = {name: embedder_colours([name])[name] for name in EMBEDDERS}
    crowd = embedder_colours([*map(str, range(40)), "hill", "suniward", *EMBEDDERS])
    assert alone.items() <= crowd.items()
    assert len(set(crowd.values())) == len(crowd)
    assert all(re.fullmatch("#[0-9a-f]{6}", colour) for colour in crowd.values())
