"""The Java class that runs one bundle's model in an app, and the assets that it loads."""

import json
import math
import re
import unicodedata
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from ai_edge_litert import schema_py_generated as schema

from edgekit.bundle.folder import Bundle
from edgekit.bundle.graph import read_flatbuffer
from edgekit.core.errors import EdgekitError, printable

DEFAULT_PACKAGE = "org.edgekit.models"
_TEMPLATE = "model.java.jinja"
# Java's type, and its name in the methods of LiteRT's TensorBuffer.
_TYPES = {
    schema.TensorType.FLOAT32: ("float", "Float"),
    schema.TensorType.INT32: ("int", "Int"),
    schema.TensorType.INT64: ("long", "Long"),
    schema.TensorType.BOOL: ("boolean", "Boolean"),
    schema.TensorType.INT8: ("byte", "Int8"),
    schema.TensorType.UINT8: ("byte", "Int8"),
}
_CLASS_NAME = re.compile(r"([a-z][a-z0-9_]*\.)*[A-Z][A-Za-z0-9_]*")
_KEYWORDS = """abstract assert boolean break byte case catch char class const continue default do double else enum
    extends false final finally float for goto if implements import instanceof int interface long native new null
    package private protected public return short static strictfp super switch synchronized this throw throws
    transient true try void volatile while"""


class _Tensor(NamedTuple):
    name: str  # as a Java literal
    type: str
    accessor: str
    shape: list[int]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def model_files(bundle: Bundle, class_name: str | None, file: str) -> dict[str, Path | str]:
    """A file to copy or a text, by its place in an app's src/main."""
    package, _, name = _checked(class_name or _name_for(bundle)).rpartition(".")
    package, asset = package or DEFAULT_PACKAGE, f"edgekit/{name}"
    path, manifest = bundle.file(file), bundle.manifest
    signature, inputs, outputs = _interface(path)
    image, labels = manifest.input, manifest.labels or manifest.class_names
    if image and [(tensor.type, tensor.shape) for tensor in inputs] != [("float", [1, *image.size, image.channels])]:
        image = None
    source = _template().render(
        package=package,
        name=name,
        asset=asset,
        signature=signature,
        inputs=inputs,
        outputs=outputs,
        image=image,
        resize=image and ("STRETCH" if image.stretch else "LETTERBOX" if image.letterbox else "CROP"),
        has_labels=bool(labels),
        is_classifier=image and manifest.labels and (outputs[0].type, outputs[0].shape) == ("float", [1, len(labels)]),
    )
    files: dict[str, Path | str] = {
        f"java/{package.replace('.', '/')}/{name}.java": source,
        f"assets/{asset}.tflite": path,
    }
    return files | ({f"assets/{asset}.txt": "".join(f"{printable(label)}\n" for label in labels)} if labels else {})


def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("edgekit.deployment.android", ".")
    templates = jinja2.Environment(
        loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    return templates.get_template(_TEMPLATE)


def _name_for(bundle: Bundle) -> str:
    plain = unicodedata.normalize("NFKD", bundle.folder.resolve().name).encode("ascii", "ignore").decode()
    words = "".join(word[0].upper() + word[1:] for word in re.findall(r"[A-Za-z][A-Za-z0-9]*", plain))
    name = f"{words.removesuffix('Model')[:64] or 'Edgekit'}Model"
    return f"My{name}" if _is_taken(name) else name


def _checked(name: str) -> str:
    if not _CLASS_NAME.fullmatch(name):
        raise EdgekitError(f"{name!r} is not the name of a Java class; expected one like com.example.FlowerModel")
    *package, last = name.split(".")
    if _is_taken(last) or not set(package).isdisjoint(_KEYWORDS.split()):
        raise EdgekitError(f"{name!r} has a word of Java's, or the name of a class that the model's class uses")
    return name


def _is_taken(name: str) -> bool:
    code = re.sub(
        r'/\*.*?\*/|//[^\n]*|"[^"\n]*"',
        "",
        Path(__file__).with_name(_TEMPLATE).read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )
    return name in re.findall(r"\w+", code)


def _interface(path: Path) -> tuple[str, list[_Tensor], list[_Tensor]]:
    """The signature's key as a Java literal, and the tensors in the file's order, under the signature's names."""
    model = read_flatbuffer(path)
    signatures = model.signatureDefs or []
    if len(signatures) > 1:
        raise EdgekitError(
            f"{path} holds several networks, and the class runs one: cut a mixture's point or a Puppet-CNN's level out"
            " with 'edgekit export --point', or call a captioner's signatures yourself"
        )
    graph = model.subgraphs[signatures[0].subgraphIndex if signatures else 0]

    def tensors(indices: list[int], ports: list[Any]) -> list[_Tensor]:
        names = {port.tensorIndex: port.name for port in ports}
        found = [(names.get(index, graph.tensors[index].name), graph.tensors[index]) for index in indices]
        if odd := [name for name, tensor in found if tensor.type not in _TYPES]:
            raise EdgekitError(f"LiteRT's Kotlin interface cannot pass the type of {_literal(odd[0])} in {path}")
        return [
            _Tensor(_literal(name), *_TYPES[of.type], [*map(int, () if of.shape is None else of.shape)])
            for name, of in found
        ]

    inputs, outputs = (signatures[0].inputs or [], signatures[0].outputs or []) if signatures else ([], [])
    key = signatures[0].signatureKey if signatures else b""
    return _literal(key), tensors(graph.inputs, inputs), tensors(graph.outputs, outputs)


def _literal(name: bytes | None) -> str:
    """JSON's escapes are also Java's."""
    return json.dumps((name or b"").decode(errors="replace"))
