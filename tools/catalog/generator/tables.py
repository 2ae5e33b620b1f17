"""The two tables of the catalog, as CSV."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from statistics import mode

from . import listings
from .inputs import Inputs
from .listings import Listing
from .names import Family
from .runs import Cpu
from .scores import ALL_BUSY, ONE_THREAD, Model

FAMILY_COLUMNS = "cloud,family,arch,vendor,cpu,threads_per_core,burstable,score,score_per_vcpu,basis,samples"
TYPE_COLUMNS = "cloud,type,family,vcpus,memory_mib,ghz,gpus,max_pods,usd_per_hour"
AMD = ("Naples", "Rome", "Milan", "Genoa", "Turin")
ARM_VENDORS = {"Neoverse-N1": "ampere", "Neoverse-N2": "microsoft"}
"""Outside AWS, which names its own. Any other design is Google's. This is model-labelled."""

Sizes = dict[Family, list[Listing]]


def render(inputs: Inputs, model: Model, gpu_counts: dict[str, int | None]) -> dict[str, str]:
    """Each table's text, by file name. `gpu_counts` replace those of the clouds' own lists."""
    listed = [replace(size, gpus=gpu_counts.get(size.name, size.gpus)) for size in listings.load(inputs)]
    sizes: Sizes = defaultdict(list)
    for listing in listed:
        sizes[listing.family].append(listing)
    families = sorted({*sizes, *model.measured()})
    types = sorted(listed, key=lambda listing: (listing.family.cloud, listing.name))
    return {
        "families.csv": to_csv(FAMILY_COLUMNS, (family_row(family, dict(sizes), model) for family in families)),
        "types.csv": to_csv(TYPE_COLUMNS, map(type_row, types)),
    }


def to_csv(columns: str, rows: Iterable[list[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([columns.split(","), *rows])
    return text.getvalue()


def type_row(size: Listing) -> list[object]:
    cloud, family = size.family
    return [
        cloud,
        size.name,
        family,
        size.vcpus,
        size.memory_mib,
        size.ghz,
        size.gpus,
        size.max_pods,
        size.usd_per_hour,
    ]


def likeness(family: Family, sizes: Sizes) -> set[tuple[str, float | None, str]]:
    number = re.findall(r"\d+|$", family.name)[0]
    return {(size.vendor, size.ghz, number) for size in sizes.get(family, [])}


def inherited_cpus(family: Family, sizes: Sizes, model: Model) -> list[Cpu]:
    """The CPU of an unmeasured EC2 family, if all measured ones of its maker, clock and generation share just one."""
    # Accelerated lines number their generations differently.
    if family.cloud != "aws" or not re.match(r"[cimrux]\d", family.name):
        return []
    own = likeness(family, sizes)
    alike = (other for other in sizes if other.cloud == "aws" and not other.burstable and likeness(other, sizes) == own)
    cpus = {cpu for other in alike for cpu in model.cpus(other)}
    return list(cpus) if len(cpus) == 1 else []


def vendor_of(cpu: Cpu) -> str:
    if cpu.is_arm:
        return ARM_VENDORS.get(cpu.microarchitecture, "google")
    return "amd" if cpu.microarchitecture in AMD else "intel"


def family_row(family: Family, sizes: Sizes, model: Model) -> list[object]:
    listed = sizes.get(family, [])
    arch, vendor = (listed[-1].arch, listed[-1].vendor) if listed else ("", "")
    described = listed and family.cloud == "aws"
    threads = mode(size.threads_per_core for size in listed) if described else model.threads_per_core(family)
    burstable = str(family.burstable).lower()
    cpus = model.cpus(family) or inherited_cpus(family, sizes, model)
    score = model.slowest(family, ONE_THREAD, cpus, threads)
    if score is None:
        return [*family, arch, vendor, None, threads, burstable, None, None, "none", 0]

    cpu = score.cpu
    # Without the slowest CPU among them, the lowest of the busy scores would flatter the family.
    busy = model.on_cpu(family, cpu, ALL_BUSY, threads) and model.slowest(family, ALL_BUSY, cpus, threads)
    measured = any(run.cpu.part == cpu.part and run.metric in ONE_THREAD for run in model.own[family])
    return [
        *family,
        arch or ("arm64" if cpu.is_arm else "amd64"),
        vendor or vendor_of(cpu),
        cpu.part if cpu.part == cpu.microarchitecture else f"{cpu.microarchitecture} {cpu.part}",
        threads,
        burstable,
        f"{score.value:.1f}",
        f"{busy.value:.1f}" if busy else None,
        "measured" if measured else "same-cpu",
        score.samples,
    ]
