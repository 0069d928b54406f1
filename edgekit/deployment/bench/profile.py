"""How to measure. profiles/standard.toml explains each key."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from edgekit.core.errors import EdgekitError
from edgekit.core.settings import DEFAULT_PROFILE, FEWEST_ROUNDS, MOST_THREADS
from edgekit.core.shipped import shipped
from edgekit.core.toml_files import read_toml

Cores = Literal["big", "little", "all"] | Annotated[list[Annotated[int, Field(ge=0, lt=1024)]], Field(min_length=1)]


class Profile(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)

    threads: int = Field(ge=1, le=MOST_THREADS)
    cores: Cores
    rounds: int = Field(ge=FEWEST_ROUNDS, le=10_000)
    turn_ms: float = Field(gt=0, le=60_000)
    warm_up_runs: int = Field(ge=1, le=10_000)
    throttle_percent: float = Field(gt=0)
    cool_down_s: float = Field(ge=0)
    most_repeats: int = Field(ge=0)
    engine_timeout_s: float = Field(gt=0)
    model: str


def load_profile(name: str | Path, **overrides: object) -> Profile:
    """A shipped profile by name, or a user's file. Overrides that are None are ignored."""
    known = {path.stem: path for path in sorted(shipped("profiles").glob("*.toml"))}
    path = known.get(str(name), Path(name))
    if not path.is_file():
        raise EdgekitError(f"the profile {name} is neither a file nor one of {', '.join(known)}")
    usual, given = (read_toml(file, Profile.model_fields) for file in (known[DEFAULT_PROFILE], path))
    chosen = {key: value for key, value in overrides.items() if value is not None}
    values = usual | given | chosen
    try:
        return Profile.model_validate(values)
    except ValidationError as error:
        key, problem = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
        expected = 'expected "big", "little", "all" or a list of numbers' if key == "cores" else problem.lower()
        raise EdgekitError(f"{'' if key in chosen else f'in {path}, '}{key} is {values[key]!r}: {expected}") from error
