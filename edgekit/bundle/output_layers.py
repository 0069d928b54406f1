"""A tensor has one name. Where an output takes the user's, the name of its layer is kept in the file's metadata."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

_KEY = b"edgekit_output_layers"


def store_output_layers(model: Any, layers: Mapping[str, str]) -> None:
    """`layers` has each output's layer, by the output's name."""
    model.metadata = [*(model.metadata or ()), schema.MetadataT(_KEY, len(model.buffers))]
    model.buffers.append(schema.BufferT(data=np.frombuffer(json.dumps(layers).encode(), np.uint8)))


def output_layers(model: Any) -> dict[str, str]:
    stored = (json.loads(bytes(model.buffers[one.buffer].data)) for one in model.metadata or () if one.name == _KEY)
    return {output: str(layer) for layers in stored for output, layer in layers.items()}
