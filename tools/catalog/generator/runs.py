"""Reads Spare Cores' benchmark output into runs: one type, one CPU, one metric and one value each."""

import contextlib
import csv
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

from .names import CLOUDS, Family, family_of

MICROARCHITECTURES = {
    (6, 45): "Sandy Bridge",
    (6, 62): "Ivy Bridge",
    (6, 63): "Haswell",
    (6, 79): "Broadwell",
    (6, 85): "Cascade Lake",
    (6, 106): "Ice Lake",
    (6, 143): "Sapphire Rapids",
    (6, 158): "Coffee Lake",
    (6, 173): "Granite Rapids",
    (6, 207): "Emerald Rapids",
    (23, 1): "Naples",
    (23, 49): "Rome",
    (25, 1): "Milan",
    (25, 17): "Genoa",
    (26, 2): "Turin",
}
"""By CPUID family and model."""
PART_NUMBER = re.compile(r"E[357]-\d{4}B?(?: v\d)?|E-\d{4}G|\b[6-9][\dA-Z]\d\d[A-Z]*(?:-C)?")
CODECS = (("brotli", "4"), ("bzip2", "5"), ("gzip", "5"), ("lz4", "6"), ("lzma", "1"), ("zstd", "1"))
PARALLEL_WORKLOADS = ("Clang", "Asset Compression", "Ray Tracer")
"""The parts of Geekbench that keep every vCPU busy."""
SAME_HOST = timedelta(hours=6)
"""Tasks that started this close together are taken to have run on one host."""


class Cpu(NamedTuple):
    part: str
    """Names a CPU by its part. GCP and Arm hosts give none, so there the microarchitecture stands in."""
    microarchitecture: str

    @property
    def is_arm(self) -> bool:
        return self.microarchitecture.startswith(("Neoverse", "Cortex"))


UNKNOWN_CPU = Cpu("?", "?")


class Run(NamedTuple):
    family: Family
    type: str
    vcpus: int
    threads_per_core: int
    cpu: Cpu
    metric: str
    """One that ends in `_all` is for each vCPU, with all of them busy."""
    value: float


def microarchitecture(family: str, model: str, stepping: str) -> str:
    cpuid = (int(family), int(model))
    return "Skylake" if cpuid == (6, 85) and int(stepping) < 5 else MICROARCHITECTURES[cpuid]


def short_name(model_name: str) -> str:
    """The part number, or the nominal clock where the cloud masks the part."""
    found = PART_NUMBER.search(model_name) or re.search(r"\d\.\d\dGHz", model_name)
    return found[0] if found else model_name


def read_text(path: Path) -> str:
    """Empty for a task that did not run."""
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def read_json(path: Path) -> Any:
    """Empty for a task that did not run, or that failed before its output was whole."""
    with contextlib.suppress(ValueError):
        return json.loads(read_text(path))
    return {}


def lscpu_fields(entries: list[Any]) -> Iterator[tuple[str, str]]:
    for entry in entries:
        yield entry["field"].rstrip(":"), entry["data"]
        yield from lscpu_fields(entry.get("children", []))


Sightings = dict[tuple[str | None, str], str]
"""Microarchitectures by short name. A masked name holds only within one family, which is then the key's first half."""


@dataclass
class Host:
    """One type's folder. Its tasks may have landed on different CPUs, so each is placed on its own."""

    folder: Path
    family: Family
    lscpu: dict[str, str]
    placed: list[tuple[datetime, Cpu]] = field(default_factory=list)

    @property
    def is_arm(self) -> bool:
        return self.lscpu["Architecture"] == "aarch64"

    @property
    def vcpus(self) -> int:
        return int(self.lscpu["CPU(s)"])

    def listed_cpu(self) -> tuple[str, str]:
        name = short_name(self.lscpu["Model name"])
        if self.is_arm:
            return name, name
        return name, microarchitecture(self.lscpu["CPU family"], self.lscpu["Model"], self.lscpu["Stepping"])

    def started(self, task: str) -> datetime | None:
        start = read_json(self.folder / task / "meta.json").get("start")
        return datetime.fromisoformat(start).replace(tzinfo=None) if start else None

    def place(self, task: str, name: str, design: str | None, sightings: Sightings) -> Cpu | None:
        """The CPU of a task that names its own."""
        if self.is_arm:
            name, design = self.listed_cpu()
        if (self.family.cloud, name) == ("aws", "8180M"):
            name = "8175M"  # Geekbench misnames it.
        design = design or sightings.get((None, name)) or sightings.get((self.family.name, name))
        if not design:
            return None
        cpu = Cpu(design if self.family.cloud == "gcp" or self.is_arm else name, design)
        if started := self.started(task):
            self.placed.append((started, cpu))
        return cpu

    def nearest_cpu(self, task: str) -> Cpu:
        """The CPU of a task that names none: that of the task nearest in time."""
        started = self.started(task)
        nearest = min(((abs(when - started), cpu) for when, cpu in self.placed), default=None) if started else None
        return nearest[1] if nearest and nearest[0] < SAME_HOST else UNKNOWN_CPU

    def measurements(self, sightings: Sightings) -> Iterator[tuple[Cpu | None, str, float]]:
        yield self.place("lscpu", *self.listed_cpu(), sightings), "seen", 1
        yield from self.passmark(sightings)
        yield from self.geekbench(sightings)
        yield from self.compression()
        yield from self.judges()

    def passmark(self, sightings: Sightings) -> Iterator[tuple[Cpu | None, str, float]]:
        results = dict(re.findall(r"^\s+(\w+): (.*)$", read_text(self.folder / "passmark/stdout"), re.MULTILINE))
        if float(results.get("CPU_SINGLETHREAD", 0)) > 0:
            cpu = self.place("passmark", short_name(results["Processor"]), None, sightings)
            yield cpu, "passmark", float(results["CPU_SINGLETHREAD"])
            if int(results["NumTestProcesses"]) == self.vcpus:
                product = float(results["CPU_INTEGER_MATH"]) * float(results["CPU_FLOATINGPOINT_MATH"])
                yield cpu, "passmark_all", product**0.5 / self.vcpus

    def geekbench(self, sightings: Sightings) -> Iterator[tuple[Cpu | None, str, float]]:
        results, log = read_json(self.folder / "geekbench/results.json"), read_text(self.folder / "geekbench/stdout")
        name = re.search(r"^  Name\s+(.*)$", log, re.MULTILINE)
        if name and (parallel := results.get("Multi-Core Performance")):
            cpuid = re.search(r"Family (\d+) Model (\d+) Stepping (\d+)", log)
            design = microarchitecture(*cpuid.groups()) if cpuid else None
            cpu = self.place("geekbench", short_name(name[1]), design, sightings)
            yield cpu, "geekbench", results["Single-Core Performance"]["Score"]["score"]
            score = geometric_mean(parallel[workload]["score"] for workload in PARALLEL_WORKLOADS)
            yield cpu, "geekbench_all", score / self.vcpus

    def compression(self) -> Iterator[tuple[Cpu, str, float]]:
        results = read_json(self.folder / "compression_text/stdout")
        trials = (results.get(codec, {}).get(level, []) for codec, level in CODECS)
        speeds = [next((trial.get("compress") for trial in each if trial["threads"] == 1), 0) for each in trials]
        if all(speeds):
            yield self.nearest_cpu("compression_text"), "compress", geometric_mean(speeds)

    def judges(self) -> Iterator[tuple[Cpu, str, float]]:
        """Benchmarks that are never part of a score, and so can test it."""
        by_threads = dict(re.findall(r"^(\d+),([\d.]+)$", read_text(self.folder / "stressngfull/stdout"), re.MULTILINE))
        yield self.nearest_cpu("stressngfull"), "stressng", float(by_threads.get("1", 0))
        for task, column, setting in (("redis", "pipeline", "16"), ("static_web", "size", "1k")):
            rows = csv.DictReader(read_text(self.folder / task / "stdout").splitlines())
            rates = [float(row["rps"]) for row in rows if row.get(column) == setting and row.get("rps")]
            yield self.nearest_cpu(task), f"{task}_all", max(rates, default=0) / self.vcpus


def load(folder: Path) -> list[Run]:
    """Every run under `folder`, which has a folder for each cloud and in those one for each type."""
    hosts = []
    sightings: Sightings = {}
    for cloud in CLOUDS:
        for path in sorted((folder / cloud).iterdir()):
            lscpu = dict(lscpu_fields(read_json(path / "lscpu/stdout").get("lscpu", [])))
            if lscpu and (family := family_of(cloud, path.name)):
                hosts.append(Host(path, family, lscpu))
                name, design = hosts[-1].listed_cpu()
                sightings[None if PART_NUMBER.match(name) else family.name, name] = design
    return [
        Run(host.family, host.folder.name, host.vcpus, int(host.lscpu["Thread(s) per core"]), cpu, metric, value)
        for host in hosts
        for cpu, metric, value in host.measurements(sightings)
        if cpu and value
    ]
