"""What the name of a type or a family tells."""

import re
from typing import NamedTuple

CLOUDS = ("aws", "gcp", "azure")
SHARED_CORE = ("e2-micro", "e2-small", "e2-medium")


class Family(NamedTuple):
    cloud: str
    name: str

    @property
    def burstable(self) -> bool:
        return re.match({"aws": r"t\d", "gcp": r"[fg]1$", "azure": "B"}[self.cloud], self.name) is not None


def family_of(cloud: str, type_name: str) -> Family | None:
    """None for Azure's retired Basic sizes and any other name that follows no rule."""
    if cloud == "aws":
        return aws_family(type_name)
    if cloud == "gcp":
        return Family(cloud, "n1" if type_name.startswith("custom-") else type_name.split("-")[0])
    # The letters and the version, without the counts or an accelerator's name.
    parts = re.fullmatch(r"Standard_([A-Z]+)\d+(?:-\d+)?([a-z]*)(?:_.+?)??(_v\d+)?(?:_Promo)?", type_name)
    return Family(cloud, "".join(parts.groups(""))) if parts else None


def aws_family(type_name: str) -> Family:
    return Family("aws", type_name.split(".")[0])


def aws_generation(family: Family) -> int:
    """6 for c6i and 1 for u-6tb1."""
    found = re.match(r"[a-z]+(?:-\d+tb)?(\d+)", family.name)
    return int(found[1]) if found else 0
