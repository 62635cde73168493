import pytest

from dasksub import InputError
from dasksub.sweep.reading import read_toml


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("k =\xa01", "U\\+00A0 NO-BREAK SPACE"),
        ("k\u200b = 1", "ZERO WIDTH SPACE"),
        ("k = \u22121", "MINUS SIGN"),
        ("k = .5", "a digit before its point"),
    ],
)
def test_a_pasted_character_is_named(line, message, tmp_path):
    (tmp_path / "s.toml").write_bytes(f'name = "é"\r\n{line}\r\n'.encode())
    with pytest.raises(InputError, match=message):
        read_toml(tmp_path / "s.toml", "sweep file", "")
