"""For torchrun: trains with every method, and notes what each rank held and saw before any copying from the leader."""

import hashlib
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import torch

import edgekit
from edgekit.tasks import pipeline
from edgekit.tasks.captioning import compress as captioner
from edgekit.training import ranks
from edgekit.training.job import Job
from edgekit.training.loop import Loop
from tests.support import captions, networks

data, caption_data, folder = map(Path, sys.argv[1:])
held, losses = {}, {}
train_epoch, publish = Loop._train_epoch, Job.publish


def noting(loop, model, optimizers, stage, epoch, title):
    losses[title] = loss = train_epoch(loop, model, optimizers, stage, epoch, title)
    masks = [tensor for name, tensor in model.named_buffers() if name.endswith((".gate", ".kept"))]
    content = b"".join(tensor.detach().numpy().tobytes() for tensor in [*model.parameters(), *masks])
    held[f"{method} {title}"] = hashlib.sha256(content).hexdigest()
    return loss


Loop._train_epoch = noting
pipeline.try_export = captioner.export_captioner = lambda *arguments: None
Job.publish = lambda *arguments: SimpleNamespace(manifest=SimpleNamespace(outcome=None))
pruned = {"model": f"{networks.__file__}:pretrained", "data": data, "input_size": 16}
small = {"data": data, "width": 16}
runs = {
    "pattern": pruned | {"epochs": 4},
    "channel": pruned | {"model": f"{networks.__file__}:separable"},
    "gradual": pruned | {"sparsity": 0.8},
    "hard": {"model": "captioner-gru", "data": caption_data, "encoder": f"{captions.__file__}:encoder"}
    | {"input_size": 16, "hidden_size": 16, "dense_epochs": 1, "sparsity": 0.8, "batch_size": 2},
    "mixture": small | {"model": "cnmm", "depth": 2, "scales": 2, "rate": 3},
    "puppet": small | {"model": "puppet-cnn"},
    "gates": pruned | {"sparsity": 0.8},
}
with ranks.joined():
    for method, settings in runs.items():
        if method == "gates":
            Job.publish = publish
        output = folder / ("bundles" if method == "gates" else "unfinished") / method
        bundle = edgekit.compress(method=method, output=output, **{"epochs": 2, "batch_size": 8} | settings)
    assert torch.distributed.get_world_size() == 2
notes = {"held": held, "losses": losses, "files": bundle.manifest.files}
(folder / f"{os.environ['RANK']}.json").write_text(json.dumps(notes))
