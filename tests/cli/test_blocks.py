"""--block, where it meets checkpoints, budgets and inspect."""

import json

import pytest
import torch

import edgekit
from edgekit.tasks import pipeline
from edgekit.training.images import Trainer
from tests.support import networks
from tests.support.blocks import is_in_blocks

MODEL = f"{networks.__file__}:separable"


class ExportedError(Exception):
    pass


@pytest.fixture
def trained(data, tmp_path, monkeypatch):
    """Compresses up to the export, which leaves the checkpoints. Gives the compressed model."""

    def stop(folder, dense, compressed, *arguments):
        raise ExportedError(compressed)

    def run(**options):
        with pytest.raises(ExportedError) as stopped:
            edgekit.compress(MODEL, data=data, output=tmp_path / "b", input_size=16, epochs=1, sparsity=0.7, **options)
        return stopped.value.args[0]

    monkeypatch.setattr(pipeline, "try_export", lambda *arguments: None)
    monkeypatch.setattr(pipeline, "write_model_files", stop)
    return run


@pytest.mark.parametrize("method", ["pattern", "gates"])
def test_the_flag_wins_over_int8_and_a_resumed_run_keeps_its_order(trained, monkeypatch, method):
    first = trained(method=method, int8=True, block=5)
    assert (is_in_blocks(first.project.weight, 5), is_in_blocks(first.project.weight, 4)) == (True, False)
    monkeypatch.setattr(Trainer, "_train_epoch", lambda *arguments: pytest.fail("trained again"))
    again = trained(method=method, int8=True, block=5, resume=True)
    torch.testing.assert_close(again.state_dict(), first.state_dict(), rtol=0, atol=0)
    with pytest.raises(edgekit.EdgekitError, match="block was 5 and is now 2"):
        trained(method=method, block=2, resume=True)


def test_an_int8_run_that_began_without_blocks_goes_on_without(trained, tmp_path):
    first, run_file = trained(), tmp_path / "b.checkpoints" / "run.json"
    run_file.write_text(json.dumps({key: of for key, of in json.loads(run_file.read_text()).items() if key != "block"}))
    again = trained(int8=True, resume=True)
    assert again.project.weight.equal(first.project.weight)
    assert not is_in_blocks(again.project.weight, 4)


def test_inspect_estimates_with_blocks(edgekit_command):
    options = ["inspect", MODEL, "--input-size", 16, "--block", 32, "--json"]
    assert "--block needs --sparsity" in edgekit_command(*options).stderr
    found = json.loads(edgekit_command(*options, "--sparsity", 0.8).stdout)
    (project,) = (layer for layer in found["layers"] if layer["name"] == "project")
    assert (found["estimate"]["block"], round((1 - project["sparsity"]) * 96 * 32) % 32) == (32, 0)
