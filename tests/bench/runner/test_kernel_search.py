import re

from jobs import TINY, get_names, run_job


def search(build, directory, *options):
    plugin = build.directory / "tests/bench/runner/variant_backend.so"
    options = ["--plugin", plugin, "--backend", "variants", "--kernel", "fastest", *options]
    return run_job(build, directory, "run", *TINY, *options)


def test_a_default_choice_that_loses_is_reported_with_the_winner(native, tmp_path):
    report, result = search(native, tmp_path)
    assert get_names(report["benchmarks"]) == [
        "conv/a/variants/f16",
        "conv/a/variants/f16/kernel:once",
        "conv/b/variants/f16",
    ]
    assert report["not_measured"] == []
    lost, winner, kept = report["benchmarks"]
    assert set(lost["fastest"]["candidates"]) == {"once", "8-times", "16-times"}
    assert (lost["fastest"]["kernel"], lost["fastest"]["confirmed"]) == ("once", True)
    assert lost["fastest"]["real_time"] == winner["real_time"]
    assert [kept["fastest"][key] for key in ("kernel", "loss", "confirmed")] == ["once", 0, False]
    assert re.search(r"^a +8-times +once +\+[\d.]+% .* lost$", result.stdout, re.M)
    assert "variants's default lost on 1 of 2 layers" in result.stdout


def test_the_samples_that_selected_a_winner_do_not_confirm_it(native, tmp_path):
    report, _ = search(native, tmp_path, "--budget", "0.001")
    fastest = report["benchmarks"][0]["fastest"]
    assert [len(row["samples"]) for row in report["benchmarks"][:2]] == [1, 1]
    assert (fastest["interval"], fastest["confirmed"]) == (None, False)
    selection_ratio = fastest["candidates"][fastest["kernel"]]
    assert abs((1 + fastest["loss"]) * selection_ratio - 1) > 1e-9
