"""The parent builds one core model, and its workers select kernels from that."""

import json

LAYER = ("--conv", "in=1x24x24x64,out=64,k=3", "--backend", "native", "--dtype", "f32")


def read_plan(build, **environment):
    result = build.run("plan", *LAYER, env=environment)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def select_kernel(build, plan, **model_fields):
    (case,) = plan["cases"]
    start = case["start"] | {"core_model": case["start"]["core_model"] | model_fields}
    requests = [start, case["open"] | {"network": plan["networks"][0]}]
    result = build.run("worker", input="".join(json.dumps(each) + "\n" for each in requests))
    return json.loads(result.stdout.splitlines()[-1])["kernel"]


def test_workers_get_the_measured_model_that_the_report_shows(native):
    plan = read_plan(native, CONVBENCH_MEASURE_CORE="1")
    model = plan["context"]["cores"][0]["core_model"]
    assert model["measured"]
    assert plan["cases"][0]["start"]["core_model"] == model


def test_a_worker_selects_for_the_model_that_it_is_sent(native):
    plan = read_plan(native)
    fast = select_kernel(native, plan, read_bytes=[1000] * 4)
    slow = select_kernel(native, plan, read_bytes=[0.001] * 4)
    assert "winograd" in fast
    assert slow != fast
