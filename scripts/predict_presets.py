"""Fits the presets of `vrank predict`, and prints src/predict/presets.inc.

docs/predict.md says where the measurements of these systems are published.
"""

import argparse
import json
import subprocess
from pathlib import Path
from typing import Any

# Name, system in the table, and description.
PRESETS = [
    ("v100-edr", "abci-v100-nccl2.8.4", "4 V100, 200 Gbit/s InfiniBand a node; NCCL 2.8"),
    ("a100-hdr", "abci-a100-nccl2.8.4", "8 A100, 800 Gbit/s InfiniBand a node; NCCL 2.8"),
    (
        "h100-cluster",
        "cluster01-h100-nccl2.29.2",
        "8 H100, about 50 GB/s a GPU between nodes; NCCL 2.29",
    ),
    ("a100", "aic-a100-nccl2.27.3", "one node of 8 A100; NCCL 2.27"),
    ("h100", "aic-h100-nccl2.29.2", "one node of 8 H100; NCCL 2.29"),
    ("h200", "aic-h200-nccl2.29.2", "one node of 8 H200; NCCL 2.29"),
    ("b200", "aic-b200-nccl2.29.2", "one node of 8 B200; NCCL 2.29"),
    ("l40s", "aic-l40s-nccl2.27.3", "one node of 8 L40S on PCIe; NCCL 2.27"),
]
COLLECTIVES = ["all-reduce", "all-gather", "reduce-scatter", "all-to-all", "broadcast"]

HEAD = """\
// Written by scripts/predict_presets.py. Fitted to measurements by AIST (abci2.0benchmark, MIT),
// NVIDIA (aiconfigurator, Apache-2.0) and Hsiang-Yu Tsou (nccl-tests-cluster, Apache-2.0)."""


def entry(collective: str, answer: dict[str, Any]) -> str:
    fitted = answer["fitted"]
    layouts = ", ".join(f"{{{nodes}, {gpus}}}" for nodes, gpus in fitted["layouts"])
    sizes = f"{fitted['least_bytes']}, {fitted['most_bytes']}"
    values = [f"{value:.4g}" for value in answer["parameters"].values()]
    return (
        f"  {{Kind::k{collective.title().replace('-', '')},\n"
        f"   {{{{{layouts}}}, {sizes}, {fitted['misfit']:.3f}}},\n"
        f"   {{{', '.join(values[:9])},\n    {', '.join(values[9:])}}}}},"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="the measurements")
    parser.add_argument("--vrank", type=Path, default=Path(__file__).parents[1] / "build/vrank")
    options = parser.parse_args()

    print(HEAD)
    for name, system, about in PRESETS:
        print(f'{{"{name}", "{about}", {{')
        for collective in COLLECTIVES:
            command = [options.vrank, "predict", collective, "--from", options.table, "--json"]
            command += ["--system", system, "--nodes", "1", "--gpus-per-node", "4"]
            answer = json.loads(subprocess.check_output(command))
            if answer["fitted"]:
                print(entry(collective, answer))
        print("}},")


if __name__ == "__main__":
    main()
