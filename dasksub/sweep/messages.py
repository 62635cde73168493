"""pydantic's findings, as sentences about the user's file."""

import json
from typing import Any

from pydantic import ValidationError

_EXAMPLES = {
    "results": 'results = "results/my-sweep"',
    "datasets": 'datasets = ["data/mnist.zarr"]',
    "methods": 'a [[methods]] block with name = "src"',
}


def explain(error: ValidationError, block: dict[str, Any]) -> str:
    """The first parameter at fault, with every form that it may take."""
    problems = error.errors()
    first = problems[0]
    if not first["loc"]:
        return str(first.get("ctx", {}).get("error", first["msg"]))
    key = str(first["loc"][0])
    if first["type"] == "missing":
        return f"{key} is missing. Add {_EXAMPLES.get(key, 'it; there is no default')}."
    if first["type"] == "list_type" and isinstance(block.get(key), list):
        return (
            f"{key} takes a list, and a list always means an axis. "
            f"Write {key} = [{json.dumps(block[key])}]."
        )
    forms = [
        problem["msg"].removeprefix("Input should be ").replace("a valid ", "a ").replace("'", '"')
        for problem in problems
        if problem["loc"][:1] == first["loc"][:1]
    ]
    value = json.dumps(first["input"], default=str, ensure_ascii=False)
    if first["type"] in ("too_short", "string_too_short"):
        return f"{key} = {value} is too short: it needs at least {first['ctx']['min_length']}."
    allowed = " or ".join(dict.fromkeys(forms)).replace("a integer", "an integer")
    return f"{key} = {value} is not allowed. It must be {allowed}."
