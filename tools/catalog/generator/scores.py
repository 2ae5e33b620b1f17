"""A family's scores: a blend of benchmarks on the slowest CPU that it may run on, with c6i at 100."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import geometric_mean, median, mode
from typing import NamedTuple

from .names import SHARED_CORE, Family
from .runs import UNKNOWN_CPU, Cpu, Run

Metrics = tuple[str, ...]
ONE_THREAD: Metrics = ("passmark", "geekbench", "compress")
ALL_BUSY: Metrics = ("passmark_all", "geekbench_all")

REFERENCE = ("aws", "8375C")
"""c6i's CPU."""

UNSEEN_CPUS = {
    # From the clouds' published lists of platforms.
    Family("gcp", "n1"): [Cpu("Sandy Bridge", "Sandy Bridge"), Cpu("Ivy Bridge", "Ivy Bridge")],
    Family("gcp", "n2d"): [Cpu("Rome", "Rome")],
    Family("gcp", "e2"): [Cpu("Haswell", "Haswell"), Cpu("Skylake", "Skylake")],
    Family("azure", "Fs_v2"): [Cpu("8168", "Skylake")],
    **{Family("azure", name): [Cpu("E5-2673 v3", "Haswell")] for name in ("D_v2", "DS_v2", "D_v3", "Ds_v3")},
    Family("aws", "p5"): [Cpu("7R13", "Milan")],
    # By likeness to a sibling.
    Family("aws", "p5e"): [Cpu("7R13", "Milan")],
    Family("aws", "p4de"): [Cpu("8275CL", "Cascade Lake")],
}
"""CPUs that a family may run on although no run landed on them. This list is model-labelled."""


class Score(NamedTuple):
    value: float
    samples: int
    cpu: Cpu


class Model:
    def __init__(self, runs: Sequence[Run], max_vcpus: int = 16) -> None:
        """Sizes above `max_vcpus` own their socket and scale badly in Geekbench, so they are a last resort."""
        self.max_vcpus = max_vcpus
        self.own: defaultdict[Family, list[Run]] = defaultdict(list)
        self.by_part: defaultdict[tuple[str, str], list[Run]] = defaultdict(list)
        self.by_microarchitecture: defaultdict[str, list[Run]] = defaultdict(list)
        for run in runs:
            if "metal" in run.type or run.type in SHARED_CORE:
                continue
            self.own[run.family].append(run)
            # A throttled family says nothing about others on its CPU.
            if not run.family.burstable and "-flex" not in run.family.name:
                self.by_part[run.family.cloud, run.cpu.part].append(run)
                self.by_microarchitecture[run.cpu.microarchitecture].append(run)

    def measured(self) -> list[Family]:
        return [family for family, runs in self.own.items() if runs]

    def cpus(self, family: Family) -> list[Cpu]:
        return sorted({run.cpu for run in self.own[family]}.union(UNSEEN_CPUS.get(family, [])) - {UNKNOWN_CPU})

    def threads_per_core(self, family: Family) -> int | None:
        return mode(run.threads_per_core for run in self.own[family]) if self.own[family] else None

    def values(self, runs: Sequence[Run], metric: str, threads_per_core: int | None) -> list[float]:
        """The results among `runs` that can stand for a family with this many threads a core."""
        runs = [run for run in runs if run.metric == metric]
        small = [run for run in runs if 2 <= run.vcpus <= self.max_vcpus]
        if metric.endswith("_all"):
            return [run.value for run in small if run.threads_per_core == threads_per_core]
        return [run.value for run in small or runs]

    def pools(self, family: Family, cpu: Cpu) -> list[list[Run]]:
        """The runs that speak for a family on one CPU, the most fitting first."""
        own = [run for run in self.own[family] if run.cpu.part == cpu.part]
        same_part = self.by_part[family.cloud, cpu.part]
        if family.burstable:
            return [own]
        if family.cloud == "aws":
            return [same_part]
        # GCP and Azure clock one part differently from series to series.
        if own:
            return [own, same_part]
        return [same_part if family.cloud == "azure" else [], self.by_microarchitecture[cpu.microarchitecture]]

    def on_cpu(self, family: Family, cpu: Cpu, metrics: Metrics, threads_per_core: int | None) -> Score | None:
        pools, ratios, samples = self.pools(family, cpu), [], 0
        for metric in metrics:
            if values := next(filter(None, (self.values(pool, metric, threads_per_core) for pool in pools)), None):
                ratios.append(100 * median(values) / median(self.values(self.by_part[REFERENCE], metric, 2)))
                samples += len(values)
        needed = 2 if metrics == ONE_THREAD else 1
        return Score(geometric_mean(ratios), samples, cpu) if len(ratios) >= needed else None

    def slowest(
        self, family: Family, metrics: Metrics, cpus: Sequence[Cpu] = (), threads_per_core: int | None = None
    ) -> Score | None:
        """The lowest score over `cpus`. Those and the threads default to what is known of the family."""
        threads_per_core = threads_per_core or self.threads_per_core(family)
        scores = (self.on_cpu(family, cpu, metrics, threads_per_core) for cpu in cpus or self.cpus(family))
        return min((score for score in scores if score), default=None)
