"""netCDF 3 and 4, unpacked by xarray as their attributes prescribe."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import xarray as xr

from dasksub.data.importing.arrays.variable import Variable
from dasksub.data.importing.job import ImportJob


@contextmanager
def open_variables(path: Path, job: ImportJob) -> Iterator[list[Variable]]:
    """Every variable and coordinate in the file's root group."""
    # xarray would unzip a file that is only named as if it were compressed.
    source = io.BytesIO(path.read_bytes()) if path.suffix == ".gz" else path
    with xr.open_dataset(source, decode_times=False, decode_timedelta=False, cache=False) as file:
        job.inherit(file.attrs)
        yield [
            replace(Variable.of(str(name), v, v.dims), chunks=v.encoding.get("chunksizes"))
            for name, v in file.variables.items()
        ]
