"""What the commands share."""

import functools
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, get_args

import click
import pydantic_core

from edgekit.core.errors import printable, printable_lines
from edgekit.core.settings import (
    BACKENDS,
    DEFAULT_PROFILE,
    FEWEST_ROUNDS,
    ISAS,
    LARGEST_INPUT_SIDE,
    MOST_THREADS,
    TRANSPORTS,
    Resize,
)

Command = Callable[..., None]


class _Path(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        # As from a script's variable that is not set. Python would take it for the working folder.
        if value == "":
            self.fail("the path is empty.", param, ctx)
        try:
            return super().convert(value, param, ctx)
        except UnicodeError:
            self.fail("the path has characters that this locale cannot spell; use a UTF-8 one.", param, ctx)


# The library checks paths, so that a missing file is a failure (exit 1) and not a usage error (exit 2).
PATH = _Path(path_type=Path, readable=False)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
float16_option = click.option(
    "--float16", is_flag=True, help="Store the TFLite files' weights in float16, in half the space."
)
isa_option = click.option("--isa", type=click.Choice(ISAS), default="auto", help="Which of edgekit's kernels to use.")
transport_option = click.option(
    "--transport", type=click.Choice(TRANSPORTS), default="auto", help="auto is the adb server if adb is installed."
)


def _numbers(text: str) -> list[float]:
    return [float(word) for word in text.replace(",", " ").split()]


def _size(text: str) -> int | tuple[int, ...]:
    words = re.split(r"[xX\u00d7, ]+", text.strip())
    if len(words) > 2 or not all(word.isdecimal() and 1 <= int(word) <= LARGEST_INPUT_SIDE for word in words):
        raise ValueError(f"{text!r} is not a side from 1 to {LARGEST_INPUT_SIDE}, or HEIGHTxWIDTH")
    return int(words[0]) if len(words) == 1 else tuple(map(int, words))


def _together(options: Sequence[Callable[[Command], Command]]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda inner, option: option(inner), reversed(options), command)


_MODEL_OPTIONS = [
    click.option("--weights", type=PATH, help="A state dict, a checkpoint or a .safetensors file for the model."),
    click.option("--trust-pickle", is_flag=True, help="Load pickled objects, which can run any code."),
    click.option("--input-size", type=_size, metavar="SIDE|HxW", show_default="the model's", help="The image's size."),
    click.option("--mean", type=_numbers, metavar="R,G,B", help="Subtracted from pixels, on a 0 to 1 scale."),
    click.option("--std", type=_numbers, metavar="R,G,B", help="What pixels are then divided by."),
]
_PHONE_OPTIONS = [
    transport_option,
    click.option("--app", is_flag=True, help="Run inside the benchmark app, which is built on first use."),
    click.option("--apk", type=PATH, help="Run inside this build of the app."),
    click.option("--litert-lib", type=PATH, help="Another LiteRT library for phones, with the TfLite C interface."),
    click.option("--runtime", type=PATH, help="A folder with another build of edgekit's binaries for phones."),
]
_MEASURING_OPTIONS = [
    click.option("--backend", type=click.Choice(BACKENDS), default="cpu", help="Where the layers run."),
    click.option("--profile", default=DEFAULT_PROFILE, help="quick, standard, sustained, galaxy-s10 or a TOML file."),
    click.option("--threads", type=click.IntRange(1, MOST_THREADS), help="Overrides the profile."),
    click.option("--rounds", type=click.IntRange(FEWEST_ROUNDS), help="Overrides the profile."),
    isa_option,
    *_PHONE_OPTIONS,
]
_PHOTO_OPTIONS = [
    click.option("--bgr", is_flag=True, help="The model takes blue first. --mean and --std still begin with red."),
    click.option(
        "--resize",
        type=click.Choice(get_args(Resize)),
        show_default="crop; with data, letterbox for a detector and stretch for a segmenter",
        help="How a photo is brought to the input's size.",
    ),
]
photo_options, phone_options = _together(_PHOTO_OPTIONS), _together(_PHONE_OPTIONS)
decode_option = click.option(
    "--decode", metavar="FILE.py:FUNCTION", help="From a detector's outputs to boxes, if edgekit does not know them."
)
score_option = click.option(
    "--score", metavar="FILE.py:FUNCTION", help="From one example's outputs to a number, whose mean is reported."
)
model_options, measuring_options = _together(_MODEL_OPTIONS), _together(_MEASURING_OPTIONS)


def echo(text: str) -> None:
    """Results hold names from users' files, bundles and reports."""
    click.echo(printable_lines(text))


def echo_json(result: object) -> None:
    try:
        text = pydantic_core.to_json(result, indent=2).decode()
    except pydantic_core.PydanticSerializationError:
        # Pydantic refuses a file's name that is not UTF-8, whose bytes become escapes below.
        text = json.dumps(pydantic_core.to_jsonable_python(result), indent=2, ensure_ascii=False)
    # JSON lets some of the characters that steer a terminal stand as they are.
    click.echo(re.sub(r"[^\n -~]", lambda found: _in_json(found[0]), text).encode())


def _in_json(character: str) -> str:
    return character if printable(character) == character else f"\\u{ord(character):04x}"
