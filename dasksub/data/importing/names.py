"""Reading the names of files, folders, variables and columns: their accents and their part."""

import re
import unicodedata

from dasksub.data.layout import TEST, TRAIN, VALIDATION

PART_WORDS = {
    **dict.fromkeys(["training", "train", "trn"], TRAIN),
    **dict.fromkeys(["validation", "valid", "val"], VALIDATION),
    **dict.fromkeys(["testing", "test", "tst", "t10k"], TEST),
}
SHORT_NAME = re.compile(r"([xy])_?(tr|te|ts)", re.IGNORECASE)


def to_nfc(name: str) -> str:
    """Join each accent to its letter. macOS writes the two apart."""
    return unicodedata.normalize("NFC", name)


def part_in(name: str) -> int | None:
    """The part that a name such as ``x_train``, ``TestX`` or ``t10k-images`` speaks of."""
    if short := SHORT_NAME.fullmatch(name):
        return TRAIN if short[2].lower() == "tr" else TEST
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    for word in re.findall(r"t10k|[a-z]+", spaced):
        for form in (word, re.sub(r"^[xy]|(x|y|data|labels?)$", "", word)):
            if form in PART_WORDS:
                return PART_WORDS[form]
    return None
