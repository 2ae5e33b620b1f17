"""The rules that decide a score or a price, on made-up input."""

import csv
import unittest
from pathlib import Path

from generator import designs, gpus
from generator.listings import linux_prices
from generator.names import Family, family_of
from generator.runs import Cpu, Run
from generator.scores import ONE_THREAD, Model

REFERENCE, SLOW = Cpu("8375C", "Ice Lake"), Cpu("8124M", "Skylake")


def runs(family, cpu, value, vcpus=4, metrics=ONE_THREAD):
    return [Run(Family("aws", family), f"{family}.xlarge", vcpus, 2, cpu, metric, value) for metric in metrics]


def score(family, *others):
    model = Model(runs("c6i", REFERENCE, 2000) + [run for some in others for run in some])
    found = model.slowest(Family("aws", family), ONE_THREAD)
    return found and round(found.value, 6)


class Rules(unittest.TestCase):
    def test_a_family_scores_as_its_slowest_cpu(self):
        self.assertEqual(score("c5", runs("c5", SLOW, 1500), runs("c5", REFERENCE, 2000)), 75)

    def test_large_sizes_count_only_where_there_are_no_small_ones(self):
        self.assertEqual(score("c5", runs("c5", SLOW, 1500), runs("c5", SLOW, 1000, vcpus=64)), 75)
        self.assertEqual(score("c5", runs("c5", SLOW, 1000, vcpus=64)), 50)

    def test_burstable_runs_stay_out_of_other_families_scores(self):
        both = runs("c5", SLOW, 1500), runs("t3", SLOW, 500)
        self.assertEqual((score("c5", *both), score("t3", *both)), (75, 25))

    def test_one_benchmark_is_too_few(self):
        self.assertIsNone(score("c5", runs("c5", SLOW, 1500, metrics=["passmark"])))

    def test_a_price_far_above_its_series_rate_is_dropped(self):
        prices = {"Standard_D2s_v5": 0.1, "Standard_D4s_v5": 0.2, "Standard_D8s_v5": 0.75, "Standard_M8ms": 9.0}
        self.assertEqual(prices.keys() - linux_prices(prices).keys(), {"Standard_D8s_v5"})

    def test_the_naming_rules_agree_with_the_committed_table(self):
        table = (Path(__file__).parents[3] / "data/types.csv").read_text(encoding="utf-8")
        for row in csv.DictReader(table.splitlines()):
            self.assertEqual(family_of(row["cloud"], row["type"]), (row["cloud"], row["family"]))

    def test_the_guides_give_the_errors_that_the_tables_do(self):
        project = Path(__file__).parents[3]
        for page, model in (("own-hardware.md", designs), ("gpus.md", gpus)):
            rows = [line for line in model.lines(project / "data") if line.startswith("|")]
            guide = (project / "docs" / page).read_text(encoding="utf-8").splitlines()
            self.assertTrue(rows)
            self.assertEqual([row for row in rows if row not in guide], [], page)
