import torch

from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import Hardware
from edgekit.training.own import OwnTrainer


def own_trainer(folder, inputs, settings, resume=False):
    """On one batch, with no loss."""
    hardware = Hardware(torch.device("cpu"), False)
    return OwnTrainer([(inputs, None)], None, hardware, Checkpoints(folder, {}, resume), settings)
