"""How well a CPU design predicts the speed of one of its parts, from the committed tables."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

from .gpus import SLOWER, read

LEAST = 0.85
"""The share of a baseline's score that passes at the default tolerance."""


class Part(NamedTuple):
    arch: str
    design: str
    score: float


def parts(data: Path) -> list[Part]:
    """Each part in each cloud, at the median score of its measured, unthrottled families that have one design."""
    titles = sorted((row["title"] for row in read(data / "microarchitectures.csv")), key=len, reverse=True)
    on_several = {(row["cloud"], row["family"]) for row in read(data / "family-cpus.csv") if ";" in row["cpus"]}
    scores: dict[tuple[str, str, str, str], list[float]] = defaultdict(list)
    for row in read(data / "families.csv"):
        is_throttled = row["burstable"] == "true" or row["family"].endswith("-flex")
        if row["basis"] == "measured" and not is_throttled and (row["cloud"], row["family"]) not in on_several:
            design = next(title for title in titles if row["cpu"].startswith(title))
            scores[row["arch"], design, row["cloud"], row["cpu"]].append(float(row["score"]))
    return [Part(arch, design, median(own)) for (arch, design, *_), own in scores.items()]


def left_out(everything: list[Part]) -> list[tuple[Part, list[float]]]:
    """Each part whose design has others, with their scores."""
    others = (
        (part, [other.score for other in everything if other is not part and other.design == part.design])
        for part in everything
    )
    return [(part, scores) for part, scores in others if scores]


def lines(data: Path) -> Iterator[str]:
    cases = left_out(parts(data))
    errors = [100 * abs(median(others) / part.score - 1) for part, others in cases]
    ninetieth = quantiles(errors, n=10, method="inclusive")[-1]
    yield f"| One thread | {len(cases)} | {median(errors):.1f}% | {ninetieth:.0f}% | {max(errors):.0f}% |"

    # A node counts as the slowest of its design's other parts, and is held to the real score of each other part.
    pairs = [
        (min(others) >= baseline.score * LEAST, node.score >= baseline.score * SLOWER)
        for (baseline, _), (node, others) in permutations(cases, 2)
        if baseline.arch == node.arch
    ]
    accepted, good = sum(is_accepted for is_accepted, _ in pairs), sum(is_good for _, is_good in pairs)
    both = sum(map(all, pairs))
    yield f"{100 * (1 - both / accepted):.1f}% of accepted pairs are slower; {100 * both / good:.0f}% of good ones pass"
