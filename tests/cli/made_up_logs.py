"""Writes logs in the layouts of nccl-tests and OSU, with made-up times."""

import json
from dataclasses import dataclass, field

# For each collective: its program, whether it has an op and a root, and whether it has blocks.
BENCHMARKS = {
    "all-reduce": ("all_reduce_perf", True, False, False),
    "reduce-scatter": ("reduce_scatter_perf", True, False, True),
    "reduce": ("reduce_perf", True, True, False),
    "broadcast": ("broadcast_perf", False, True, False),
    "all-gather": ("all_gather_perf", False, False, True),
    "all-to-all": ("alltoall_perf", False, False, True),
    "gather": ("gather_perf", False, True, True),
    "sendrecv": ("sendrecv_perf", True, False, False),
}
TIMES = {1024: 12.25, 1 << 20: 48.5, 1 << 30: 9876.5}


@dataclass
class Run:
    collective: str = "all-reduce"
    dialect: str = "named"  # or "unnamed", with the same columns; or "old", with a run's own
    times: dict[int, float] = field(default_factory=TIMES.copy)
    hosts: tuple[str, ...] = ("oak", "oak", "elm", "elm")
    gpu: str = "Some GPU 80GB"
    wrong: dict[int, int] = field(default_factory=dict)
    checked: bool = True

    def halves(self, size: int) -> list[tuple[float, float, float, int | None]]:
        """Time, algbw, busbw and wrong: out of place, and a microsecond later in place."""
        ranks = len(self.hosts)
        share = (ranks - 1) / ranks if BENCHMARKS[self.collective][3] else 1
        factor = 2 * (ranks - 1) / ranks if self.collective == "all-reduce" else share
        twice = self.checked and self.collective not in ("all-to-all", "sendrecv")
        wrong = [self.wrong.get(size, 0) if self.checked else None, 0 if twice else None]
        times = [self.times[size], self.times[size] + 1]
        return [
            (time, size / time / 1e3, factor * size / time / 1e3, count)
            for time, count in zip(times, wrong, strict=True)
        ]

    def columns(self, size: int) -> dict[str, object]:
        _, op, root, blocks = BENCHMARKS[self.collective]
        count = size // 4 // (len(self.hosts) if blocks else 1)
        cells: dict[str, object] = {"size": size, "count": count, "type": "float"}
        if self.dialect != "old":
            return cells | {"redop": "sum" if op else "none", "root": 0 if root else -1}
        if self.collective == "all-to-all" or (op and self.collective != "sendrecv"):
            cells["redop"] = "sum" if op else ""
        return cells | ({"root": 0} if root else {})

    def row(self, size: int, between: str = "") -> str:
        """`between` lands in each place where nccl-tests pauses within a row."""
        parts = ["".join(f"{cell:>12}" for cell in self.columns(size).values())]
        for time, algbw, busbw, wrong in self.halves(size):
            error = f"{wrong + 2e-7:.0e}" if self.dialect == "old" and wrong is not None else wrong
            parts.append(f"  {time:7.2f}  {algbw:6.2f}  {busbw:6.2f}  {error!s:>6}")
        return between.join(parts).replace("None", " N/A") + "\n"

    def log(self, between: str = "") -> str:
        old = self.dialect == "old"
        lines = ["# nThread 1 nGpus 1 minBytes 8 maxBytes 9 step: 2(factor) warmup iters: 5", "#"]
        if self.dialect == "named":
            lines[:0] = [
                "# nccl-tests version 2.17.1 nccl-headers=22705 nccl-library=22803",
                f"# Collective test starting: {BENCHMARKS[self.collective][0]}",
            ]
        for rank, host in enumerate(self.hosts):
            group = "" if old else "Group  0 "
            lines.append(f"#  Rank {rank:2} {group}Pid 7 on {host:>9} device  0 [0x07] {self.gpu}")
        half = f"  time  algbw  busbw  {'error' if old else '#wrong'}"
        lines += ["#  " + "  ".join(self.columns(8)) + 2 * half, "#  (B)  (elements)  (us)"]
        rows = "".join(self.row(size, between) for size in self.times)
        verdict = f"{len(self.wrong)} {'FAILED' if self.wrong else 'OK'}"
        return "\n".join(lines) + f"\n{rows}# Out of bounds values : {verdict}\n#\n"

    def json(self) -> str:
        """With one process on each host."""
        keys = ("time", "alg_bw", "bus_bw", "nwrong")
        results = []
        for size in self.times:
            out, inside = (dict(zip(keys, half, strict=True)) for half in self.halves(size))
            cells = self.columns(size)
            cells |= {"root": f"{cells['root']:6}", "out_of_place": out, "in_place": inside}
            results.append(cells)
        hosts = dict.fromkeys(self.hosts)
        devices = [{"group": 0, "hostname": host, "device_info": self.gpu} for host in hosts]
        document = {
            "version": 3,
            "args": [f"/opt/reduce/{BENCHMARKS[self.collective][0]}", "-b", "8"],
            "env": ["API_TOKEN=hunter2"],
            "nccl_version": 22803,
            "config": {"nthreads": 1, "ngpus": len(self.hosts) // len(hosts), "devices": devices},
            "results": results,
            "out_of_bounds": {"count": len(self.wrong)},
        }
        return json.dumps(document)


def osu(title: str, columns: str = "Avg Latency(us)", row: str = "{time:20.2f}") -> str:
    rows = "".join(f"{size:<10} {row.format(time=time)}\n" for size, time in TIMES.items())
    return f"\n# OSU {title} Test v7.4\n# Datatype: MPI_FLOAT.\n# Size       {columns}\n{rows}"
