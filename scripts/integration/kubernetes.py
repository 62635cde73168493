"""The Kubernetes files, checked offline. Needs kubernetes-validate, and no root."""

import subprocess
import sys
from pathlib import Path

import yaml
from distributed.cli import dask_scheduler, dask_worker
from harness import ROOT, prove

from dasksub import __version__
from dasksub.cli import BAD_INPUT, run
from dasksub.execution import private_pages

FILES = sorted((ROOT / "cluster/kubernetes").glob("*.yaml"))
OBJECTS = [one for file in FILES for one in yaml.safe_load_all(file.read_text())]
PODS = [one["spec"]["template"]["spec"] for one in OBJECTS if "template" in one["spec"]]
COMMANDS = {"scheduler": dask_scheduler.main, "worker": dask_worker.main, "run": run.command}


def the_manifests_match_the_schema() -> None:
    validator = Path(sys.executable).with_name("kubernetes-validate")
    done = subprocess.run([validator, "--strict", *FILES], capture_output=True, text=True)
    said = done.stdout + done.stderr
    # It only warns about a kind that it does not know, so count those that passed.
    assert not done.returncode and said.count(" passed ") == len(OBJECTS) > 0, said


def the_containers_run_commands_that_exist() -> None:
    assert len(PODS) == len(COMMANDS)
    for pod in PODS:
        (container,) = pod["containers"]
        assert container["image"] == f"dasksub:{__version__}"
        _, verb, *words = container["command"]
        known = {flag for p in COMMANDS[verb].params for flag in p.opts + p.secondary_opts}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known
        assert verb == "run" or f"--preload={private_pages.__name__}" in words
        mounted = {mount["name"] for mount in container["volumeMounts"]}
        assert mounted == {volume["name"] for volume in pod["volumes"]}


def only_the_client_needs_the_volume_and_bad_input_is_not_retried() -> None:
    claim, job = (
        next(one["spec"] for one in OBJECTS if one["kind"] == kind)
        for kind in ("PersistentVolumeClaim", "Job")
    )
    assert claim["accessModes"] == ["ReadWriteOnce"]  # or fsGroup would be skipped
    (pod,) = (one for one in PODS if "persistentVolumeClaim" in str(one["volumes"]))
    (client,) = pod["containers"]
    settings = {one["name"]: one["value"] for one in client["env"]}
    mounts = {one["name"]: one["mountPath"] for one in client["volumeMounts"]}
    assert Path(settings["DASKSUB_CACHE"]).is_relative_to(mounts["work"])
    (rule,) = (one for one in job["podFailurePolicy"]["rules"] if one["action"] == "FailJob")
    codes = {"containerName": client["name"], "operator": "In", "values": [BAD_INPUT]}
    assert rule["onExitCodes"] == codes


prove(
    the_manifests_match_the_schema,
    the_containers_run_commands_that_exist,
    only_the_client_needs_the_volume_and_bad_input_is_not_retried,
)
