"""The page, as headless Chromium shows it."""

import pytest

from reporting import (
    case,
    make_gbench_report,
    make_gbench_row,
    make_pair,
    make_paired_report,
    make_unmeasured,
    run_command,
    run_report,
    save,
)

RUN = run_report(
    case("stem", 9.0),
    case("head", 1100.0),
    case("stem", 30.0, "xnnpack"),
    case("stem", 200.0, "reference"),
    case("network", 1200.0, kind="network"),
    make_unmeasured("head", "skipped", "xnnpack"),
)
SPECIAL_NAMES = [
    "<script>",
    "a|b",
    "</script><script>alert(1)</script>",
    "<b>x</b>&amp;",
    "%{y}$title",
]


def get_section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def get_traces(page, title):
    return get_section(page, title).locator(".plot").evaluate("plot => plot.data")


def get_column(page, title, number):
    return get_section(page, title).locator(f"td:nth-child({number})").all_text_contents()


def make_dated_report(day, *rows, **changes):
    return run_report(*rows, date=f"2026-01-{day:02}T12:00:00+00:00", label=f"day {day}", **changes)


def test_a_run_shows_times_roofline_spread_and_what_was_not_measured(open_page):
    page = open_page(RUN)
    assert "1.11 ms" in page.locator(".card").first.inner_text()
    bars = {trace["name"]: trace["y"] for trace in get_traces(page, "Time per layer")}
    assert bars == {"native/f16": [9, 1100], "xnnpack/f16": [30], "reference/f16": [200]}
    assert get_section(page, "Time per layer").locator(".bars .point").count() == 3
    native, *others = get_traces(page, "Roofline")
    assert (native["x"][0], native["y"][0]) == (20, pytest.approx(2e6 / 9e3, rel=1e-4))
    assert [200, 200] in [trace["y"] for trace in others]
    assert get_traces(page, "Spread of the samples")[0]["upperfence"] == [0.002, 0.002]
    assert get_column(page, "Not measured", 3) == ["why it skipped"]
    get_section(page, "Time per layer").locator("select").select_option("log scale")
    assert get_section(page, "Time per layer").locator(".bars .point").count() == 4


def test_the_table_sorts_by_value_and_filters(open_page):
    page = open_page(run_report(*(case(f"layer{i}", 3.0 ** (5 * i % 12)) for i in range(12))))
    heading = page.get_by_role("button", name="time", exact=True)
    heading.click()
    rising = get_column(page, "Cases", 4)
    assert rising[:3] + rising[-1:] == ["1.00 µs", "3.00 µs", "9.00 µs", "177 ms"]
    heading.click()
    assert get_column(page, "Cases", 4) == rising[::-1]
    page.get_by_placeholder("Filter").fill("layer1")
    assert sorted(get_column(page, "Cases", 1)) == ["layer1", "layer10", "layer11"]


def test_a_paired_report_gets_a_forest_plot(open_page):
    page = open_page(
        make_paired_report(make_pair("a", 0), make_pair("b", 0.1, 0.01), make_pair("c", 0, None))
    )
    assert "Regression" in page.locator(".card").inner_text()
    slower = get_traces(page, "Change per layer")[0]
    assert (slower["name"], slower["y"], slower["x"]) == ("slower", ["b"], [0.1])
    assert slower["error_x"]["array"] == [pytest.approx(0.01)]
    page.get_by_role("button", name="new side").click()
    assert get_traces(page, "Time per layer")[0]["x"] == ["a", "b", "c"]


def test_history_shows_creep_against_the_oldest_report_or_a_pinned_one(open_page, tmp_path):
    reports = [
        make_dated_report(day, case("a", 100.0 + day - 1), case("b", 100.0)) for day in (3, 1, 5)
    ]
    page = open_page(*reports)
    assert get_traces(page, "Totals against the pinned report")[0]["y"] == [0, 0.01, 0.02]
    assert get_traces(page, "Layers against the pinned report")[0]["z"] == [
        [0, 0.02, 0.04],
        [0, 0, 0],
    ]
    for title in ("Totals against the pinned report", "Layers against the pinned report"):
        ticks = get_section(page, title).locator("g.xtick").all_text_contents()
        assert ticks == ["day 1", "day 3", "day 5"]
    page = open_page(*reports, options=["--pin", tmp_path / "report 2.json"])
    assert get_traces(page, "Totals against the pinned report")[0]["y"][-1] == 0


def test_a_new_or_lost_layer_does_not_move_the_history_of_the_total(open_page):
    first, second = case("a", 100.0), case("b", 900.0)
    page = open_page(
        make_dated_report(1, first),
        make_dated_report(2, first, second),
        make_dated_report(3, second),
    )
    assert get_traces(page, "Totals against the pinned report")[0]["y"] == [0, 0, 0]


def test_history_goes_by_device_and_cluster(open_page):
    phone = {"device": {"model": "Phone", "serial": "A1"}}
    both = case("a", 1.0), case("a", 5.0, cluster="little")
    page = open_page(
        make_dated_report(1, *both, **phone),
        make_dated_report(2, both[0]),
        make_dated_report(3, both[0], figures="emulated"),
    )
    assert page.locator("nav button").all_text_contents()[:4] == [
        "Phone (A1), prime",
        "Phone (A1), little",
        "Chip, prime",
        "Chip (emulated), prime",
    ]
    page.locator("nav button").last.click()
    assert page.locator(".note").inner_text().startswith("Emulated")


def test_machines_that_share_only_a_name_have_a_history_each(open_page):
    page = open_page(
        make_dated_report(1, case("a", 1.0)),
        make_dated_report(2, case("a", 2.0), caches=[{"size": 32768}]),
    )
    assert page.locator("nav button").all_text_contents()[:2] == [
        "Chip, prime",
        "Chip (cache sizes: 32768), prime",
    ]


@pytest.mark.parametrize("kind", ["run", "paired", "history"])
def test_names_stay_text(open_page, kind):
    rows = [make_pair(name, 0) for name in SPECIAL_NAMES]
    labelled = run_report(*rows, label=SPECIAL_NAMES[2], cpu={"name": SPECIAL_NAMES[2]})
    reports = {"run": [labelled], "paired": [make_paired_report(*rows)], "history": [labelled] * 2}
    page = open_page(*reports[kind])
    assert set(SPECIAL_NAMES) <= set(page.locator(".xtick, .ytick").all_text_contents())
    cells = page.locator("td").all_text_contents()
    assert all(any(name in cell for cell in cells) for name in SPECIAL_NAMES)
    assert page.locator("script").count() == 3


def test_other_programs_files_and_empty_reports_are_drawn(open_page):
    page = open_page(
        make_gbench_report(make_gbench_row("BM", 2000, bytes="NaN"), make_gbench_row("BM", 2000))
    )
    assert get_traces(page, "Time per layer")[0]["y"] == [2]
    page = open_page(run_report(make_unmeasured("stem", "crashed")))
    assert get_column(page, "Not measured", 2) == ["crashed"]


def test_a_bad_report_is_named_and_the_earlier_page_is_kept(tmp_path):
    (tmp_path / "page.html").write_text("earlier")
    assert (
        "holds no .json file"
        in run_command("report", tmp_path, "-o", tmp_path / "page.html").stderr
    )
    (tmp_path / "cut.json").write_text('{"context": {')
    result = run_command("report", tmp_path, "-o", tmp_path / "page.html")
    assert (result.status, (tmp_path / "page.html").read_text()) == (2, "earlier")
    assert "cut.json is cut short" in result.stderr


def test_other_json_is_left_out_of_a_directory_but_refused_by_name(tmp_path):
    page, schema = tmp_path / "page.html", tmp_path / "report.schema.json"
    schema.write_text('{"type": "object"}')
    assert "holds no report" in run_command("report", tmp_path, "-o", page).stderr
    save(tmp_path, RUN, RUN)
    result = run_command("report", tmp_path, "-o", page)
    assert (result.status, f"left out {schema}" in result.stderr) == (0, True)
    assert "History of 2 reports" in page.read_text()
    assert run_command("report", tmp_path, schema, "-o", page).status == 2


def get_cells(page, heading):
    headings = get_section(page, "Cases").locator("th").all_text_contents()
    return get_column(page, "Cases", headings.index(heading) + 1)


def test_plus_minus_is_the_longer_arm_or_says_that_there_is_no_interval(open_page):
    page = open_page(run_report(case("a", 100.0, interval=[98, 150]), case("b", [1.0, 2.0])))
    assert get_cells(page, "±") == ["50.0%", "no interval"]
    assert "no interval for 1 case" in page.locator(".card").inner_text()
    assert get_traces(page, "Time per layer")[0]["error_y"]["array"] == [50, None]
    page = open_page(run_report(case("a", [1.0]), figures="modelled"))
    assert "no interval" not in page.locator("main").inner_text()


def test_a_modelled_page_gives_totals_and_bars_in_cycles(open_page):
    page = open_page(run_report(case("a", [1.5]), figures="modelled"))
    assert "1,500 cycles" in page.locator(".card").inner_text()
    assert "k cycles" in get_traces(page, "Time per layer")[0]["hovertemplate"]
    assert "95% intervals" not in page.locator("main").inner_text()


def test_the_mean_is_shown_where_it_deviates_from_the_median(open_page):
    page = open_page(run_report(case("a", 100.0, mean_time=150), case("b", 100.0, mean_time=109)))
    assert get_cells(page, "mean") == ["150 µs", ""]
    assert "mean 259 µs" in page.locator(".card").inner_text()


def test_a_partial_import_says_so_beside_the_total(open_page):
    page = open_page(
        make_paired_report(make_pair("a", 0), model={"name": "net", "complete": False})
    )
    assert get_column(page, "Cases and totals", 7) == ["", "partial import"]
    page.get_by_role("button", name="new side").click()
    assert "partial import" in page.locator(".card").inner_text()


def test_another_program_s_repetitions_get_the_interval_of_the_median(open_page):
    rows = [make_gbench_row("ten", 1000 * time) for time in range(1, 11)]
    page = open_page(make_gbench_report(*rows, *[make_gbench_row("five", 1000)] * 5))
    error_bars = get_traces(page, "Time per layer")[0]["error_y"]
    assert (error_bars["arrayminus"], error_bars["array"]) == ([3.5, None], [3.5, None])
    assert get_cells(page, "±") == ["63.6%", "no interval"]


@pytest.mark.parametrize(
    ("changes", "is_same_device"),
    [
        ({"num_cpus": 8}, False),
        ({"caches": [{"size": 65536}]}, False),
        ({"caches": [{"size": 32000}]}, True),
        ({"host_name": "runner-17", "mhz_per_cpu": 2400}, True),
    ],
)
def test_the_history_and_compare_agree_on_what_a_device_is(
    open_page, tmp_path, changes, is_same_device
):
    machine = {"host_name": "localhost", "caches": [{"size": 32768}]}
    reports = [
        make_gbench_report(make_gbench_row("BM", 1), **machine | each) for each in ({}, changes)
    ]
    page = open_page(*reports)
    assert len(get_traces(page, "Totals against the pinned report")[0]["y"]) == 1 + is_same_device
    assert run_command("compare", *save(tmp_path, *reports)).status == (0 if is_same_device else 3)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ('{"context": {', "is cut short"),
        ("", "is empty"),
        (run_report(case("a", 9.0), options={"command": "verify"}), "is from `convbench verify`"),
    ],
    ids=["truncated", "empty", "verify"],
)
def test_an_unusable_file_in_a_history_is_named_and_left_out(open_page, tmp_path, document, cause):
    page = open_page(RUN, document, RUN)
    assert page.title().startswith("History of 2 reports")
    assert f"report 1.json {cause}" in page.locator(".note").inner_text()
    output = ["-o", tmp_path / "page.html"]
    result = run_command("report", tmp_path, *output)
    assert (result.status, f"left out {tmp_path}/report 1.json" in result.stderr) == (0, True)
    assert run_command("report", tmp_path, "--pin", tmp_path / "report 1.json", *output).status == 2
    assert run_command("report", tmp_path, tmp_path / "missing.json", *output).status == 2
