"""A dataset on S3, served by moto on loopback. Needs root, and `moto[s3]`, flask and s3fs."""

import os
import re
import sys

from harness import isolate, prove, serve

WORK = isolate()
SECRET = "dummy-secret-that-must-not-leak"
os.environ |= {
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": SECRET,
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9000",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "no_proxy": "127.0.0.1",
}

import s3fs  # noqa: E402

from tests.execution.runs import ADDRESS, DASKSUB, SAMPLES, Study, Visitor, undisturbed, until  # noqa: E402


def a_sweep_reads_s3_and_keeps_the_secret() -> None:
    study = Study(WORK / "s3", dataset="s3://data/digits.zarr")
    (local := study.folder / "digits.zarr").rename(local.with_name("not-read"))
    run = study.run("--workers", "2")
    base, token = run.says(ADDRESS).groups()
    study.advance(run)
    pages = ["dasksub.json", "info/main/logs.html", "info/main/workers.html"]
    assert not any(SECRET in Visitor().read(f"{base}/{page}?token={token}") for page in pages)
    study.hurry()
    assert run.ends() == {"computed": SAMPLES, "reused": 0, "failed": 0}
    assert study.predictions() == EXPECTED
    study.start(*DASKSUB, "report", study.results, "--out", "report.html").ends()
    written = [file for file in study.folder.rglob("*") if file.is_file()]  # the logs too
    assert not [file for file in written if SECRET.encode() in file.read_bytes()]


def a_missing_chunk_is_named() -> None:
    BUCKET.rm(BUCKET.find("data/digits.zarr/x/c")[0])
    run = Study(WORK / "damaged", dataset="s3://data/digits.zarr").run()
    run.ends(2)
    assert re.search("s3://data/digits.zarr is damaged: the chunk .* is missing", run.log), run.log


serve(WORK / "moto.log", sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", 9000)
EXPECTED = undisturbed(WORK / "undisturbed")
until(lambda: "Running on" in (WORK / "moto.log").read_text())
BUCKET = s3fs.S3FileSystem()
BUCKET.mkdir("data")
BUCKET.put(str(WORK / "undisturbed/digits.zarr"), "data/digits.zarr", recursive=True)
prove(a_sweep_reads_s3_and_keeps_the_secret, a_missing_chunk_is_named)
