import pytest

from edgekit.runtime.loops import NEON_VARIANTS, inner_loops


@pytest.mark.unsanitised
@pytest.mark.parametrize("name", NEON_VARIANTS)
def test_no_inner_loop_of_neon_spills(name):
    loops = inner_loops(name)
    assert len({loop.tile for loop in loops}) >= 20
    assert [(loop.tile, loop.spills) for loop in loops if loop.spills] == []
