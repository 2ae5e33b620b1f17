"""How well each rule reproduces EC2's own answer for the baseline c6i."""

import random
from collections.abc import Iterator, Sequence
from itertools import combinations

from .inputs import Descriptions, Inputs
from .names import aws_family, aws_generation
from .runs import Run
from .scores import ALL_BUSY, ONE_THREAD, Metrics, Model

RESAMPLINGS = 300

Figures = dict[str, float]
"""One figure for each candidate type."""


class Resampled(Model):
    """The model with each pool of runs drawn again, with replacement."""

    def __init__(self, runs: Sequence[Run]) -> None:
        super().__init__(runs)
        self.random = random.Random(1)
        self.drawn: dict[tuple[float, ...], list[float]] = {}

    def values(self, runs: Sequence[Run], metric: str, threads_per_core: int | None) -> list[float]:
        real = tuple(super().values(runs, metric, threads_per_core))
        return self.drawn.setdefault(real, self.random.choices(real, k=len(real)) if real else [])


def candidates(descriptions: Descriptions) -> list[str]:
    """The types that the question allowed. EC2 leaves out burstable ones by default, and does not support m1."""
    return sorted(
        name
        for name, description in descriptions.items()
        if "x86_64" in description["ProcessorInfo"]["SupportedArchitectures"]
        and "hvm" in description["SupportedVirtualizationTypes"]
        and description["VCpuInfo"]["DefaultVCpus"] <= 4
        and 2048 <= description["MemoryInfo"]["SizeInMiB"] <= 8192
        and not description["BurstablePerformanceSupported"]
        and aws_family(name).name != "m1"
    )


def scores(model: Model, names: list[str], metrics: Metrics) -> Figures:
    by_family = {family: model.slowest(family, metrics) for family in sorted(set(map(aws_family, names)))}
    return {name: score.value if (score := by_family[aws_family(name)]) else 0 for name in names}


def at_least(figures: Figures, least: float) -> set[str]:
    return {name for name, figure in figures.items() if figure >= least}


def errors(rule: str, accepted: set[str], answer: set[str]) -> str:
    missed, extra = (
        f"{len(names)} {sorted({aws_family(name).name for name in names})}"
        for names in (answer - accepted, accepted - answer)
    )
    return f"{rule:34} missed {missed} extra {extra}"


def best_cut(rule: str, figures: Figures, answer: set[str]) -> str:
    lowest_in, highest_out = (
        f"{aws_family(name).name} {figure:.1f}"
        for figure, name in (
            min((figure, name) for name, figure in figures.items() if name in answer),
            max((figure, name) for name, figure in figures.items() if name not in answer),
        )
    )
    wrong, cut = min((len(at_least(figures, cut) ^ answer), cut) for cut in figures.values())
    return f"{rule:34} lowest in {lowest_in}, highest out {highest_out}; best cut {cut:.1f}: {wrong} wrong"


def lines(inputs: Inputs, runs: Sequence[Run], answer: set[str]) -> Iterator[str]:
    names, descriptions = candidates(inputs.ec2_in_2024()), inputs.ec2()
    yield f"{len(names)} candidates, {len(answer.intersection(names))} in the answer"

    ghz = {name: descriptions[name]["ProcessorInfo"]["SustainedClockSpeedInGhz"] for name in names}
    ticks = {name: ghz[name] * descriptions[name]["VCpuInfo"]["DefaultVCpus"] for name in names}
    generation: Figures = {name: aws_generation(aws_family(name)) for name in names}
    for rule, figures in (("GHz", ghz), ("ticks", ticks), ("generation", generation)):
        yield errors(f"{rule} >= c6i.large", at_least(figures, figures["c6i.large"]), answer)
        yield best_cut(rule, figures, answer)

    blends = [blend for size in (1, 2, 3) for blend in combinations(ONE_THREAD, size)]
    for max_vcpus in (9999, 32, 16, 8):
        model = Model(runs, max_vcpus)
        for metrics in [*blends, ALL_BUSY]:
            yield best_cut(f"<={max_vcpus} {'+'.join(metrics)}", scores(model, names, metrics), answer)

    one_thread, all_busy = (scores(Model(runs), names, metrics) for metrics in (ONE_THREAD, ALL_BUSY))
    both = {name: min(one_thread[name], all_busy[name]) for name in names}
    for rule, figures in (("score alone", one_thread), ("both scores", both)):
        for tolerance in (0, 5, 10, 11, 12, 15, 16, 17, 20, 21, 25):
            yield errors(f"{rule}, tolerance {tolerance}%", at_least(figures, 100 - tolerance), answer)

    resampled, exact = Resampled(runs), 0
    for _ in range(RESAMPLINGS):
        resampled.drawn.clear()
        exact += at_least(scores(resampled, names, ONE_THREAD), 85) == answer
    yield f"score alone is exact at 15% in {exact} of {RESAMPLINGS} resamplings"
