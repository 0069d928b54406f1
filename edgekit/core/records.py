"""The base of all that is stored as JSON, and of settings."""

from typing import TypeVar

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    # Keys are added without a new format number, so unknown ones are kept.
    model_config = ConfigDict(frozen=True, extra="allow")


AnyRecord = TypeVar("AnyRecord", bound=Record)
