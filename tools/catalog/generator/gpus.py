"""The tables of GPUs, which are edited directly: the counts that they correct, and how well a GPU baseline judges."""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations
from pathlib import Path
from statistics import geometric_mean

Row = dict[str, str]
LEAST_MEMORY = 0.98
SLOWER = 0.9
"""A GPU counts as slower if it reaches less than this share of another's result."""


def read(path: Path) -> list[Row]:
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def whole_gpu_counts(data: Path) -> dict[str, int | None]:
    """How many whole GPUs each type has. The clouds' own lists miss some, and count slices as whole."""
    return {row["type"]: int(row["count"]) if row["share"] == "1" else None for row in read(data / "type-gpus.csv")}


def throughput(gpu: Row) -> float:
    return float(gpu["fp16_tensor_tflops"] or 0) or float(gpu["fp32_tflops"] or 0)


def has_memory(baseline: Row, candidate: Row) -> bool:
    return float(candidate["memory_gib"]) >= float(baseline["memory_gib"]) * LEAST_MEMORY


def meets(tolerance: int, baseline: Row, candidate: Row) -> bool:
    """The product's rule."""
    least = 1 - tolerance / 100
    return (
        candidate["vendor"] == baseline["vendor"]
        and has_memory(baseline, candidate)
        and float(candidate["bandwidth_gb_s"]) >= float(baseline["bandwidth_gb_s"]) * least
        and throughput(candidate) >= throughput(baseline) * least
        and (baseline["bf16"] != "true" or candidate["bf16"] == "true")
    )


def speed_ratios(measured: list[Row]) -> Iterator[tuple[str, str, float]]:
    """For each suite and each two GPUs, the second's speed over the first's, on the benchmarks that both ran."""
    results: dict[str, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for row in measured:
        results[row["suite"]][row["gpu"]][row["benchmark"]] = float(row["value"])
    for suite in results.values():
        for (baseline, expected), (candidate, real) in permutations(suite.items(), 2):
            if shared := expected.keys() & real.keys():
                yield baseline, candidate, geometric_mean(real[name] / expected[name] for name in shared)


def lines(data: Path) -> Iterator[str]:
    gpus = {row["name"]: row for row in read(data / "gpus.csv")}
    pairs = list(speed_ratios(read(data / "gpu-measured.csv")))
    good = sum(ratio >= SLOWER for *_, ratio in pairs)
    yield f"{len({baseline for baseline, *_ in pairs})} GPUs, {len(pairs)} pairs"
    rules: dict[str, Callable[[Row, Row], bool]] = {
        "This rule, at a tolerance of 15%": partial(meets, 15),
        "This rule, at 0%": partial(meets, 0),
        "Comparing only memory": has_memory,
    }
    for name, rule in rules.items():
        accepted = [ratio for baseline, candidate, ratio in pairs if rule(gpus[baseline], gpus[candidate])]
        kept = sum(ratio >= SLOWER for ratio in accepted)
        yield f"| {name} | {100 * (1 - kept / len(accepted)):.1f}% | {100 * kept / good:.0f}% |"
