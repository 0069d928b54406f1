import pytest

from edgekit.runtime.loops import NEON_VARIANTS, inner_loops

# A tile whose loop the pattern no longer finds would go unchecked.
TILE_COUNTS = {"NEON": 58, "NEON_FP16": 58, "NEON_SDOT": 40, "NEON_INT8": 25}


@pytest.mark.unsanitised
@pytest.mark.parametrize("name", NEON_VARIANTS)
def test_no_inner_loop_of_neon_spills(name):
    loops = inner_loops(name)
    assert len({loop.tile for loop in loops}) == TILE_COUNTS[name]
    assert [(loop.tile, loop.spills) for loop in loops if loop.spills] == []
