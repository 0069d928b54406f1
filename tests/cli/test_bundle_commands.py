import json

import pytest


def test_eval_repeats_the_manifests_scores(edgekit_command, bundle, data):
    manifest = json.loads((bundle / "manifest.json").read_bytes())
    result = json.loads(edgekit_command("eval", bundle, "--data", data, "--json").stdout)
    assert (result["metrics"], result["difference"]) == (manifest["metrics"], manifest["difference"])
    assert "top-1 on 90 images (whole folder)" in edgekit_command("eval", bundle, "--data", data / "train").stdout


def test_eval_goes_by_class_name_when_a_folder_has_only_some(edgekit_command, bundle, data, tmp_path):
    (tmp_path / "red").symlink_to(data / "val" / "red")
    (tmp_path / "green").symlink_to(data / "val" / "blue")
    result = json.loads(edgekit_command("eval", bundle, "--data", tmp_path, "--json").stdout)
    assert result["metrics"]["compressed"]["top1"] == 0.5


def test_run_labels_images(edgekit_command, bundle, data):
    images = [data / "val" / colour / "0.png" for colour in ("red", "blue")]
    predictions = json.loads(edgekit_command("run", bundle, *images, "--top", 5, "--json").stdout)
    assert [prediction["label"] for prediction in predictions] == ["red", "blue"]
    assert sum(guess["probability"] for guess in predictions[0]["top"]) == pytest.approx(1)
    assert edgekit_command("run", bundle, images[0]).stdout.startswith(f"{images[0]}: red (")


def test_inspect_names_layers_as_pytorch_does(edgekit_command, bundle):
    layers = {
        layer["name"]: layer for layer in json.loads(edgekit_command("inspect", bundle, "--json").stdout)["layers"]
    }
    assert set(layers) == {
        *("stem", "pool", "mean", "classifier", "blocks.1.shortcut"),
        *(f"blocks.{block}.{name}" for block in "01" for name in ("conv1", "conv2", "add")),
    }
    for name, sparsity in json.loads((bundle / "manifest.json").read_bytes())["compression"]["layers"].items():
        assert layers[name]["sparsity"] == pytest.approx(sparsity)
        assert layers[name]["kernel"].startswith("pattern3x3/")
    assert layers["stem"]["multiply_adds"] == 24 * 24 * 24 * 27
    assert "too few zeros" in edgekit_command("inspect", bundle / "dense.tflite").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["inspect", "missing"], "missing does not exist"),
        (["inspect", "."], "is not a bundle"),
        (["inspect", "text.txt"], "is not a TFLite model"),
        (["inspect", "cut.tflite"], "cannot read cut.tflite"),
        (["run", "BUNDLE", "missing.jpg"], "missing.jpg is not a file"),
        (["run", "BUNDLE", "text.txt"], "cannot read the image text.txt"),
        (["eval", "BUNDLE", "--data", "."], "no images in"),
        (["deploy", "BUNDLE", "--device", "host", "-o", "text.txt"], "cannot write in text.txt"),
    ],
)
def test_bad_input_gets_one_message(edgekit_command, bundle, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.txt").write_text("hi")
    (tmp_path / "cut.tflite").write_bytes((bundle / "model.tflite").read_bytes()[:2000])
    result = edgekit_command(*(bundle if word == "BUNDLE" else word for word in arguments))
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)
    assert message in result.stderr
