"""`list`, `info` and `describe`."""

import json

from jobs import get_faulty_plugin


def rows(result):
    assert (result.returncode, result.stderr) == (0, "")
    return [line.split() for line in result.stdout.splitlines()[1:]]


def test_list_models(sanitized):
    assert ["mobilenet-v3-large", "113", "64", "216.6"] in [
        row[:4] for row in rows(sanitized.run("list", "models"))
    ]


def test_list_layers_follows_the_selection(sanitized):
    assert len(rows(sanitized.run("list", "layers"))) == 64
    assert len(rows(sanitized.run("list", "layers", "--kind", "all"))) == 113
    chosen = rows(sanitized.run("list", "layers", "--kind", "depthwise", "--filter", "^b04"))
    assert [row[1:3] for row in chosen] == [["b04.depthwise", "depthwise-5x5"]]


def test_list_backends_shows_a_plugin(native):
    listed = rows(native.run("list", "backends", "--plugin", get_faulty_plugin(native)))
    assert [row[0] for row in listed[:3]] == ["reference", "xnnpack", "native"]
    assert listed[-1][:2] == ["faulty", "plug-in"]


def test_a_listed_kernel_can_be_named(native):
    kernel = next(
        row[1]
        for row in rows(native.run("list", "kernels"))
        if row[1].startswith("f32-gemm") and "(absent)" not in row
    )
    options = ["--dtype", "f32", "--backend", "native", "--kernel", kernel, "-o", "-"]
    result = native.run("verify", "--conv", "in=1x16x16x64,out=64", *options)
    assert json.loads(result.stdout)["benchmarks"][0]["kernel"].startswith(kernel)


def test_info_gives_the_same_facts_in_both_forms(sanitized):
    facts = json.loads(sanitized.run("info", "--json").stdout)
    text = " ".join(sanitized.run("info").stdout.split())
    assert facts["cores"][0]["peaks"]["gflops"]
    for fact in [
        facts["libraries"]["xnnpack"],
        facts["build"]["compiler"],
        *facts["cpu"]["features"],
    ]:
        assert fact in text


def test_describe_writes_what_model_reads(native, tmp_path):
    path = tmp_path / "réseau 1.json"
    assert native.run("describe", "--model", "mobilenet-v2", "-o", path).returncode == 0
    again = native.run("describe", "--model", path)
    assert (again.stdout, again.stderr) == (path.read_text(), "")
