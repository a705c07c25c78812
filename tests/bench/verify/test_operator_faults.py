"""A fault in any operator is caught, alone and inside a network."""

import json

import pytest

# The fields of each operator, on an input of 1x8x6x12.
OPERATORS = {
    "avgpool": {"k": 3},
    "transposed-conv": {"out": 5, "k": 3, "s": 2},
    "clamp": {"act": "relu1"},
    "leaky-relu": {"alpha": 0.25},
    "elu": {},
    "sigmoid": {},
    "silu": {},
    "exp": {},
    "tanh": {},
    "hardsigmoid": {},
    "gelu": {},
    "add": {"constant": [1, 1, 12], "act": "relu"},
    "multiply": {"constant": [8, 1, 1], "act": "relu"},
    "subtract": {"constant": [1, 6, 12], "reversed": True},
    "minimum": {"constant": [1, 1, 1]},
    "maximum": {"constant": [1, 1, 12]},
    "prelu": {},
    "softmax": {},
    "resize-bilinear": {},
    "resize-nearest": {},
    "concat": {},
    "slice": {"begin": [0, 1, 0, 1]},
    "shuffle": {"groups": 3},
    "pad": {"before": [0, 0, 1, 0], "after": [0, 0, 2, 0], "mode": "reflect"},
    "depth-to-space": {},
    "space-to-depth": {},
    "reshape": {"shape": [1, 6, 8, 12]},
    "transpose": {"axes": [0, 2, 1, 3]},
}
INPUT_SHAPE = [1, 8, 6, 12]


def create_layer(op):
    return {"name": op, "op": op, "in": INPUT_SHAPE, **OPERATORS[op]}


@pytest.fixture
def get_statuses(native, tmp_path):
    """Verifies a network on the mutated reference, and returns the status of each case."""

    def run(network, fault, op="", dtypes="f16,f32"):
        path = tmp_path / "network.json"
        path.write_text(json.dumps({"format_version": 2, **network}))
        plugin = native.directory / "tests/bench/verify/mutated_operators.so"
        args = ["--model", path, "--plugin", plugin, "--backend", "mutated", "--dtype", dtypes]
        args += ["--kind", "network" if network.get("whole") else "all", "-o", "-"]
        result = native.run("verify", *args, env={"MUTATED_FAULT": fault, "MUTATED_OP": op})
        assert result.stdout, result.stderr
        report = json.loads(result.stdout)
        return ["ok"] * len(report["benchmarks"]) + [
            row["status"] for row in report["not_measured"]
        ]

    return run


ALL_TYPES = "f16,f32,u8,s8-per-channel"


def test_every_operator_passes_without_a_fault(get_statuses):
    network = {"layers": [create_layer(op) for op in OPERATORS]}
    assert get_statuses(network, "none", dtypes=ALL_TYPES) == ["ok"] * 4 * len(OPERATORS)


def test_one_element_that_is_2_percent_off_is_caught(get_statuses):
    network = {"layers": [create_layer(op) for op in OPERATORS]}
    assert get_statuses(network, "element") == ["wrong"] * 2 * len(OPERATORS)


@pytest.mark.parametrize("op", OPERATORS)
def test_a_wrong_formula_is_caught_alone(get_statuses, op):
    assert get_statuses({"layers": [create_layer(op)]}, "formula", op, ALL_TYPES) == ["wrong"] * 4


@pytest.mark.parametrize("op", OPERATORS)
def test_a_wrong_formula_is_caught_between_convolutions(get_statuses, op):
    sources = {"from": ["first", "@input"]} if op == "concat" else {}
    layers = [
        {"name": "first", "in": INPUT_SHAPE, "out": 12},
        {**create_layer(op), **sources},
        {"name": "last", "out": 8},
    ]
    network = {"whole": True, "layers": layers}
    assert get_statuses(network, "none") == ["ok"] * 2
    assert get_statuses(network, "formula", op) == ["wrong"] * 2


def test_a_softmax_that_overflows_on_large_inputs_is_caught(get_statuses):
    assert get_statuses({"layers": [create_layer("softmax")]}, "overflow") == ["wrong"] * 2
