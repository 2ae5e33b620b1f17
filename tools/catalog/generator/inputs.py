"""Where each piece of public data is kept, once gathered."""

import json
from pathlib import Path
from typing import Any

Descriptions = dict[str, Any]
"""EC2's description of each instance type, by name."""


class Inputs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.runs = folder / "spare-cores"
        self.ec2_2024 = folder / "ec2-2024.json"
        self.ec2_latest = folder / "ec2-latest.json"
        self.aws_prices = folder / "aws-prices.txt"
        self.azure_prices = folder / "azure-prices.txt"
        self.azure_sizes = folder / "azure-sizes.txt"
        self.gcp_prices = folder / "gcp-prices.yml"
        self.gcp_types = folder / "gcp-types.csv"

    def ec2_in_2024(self) -> Descriptions:
        """The types that EC2 could choose from when it gave its answer for c6i."""
        return dict(json.loads(self.ec2_2024.read_bytes()))

    def ec2(self) -> Descriptions:
        """The latest descriptions over the older ones, which keeps retired types that clusters may still run."""
        return self.ec2_in_2024() | dict(json.loads(self.ec2_latest.read_bytes()))
