"""The records that go to the dead letter."""

from pydantic_core import ValidationError

from chaser_trio.items.storable import JsonValue, as_json
from chaser_trio.policy.outcome import describe


def dead_letter(
    url: str, stage: str, error: Exception, item: object = None
) -> dict[str, JsonValue]:
    """The record of an item that failed, with each field's error if it failed validation."""
    letter = {"url": url, "stage": stage, "error": as_json(describe(error)), "item": as_json(item)}
    if isinstance(error, ValidationError):
        letter["field_errors"] = [
            {
                "field": ".".join(map(str, problem["loc"])),
                "error": problem["msg"],
                "input": as_json(problem["input"]),
            }
            for problem in error.errors()
        ]
    return letter
