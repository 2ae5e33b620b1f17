"""Each cloud's machine types, with their sizes and on-demand list prices."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

from .inputs import Descriptions, Inputs
from .names import Family, aws_family, family_of

WINDOWS_MARKUP = 1.12
"""Azure prices some series by the vCPU. A size this far above its series' rate seems to carry the Windows price."""


@dataclass(frozen=True)
class Listing:
    """None is unknown."""

    family: Family
    name: str
    vcpus: int
    memory_mib: int | None
    gpus: int | None
    usd_per_hour: float | None
    ghz: float | None = None
    max_pods: int | None = None
    arch: str = ""
    vendor: str = ""
    threads_per_core: int | None = None


def load(inputs: Inputs) -> list[Listing]:
    aws_prices, gcp_types, gcp_prices, azure_sizes, azure_prices = (
        path.read_text(encoding="utf-8")
        for path in (inputs.aws_prices, inputs.gcp_types, inputs.gcp_prices, inputs.azure_sizes, inputs.azure_prices)
    )
    return [*aws(inputs.ec2(), aws_prices), *gcp(gcp_types, gcp_prices), *azure(azure_sizes, azure_prices)]


def price_table(go_source: str) -> dict[str, float]:
    return {name: float(price) for name, price in re.findall(r'"([\w.-]+)": +([\d.]+),', go_source)}


def aws(descriptions: Descriptions, price_source: str) -> Iterator[Listing]:
    prices = price_table(price_source)
    for name, description in descriptions.items():
        processor, network = description["ProcessorInfo"], description["NetworkInfo"]
        interfaces = network["NetworkCards"][network["DefaultNetworkCardIndex"]]["MaximumNetworkInterfaces"]
        # A fraction of a GPU has no whole count.
        gpus = [gpu.get("Count") for gpu in description.get("GpuInfo", {}).get("Gpus", [])]
        yield Listing(
            family=aws_family(name),
            name=name,
            vcpus=description["VCpuInfo"]["DefaultVCpus"],
            memory_mib=description["MemoryInfo"]["SizeInMiB"],
            gpus=sum(gpus) if all(gpus) else None,
            usd_per_hour=prices.get(name),
            ghz=processor.get("SustainedClockSpeedInGhz"),
            max_pods=interfaces * (network["Ipv4AddressesPerInterface"] - 1) + 2,
            arch="arm64" if "arm64" in processor["SupportedArchitectures"][0] else "amd64",
            vendor=processor.get("Manufacturer", "").lower(),
            threads_per_core=description["VCpuInfo"].get("DefaultThreadsPerCore"),
        )


def gcp(type_table: str, price_list: str) -> Iterator[Listing]:
    # The price list is generated YAML with fixed indentation, which spares the generator its only dependency.
    section = re.split(r"\n {0,2}\w", price_list.split("\n  instance:\n")[1])[0] + "\n"
    entries = dict(re.findall(r"^    ([\w-]+):\n((?: {6}.*\n)+)", section, re.MULTILINE))
    for row in csv.DictReader(type_table.splitlines(), delimiter=";"):
        name, entry = row["NAME"], entries.get(row["NAME"], "")
        listed_gpus = re.search(r"^ {6}(?:a100|h100|l4|rtx6000)[\w-]*: (\S+)", entry, re.MULTILINE)
        gpus = int(float(listed_gpus[1])) if listed_gpus else 0
        hour = re.search(r"us-central1:\n +hour: (\S+)", entry)
        # The price of a machine whose accelerator is not listed whole leaves that accelerator out.
        partial = re.match(r"a\d|g[2-9]|ct|tpu", name) and not gpus
        if family := family_of("gcp", name):
            yield Listing(
                family=family,
                name=name,
                vcpus=int(row["CPUS"]),
                memory_mib=round(float(row["MEMORY_GB"]) * 1024),
                gpus=None if partial else gpus,
                usd_per_hour=round(float(hour[1]), 6) or None if hour and not partial else None,
            )


def linux_prices(prices: dict[str, float]) -> dict[str, float]:
    rates = {}
    lowest: dict[Family | None, float] = {}
    for name, price in prices.items():
        if vcpus := re.match(r"Standard_[DEF](\d+).*_v[3-9]$", name):
            family, rates[name] = family_of("azure", name), price / int(vcpus[1])
            lowest[family] = min(rates[name], lowest.get(family, rates[name]))
    doubtful = {name for name, rate in rates.items() if rate > WINDOWS_MARKUP * lowest[family_of("azure", name)]}
    return {name: price for name, price in prices.items() if name not in doubtful}


def azure(size_source: str, price_source: str) -> Iterator[Listing]:
    prices = linux_prices(price_table(price_source.split('["eastus"]')[1].split("\n\t}")[0]))
    size = r'InstanceType: "(\S+)",.*?VCPU: +(\d+),\s+MemoryMb: +(\d+),\s+GPU: +(\d+),\s+Architecture: "(\w*)"'
    for name, vcpus, memory, gpus, arch in re.findall(size, size_source, re.DOTALL):
        constrained = re.match(r"Standard_[A-Z]+\d+-(\d+)", name)
        if family := family_of("azure", name):
            yield Listing(
                family=family,
                name=name,
                vcpus=int(constrained[1] if constrained else vcpus),
                # The source rounds down to whole GiB, which ruins the sizes of 0.5 and 3.5 GiB.
                memory_mib=None if memory in ("0", "3072") else int(memory),
                gpus=int(gpus),
                usd_per_hour=prices.get(name) or None,
                arch=arch,
            )
