"""Run in a checkout of a release: writes one small bundle of each kind, and what that release says of a photo.

Usage: make_bundles.py FOLDER
"""

import json
import sys
from pathlib import Path

import edgekit
from tests.support import captions, networks
from tests.support.images import write_colour_classes, write_scenes

assert Path(edgekit.__file__).is_relative_to(Path.cwd())
folder = Path(sys.argv[1])
for seed, split in enumerate(("train", "val")):
    write_colour_classes(folder / "photos" / split, 12, seed=seed)
    write_scenes(folder / "scenes" / split, 12, seed)
captions.write_csv(folder / "captions")

mixture = {"model": "cnmm", "method": "mixture", "depth": 2, "scales": 2, "width": 8}
kinds = {
    "classifier": ("photos", {"model": f"{networks.__file__}:pretrained", "input_size": 16, "int8": True}),
    "captioner": (
        "captions",
        {"model": "captioner-lstm", "method": "gates", "sparsity": 0.8, "encoder": f"{captions.__file__}:encoder"}
        | {"input_size": 16, "hidden_size": 16, "dense_epochs": 3},
    ),
    "mixture": ("photos", mixture),
    "segmenter": ("scenes", mixture),
    "puppet": ("photos", {"model": "puppet-cnn", "method": "puppet", "width": 16}),
}
for kind, (data, options) in kinds.items():
    bundle = edgekit.compress(data=folder / data, output=folder / kind, epochs=2, batch_size=4, **options)
    photo = min(path for path in (folder / data).rglob("*.*g") if "masks" not in path.parts)
    output = {"output": folder / "masks"} if kind == "segmenter" else {}
    (prediction,) = edgekit.run(bundle.folder, [photo], **output)
    said = {"data": data, "photo": str(photo), "label": prediction.label, "probability": prediction.probability}
    (folder / f"{kind}.json").write_text(json.dumps(said))
