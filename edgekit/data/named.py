"""Data sets that torchvision downloads, kept in the user's cache as image folders."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from edgekit.core.errors import EdgekitError, explained
from edgekit.core.progress import say, track
from edgekit.core.scratch import scratch_folder
from edgekit.core.settings import given_path

PREFIX = "torchvision:"


def data_folder(data: str | Path) -> Path:
    if not str(data).startswith(PREFIX):
        return given_path(data, "data")
    if (name := str(data).removeprefix(PREFIX).lower()) not in _WRITERS:
        raise EdgekitError(f"unknown data {str(data)!r}; there are {', '.join(PREFIX + known for known in _WRITERS)}")
    folder = user_cache_path("edgekit") / "data" / name
    with explained(f"cannot fetch {data} into {folder}"):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                say(f"fetching {data} into {folder}")
                # torchvision takes a half-unpacked folder for a whole one.
                with scratch_folder(folder.parent) as scratch:
                    _WRITERS[name](scratch / "download", scratch / name)
                    Path(scratch, name).rename(folder)
    return folder


def _write_imagenette(download: Path, folder: Path) -> None:
    from torchvision.datasets import Imagenette  # noqa: PLC0415  (loads torch)

    for split in ("train", "val"):
        images = Imagenette(download, split, "320px", download=True, loader=Path)
        for path, label in _items(images):
            _file_in(folder / split / images.classes[label][0], path.name, path.rename)


def _write_cifar10(download: Path, folder: Path) -> None:
    from torchvision.datasets import CIFAR10  # noqa: PLC0415  (loads torch)

    for split in ("train", "test"):
        images = CIFAR10(download, train=split == "train", download=True)
        for number, (image, label) in enumerate(_items(images)):
            _file_in(folder / split / images.classes[label], f"{number:05}.png", image.save)


def _items(images: Any) -> Iterator[tuple[Any, int]]:
    return (images[number] for number in track(range(len(images)), "unpacking"))


def _file_in(folder: Path, name: str, write: Callable[[Path], object]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write(folder / name)


_WRITERS = {"imagenette": _write_imagenette, "cifar10": _write_cifar10}
