"""How well `vrank predict` foretells measurements that it was not given.

Each trial writes part of one system's rows to a file, asks the program for the rest, and compares.
Prints Markdown tables. The status is 1 if a target is missed.
"""

import argparse
import csv
import json
import math
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

LEAST_IN_RANGE = 0.8


@dataclass(frozen=True)
class Point:
    system: str
    collective: str
    dtype: str
    nodes: int
    gpus: int
    size: int
    time: float
    cells: tuple[str, ...]

    @property
    def ranks(self) -> int:
        return self.nodes * self.gpus


Points = list[Point]
Trial = tuple[Points, Points]  # given, and left out


def groups(points: Iterable[Point], key: Callable[[Point], Hashable]) -> list[Points]:
    found = defaultdict(list)
    for point in points:
        found[key(point)].append(point)
    return list(found.values())


def series(points: Points) -> list[Points]:
    return groups(points, lambda p: (p.collective, p.dtype))


def sweeps(points: Points) -> list[Points]:
    found = groups(points, lambda p: (p.collective, p.dtype, p.nodes, p.gpus))
    return [sorted(sweep, key=lambda p: p.size) for sweep in found]


def by_size(keeps: Callable[[int, int], bool]) -> Callable[[Points], Iterator[Trial]]:
    """`keeps` takes a size's place in its sweep, and the sweep's length."""

    def trials(points: Points) -> Iterator[Trial]:
        given = {p for s in sweeps(points) for i, p in enumerate(s) if keeps(i, len(s))}
        yield [p for p in points if p in given], [p for p in points if p not in given]

    return trials


def by_ranks(most_given: int | None) -> Callable[[Points], Iterator[Trial]]:
    """Leaves out the largest count, and gives all smaller ones or only the smallest few."""

    def trials(points: Points) -> Iterator[Trial]:
        for own in series(points):
            *smaller, largest = sorted({p.ranks for p in own})
            if len(smaller) >= (most_given + 1 if most_given else 2):
                limit = smaller[:most_given][-1]
                given = [p for p in points if p.ranks <= limit]
                yield given, [p for p in own if p.ranks == largest]

    return trials


def by_collective(points: Points) -> Iterator[Trial]:
    for own in groups(points, lambda p: p.collective):
        if given := [p for p in points if p.collective != own[0].collective]:
            yield given, own


def along(sweep: Points, size: int) -> float:
    """A straight line on log axes through the two nearest points."""
    if len(sweep) == 1:
        return sweep[0].time
    after = int(np.searchsorted([p.size for p in sweep], size))
    a, b = sweep[max(min(after, len(sweep) - 1), 1) - 1 :][:2]
    return float(a.time * (b.time / a.time) ** (math.log(size / a.size, b.size / a.size)))


def interpolate(given: Points, point: Point) -> float:
    layout = (point.collective, point.dtype, point.nodes, point.gpus)
    own = [p for p in given if (p.collective, p.dtype, p.nodes, p.gpus) == layout]
    return along(sweeps(own)[0], point.size)


def copy_smaller(given: Points, point: Point) -> float:
    own = [p for p in given if (p.collective, p.dtype) == (point.collective, point.dtype)]
    return along(max(sweeps(own), key=lambda s: s[0].ranks), point.size)


def copy_others(given: Points, point: Point) -> float:
    nearest = sorted(sweeps(given), key=lambda s: abs(math.log(s[0].ranks / point.ranks)))
    alike = [s for s in nearest if s[0].ranks == nearest[0][0].ranks]
    return statistics.median(along(sweep, point.size) for sweep in alike)


@dataclass(frozen=True)
class Experiment:
    title: str
    trials: Callable[[Points], Iterator[Trial]]
    baseline: Callable[[Points, Point], float]
    target: float | None = None


MAIN = [
    Experiment("sizes: every third given", by_size(lambda i, _: i % 3 == 0), interpolate, 0.04),
    Experiment("ranks: the largest left out", by_ranks(None), copy_smaller, 0.12),
]
HARDER = [
    Experiment("sizes: the lower half given", by_size(lambda i, n: i <= n // 2), interpolate),
    Experiment("sizes: the upper half given", by_size(lambda i, n: i >= n // 2), interpolate),
    Experiment("ranks: the largest from the smallest", by_ranks(1), copy_smaller),
    Experiment("ranks: the largest from the 3 smallest", by_ranks(3), copy_smaller),
    Experiment("a collective from the others", by_collective, copy_others),
]


@dataclass(frozen=True)
class Outcome:
    error: float
    naive_error: float
    in_range: bool
    width: float


class Program:
    def __init__(self, path: Path, header: list[str], table: Path) -> None:
        self.path, self.header, self.table = path, header, table

    def give(self, points: Points) -> None:
        with self.table.open("w", newline="") as file:
            csv.writer(file).writerows([self.header, *(p.cells for p in points)])

    def ask(self, sweep: Points) -> dict[int, dict[str, float]] | None:
        """A row for each size, or None if the program asks for a link's figures."""
        rows: dict[int, dict[str, float]] = {}
        for point in sweep:
            if point.size in rows:
                continue
            options = f"--nodes {point.nodes} --gpus-per-node {point.gpus} --json"
            options += f" -b {point.size} -e {sweep[-1].size} -f 2"
            command = [str(self.path), "predict", point.collective, "--from", str(self.table)]
            done = subprocess.run(command + options.split(), capture_output=True, text=True)
            if done.returncode == 2 and "nothing is measured" in done.stderr:
                return None
            if done.returncode != 0:
                sys.exit(done.stderr)
            rows |= {row["bytes"]: row for row in json.loads(done.stdout)["rows"]}
        return rows


def run(program: Program, experiment: Experiment, points: Points) -> Iterator[Outcome | None]:
    for given, left_out in experiment.trials(points):
        program.give(given)
        for sweep in sweeps(left_out):
            rows = program.ask(sweep)
            for point in sweep:
                if rows is None:
                    yield None
                    continue
                row = rows[point.size]
                yield Outcome(
                    abs(row["time_us"] / point.time - 1),
                    abs(experiment.baseline(given, point) / point.time - 1),
                    row["low_us"] <= point.time <= row["high_us"],
                    row["high_us"] / row["time_us"] - 1,
                )


def summarise(name: str, all_outcomes: list[Outcome | None]) -> tuple[float, float]:
    """Prints a line of the table. Returns the median error, and the share in range."""
    outcomes = [outcome for outcome in all_outcomes if outcome]
    refused = len(all_outcomes) - len(outcomes)
    count = f"{len(outcomes)} (+{refused} refused)" if refused else str(len(outcomes))
    if not outcomes:
        print(f"| {name} | {count} | | | | |")
        return math.inf, 0
    error = statistics.median(o.error for o in outcomes)
    naive = statistics.median(o.naive_error for o in outcomes)
    in_range = statistics.mean(o.in_range for o in outcomes)
    width = statistics.median(o.width for o in outcomes)
    print(f"| {name} | {count} | {error:.1%} | {naive:.1%} | {in_range:.0%} | +{width:.0%} |")
    return error, in_range


def read(path: Path) -> tuple[list[str], Points]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        header, *lines = csv.reader(file)
    points = []
    for cells in lines:
        row = dict(zip(header, cells, strict=True))
        names = row["system"], row["collective"], row["dtype"]
        counts = int(row["nodes"]), int(row["gpus_per_node"]), int(row["bytes"])
        points.append(Point(*names, *counts, float(row["time_us"]), tuple(cells)))
    return header, points


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="measurements, as `vrank report` writes them")
    parser.add_argument("--vrank", type=Path, default=Path(__file__).parents[1] / "build/vrank")
    parser.add_argument("--alone", action="store_true", help="give one collective and dtype only")
    parser.add_argument("--harder", action="store_true", help="run the trials without a target")
    options = parser.parse_args()

    header, points = read(options.table)
    met = True
    with tempfile.TemporaryDirectory() as folder:
        program = Program(options.vrank, header, Path(folder) / "given.csv")
        for experiment in HARDER if options.harder else MAIN:
            print(f"\n{experiment.title}\n")
            print("| system | points | median error | naive | in range | high end |")
            print("| --- | --- | --- | --- | --- | --- |")
            everything = []
            for system in groups(points, lambda p: p.system):
                parts = series(system) if options.alone else [system]
                if outcomes := [o for part in parts for o in run(program, experiment, part)]:
                    summarise(system[0].system, outcomes)
                    everything += outcomes
            error, in_range = summarise("all", everything)
            if experiment.target and (error > experiment.target or in_range < LEAST_IN_RANGE):
                print(f"\nMissed: {experiment.target:.0%}, with {LEAST_IN_RANGE:.0%} in range.")
                met = False
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
