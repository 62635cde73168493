"""Private parts of cloudpickle's format."""

import re
from typing import Any


def as_separate_class(reduced: Any, tag: str) -> Any:
    """cloudpickle's recipe for a class, changed so that loading it makes a class of its own.

    Loading would otherwise find the original by its tracking id, and overwrite its methods with
    copies that no longer see the notebook's globals. Recipes with one ``tag`` share their copy.
    """
    if not isinstance(reduced, tuple) or len(reduced[1]) < 2:
        return reduced
    make, (*before, tracker, extra), *rest = reduced
    if not (isinstance(tracker, str) and re.match("[0-9a-f]{32}", tracker)):
        return reduced
    return make, (*before, tracker + tag, extra), *rest
