"""torchvision's own downloads, from small stand-ins on a local server."""

import hashlib
import pickle
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from PIL import Image
from torchvision.datasets import CIFAR10, Imagenette

from edgekit.core.errors import EdgekitError
from edgekit.data.folders import read_splits
from edgekit.data.images import read_image
from edgekit.data.named import data_folder


def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


def packed(folder):
    shutil.make_archive(folder, "gztar", folder.parent, folder.name)
    return folder.with_suffix(".tar.gz").rename(folder.with_suffix(".tgz"))


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_imagenette_comes_once_and_with_names_for_labels(site, tmp_path, monkeypatch):
    for split in ("train", "val"):
        for wordnet_id in ("n01440764", "n03445777"):
            (folder := tmp_path / "imagenette2-320" / split / wordnet_id).mkdir(parents=True)
            for number in range(3):
                Image.new("RGB", (8, 8)).save(folder / f"{number}.JPEG")
    archive = packed(tmp_path / "imagenette2-320")
    monkeypatch.setitem(Imagenette._ARCHIVES, "320px", (site + archive.name, "0" * 32))
    with pytest.raises(EdgekitError, match="cannot fetch torchvision:imagenette"):
        data_folder("torchvision:imagenette")

    monkeypatch.setitem(Imagenette._ARCHIVES, "320px", (site + archive.name, md5(archive)))
    splits = read_splits(folder := data_folder("torchvision:imagenette"))
    assert (splits.labels, splits.report.source, len(splits.report.samples)) == (["golf ball", "tench"], "val", 6)
    archive.unlink()
    assert data_folder("torchvision:Imagenette") == folder


def test_cifar10_keeps_every_pixel(site, tmp_path, monkeypatch):
    (folder := tmp_path / CIFAR10.base_folder).mkdir()
    pixels = np.random.default_rng(0).integers(256, size=(6, 3 * 32 * 32), dtype=np.uint8)
    (folder / "batch").write_bytes(pickle.dumps({"data": pixels, "labels": [0, 1] * 3}))
    (folder / "meta").write_bytes(pickle.dumps({"names": ["ship", "cat"]}))
    archive, batches = packed(folder), [["batch", md5(folder / "batch")]]
    stand_ins = {"url": site + archive.name, "tgz_md5": md5(archive), "train_list": batches, "test_list": batches}
    for name, value in (
        stand_ins | {"meta": {"filename": "meta", "key": "names", "md5": md5(folder / "meta")}}
    ).items():
        monkeypatch.setattr(CIFAR10, name, value)
    splits = read_splits(data_folder("torchvision:cifar10"))
    path, label = splits.report.samples[0]
    assert (splits.report.source, splits.labels[label]) == ("test", "cat")
    assert np.array_equal(np.asarray(read_image(path)).transpose(2, 0, 1).ravel(), pixels[1])


def test_an_unknown_name_lists_the_known():
    with pytest.raises(EdgekitError, match="torchvision:cifar10"):
        data_folder("torchvision:mnist")
