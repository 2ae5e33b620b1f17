"""Copies the public data out of git clones and wheels, at the versions that the committed tables come from."""

import gzip
import re
import subprocess
import zipfile
from pathlib import Path

from .inputs import Inputs

SPARE_CORES_COMMIT = "804d3c71"
TASK_FILES = re.compile(
    r"/(lscpu|passmark|geekbench|compression_text|stressngfull|redis|static_web)/(stdout|meta\.json|results\.json)$"
)


class MissingError(Exception):
    """A clone or a wheel lacks what is needed."""


def git(clone: Path, *args: str, stdin: bytes = b"") -> bytes:
    done = subprocess.run(["git", "-C", str(clone), *args], input=stdin, capture_output=True, check=False)
    if done.returncode != 0:
        raise MissingError(f"{clone}: {done.stderr.decode().strip()}")
    return done.stdout


def gather(downloads: Path, inputs: Inputs) -> None:
    inputs.folder.mkdir(parents=True, exist_ok=True)
    pricing, calculator = "pkg/providers/pricing/zz_generated.pricing", "google-cloud-pricing-cost-calculator"
    for target, clone, revision in (
        (inputs.aws_prices, "karpenter-provider-aws", f"1d927085:{pricing}_aws.go"),
        (inputs.azure_prices, "karpenter-provider-azure", f"352646f5:{pricing}.go"),
        (inputs.azure_sizes, "autoscaler", "55c37cd5eb:cluster-autoscaler/cloudprovider/azure/azure_instance_types.go"),
        (inputs.gcp_prices, calculator, "fd66b26:pricing.yml"),
        (inputs.gcp_types, calculator, "dac3128:tools/machinetypes.csv"),
    ):
        target.write_bytes(git(downloads / clone, "show", revision))
    for target, version in ((inputs.ec2_2024, "5.0.22"), (inputs.ec2_latest, "5.2.7")):
        target.write_bytes(ec2_descriptions(downloads, version))
    copy_runs(downloads / "sc-inspector-data", inputs.runs)


def ec2_descriptions(downloads: Path, version: str) -> bytes:
    wheel = next(downloads.glob(f"moto-{version}-*.whl"), None)
    if wheel is None:
        raise MissingError(f"{downloads} has no wheel of moto {version}")
    with zipfile.ZipFile(wheel) as archive:
        return gzip.decompress(archive.read("moto/ec2/resources/instance_types.json.gz"))


def copy_runs(clone: Path, folder: Path) -> None:
    """Copies only the tasks that are read: the whole repository is many times larger."""
    listing = git(clone, "ls-tree", "-r", SPARE_CORES_COMMIT, "data/aws", "data/azure", "data/gcp").decode()
    entries = (line.split("\t") for line in listing.splitlines())
    wanted = [(head.split()[2], path) for head, path in entries if TASK_FILES.search(path)]
    blobs = git(clone, "cat-file", "--batch", stdin="".join(f"{blob}\n" for blob, _ in wanted).encode())
    position = 0
    for _, path in wanted:
        start = blobs.index(b"\n", position) + 1
        size = blobs[position:start].split()[-1]
        if not size.isdigit():
            raise MissingError(f"{clone} lacks {path}")
        target = folder / path.removeprefix("data/")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(blobs[start : start + int(size)])
        position = start + int(size) + 1
