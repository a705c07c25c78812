"""What the user is told about an import."""

from convbench.display import count, printable, some
from convbench.importer.graph import CONVOLUTIONS, MAX_INPUTS, MAX_OUTPUTS
from convbench.importer.network import LeftOut, Network
from convbench.importer.postprocessing import DEPENDENT_REASON


def format_share(macs: int, total: int) -> str:
    """Never rounds to nothing or to everything."""
    if macs == 0:
        return "none"
    if macs < total / 1000:
        return "under 0.1%"
    if total * 0.999 < macs < total:
        return "over 99.9%"
    return f"{macs / total:.1%}"


def describe_work(part: LeftOut, total: int) -> str:
    notes = [f"{part.macs:,} MACs, {format_share(part.macs, total)}"] if part.macs else []
    if part.uncounted:
        notes.append("and more that cannot be counted" if part.macs else "MACs not known")
    return "; ".join([*notes, part.reason] if part.reason else notes)


def describe_network(network: Network) -> str:
    convolutions = [layer for layer in network.layers if layer.op in CONVOLUTIONS]
    macs = sum(layer.macs or 0 for layer in convolutions)
    total = macs + sum(part.macs for part in network.left_out)
    others = len(network.layers) - len(convolutions)
    dense = sum("conv" not in layer.source_type.lower() for layer in convolutions)
    lines = [
        f"{network.name}: {count(len(convolutions), 'convolution')}"
        + (f" ({dense} from fully connected layers)" if dense else "")
        + (f", {count(others, 'other layer')}" if others else "")
        + f", {macs:,} MACs"
        + (f", quantised as {network.graph.dtype}" if network.graph.dtype else "")
    ]
    if network.left_out:
        known = "known " if any(part.uncounted for part in network.left_out) else ""
        lines.append(
            f"Left out, with {format_share(total - macs, total)} of the model's {known}MACs:"
        )
        causes = [part for part in network.left_out if part.reason != DEPENDENT_REASON]
        listed = [part for i, part in enumerate(causes) if i < 10 or describe_work(part, total)]
        width = max(len(part.type) for part in listed)
        lines += [
            f"  {len(part.names):>5} {part.type:<{width}}  {describe_work(part, total)}".rstrip()
            for part in listed
        ]
        if rest := [part.type for part in causes if part not in listed]:
            lines.append(f"  and, with no MACs: {some(rest, 8)}")
        if dependents := [part.type for part in network.left_out if part not in causes]:
            lines.append(f"  and, because they depend on these: {some(dependents, 8)}")
    lines += map(printable, network.graph.notes)
    if network.is_whole and network.left_out:
        names = some([printable(port.name) for port in network.graph.outputs], 4)
        lines.append(f"The network ends before these, and is timed as one graph up to {names}.")
    elif network.is_whole:
        graph_note = ", and can be timed as one graph" if len(network.layers) > 1 else ""
        lines.append(f"The network is whole{graph_note}.")
    elif network.left_out:
        lines.append("The network is partial: its layers are timed one by one, never as a whole.")
    else:
        lines.append(
            f"The model has more than {MAX_INPUTS} inputs or {MAX_OUTPUTS} outputs, "
            "so its layers are timed one by one."
        )
    return "\n".join(lines)
