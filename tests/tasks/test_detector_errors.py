import pytest
import torch

from edgekit.tasks.detection.errors import detector_errors
from edgekit.tasks.detection.layouts import find_layout
from edgekit.training.output_errors import total_error

SIZE, CELLS, OBJECT, BACKGROUND = (32, 32), 21, 3, 7


@pytest.mark.parametrize("has_objectness", [True, False])
def test_a_box_counts_only_where_there_is_an_object(has_objectness):
    rows = torch.zeros(1, CELLS, 7)
    rows[..., 2:4], rows[0, OBJECT, 4:6] = 2, 0.9

    def error(cell, channel):
        moved = rows.clone()
        moved[0, cell, channel] += 0.1
        found, taught = (of if has_objectness else of.transpose(1, 2) for of in (moved, rows))
        return total_error(detector_errors(find_layout(taught.shape, SIZE), taught), found, taught)

    assert error(BACKGROUND, 0) == 0 < error(OBJECT, 0)
    assert error(BACKGROUND, 4) > error(OBJECT, 4) > 0


def test_a_crop_s_boxes_are_read_as_those_of_a_whole_input():
    rows = torch.zeros(1, CELLS, 7)
    rows[0, OBJECT, 4:6] = 0.9
    errors, moved = detector_errors(find_layout(rows.shape, SIZE), rows), rows.clone()
    moved[0, OBJECT, :4] += 0.1
    assert total_error(errors, moved[:, :6], rows[:, :6]) == pytest.approx(total_error(errors, moved, rows))
