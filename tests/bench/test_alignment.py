import tracemalloc

import numpy as np
import pytest

from edgekit.bundle.graph import Node
from edgekit.deployment.bench import alignment, layers

# For each op, what XNNPACK may report.
EVENTS = {
    "CONV_2D": [["Convolution (NHWC, F32) IGEMM"], ["Fully Connected (NC, F32) GEMM"]],
    "ADD": [["Add (ND)"], ["Add (ND)", "Clamp (NC)"]],
    "RELU": [[], ["Clamp (NC)"]],
    "PAD": [[], ["Constant Pad (ND)"]],
    "RESHAPE": [[], ["Copy (NC)"]],
    "CONCATENATION": [["Copy (NC)"] * 3],
}


def network(count, seed=0):
    random = np.random.default_rng(seed)
    operations = random.choice(list(EVENTS), count).tolist()
    nodes = [Node(n, operation, str(n), weights=operation == "CONV_2D") for n, operation in enumerate(operations)]
    return [event for op in operations for event in EVENTS[op][random.integers(len(EVENTS[op]))]], nodes


def by_the_whole_table(events, nodes):
    fits = [[layers._fits(event, node) for node in nodes] for event in events]
    most = [[0] * (len(nodes) + 1) for _ in range(len(events) + 1)]
    for e in reversed(range(len(events))):
        for n in reversed(range(len(nodes))):
            most[e][n] = max(most[e + 1][n], most[e][n + 1], most[e + 1][n + 1] + fits[e][n])
    found, n = [layers.OTHER], 0
    for e, row in enumerate(fits):
        match = next((m for m in range(n, len(nodes)) if row[m] and most[e + 1][m + 1] + row[m] == most[e][n]), None)
        found.append(found[-1] if match is None else nodes[match].layer)
        n = n if match is None else match + 1
    return found[1:]


@pytest.mark.parametrize("seed", range(6))
def test_a_band_gives_the_matches_of_the_whole_table(monkeypatch, seed):
    monkeypatch.setattr(alignment, "REACH", 24)
    events, nodes = network(150, seed)
    unrelated = network(20, seed + 1)[0]
    for pair in [
        (events, nodes),
        (events[40:], nodes),
        (events, nodes[:90]),
        (unrelated, nodes[:20]),
        ([], nodes),
        (events, []),
    ]:
        assert layers.match_xnnpack_events(*pair) == by_the_whole_table(*pair)


def test_the_table_grows_with_the_layers_and_not_with_their_square():
    def peak_bytes(count):
        events, nodes = network(count)
        tracemalloc.start()
        try:
            found = layers.match_xnnpack_events(events, nodes)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        convolutions = [layer for event, layer in zip(events, found, strict=True) if "GEMM" in event]
        assert convolutions == [node.layer for node in nodes if node.weights]
        return peak

    assert peak_bytes(4000) < 5 * peak_bytes(1000)
