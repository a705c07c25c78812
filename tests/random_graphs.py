"""Seeded random network files over all operators."""

import math
import random

ACTIVATIONS = ["hardswish", "sigmoid", "silu", "tanh", "gelu", "elu", "leaky-relu", "hardsigmoid"]
BINARY = ["add", "subtract", "multiply", "minimum", "maximum", "prelu"]
MAX_ELEMENTS = 6000


def draw_clamp(rng):
    return {"act": rng.choice(["none", "none", "relu", "relu6", "relu1"])}


def draw_window(rng, shape):
    """Returns the fields, and the output's batch, height and width."""
    kernel, stride = rng.choice([1, 2, 3, 3]), rng.choice([1, 1, 2])
    return {"k": kernel, "s": stride}, [shape[0], *(-(-size // stride) for size in shape[1:3])]


def draw_divisor(rng, number):
    return rng.choice([d for d in range(1, number + 1) if number % d == 0])


def draw_conv(rng, shape):
    fields, pixels = draw_window(rng, shape)
    groups = rng.choice([1, 1, shape[3], draw_divisor(rng, shape[3])])
    channels = groups * rng.randint(1, max(1, 24 // groups))
    return {**fields, "out": channels, "groups": groups, **draw_clamp(rng)}, [*pixels, channels]


def draw_transposed_conv(rng, shape):
    fields, (*_, channels) = draw_conv(rng, shape)
    fields["k"] = max(fields["k"], fields["s"])
    return fields, [shape[0], shape[1] * fields["s"], shape[2] * fields["s"], channels]


def draw_max_pool(rng, shape):
    fields, pixels = draw_window(rng, shape)
    return fields, [*pixels, shape[3]]


def draw_average_pool(rng, shape):
    fields, output = draw_max_pool(rng, shape)
    return {**fields, "count_padding": rng.random() < 0.5}, output


def draw_bilinear(rng, shape):
    size = [rng.randint(1, 2 * old) for old in shape[1:3]]
    coordinates = rng.choice(["half-pixel", "align-corners", "asymmetric"])
    return {"size": size, "coordinates": coordinates}, [shape[0], *size, shape[3]]


def draw_nearest(rng, shape):
    scale = [rng.randint(1, 3), rng.randint(1, 2)]
    mode = rng.choice([{}, {"coordinates": "asymmetric", "rounding": "down"}])
    return {"scale": scale, **mode}, [shape[0], shape[1] * scale[0], shape[2] * scale[1], shape[3]]


def draw_slice(rng, shape):
    begin = [rng.choice([0, rng.randint(0, size // 2)]) for size in shape]
    end = [
        rng.choice([size, rng.randint(b + 1, size)]) for b, size in zip(begin, shape, strict=True)
    ]
    step = [rng.choice([1, 1, 1, 2]) for _ in shape]
    output = [len(range(*bounds)) for bounds in zip(begin, end, step, strict=True)]
    return {"begin": begin, "end": end, "step": step}, output


def draw_pad(rng, shape):
    before, after = ([0, *(rng.randint(0, min(2, size - 1)) for size in shape[1:])] for _ in "ab")
    mode = rng.choice([{}, {"value": 0.25}, {"mode": "reflect"}, {"mode": "edge"}])
    output = [sum(sizes) for sizes in zip(before, shape, after, strict=True)]
    return {"before": before, "after": after, **mode}, output


def draw_depth_to_space(rng, shape):
    n, h, w, c = shape
    return ({"block": 2}, [n, 2 * h, 2 * w, c // 4]) if c % 4 == 0 else None


def draw_space_to_depth(rng, shape):
    n, h, w, c = shape
    return ({"block": 2}, [n, h // 2, w // 2, 4 * c]) if h % 2 == w % 2 == 0 else None


def draw_reshape(rng, shape):
    channels = draw_divisor(rng, shape[2] * shape[3])
    output = [shape[0], shape[1], shape[2] * shape[3] // channels, channels]
    return {"shape": [0, 0, -1, channels]}, output


def draw_transpose(rng, shape):
    axes = [0, *rng.sample([1, 2, 3], 3)]
    return {"axes": axes}, [shape[axis] for axis in axes]


# Each returns a layer's fields and its output's shape, or None if `shape` does not suit it.
ONE_INPUT = {
    **{op: lambda rng, shape: ({}, shape) for op in [*ACTIVATIONS, "softmax"]},
    "clamp": lambda rng, shape: ({"min": -0.5, "max": 2}, shape),
    "shuffle": lambda rng, shape: ({"groups": draw_divisor(rng, shape[3])}, shape),
    "pool": lambda rng, shape: ({}, [shape[0], 1, 1, shape[3]]),
    "conv": draw_conv,
    "transposed-conv": draw_transposed_conv,
    "maxpool": draw_max_pool,
    "avgpool": draw_average_pool,
    "resize-bilinear": draw_bilinear,
    "resize-nearest": draw_nearest,
    "slice": draw_slice,
    "pad": draw_pad,
    "depth-to-space": draw_depth_to_space,
    "space-to-depth": draw_space_to_depth,
    "reshape": draw_reshape,
    "transpose": draw_transpose,
}
OPERATORS = [*ONE_INPUT, *BINARY, "concat", "exp"]


def draw_binary(rng, shapes, source, op):
    shape = shapes[source]
    if op == "prelu":
        return {"from": [source]}, shape
    if rng.random() < 0.4:
        constant = [rng.choice([1, size]) for size in shape]
        fields = {"from": [source], "constant": constant, "reversed": rng.random() < 0.5}
        return {**fields, **draw_clamp(rng)}, shape
    others = [
        name
        for name, other in shapes.items()
        if name != source and all(a == b or 1 in (a, b) for a, b in zip(shape, other, strict=True))
    ]
    if not others:
        return None
    other = rng.choice(others)
    return {"from": [source, other], **draw_clamp(rng)}, list(map(max, shape, shapes[other]))


def draw_concat(rng, shapes, source):
    axis, shape = rng.choice([0, 1, 2, 3, 3, 3]), shapes[source]
    others = [n for n, s in shapes.items() if all(s[i] == shape[i] for i in range(4) if i != axis)]
    sources = [source, *rng.choices(others, k=rng.randint(1, 3))]
    output = [*shape[:axis], sum(shapes[name][axis] for name in sources), *shape[axis + 1 :]]
    return {"from": sources, "axis": "nhwc"[axis]}, output


def draw_layer(rng, shapes, source, op):
    if op in BINARY:
        return draw_binary(rng, shapes, source, op)
    if op == "concat":
        return draw_concat(rng, shapes, source)
    drawn = ONE_INPUT[op](rng, shapes[source])
    return drawn and ({"from": [source], **drawn[0]}, drawn[1])


def generate_network(seed, operators=OPERATORS, layer_count=16):
    """Two inputs, and an output for each layer that nothing reads. A third of the layers are
    convolutions, so that backends fuse the others with them."""
    rng = random.Random(seed)
    shape = [rng.choice([1, 1, 2]), rng.randint(3, 12), rng.randint(3, 12), rng.choice([3, 8, 20])]
    inputs = {"@input": shape, "@input2": [*shape[:3], 4]}
    shapes = {**inputs, "joined": [*shape[:3], shape[3] + 4]}
    layers = [{"name": "joined", "op": "concat", "from": list(inputs)}]
    choices = [op for op in operators if op != "exp"]
    while len(layers) < layer_count:
        op = "conv" if rng.random() < 0.3 else rng.choice(choices)
        source = layers[-1]["name"] if rng.random() < 0.7 else rng.choice(list(shapes))
        drawn = draw_layer(rng, shapes, source, op)
        if drawn and math.prod(drawn[1]) <= MAX_ELEMENTS:
            name = f"{op}{len(layers)}"
            layers.append({"name": name, "op": op, **drawn[0]})
            shapes[name] = drawn[1]
    if "exp" in operators:  # only of a bounded tensor, so that it cannot overflow FP16
        bounded = [layer["name"] for layer in layers if layer["op"] in ("clamp", "tanh")]
        layers += [{"name": f"exp_{name}", "op": "exp", "from": [name]} for name in bounded]
    read = {source for layer in layers for source in layer["from"]}
    outputs = [layer["name"] for layer in layers if layer["name"] not in read or rng.random() < 0.1]
    return {
        "format_version": 2,
        "whole": True,
        "inputs": [{"name": name[1:], "shape": shape} for name, shape in inputs.items()],
        "outputs": [{"name": name, "layer": name} for name in outputs],
        "layers": layers,
    }
