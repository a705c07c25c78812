"""The summary, sweeps, paced runs and kernel choices, as headless Chromium shows them."""

from reporting import case, run_report, summarise

from .test_page import get_cells, get_column, get_section, get_traces

MARKUP = "<b>x</b>"


def test_the_page_opens_with_the_summary(native, open_page):
    fields = {"role": "own", "time_unit": "ns"}
    report = run_report(
        case("a", [9000], op_index=0, limit_time=8000, **fields),
        case(
            MARKUP, [3000], kind="depthwise", op_index=1, limit_time=600, layer_label="w", **fields
        ),
    )
    page = open_page(summarise(native, report)[0])
    summary = page.locator("section").first
    assert summary.locator("dd").first.inner_text().startswith(f"{MARKUP} (w), at 20% of its limit")
    layers, classes = summary.locator("table").all()
    assert layers.locator("tr").nth(1).locator("td").all_text_contents() == [
        *(MARKUP, "w", "56x56x24>72 k1 s1", "3.00 µs", "25.0%", "20%", "2.40 µs")
    ]
    assert classes.locator(".with-bar").all_text_contents() == ["75.0%", "25.0%"]


def test_a_row_shows_its_label_algorithm_accuracy_and_kernel_choice(open_page):
    fastest = {"kernel": "k2", "real_time": 8, "loss": 0.25, "interval": [0.2, 0.3]}
    row = case(
        "a",
        10.0,
        layer_label="features.0.weight",
        algorithm="winograd-4x4",
        error={"relative_l2": 3e-4},
        accuracy={"top1_agreement": 0.75, "worst_layer": {"layer": "a", "label": "w"}},
        fastest=fastest | {"confirmed": True},
    )
    page = open_page(run_report(row, case("b", 10.0, algorithm="direct")))
    assert get_cells(page, "label") == ["features.0.weight", ""]
    assert get_cells(page, "algorithm") == ["winograd-4x4, error 3.0e-04", ""]
    accuracy = get_section(page, "Accuracy against the model in float64")
    assert accuracy.locator("td").all_text_contents() == ["native/f16", "10.0 µs", "75.0%", "a (w)"]
    assert get_section(page, "Kernel choice").locator("td").all_text_contents()[4:] == [
        *("k2", "8.00 µs", "+25.0%", "+20.0% to +30.0%", "the default lost")
    ]


def test_a_sweep_is_plotted_in_the_order_of_its_values(open_page):
    rows = [
        case("a", time, name=f"net/a/native/f16/out:{value}", limit_time=9)
        | {"sweep": {"field": "out", "value": value}}
        for value, time in (("16", 10.0), ("8", 18.0), ("17", 30.0))
    ]
    (trace,) = get_traces(open_page(run_report(*rows)), "Efficiency by out")
    assert (trace["name"], trace["x"], trace["y"]) == ("native/f16", [8, 16, 17], [0.5, 0.9, 0.3])


def test_a_paced_run_shows_latency_clock_and_temperature_over_time(open_page):
    paced = {
        "rate_hz": 10,
        "period_count": 4,
        "missed_count": 2,
        "latency": {"p50": 2e6, "p90": 1.5e8, "p99": 1.5e8, "max": 1.5e8},
        "start_s": [0, 0.1, 0.3],
        "mhz": [2800, None, 1900],
        "celsius": [40, 50, 60],
    }
    page = open_page(run_report(case("a", [1e6, 1.5e8, 2e6], time_unit="ns", paced=paced)))
    assert [(trace["x"], trace["y"]) for trace in get_traces(page, "Latency over time")] == [
        (paced["start_s"], values) for values in ([1, 150, 2], paced["mhz"], paced["celsius"])
    ]
    assert get_section(page, "Latency over time").locator(".annotation").count() == 1
    assert get_column(page, "Latency", 9) == ["2 of 4"]
