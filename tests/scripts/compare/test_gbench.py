"""Google Benchmark's files, as other projects write them."""

import json

import pytest

from reporting import make_gbench_report, make_gbench_row, make_samples


def make_aggregates(name, time, repetitions=10):
    values = {"mean": time, "median": time, "stddev": time / 100, "cv": 0.01}
    common = {"run_name": name, "run_type": "aggregate", "repetitions": repetitions}
    return [
        make_gbench_row(f"{name}_{key}", value, aggregate_name=key, **common)
        for key, value in values.items()
    ]


def remove_new_keys(rows):
    dropped = ("run_name", "run_type", "aggregate_name", "repetitions")
    return [{key: value for key, value in row.items() if key not in dropped} for row in rows]


@pytest.mark.parametrize("word", ["NaN", "-NaN", "Infinity", "-Infinity", "nan", "-nan", "inf"])
def test_a_counter_that_is_no_number_is_read(compare, word):
    name = f'BM \\" {word}'
    text = json.dumps(make_gbench_report(make_gbench_row(name, 10, rate="RATE"))).replace(
        '"RATE"', word
    )
    result = compare(text, text)
    assert result.status == 0
    assert [row["name"] for row in result.json["cases"]] == [name]


@pytest.mark.parametrize(
    "marks",
    [
        {"error_occurred": True, "error_message": "no GPU"},
        {"skipped": True, "skip_message": "no GPU"},
        {},
    ],
)
def test_a_row_with_time_0_is_named_and_left_out_of_the_total(compare, marks):
    working = make_gbench_report(make_gbench_row("kept", 10), make_gbench_row("lost", 1000))
    broken = make_gbench_report(make_gbench_row("kept", 10), make_gbench_row("lost", 0, **marks))
    for sides, status in (((working, broken), 1), ((broken, working), 0)):
        result = compare(*sides)
        assert result.status == status
        assert result.get_row("total")["base_ns"] == result.get_row("total")["new_ns"] == 10
        assert ("no GPU" if marks else "time is 0") in result.get_row("lost")["note"]


@pytest.mark.parametrize("style", [list, remove_new_keys])
def test_aggregates_are_never_taken_for_timings(compare, style):
    fit = {"run_name": "BM", "run_type": "aggregate"}
    rows = [
        *(make_gbench_row("BM/8", time) for time in make_samples(100)),
        *make_aggregates("BM/8", 5000),
        {
            "name": "BM_BigO",
            **fit,
            "aggregate_name": "BigO",
            "real_coefficient": 4.2,
            "time_unit": "ns",
        },
        {"name": "BM_RMS", **fit, "aggregate_name": "RMS", "rms": 0.01},
    ]
    report = make_gbench_report(*style(rows))
    cases = compare(report, report).json["cases"]
    assert [(row["name"], row["new_ns"], row["verdict"]) for row in cases] == [
        ("BM/8", 100, "same")
    ]


def test_an_old_benchmark_may_be_called_mean(compare):
    report = make_gbench_report(
        *remove_new_keys([make_gbench_row("BM_mean", 10), make_gbench_row("BM_median", 20)])
    )
    assert {row["name"] for row in compare(report, report).json["cases"]} == {
        "BM_mean",
        "BM_median",
    }


@pytest.mark.parametrize(("style", "name"), [(list, "BM"), (remove_new_keys, "BM/repeats:10")])
def test_a_file_of_aggregates_alone_is_compared_on_what_it_has(compare, style, name):
    base, new = (make_gbench_report(*style(make_aggregates(name, time))) for time in (100, 125))
    row = compare(base, new).get_row("BM")
    assert row["verdict"] == "slower"
    assert 0.22 < row["low"] < 0.25 < row["high"] < 0.28
    repeated = make_gbench_report(*(make_gbench_row(name, time) for time in make_samples(100)))
    assert compare(repeated, new).get_row("BM")["verdict"] == "slower"


def test_a_lone_mean_counts_as_one_sample(compare):
    base, new = (make_gbench_report(make_aggregates("BM", time)[0]) for time in (100, 125))
    assert compare(base, new).get_row("BM")["verdict"] == "unsure"


def test_units_are_converted(compare):
    base, new = (
        make_gbench_report(make_gbench_row("BM", 2e6)),
        make_gbench_report(make_gbench_row("BM", 4, time_unit="ms")),
    )
    assert compare(base, new).get_row("BM")["change"] == 1


def test_repetitions_that_all_agree_give_a_verdict(compare):
    report = make_gbench_report(*[make_gbench_row("BM", 10)] * 5)
    assert compare(report, report).get_row("BM")["verdict"] == "same"


def test_another_machine_is_not_comparable(compare):
    row = make_gbench_row("BM", 10)
    assert compare(make_gbench_report(row), make_gbench_report(row, num_cpus=40)).status == 3


@pytest.mark.parametrize(
    ("file", "count"), [("apple-m1-v194", 234), ("mac-2019", 2), ("old2018-counters", 313)]
)
def test_other_projects_files_are_read(compare, shared_data, file, count):
    path = shared_data / f"gbench-reports/{file}.json"
    result = compare(path, path)
    assert (result.status, [row["change"] for row in result.json["cases"]]) == (0, [0] * count)

    slowed = json.loads(path.read_text())
    slowed["benchmarks"][1]["real_time"] *= 2
    result = compare(path, slowed)
    blamed = [row["name"] for row in result.json["cases"] if row["verdict"] == "slower"]
    assert (result.status, blamed) == (1, [slowed["benchmarks"][1]["name"]])


def make_repetitions(name, time, **fields):
    samples = enumerate(make_samples(time))
    return [make_gbench_row(name, sample, repetition_index=i, **fields) for i, sample in samples]


DUPLICATE_LAYOUTS = {
    "family index": lambda time, index: make_repetitions("BM", time, family_index=index),
    "instance index": lambda time, index: make_repetitions(
        "BM", time, family_index=0, per_family_instance_index=index
    ),
    "repetition index": lambda time, index: make_repetitions("BM", time),
    "no index": lambda time, index: remove_new_keys(
        [
            *(make_gbench_row("BM", sample) for sample in make_samples(time)),
            *make_aggregates("BM", time),
        ]
    ),
    "no repetitions": lambda time, index: [make_gbench_row("BM", time, iterations=10**9 // time)],
    "aggregates only": lambda time, index: make_aggregates("BM", time),
}


@pytest.mark.parametrize("layout", DUPLICATE_LAYOUTS)
def test_benchmarks_with_one_name_are_compared_separately(compare, layout):
    make_rows = DUPLICATE_LAYOUTS[layout]
    base, new = (
        make_gbench_report(*make_rows(time, 0), *make_rows(50_000, 1)) for time in (100, 300)
    )
    result = compare(base, new)
    changes = {row["name"]: row["change"] for row in result.json["cases"]}
    assert (result.status, changes) == (1, {"BM": 2, "BM (2)": 0})


def test_duplicate_names_are_numbered_by_registration_and_never_collide(compare):
    rows = [
        make_gbench_row(name, 10**index, family_index=index)
        for index, name in enumerate(("BM", "BM", "BM (2)"))
    ]
    cases = compare(make_gbench_report(*rows), make_gbench_report(*rows[::-1])).json["cases"]
    assert {row["name"]: (row["base_ns"], row["new_ns"]) for row in cases} == {
        "BM": (1, 1),
        "BM (3)": (10, 10),
        "BM (2)": (100, 100),
    }


def test_single_samples_that_are_all_45_percent_slower_are_inconclusive(compare):
    base, new = (
        make_gbench_report(make_gbench_row("a", time), make_gbench_row("b", 2 * time))
        for time in (100, 145)
    )
    assert compare(base, new).status == 3
    assert compare(base, base).json["summary"].startswith("No regression shown: some cases")


@pytest.mark.parametrize(
    ("sizes", "status"),
    [
        ((32_000, 256_000), 1),
        ((32_000_000, 256_000_000), 1),
        ((32_768_000, 262_144_000), 1),
        ((32_000, 512_000), 3),
        ((32_768,), 3),
    ],
)
def test_cache_sizes_in_the_units_of_older_versions_are_the_same_cpu(compare, sizes, status):
    base = make_gbench_report(make_gbench_row("BM", 100), caches=[{"size": size} for size in sizes])
    new = make_gbench_report(
        make_gbench_row("BM", 200), caches=[{"size": 32_768}, {"size": 262_144}]
    )
    assert compare(base, new).status == status


def test_an_error_in_both_files_and_an_unknown_selection_only_warn(compare):
    rows = make_gbench_row("BM", 10), make_gbench_row("GPU", 0, error_occurred=True)
    result = compare(
        make_gbench_report(*rows, make_gbench_row("filtered", 10)), make_gbench_report(*rows)
    )
    assert (result.status, len(result.json["warnings"])) == (0, 2)


@pytest.mark.parametrize(
    ("base_caches", "new_caches", "new_mhz", "status"),
    [
        ([], [], 1803, 1),
        ([], [], 2016, 3),
        ([{"size": 0}], [{"size": 32_768}], 2016, 3),
        ([{"size": 32_768}], [{"size": 32_768}], 2016, 1),
    ],
)
def test_the_clock_rate_identifies_a_device_without_cache_sizes(
    compare, base_caches, new_caches, new_mhz, status
):
    base = make_gbench_report(make_gbench_row("BM", 100), caches=base_caches, mhz_per_cpu=1800)
    new = make_gbench_report(make_gbench_row("BM", 200), caches=new_caches, mhz_per_cpu=new_mhz)
    assert compare(base, new).status == status
