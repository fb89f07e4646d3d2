import csv
import io
import json
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import pytest

from program import NCCL, VRANK, vrank, vrank_json, with_fault

QUICK = "-n 2 -w 1"


def rows_of(*arguments, **options):
    return vrank_json("bench", *arguments, **options)["rows"]


def sizes_of(*arguments):
    return [row["bytes"] for row in rows_of(*arguments, "--backend cpu", QUICK)]


def test_rows_follow_the_conventions_of_nccl_tests():
    rows = rows_of("all-reduce --backend cpu,mpi --ranks 2 --shape 1000")
    assert [(row["backend"], row["route"]) for row in rows] == [
        ("cpu", None),
        ("mpi", "library"),
        ("mpi", "ordered"),
    ]
    for row in rows:
        assert (row["bytes"], row["wrong"], row["shared_gpu"]) == (4000, 0, False)
        assert 0 < row["time_us"] <= row["p99_us"]
        assert row["algbw"] == row["busbw"] == pytest.approx(4 / row["time_us"])
        assert row["ratio"] == pytest.approx(row["time_us"] / rows[0]["time_us"])
        real = row["route"] is not None
        assert (row["skew_us"] is not None, row["in_place_time_us"] is not None) == (real, real)


@pytest.mark.parametrize(
    ("problem", "factor"), [("all-reduce", 1.75), ("all-gather", 0.875), ("broadcast", 1)]
)
def test_bus_bandwidth(problem, factor):
    (row,) = rows_of(problem, "--backend cpu --ranks 8 -b 4K -e 4K")
    assert row["bytes"] == 4096
    assert row["busbw"] == pytest.approx(row["algbw"] * factor)


@pytest.mark.parametrize(
    ("arguments", "sizes"),
    [
        ("all-reduce -b 8 -e 1k -f 4", [8, 32, 128, 512]),
        ("all-reduce --minbytes 1K --maxbytes 2K --stepbytes 0.5K", [1024, 1536, 2048]),
        ("all-reduce -b 1M -e 2M", [1 << 20, 2 << 20]),
        ("all-reduce -e 64", [64]),
        ("all-reduce -b 0 -e 8 -f 2", [0, 4, 8]),
        ("all-reduce -b 8 -e 13 -i 1", [8, 12]),
        ("all-reduce -b 2 -e 4 -f 2 -d half", [2, 4]),
        ("all-gather --ranks 4 --shape 1000", [16000]),
        ("all-gather --ranks 10 -d double -b 1M -e 1M", [1048480]),
        ("reduce-scatter --ranks 3 -b 8 -e 128 -f 2", [12, 24, 48, 96]),
        ("all-to-all --mesh 2x3 --axis 1 -b 100 -e 100", [96]),
        ("reduce-scatter-masked-sum -b 1K -e 2K -f 2", [1024, 2048]),
        ("bitmask-or-popcount -b 8 -e 16 -f 2", [8, 16]),
        ("importance-sampling -b 32 -e 128 -f 2", [64, 128]),
    ],
)
def test_sizes(arguments, sizes):
    assert sizes_of(arguments) == sizes


def test_the_names_of_nccl_tests():
    (row,) = rows_of("reduce --backend cpu -d double -o avg -r 3 -c 0")
    assert (row["dtype"], row["op"], row["wrong"]) == ("float64", "mean", None)


@pytest.mark.parametrize(("problem", "op"), [("all-reduce", "max"), ("all-gather", None)])
def test_a_command_line_of_nccl_tests(problem, op):
    (row,) = rows_of("-o max -r 0 -c 5 -g 1", problem, "--backend cpu", QUICK)
    assert (row.get("op"), row["wrong"]) == (op, 0)


def test_rows_state_the_rounding_that_they_followed(tmp_path):
    given = {"order": "ring", "accumulate": "float64", "divide": "before"}
    options = " ".join(f"--{key} {value}" for key, value in given.items())
    saved = tmp_path / "rows.csv"
    rows = rows_of("all-reduce-mean --backend cpu,mpi --ranks 2", options, QUICK, "--output", saved)
    for rows_read in (rows, vrank_json("report", saved)["rows"]):
        stated = [{key: row[key] for key in given} for row in rows_read]
        assert stated == [given, dict.fromkeys(given), given]


def test_ranks_that_share_a_process_state_no_layout():
    bench = "bench all-reduce --backend mpi --route ordered --ranks 4 --processes 2 --csv"
    (row,) = csv.DictReader(vrank(bench, QUICK).stdout.splitlines())
    assert (row["ranks"], row["nodes"], row["gpus_per_node"]) == ("4", "", "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("all-reduce -b 1M -e 8", "-b 1M is above -e 8"),
        ("all-reduce -b 8x", "'8x' is not"),
        ("all-reduce -b 8 -e 64 -f 1.5", "'1.5' is not"),
        ("all-reduce -b 8 -e 64 -i 0", "-i must be"),
        ("all-reduce -b 8 -e 1G -i 1", "over 100000 sizes"),
        ("all-reduce -b 8 -e 512T -f 2", "GiB of this host's"),
        ("all-reduce -b 8 --shape 4", "--shape"),
        ("all-gather -b 8 --counts 1,2", "--counts"),
        ("all-gather -b 4 -e 8 -f 2", "too small"),
        ("all-reduce -o out.json", "--output names a file"),
        ("all-reduce -d half --dtype float32", "give it once"),
        ("reduce -r 4", "root"),
        ("all-reduce -g 8", "-g can only be 1"),
        ("all-reduce-mean -o max", "takes no --op"),
        ("all-reduce --output out.xml", "must end in"),
        ("all-reduce --output /no/such/folder/out.csv", "/no/such/folder"),
        ("all-reduce --csv --json", "exclude each other"),
        ("all-reduce --cache hot", "warm or cold"),
    ],
)
def test_bad_options(arguments, cause):
    result = vrank("bench", arguments, "--backend cpu,mpi", status=2)
    assert cause in result.stderr
    assert not result.stdout


# On three ranks: sizes that divide unevenly, on each side of the ordered route's short path.
IN_PLACE = [
    "all-reduce -b 4 -e 2M -f 79",
    "all-reduce -o logsumexp --shape 5003",
    "all-reduce-mean -d half -b 2 -e 2M -f 101",
    "bitmask-or-popcount -d int32 --shape 77",
    "reduce -r 2 -b 4 -e 2M -f 79",
    "reduce-scatter -b 12 -e 2M -f 53",
    "reduce-scatter --shape 73",
    "reduce-scatter -o avg --counts 50000,0,70001",
    "all-gather -b 12 -e 2M -f 53",
    "all-gather --counts 5,0,9001",
    "gather -r 1 --counts 5,70,9001",
    "gather -r 2 --shape 1001",
    "scatter -r 1 --shape 9001",
    "scatter -r 2 --shape 9000",
    "broadcast -r 2 -b 4 -e 2M -f 79",
]


@pytest.mark.parametrize("backend", ["mpi", NCCL])
@pytest.mark.parametrize("problem", IN_PLACE)
def test_results_are_right_in_place(problem, backend):
    rows = rows_of(problem, "--ranks 3 -n 1 -w 1 --backend", backend)
    assert "ordered" in {row["route"] for row in rows}
    in_place = None if "popcount" in problem else 0  # its result has another dtype
    assert {(row["wrong"], row["in_place_wrong"]) for row in rows} == {(0, in_place)}


def test_in_place_on_a_mesh():
    rows = rows_of("reduce-scatter --mesh 2x2 --axis 0 --shape 33 --backend mpi", QUICK)
    assert [(row["group_ranks"], row["in_place_wrong"]) for row in rows] == [(2, 0), (2, 0)]


@pytest.mark.parametrize("problem", ["all-reduce --no-in-place", "all-reduce --processes 2"])
def test_what_is_not_run_in_place_says_nothing_of_it(problem):
    (row,) = rows_of(problem, "--ranks 3 --backend mpi --route ordered", QUICK)
    assert (row["wrong"], row["in_place_time_us"], row["in_place_wrong"]) == (0, None, None)


def test_a_wrong_result_fails_the_benchmark(tmp_path):
    saved = tmp_path / "rows.json"
    fault = with_fault("MPI_Allreduce", bit=30)
    text = vrank("bench all-reduce --backend mpi --ranks 2 --output", saved, env=fault, status=1)
    rows = json.loads(saved.read_text())["rows"]
    assert [(row["wrong"], row["in_place_wrong"]) for row in rows] == [(1, 1), (0, 0)]
    assert [" wrong" in line for line in text.stdout.splitlines()[-2:]] == [True, False]


def test_many_ranks_are_timed_virtually_by_default():
    report = vrank_json("bench all-reduce --ranks 512")
    assert {row["route"] for row in report["rows"]} == {None}
    assert "--processes" in next(m["reason"] for m in report["missing"] if m["backend"] == "mpi")


@pytest.fixture(scope="module")
def late_rank(tmp_path_factory):
    library = tmp_path_factory.mktemp("preload") / "late_rank.so"
    source = Path(__file__).parents[1] / "latency" / "late_rank.c"
    compiler = os.environ.get("VRANK_MPIRUN", "mpirun").replace("mpirun", "mpicc")
    subprocess.check_call([compiler, "-shared", "-fPIC", source, "-o", library])
    return {"LD_PRELOAD": str(library), "VRANK_LATE_US": "100000"}


@pytest.mark.parametrize("nodes", [1, 2])
def test_a_late_rank_shows_as_skew_and_not_as_time(late_rank, nodes):
    report = vrank_json(
        "bench all-reduce --backend mpi --route library --no-in-place -n 5 -w 0",
        mpirun=2,
        env=late_rank | ({"VRANK_APART": "1"} if nodes > 1 else {}),
    )
    (row,) = report["rows"]
    assert report["backends"]["mpi"]["nodes"] == nodes
    assert 70_000 < row["skew_us"] < 10e6
    assert row["time_us"] < row["skew_us"] / 2


def test_all_formats_hold_the_same_rows_and_no_environment(tmp_path):
    saved = tmp_path / "rows.json"
    sweep = "bench all-gather --backend cpu,mpi --ranks 2 -b 1K -e 2K -f 2"
    result = vrank(sweep, QUICK, "--csv --output", saved, env={"API_TOKEN": "hunter2"})
    report = json.loads(saved.read_text())
    table = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [(row["bytes"], row["time_us"], row["cache"]) for row in report["rows"]] == [
        (int(row["bytes"]), float(row["time_us"]), "warm") for row in table
    ]
    assert (len(table), report["format_version"], table[0]["format_version"]) == (6, 1, "1")
    assert report["complete"]
    assert report["tool"] == vrank("--version").stdout.strip() == table[0]["tool"]
    assert "MPI" in report["backends"]["mpi"]["library"]
    assert "hunter2" not in result.stdout + saved.read_text()
    assert result.stderr == ""

    vrank("report", saved, "-o", tmp_path / "again.csv")
    again = csv.DictReader((tmp_path / "again.csv").read_text().splitlines())
    assert list(again) == [row | {"system": "rows"} for row in table]


def test_a_cold_cache_is_stated(tmp_path):
    saved = tmp_path / "rows.json"
    text = vrank("bench all-reduce --backend cpu --cache cold", QUICK, "--output", saved).stdout
    (row,) = json.loads(saved.read_text())["rows"]
    assert "cold cache" in text
    assert (row["cache"], row["wrong"]) == ("cold", 0)


def test_text_has_a_row_for_each_size_and_backend():
    text = vrank("bench all-reduce --backend cpu,mpi --ranks 2 -b 8 -e 16 -f 2", QUICK).stdout
    rows = [line.split()[:3] for line in text.splitlines() if not line.startswith("#")]
    contenders = [["cpu", "-"], ["mpi", "library"], ["mpi", "ordered"]]
    assert rows == [[size, *one] for size in ("8", "16") for one in contenders]
    assert all(word in text for word in ("warm cache", "in-place", "ratio", "skew", "p99"))


@pytest.mark.parametrize("ranks", [1, 2])
def test_oversubscribed_cores_are_marked_in_every_format(tmp_path, ranks):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        bench = f"bench all-reduce --backend mpi --route library --ranks {ranks} -n 1 -w 0"
        text = vrank(bench, "--output", tmp_path / "rows.csv").stdout
        (row,) = vrank_json(bench)["rows"]
    finally:
        os.sched_setaffinity(0, cores)
    (cells,) = csv.DictReader((tmp_path / "rows.csv").read_text().splitlines())
    marks = [text.endswith("oversubscribed\n"), cells["oversubscribed"] == "true"]
    assert [*marks, row["oversubscribed"]] == [ranks > 1] * 3


@pytest.mark.parametrize("backend", ["cpu", "mpi"])
def test_progress_shows_on_a_terminal(backend):
    screen, terminal = pty.openpty()
    sweep = f"bench all-reduce --backend {backend} --ranks 2 -b 1K -e 2K -f 2 --json {QUICK}"
    output = subprocess.check_output([VRANK, *sweep.split()], stderr=terminal, timeout=120)
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert b"size 2K (2 of 2)" in shown
    assert json.loads(output)["complete"]


@pytest.mark.parametrize("backend", ["cpu", "mpi"])
def test_ctrl_c_keeps_the_rows_so_far(tmp_path, backend):
    saved = tmp_path / "rows.json"
    endless = f"bench all-reduce --backend {backend} --ranks 2 -b 4 -e 300K -i 4 -n 200 --json"
    command = [VRANK, *endless.split(), "--output", saved]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as job:
        deadline = time.monotonic() + 120
        while not saved.exists() and job.poll() is None and time.monotonic() < deadline:
            time.sleep(0.02)
        os.killpg(job.pid, signal.SIGINT)
        report = json.loads(job.communicate(timeout=120)[0])
    assert job.returncode == 130
    assert report == json.loads(saved.read_text())
    assert (report["complete"], report["rows"][0]["bytes"]) == (False, 4)
    assert "stopped before" in vrank("report", saved).stderr


def test_ctrl_c_does_not_wait_for_a_long_row():
    endless = "bench all-reduce --backend cpu --shape 4Mi -n 10000000"
    command = [VRANK, *endless.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as job:
        assert job.stdout.readline().startswith("# vrank")
        time.sleep(0.3)
        job.send_signal(signal.SIGINT)
        assert job.stdout.read().endswith("# stopped early\n")
    assert job.returncode == 130


@pytest.mark.gpu
def test_ranks_that_share_a_gpu_are_marked(tmp_path):
    saved = tmp_path / "rows.json"
    bench = "bench all-reduce --backend cuda,nccl --ranks 2 -n 3 --output"
    text = vrank(bench, saved, env={"CUDA_VISIBLE_DEVICES": "0"}).stdout
    report = json.loads(saved.read_text())
    marks = [(row["shared_gpu"], row["wrong"]) for row in report["rows"]]
    assert marks == [(False, 0), (True, 0), (True, 0)]
    assert ["shared GPU" in line for line in text.splitlines()[-3:]] == [False, True, True]
    assert report["backends"]["nccl"]["gpu"]
    assert report["backends"]["nccl"]["nccl_version"].startswith("2.")
    assert "shared GPU" in vrank("report", saved).stdout


@pytest.mark.gpu
@pytest.mark.parametrize("cache", ["warm", "cold"])
def test_a_gpu_shows_its_launch_apart(cache):
    small, large = rows_of("all-reduce --backend cuda -b 64 -e 64M -f 1M --cache", cache)
    assert (small["wrong"], large["wrong"]) == (0, 0)
    assert 0 < small["time_us"] < large["time_us"]
    assert 0 < large["launch_us"] < large["time_us"]
