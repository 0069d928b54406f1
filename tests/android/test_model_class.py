"""The class that `edgekit sdk --bundle` writes, against `edgekit run`."""

import json

import numpy as np
import pytest
from PIL import Image

import edgekit
from edgekit.bundle.manifest import InputSpec
from edgekit.data.images import frame_of, load_input
from tests.support.bundles import write_bundle
from tests.support.graphs import Net
from tests.support.jvm.app import run_on_photos
from tests.support.tools import require

LABELS = ['a "quote"', "back\\slash \\u0022", "*/ caf\u00e9 \U0001f338", "plain"]
COLOUR = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Noise, in which any slip shows: wide, tall, smaller than the input, of its size, and half transparent."""
    folder, random = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for number, shape in enumerate([(97, 203, 3), (311, 120, 3), (7, 9, 3), (20, 28, 3), (50, 41, 4)]):
        Image.fromarray(random.integers(256, size=shape, dtype=np.uint8)).save(folder / f"{number}.png")
    return sorted(folder.iterdir())


def classifier(folder):
    net = Net()
    features = net.mean(net.conv(net.conv(net.input(20, 28, 3), 16), 16))
    net.output(net.dense(features, net.matrix(len(LABELS), 16, 1)))
    return write_bundle(folder, net, labels=LABELS, input=InputSpec(size=(20, 28), **COLOUR))


@pytest.mark.parametrize("has_library", [True, False])
def test_a_classifier_gives_the_labels_of_run(jvm_bridge, photos, tmp_path, has_library):
    bundle = classifier(tmp_path / "2 petits \u00e9t\u00e9s")
    edgekit.sdk(tmp_path / "sdk", bundle=bundle)
    body = 'for (org.edgekit.Label of : model.classify(photo, 3)) System.out.println(of.probability + " " + of.name);'
    name, libraries = "org.edgekit.models.PetitsEtesModel", None if has_library else tmp_path
    lines = [
        line.split(" ", 1)
        for line in run_on_photos(tmp_path / "sdk", jvm_bridge, name, body, photos, tmp_path, libraries)
    ]
    guesses = [guess for prediction in edgekit.run(bundle, photos, top=3) for guess in prediction.top]
    assert [name for _, name in lines] == [guess.label for guess in guesses]
    assert [float(value) for value, _ in lines] == pytest.approx([guess.probability for guess in guesses], abs=1e-4)


@pytest.mark.parametrize(
    "fields",
    [COLOUR | {"letterbox": True, "bgr": True}, {"mean": (0.5,), "std": (1e-05,), "stretch": True}, COLOUR],
    ids=["letterbox", "stretch", "crop"],
)
def test_a_photo_becomes_the_same_input(jvm_bridge, photos, tmp_path, fields):
    spec, net = InputSpec(size=(20, 28), **fields), Net()
    net.output(net.pool(net.input(20, 28, spec.channels), 1, 1))
    edgekit.sdk(tmp_path / "sdk", bundle=write_bundle(tmp_path / "b", net, input=spec), class_name="my.app.Same")
    body = """System.out.println(java.util.Arrays.toString(model.run(photo).output0));
        float[] point = model.INPUT.toPhoto(photo.getWidth(), photo.getHeight(), 5, 7);
        System.out.println(java.util.Arrays.toString(point));"""
    lines = [*map(json.loads, run_on_photos(tmp_path / "sdk", jvm_bridge, "my.app.Same", body, photos, tmp_path))]
    for photo, values, point in zip(photos, lines[::2], lines[1::2], strict=True):
        levels = np.abs(np.reshape(values, (20, 28, -1)) - load_input(photo, spec)) * min(spec.std) * 255
        assert levels.max() < 0.01
        frame = frame_of(Image.open(photo).size, spec)
        assert point * frame.scale + frame.offset == pytest.approx([5, 7], abs=1e-3)


def test_an_edited_class_is_never_replaced(tmp_path):
    require("javac")
    bundle = classifier(tmp_path / "b")
    (source,) = (path for path in edgekit.sdk(tmp_path / "sdk", bundle=bundle) if path.suffix == ".java")
    source.write_text("edited")
    with pytest.raises(edgekit.EdgekitError, match="will not replace"):
        edgekit.sdk(tmp_path / "sdk", bundle=bundle)
    assert source.read_text() == "edited"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--class-name", "../Up"], "not the name of a Java class"),
        (["--class-name", "a.CompiledModel"], "that the model's class uses"),
        (["--int8", "--dense"], "has no dense.int8.tflite"),
    ],
)
def test_what_cannot_be_written_is_refused(edgekit_command, tmp_path, options, words):
    result = edgekit_command("sdk", "-o", tmp_path / "sdk", "--bundle", classifier(tmp_path / "b"), *options)
    assert (result.exit_code, words in result.stderr, (tmp_path / "sdk").exists()) == (1, True, False)


def test_a_file_of_several_networks_is_refused(mixture, tmp_path):
    with pytest.raises(edgekit.EdgekitError, match="export --point"):
        edgekit.sdk(tmp_path, bundle=mixture.folder)
