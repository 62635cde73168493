"""Arrays that the workers of a host build once, and share as read-only mapped files."""

from dasksub.shared.building import Allocate, shared
from dasksub.shared.mapping import is_mapped, name_of
from dasksub.shared.scratch import Scratch, ScratchError

__all__ = ["Allocate", "Scratch", "ScratchError", "is_mapped", "name_of", "shared"]
