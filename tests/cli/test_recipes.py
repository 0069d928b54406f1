import codecs

import pytest

import edgekit

RECIPE = """\
model = "vgg16-cifar"
data = 'C:\\photos\\new'
output = "b"
max-drop = 1
input_size = [24, 32]
std = [0.25, 0.5, 1]
flip = false
"""


class StopError(Exception):
    pass


@pytest.fixture
def arguments_of(edgekit_command, monkeypatch):
    def stop(**arguments):
        raise StopError(arguments)

    def run(*words):
        with pytest.raises(StopError) as stopped:
            edgekit_command("compress", *words)
        return stopped.value.args[0]

    monkeypatch.setattr(edgekit, "compress", stop)
    return run


@pytest.mark.parametrize("saved", [RECIPE.encode(), codecs.BOM_UTF8 + RECIPE.replace("\n", "\r\n").encode()])
def test_a_recipe_stands_for_flags_and_flags_win(arguments_of, tmp_path, saved):
    (tmp_path / "r.toml").write_bytes(saved)
    flags = ["--data", "C:\\photos\\new", "-o", "b", "--input-size", "24x32", "--std", "0.25,0.5,1", "--no-flip"]
    assert arguments_of("--recipe", tmp_path / "r.toml") == arguments_of("vgg16-cifar", "--max-drop", 1, *flags)
    assert arguments_of("--max-drop", 2, "--recipe", tmp_path / "r.toml")["max_drop"] == 2


def test_a_bundle_records_its_recipe(arguments_of, bundle):
    again = arguments_of("--recipe", bundle / "recipe.toml", "-o", "b")
    assert (again["model"], again["input_size"], again["std"], again["batch_size"]) == (
        "networks.py:pretrained",
        24,
        [0.25],
        8,
    )


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b"epoch = 3", "did you mean 'epochs'"),
        (b"trust_pickle = true", "unknown key"),
        (b'data = "C:\\Users"', "single quotes"),
        (b'data = "data\\new"', "single quotes"),
        (RECIPE.replace("= 1\n", "= 1\nepochs = 1.5\n").encode(), "'1.5' is not a valid integer"),
        ('data =\xa0"a"'.encode(), "no-break spaces"),
        ("data = \u201ca\u201d".encode(), "curly quotes"),
        (b'data = ""', "data is empty"),
        (b'output = " "', "output is empty"),
        (b"weights = []", "weights is empty"),
        (b'data = ["a", "b"]', "it takes one value"),
        (b'[data]\npath = "a"', "it takes one value"),
        (RECIPE.encode("utf-16"), "UTF-8"),
        (b"#" * (2 << 20), "larger than 1 MB"),
    ],
    ids=range(14),
)
def test_a_wrong_recipe_is_explained(edgekit_command, tmp_path, saved, message):
    (tmp_path / "r.toml").write_bytes(saved)
    result = edgekit_command("compress", "--recipe", tmp_path / "r.toml")
    assert result.exit_code
    assert message in result.stderr


@pytest.mark.parametrize("name", ["data", "output", "weights"])
def test_an_empty_path_is_not_the_working_folder(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(edgekit.EdgekitError, match=f"{name} is empty"):
        edgekit.compress("digits-cnn", **{"data": "photos", "output": "b", name: ""})


def test_a_tilde_is_the_home_folder(edgekit_command, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "r.toml").write_text('model = "digits-cnn"\ndata = "~/photos"\noutput = "~/b"')
    assert f"{tmp_path}/photos does not exist" in edgekit_command("compress", "--recipe", tmp_path / "r.toml").stderr
