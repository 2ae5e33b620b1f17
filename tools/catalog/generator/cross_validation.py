"""How often an accepted family is really slower, judged by a benchmark that its scores were made without."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import permutations
from statistics import median

from .inputs import Inputs
from .names import Family, aws_family, aws_generation
from .runs import UNKNOWN_CPU, Run
from .scores import ALL_BUSY, ONE_THREAD, Metrics, Model

Rule = Callable[[Family, Family, str], bool]
"""Whether a baseline accepts a candidate, given the judge that the rule may not look at."""
Pairing = Callable[[Family, Family], bool]


def without(metrics: Metrics, judge: str) -> Metrics:
    """Drops the judge's whole suite."""
    return tuple(metric for metric in metrics if metric.split("_")[0] != judge.split("_")[0])


class Trial:
    def __init__(self, inputs: Inputs, runs: Sequence[Run]) -> None:
        self.model = Model(runs)
        self.score = cache(self.model.slowest)
        self.truth = cache(self.own_result)
        self.threads = {family: self.model.threads_per_core(family) or 0 for family in self.model.measured()}
        scored = ((family, self.score(family, ONE_THREAD)) for family in self.model.measured() if not family.burstable)
        self.cpu = {family: score.cpu for family, score in scored if score}
        self.ghz: dict[Family, float] = {}
        for name, description in inputs.ec2().items():
            if ghz := description["ProcessorInfo"].get("SustainedClockSpeedInGhz"):
                self.ghz[aws_family(name)] = min(ghz, self.ghz.get(aws_family(name), ghz))

    def own_result(self, family: Family, metric: str) -> float | None:
        """From the family's own runs alone, on the slowest CPU that it was seen on."""
        own = self.model.own[family]
        parts = {run.cpu.part for run in own} - {UNKNOWN_CPU.part}
        groups = [own] if len(parts) == 1 else [[run for run in own if run.cpu.part == part] for part in parts]
        results = (self.model.values(group, metric, self.threads[family]) for group in groups)
        return min((median(values) for values in results if values), default=None)

    def by_scores(self, kinds: list[Metrics], tolerance: int, baseline: Family, candidate: Family, judge: str) -> bool:
        """The product's rule, on each of the `kinds` of score."""
        for metrics in kinds:
            least, own = (self.score(family, without(metrics, judge)) for family in (baseline, candidate))
            if least and own:
                if own.value < least.value * (1 - tolerance / 100) - 1e-9:
                    return False
            elif self.threads[candidate] > self.threads[baseline]:
                return False
        return True

    def by_clock(self, tolerance: int, baseline: Family, candidate: Family, _judge: str) -> bool:
        return self.ghz[candidate] >= self.ghz[baseline] * (1 - tolerance / 100)

    def same_arch(self, baseline: Family, candidate: Family) -> bool:
        return self.cpu[baseline].is_arm == self.cpu[candidate].is_arm

    def crowded_candidate(self, baseline: Family, candidate: Family) -> bool:
        x86 = not self.cpu[baseline].is_arm and not self.cpu[candidate].is_arm
        return x86 and self.threads[baseline] < self.threads[candidate]

    def table(self, title: str, judges: Metrics, families: list[Family], pair: Pairing | None = None) -> Iterator[str]:
        pairs = []
        for judge in judges:
            scored = (family for family in families if self.score(family, without(ONE_THREAD, judge)))
            results = [(family, result) for family in scored if (result := self.truth(family, judge))]
            for (baseline, expected), (candidate, real) in permutations(results, 2):
                if (pair or self.same_arch)(baseline, candidate):
                    pairs.append((baseline, candidate, judge, real / expected))

        rules: dict[str, Rule] = {}
        for name, kinds in (("score", [ONE_THREAD]), ("both", [ONE_THREAD, ALL_BUSY])):
            rules |= {f"{name} {percent}%": partial(self.by_scores, kinds, percent) for percent in (0, 5, 10, 15)}
        if families[0].cloud == "aws":
            rules |= {f"GHz {percent}%": partial(self.by_clock, percent) for percent in (0, 15)}
            rules["generation"] = lambda baseline, candidate, _: aws_generation(candidate) >= aws_generation(baseline)

        yield f"{title} ({len(families)} families)"
        good = sum(ratio >= 0.9 for *_, ratio in pairs)
        for name, rule in rules.items():
            accepted = [ratio for baseline, candidate, judge, ratio in pairs if rule(baseline, candidate, judge)]
            slow, slower = (100 * sum(ratio < cut for ratio in accepted) / max(len(accepted), 1) for cut in (0.9, 0.8))
            kept = 100 * sum(ratio >= 0.9 for ratio in accepted) / max(good, 1)
            counts = f"pairs {len(pairs):6} accepted {len(accepted):6}"
            yield f"  {name:18} {counts}  >10% slower {slow:4.1f}%  >20% {slower:4.1f}%  good kept {kept:3.0f}%"


def lines(inputs: Inputs, runs: Sequence[Run]) -> Iterator[str]:
    trial = Trial(inputs, runs)
    aws = [family for family in trial.cpu if family in trial.ghz]
    one_per_cpu = list({(trial.cpu[family], trial.threads[family]): family for family in sorted(aws)}.values())
    general = [family for family in aws if family.name[0] in "cmr" and family.name[1].isdigit()]
    for load, judges in (("single-thread", ONE_THREAD), ("all vCPUs busy", ALL_BUSY)):
        yield from trial.table(f"AWS {load}", judges, aws)
        yield from trial.table(f"AWS {load}, one family per CPU", judges, one_per_cpu)
        yield from trial.table(f"AWS {load}, c/m/r only", judges, general)
        yield from trial.table(f"AWS {load}, across architectures", judges, aws, lambda *two: not trial.same_arch(*two))
        for cloud in ("gcp", "azure"):
            yield from trial.table(f"{cloud} {load}", judges, [family for family in trial.cpu if family.cloud == cloud])
    title = "AWS all vCPUs busy, x86 full-core baseline, SMT candidate"
    yield from trial.table(title, ALL_BUSY, aws, trial.crowded_candidate)
    yield from trial.table("AWS Redis and static web per vCPU", ("redis_all", "static_web_all"), aws)
    yield from trial.table("AWS stress-ng, one thread", ("stressng",), aws)
