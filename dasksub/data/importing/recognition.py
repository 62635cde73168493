"""Telling a format by its content. A name counts only where the content leaves a doubt."""

import re
from pathlib import Path

from dasksub.data.importing.files import (
    FROM_PYTHON,
    first_bytes,
    inner_suffix,
    open_unpacked,
    reading,
    zip_members,
)
from dasksub.data.layout import FORMAT_KEY
from dasksub.data.names import IMAGE_SUFFIXES
from dasksub.errors import InputError
from dasksub.paths import is_zarr_with

IMAGE_START = re.compile(
    rb"(?s)\x89PNG|\xff\xd8\xff|GIF8[79]a|BM.{4}\0{4}|II\*\0|MM\0\*|RIFF.{4}WEBP|P[1-6]\s+(#|\d+\s)"
)
_IDX_NAME = re.compile(r"idx\d|-ubyte|\.idx\b", re.IGNORECASE)
_SIGNATURES = {  # of the formats that are read in place, and so cannot be compressed
    "parquet": rb"PAR1[\0-\x08\x0e-\x1f]",
    "npy": rb"\x93NUMPY",
    "matlab": rb"MATLAB \d\.\d MAT-file",
    "netcdf": rb"CDF[\1\2\5]",
    "hdf5": rb"\x89HDF",
}
_IDX = rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x04]"
_ARFF = rb"(?i)(\xef\xbb\xbf)?(\s|%[^\r\n]*+)*+@relation\b"
_LIBSVM_LINE = rb"(?m)^[-+.,\de]++([ \t]++(qid|\d++):[-+.\deE]++)++[ \t]*+(#|\r?$)"
_BINARY = rb"[\0-\x08\x0e-\x19]"
_SAVE_AS_TABLE = "Save it as .xlsx or .csv."
_LOAD_IN_PYTHON = f"Read its samples x and labels y in Python, and store them with {FROM_PYTHON}"
_REFUSED = {
    rb"\xd0\xcf\x11\xe0": f"an Excel 97 workbook, or one with a password. {_SAVE_AS_TABLE}",
    rb"(?s)7z\xbc\xaf|Rar!\x1a|.{257}ustar *\0": "an archive. Unpack it, and import what it holds.",
    rb"\x80[\2-\5]": f"a pickle, which is unsafe to load. {_LOAD_IN_PYTHON}",
    rb"RD[XA]\d\n|X\n\0": "R's own format. Save the table with write.csv.",
    rb"ARROW1\0": "an Arrow file. Save it as .parquet.",
    rb"# Created by Octave": "Octave's text format. Save it with: save -v7 data.mat X y",
    rb"(?i)\s*<(!doctype|html|\?xml|table)": (
        f"a web page or XML, as a failed download leaves. If it shows a table: {_SAVE_AS_TABLE}"
    ),
    rb"version https://git-lfs": "a pointer of Git LFS. Get the data itself with: git lfs pull",
    rb'(\[\s*)?\{\s*"[^"]*"\s*:|\[\s*\[': f"JSON. {_LOAD_IN_PYTHON}",
}
_REFUSED_MEMBERS = {
    "/xl/workbook.bin": f"a binary workbook. {_SAVE_AS_TABLE}",
    "/content.xml": f"an OpenDocument file. {_SAVE_AS_TABLE}",
    "/Document.iwa": f"a Numbers document. {_SAVE_AS_TABLE}",
    "/data.pkl": f"a PyTorch file, which is unsafe to load. {_LOAD_IN_PYTHON}",
}
_TEXT_SUFFIXES = {".arff": "arff", **dict.fromkeys([".libsvm", ".svm", ".svmlight"], "libsvm")}
_BINARY_SUFFIXES = {".mat": "matlab", ".h5": "hdf5", ".hdf5": "hdf5"}  # v4; a leading user block
_START_BYTES = 2**16


def recognise(path: Path) -> str:
    """The name of the format. One that is not imported is refused by name."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    with reading(path):
        if path.is_dir():
            return _of_folder(path)
        members = zip_members(path)
        if len(members) > 1 or any(name.endswith(".npy") for name in members):
            return _of_archive(path, members)
        with open_unpacked(path) as file:
            return _of_content(path, file.read(_START_BYTES))


def idx_paths(folder: Path) -> list[Path]:
    """The files in ``folder`` that are named as idx files are."""
    found = (path for path in folder.glob("[!.]*") if _IDX_NAME.search(path.name))
    return sorted(p for p in found if p.is_file() and p.suffix.lower() not in IMAGE_SUFFIXES)


def _of_folder(path: Path) -> str:
    if any((path / name).exists() for name in ("zarr.json", ".zgroup", ".zarray")):
        return "dataset" if is_zarr_with(path, FORMAT_KEY) else "zarr_store"
    return "idx" if idx_paths(path) else "images"


def _of_archive(path: Path, members: list[str]) -> str:
    if "xl/workbook.xml" in members:
        return "excel"
    if all(name.endswith(".npy") for name in members):
        return "npy"
    for ending, what in _REFUSED_MEMBERS.items():
        if any(f"/{name}".endswith(ending) for name in members):
            raise InputError(f"{path} is {what}")
    return "images"


def _of_content(path: Path, start: bytes) -> str:
    for name, signature in _SIGNATURES.items():
        if re.match(signature, start):
            if not re.match(signature, first_bytes(path)):
                raise InputError(f"{path} is compressed. Unpack it, and import what it holds.")
            return "netcdf" if name == "hdf5" and _is_netcdf4(path) else name
    for signature, what in _REFUSED.items():
        if re.match(signature, start):
            raise InputError(f"{path} is {what}")
    if re.match(_IDX, start):
        return "idx"
    if re.match(_ARFF, start):
        return "arff"
    # UTF-16 text is half zeros, with a byte order mark or a run of numerals to show for it.
    is_wide_text = re.search(rb"\A\xff\xfe|\A\xfe\xff|([,-9;\t]\0){4}", start)
    is_binary = len(re.findall(_BINARY, start)) > len(start) / 100
    if IMAGE_START.match(start) and (is_binary or path.suffix.lower() in IMAGE_SUFFIXES):
        raise InputError(f"{path} is one image. Give the folder of all the images.")
    if is_binary and not is_wide_text:
        if by_suffix := _BINARY_SUFFIXES.get(path.suffix.lower()):
            return by_suffix
        raise InputError(
            f"{path} is not a text table, but binary data without a known signature, as CIFAR's "
            f".bin files are. {_LOAD_IN_PYTHON}"
        )
    whole_cells = start.rpartition(b" ")[0] if len(start) == _START_BYTES else start
    if re.search(_LIBSVM_LINE, whole_cells):
        return "libsvm"
    return _TEXT_SUFFIXES.get(inner_suffix(path), "text")


def _is_netcdf4(path: Path) -> bool:
    """netCDF 4 is HDF5 with conventions. Older files of it show that only in their name."""
    import h5py

    with h5py.File(path, "r") as file:
        return "_NCProperties" in file.attrs or path.suffix.lower() in (".nc", ".nc4", ".cdf")
