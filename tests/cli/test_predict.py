import csv
import itertools
import math
import random
import sys
from pathlib import Path

import pytest

from program import VRANK, execute, vrank, vrank_json

SCRIPTS = Path(__file__).parents[2] / "scripts"
SIZES = [2**k for k in range(8, 31)]
SWEEP = "-b 256 -e 1G -f 2"
COLLECTIVES = [
    *("all-reduce", "reduce", "reduce-scatter", "scan"),
    *("all-gather", "gather", "scatter", "broadcast", "all-to-all"),
]
PRESETS = ["v100-edr", "a100-hdr", "h100-cluster", "a100", "h100", "h200", "b200", "l40s"]

LINKS = "--intra-latency 1 --intra-bandwidth 100 --inter-latency 10 --inter-bandwidth 25"
# Leaves the textbook's cost: latencies, and bytes over bandwidth.
TEXTBOOK = LINKS + (
    " --set launch_us=0,network_launch_us=0,issue_us=0,copy=0,eager_cost=0"
    ",tree_efficiency=1,overlap=1,gap=1"
)


def predict(problem, layout, *arguments):
    return vrank_json(*question(problem, layout), *arguments)


def question(problem, layout):
    nodes, gpus = layout.split("x")
    return "predict", problem, f"--nodes {nodes} --gpus-per-node {gpus}"


def refusal(problem, layout, *arguments):
    result = vrank(*question(problem, layout), *arguments, status=2)
    assert not result.stdout
    return result.stderr


def times(answer):
    return [row["time_us"] for row in answer["rows"]]


def ring_time(nodes, gpus, size, passes=2):
    """A cluster that only has rings, with 200 GB/s in a node and 20 GB/s for each GPU outside."""
    ranks = nodes * gpus
    outer = nodes if nodes > 1 else 0
    rate = min(200, 20 * gpus) if outer else 200
    latency = (ranks - 1 - outer) * 0.7 + outer * 4
    return 7 + passes * (latency + (ranks - 1) / ranks * size / rate / 1e3)


def sweep(layout, collective="all-gather", sizes=SIZES, factor=1, **cells):
    nodes, gpus = map(int, layout.split("x"))
    passes = 2 if collective.startswith("all-reduce") else 1
    return [
        {"system": "ours", "nodes": nodes, "gpus_per_node": gpus, "collective": collective}
        | {"dtype": "float", "bytes": size}
        | {"time_us": factor * ring_time(nodes, gpus, size, passes)}
        | cells
        for size in sizes
    ]


@pytest.fixture
def table(tmp_path):
    """Writes rows as a table, and gives the option that reads it."""
    numbers = itertools.count()

    def table(*sweeps):
        rows = [row for part in sweeps for row in part]
        path = tmp_path / f"table{next(numbers)}.csv"
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list({key: None for row in rows for key in row}))
            writer.writeheader()
            writer.writerows(rows)
        return "--from", path

    return table


@pytest.mark.parametrize(
    ("problem", "layout", "algorithm", "latency", "transfer"),
    [
        # For 10^9 bytes, a link within a node takes 10,000 us and the network 40,000 us.
        ("all-reduce", "1x8", "ring", 14, 2 * 7 / 8 * 1e4),
        ("all-reduce", "4x8", "ring", 2 * (27 + 40), 2 * 31 / 32 * 4e4),
        ("all-reduce", "5x1", "ring", 80, 2 * 4 / 5 * 4e4),
        ("all-reduce", "2x8", "two-level", 2 * (7 + 10), 4e4),
        ("all-reduce", "16x6", "two-level", 2 * (5 + 40), 2 * 4e4),
        ("all-reduce", "4x8", "tree", 2 * (3 + 20), 2 * 4e4),
        ("all-reduce", "1x8", "recursive-doubling", 3, 3e4),
        ("all-reduce", "1x6", "recursive-doubling", 4, 4e4),
        ("all-reduce", "4x2", "recursive-doubling", 21, 1e4 + 2 * 2 * 4e4),
        ("all-reduce", "1x8", "recursive-halving", 6, 2 * 7 / 8 * 1e4),
        ("all-reduce", "2x2", "recursive-halving", 22, 1e4 + 4e4),
        ("reduce-scatter", "1x4", "ring", 3, 3 / 4 * 1e4),
        ("all-gather", "1x4", "ring", 3, 3 / 4 * 1e4),
        ("all-gather", "8x1", "recursive-halving", 30, 7 / 8 * 4e4),
        ("broadcast", "4x2", "sequential", 4 + 30, 4e4),
        ("broadcast", "1x8", "tree", 3, 1e4),
        ("reduce", "1x8", "recursive-halving", 6, 2 * 7 / 8 * 1e4),
        ("scan", "1x8", "recursive-doubling", 3, 3e4),
        ("all-to-all", "1x4", "direct", 3, 3 / 4 * 1e4),
        ("all-to-all", "2x4", "direct", 3 + 40, 4 / 2 * 4e4),
        ("all-to-all", "1x8", "recursive-doubling", 3, 3 / 2 * 1e4),
        ("gather", "2x4", "direct", 3 + 40, 4 / 2 * 4e4),
        ("scatter", "1x8", "recursive-halving", 3, 7 / 8 * 1e4),
    ],
)
def test_a_schedule_costs_what_the_textbook_says(problem, layout, algorithm, latency, transfer):
    sizes = "-b 0 -e 1000000000 -i 1000000000"
    empty, full = times(predict(problem, layout, TEXTBOOK, sizes, "--algorithm", algorithm))
    assert empty == pytest.approx(latency)
    assert full - empty == pytest.approx(transfer, rel=1e-3)


def test_one_mpi_process_fills_its_nodes_network():
    answer = predict("gather", "2x4", TEXTBOOK, "--backend mpi --algorithm direct -b 1000000000")
    assert times(answer) == pytest.approx([4e4 / 2], rel=0.01)


def test_the_pick_follows_the_size_and_the_library():
    def picks(*arguments):
        rows = predict("all-reduce", "16x8", LINKS, "-b 8 -e 8G -f 1073741824", *arguments)["rows"]
        for row in rows:
            assert row["time_us"] == min(row["algorithms_us"].values())
        return [row["algorithm"] for row in rows]

    assert picks() == ["two-level:8", "ring"]
    assert picks("--backend mpi") == picks("--algorithm all") == ["recursive-doubling", "ring"]
    assert picks("--algorithm tree") == ["tree", "tree"]


def test_bandwidths_are_those_of_nccl_tests():
    [row] = predict("all-reduce", "1x8", TEXTBOOK, "-b 1000000000")["rows"]
    assert row["busbw"] == pytest.approx(100, rel=1e-3)
    assert row["algbw"] == pytest.approx(100 / 1.75, rel=1e-3)


@pytest.mark.parametrize("layout", ["1x8", "4x4", "16x4", "8x8"])
def test_a_fit_foretells_other_layouts(table, layout):
    measured = table(*map(sweep, ["1x2", "1x4", "2x2", "2x4", "8x4"]))
    rows = predict("all-gather", layout, *measured, SWEEP)["rows"]
    for row, truth in zip(rows, sweep(layout), strict=True):
        assert row["bytes"] == truth["bytes"]
        assert row["time_us"] == pytest.approx(truth["time_us"], rel=0.15)
        assert row["low_us"] < truth["time_us"] < row["high_us"]


def test_a_fit_finds_the_links(table):
    links = predict("all-gather", "4x4", *table(*map(sweep, ["1x2", "1x4", "2x4", "8x4"])))["links"]
    assert links["intra"]["bandwidth"] == pytest.approx(200, rel=0.2)
    assert links["inter"]["bandwidth"] == pytest.approx(80, rel=0.15)
    assert links["inter"]["latency_us"] == pytest.approx(4, rel=0.25)


def test_slowness_across_nodes_is_put_down_to_the_network(table):
    links = predict("all-gather", "4x2", *table(sweep("2x2", factor=3)))["links"]
    assert links["inter"]["bandwidth"] == pytest.approx(40 / 3, rel=0.15)


def test_a_collective_follows_from_another(table):
    answer = predict("all-reduce", "1x8", *table(sweep("1x4"), sweep("1x8")), SWEEP)
    truth = [row["time_us"] for row in sweep("1x8", "all-reduce")]
    assert times(answer) == pytest.approx(truth, rel=0.15)
    assert "from other collectives" in answer["notes"][0]


def test_a_bump_that_the_model_lacks_is_followed(table):
    rows = sweep("1x8")
    for row in rows[10:15]:
        row["time_us"] *= 1.3
    [time] = times(predict("all-gather", "1x8", *table(rows), "-b 1536K -e 1536K"))
    assert time == pytest.approx(1.3 * ring_time(1, 8, 1536 * 1024, 1), rel=0.04)


def test_an_outlier_does_not_spread(table):
    rows = sweep("1x8")
    rows[4]["time_us"] *= 10
    [time] = times(predict("all-gather", "1x8", *table(rows), "-b 6K -e 6K"))
    assert time == pytest.approx(ring_time(1, 8, 6 * 1024, 1), rel=0.05)


def test_the_range_and_the_basis_follow_the_distance(table):
    measured = table(*map(sweep, ["1x4", "2x4", "8x4"]))
    bases, widths = [], []
    for layout in ["2x4", "4x4", "32x4", "25000x4"]:
        answer = predict("all-gather", layout, *measured, "-b 1M -e 1M")
        [row] = answer["rows"]
        bases.append((row["basis"], row["extrapolated"]))
        widths.append(row["high_us"] / row["low_us"])
    assert bases == [("measured", False), ("interpolated", False), *[("extrapolated", True)] * 2]
    assert widths == sorted(widths)
    assert widths[0] < 1.1
    assert widths[-1] > 3
    assert "Extrapolates to 25000x4 from 1x4, 2x4, 8x4" in answer["notes"][0]

    answer = predict("all-gather", "2x4", *measured, "-b 24 -e 6G -f 128")
    assert [row["extrapolated"] for row in answer["rows"]] == [True, False, False, False, True]
    assert answer["notes"] == ["Extrapolates in size from measurements of 256 to 1G bytes."]


def test_runs_that_differ_widen_the_range(table):
    runs = table(*(sweep("1x8", factor=factor) for factor in [0.8, 1, 1.25]))
    [row] = predict("all-gather", "1x8", *runs, "-b 1M -e 1M")["rows"]
    truth = ring_time(1, 8, 2**20, 1)
    assert row["time_us"] == pytest.approx(truth, rel=0.02)
    assert row["low_us"] < 0.8 * truth < 1.25 * truth < row["high_us"]


def test_the_network_is_asked_for_and_not_made_up(table):
    for known in [table(sweep("1x4"), sweep("1x8")), ["--system h100"]]:
        for part in ["", "--inter-latency 5", "--inter-bandwidth 50"]:
            message = refusal("all-gather", "2x8", *known, part)
            assert "--inter-latency US" in message
            assert "--inter-bandwidth GB/S" in message
            assert "--intra" not in message
        network = "--inter-latency 5 --inter-bandwidth 50"
        [row] = predict("all-gather", "2x8", *known, network, "-b 8G")["rows"]
        assert row["busbw"] == pytest.approx(50, rel=0.15)
        assert row["extrapolated"]


def test_the_links_within_a_node_are_not_made_up_either(table):
    assert "--intra-bandwidth" in refusal("all-gather", "2x8", *table(sweep("4x1")))
    assert "--intra-bandwidth" in refusal("all-gather", "1x8", *table(sweep("4x8")))
    message = refusal("all-gather", "2x8")
    assert all(word in message for word in ["--intra-latency", "--inter-latency", *PRESETS])


@pytest.mark.parametrize("faster", ["--inter-bandwidth 400", "--set adapter_rate=400"])
def test_only_the_measured_network_hides_the_links_within_a_node(table, faster):
    measured = table(sweep("2x8"), sweep("4x8"))
    assert "within a node is not measured" in predict("all-gather", "8x8", *measured)["notes"][-1]
    assert "--intra-bandwidth" in refusal("all-gather", "8x8", *measured, faster)
    inner = "--intra-latency 1 --intra-bandwidth 200"
    answer = predict("all-gather", "8x8", *measured, faster, inner, "-b 8G")
    assert answer["rows"][0]["busbw"] == pytest.approx(200, rel=0.2)
    assert not any("not measured" in note for note in answer["notes"])


def test_options_supply_what_a_table_does_not_say(table):
    bare = [{key: row[key] for key in ("system", "bytes", "time_us")} for row in sweep("2x4")]
    options = "--collective allgather --measured-ranks 8 --measured-nodes 2"
    answer = predict("all-gather", "4x4", *table(bare), options)
    assert answer == predict("all-gather", "4x4", *table(sweep("2x4")))
    assert "unknown collective" in refusal("all-gather", "4x4", *table(bare), "--collective x")


def test_rows_of_another_order_are_no_repeats(table):
    measured = table(sweep("1x8"), sweep("1x8", factor=9, order="ring"))
    answer = predict("all-gather", "1x8", *measured)
    assert times(answer) == times(predict("all-gather", "1x8", *table(sweep("1x8"))))
    assert "their order" in answer["notes"][0]


def test_a_given_figure_replaces_the_fitted_one(table):
    measured = table(sweep("1x2"), sweep("4x2"))
    [row] = predict("all-gather", "4x2", *measured, "-b 1G --inter-bandwidth 10")["rows"]
    assert row["busbw"] == pytest.approx(10, rel=0.1)
    assert row["extrapolated"]


@pytest.mark.parametrize(("gbits", "limit"), [(400, 50), (100, 0)])
def test_a_stated_line_rate_is_a_limit_unless_it_is_beaten(table, gbits, limit):
    measured = table(sweep("1x8"), sweep("4x2", inter_gbps_per_node=gbits))
    answer = predict("all-gather", "4x8", *measured, "-b 1G")
    assert answer["parameters"]["line_rate"] == limit
    assert answer["rows"][0]["busbw"] == pytest.approx(limit or 150, rel=0.2)


@pytest.mark.parametrize(
    ("cells", "why"),
    [
        ({"shared_gpu": "true"}, "shared a GPU"),
        ({"oversubscribed": "true"}, "shared a GPU or a core"),
        ({"wrong": 3}, "wrong"),
        ({"backend": "cuda"}, "virtual"),
        ({"collective": "sendrecv"}, "other than a plain collective"),
        ({"collective": "bitmask-or-popcount"}, "other than a plain collective"),
        ({"nodes": ""}, "layout"),
        ({"ranks": 4}, "layout"),
        ({"bytes": 0}, "no data moved"),
        ({"time_us": 0}, "time"),
    ],
)
def test_rows_that_say_nothing_of_a_cluster_are_left_out_aloud(table, cells, why):
    bad = [row | cells for row in sweep("1x8", factor=50)]
    answer = predict("all-gather", "1x8", *table(sweep("1x8"), bad), SWEEP)
    assert times(answer) == times(predict("all-gather", "1x8", *table(sweep("1x8")), SWEEP))
    [note] = answer["notes"]
    assert f"Left out {len(SIZES)}" in note
    assert why in note
    assert why in refusal("all-gather", "1x8", *table(bad))


@pytest.mark.parametrize(
    ("cells", "option", "must_choose"),
    [
        ({"system": "theirs"}, "--system theirs", True),
        ({"backend": "mpi"}, "--backend mpi", True),
        ({"route": "ordered"}, "--route ordered", False),
        ({"dtype": "half"}, "-d float16", False),
    ],
)
def test_an_option_picks_the_rows(table, cells, option, must_choose):
    measured = table(sweep("1x8"), sweep("1x8", factor=3, **cells))
    [time] = times(predict("all-gather", "1x8", *measured, "-b 1M -e 1M", option))
    assert time == pytest.approx(3 * ring_time(1, 8, 2**20, 1), rel=0.03)
    if must_choose:
        assert option.split()[0] in refusal("all-gather", "1x8", *measured)


def test_a_named_problem_prefers_its_own_rows(table):
    measured = table(sweep("1x8", "all-reduce"), sweep("1x8", "all-reduce-mean", factor=2))
    truth = ring_time(1, 8, 2**20)
    for problem, factor in [("all-reduce", 1), ("all-reduce-mean", 2), ("bitmask-or-popcount", 1)]:
        answer = predict(problem, "1x8", *measured, "-b 1M -e 1M")
        assert times(answer) == pytest.approx([factor * truth], rel=0.03)


def test_files_are_one_cluster_unless_their_gpus_differ(table):
    _, first = table(sweep("1x4", system="a", gpu="H100"))
    _, second = table(sweep("2x4", system="b", gpu="H100"))
    _, third = table(sweep("4x4", system="c", gpu="A100"))
    answer = predict("all-gather", "4x4", "--from", first, second)
    assert answer["fitted"]["layouts"] == [[1, 4], [2, 4]]
    assert "A100; H100" in refusal("all-gather", "4x4", "--from", first, third)
    assert "'d' is not among" in refusal("all-gather", "4x4", "--from", first, "--system d")


def test_a_log_gives_what_its_table_gives(tmp_path):
    log = tmp_path / "osu.log"
    rows = [f"{size} {ring_time(2, 4, size):.2f}" for size in SIZES]
    head = ["# OSU MPI Allreduce Latency Test v5.7", "# Size       Avg Latency(us)"]
    log.write_text("\n".join(head + rows) + "\n")
    message = refusal("all-reduce", "4x4", "--from", log)
    assert "--measured-ranks" in message
    assert "--ranks" not in message

    answer = predict("all-reduce", "4x4", "--from", log, "--measured-ranks 8 --measured-nodes 2")
    assert answer["backend"] == "mpi"
    vrank("report", log, "--ranks 8 --nodes 2 -o", tmp_path / "osu.csv")
    assert answer == predict("all-reduce", "4x4", "--from", tmp_path / "osu.csv")


def test_a_large_table_is_thinned(table):
    sizes = range(2**16, 2**26, 2**18)
    layouts = [f"{nodes}x4" for nodes in range(1, 60)]
    answer = predict("all-gather", "64x4", *table(*(sweep(x, sizes=sizes) for x in layouts)))
    assert times(answer) == pytest.approx([ring_time(64, 4, 2**25, 1)], rel=0.1)
    assert any("400 of" in note for note in answer["notes"])


def check_rows(answer):
    for row in answer["rows"]:
        assert 0 < row["low_us"] < row["time_us"] < row["high_us"] < math.inf


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_answers_for_every_collective(preset):
    layout = "12500x8" if "-" in preset else "1x8"
    for collective in COLLECTIVES:
        answer = predict(collective, layout, "--system", preset, "-b 8 -e 8G -f 4")
        check_rows(answer)
        assert times(answer) == sorted(times(answer))
        assert all(row["basis"] != "measured" for row in answer["rows"])


def test_any_measurements_and_any_layout_give_a_finite_range(table):
    rng = random.Random(0)
    for _ in range(30):
        rows = [
            row | {"time_us": 10 ** rng.uniform(-2, 10)}
            for layout in ["1x2", f"{rng.randint(2, 9999)}x{rng.randint(1, 99)}"]
            for row in sweep(layout, rng.choice(COLLECTIVES), rng.sample(SIZES, rng.randint(1, 9)))
        ]
        layout = rng.choice(["1x1", "1x3", "7x5", "2147483647x1", "1x2147483647", "46340x46340"])
        options = rng.choice(["", "--algorithm all", TEXTBOOK])
        sizes = "-b 1 -e 1048576G -f 32"
        check_rows(predict(rng.choice(COLLECTIVES), layout, *table(rows), sizes, options))


def test_the_text_has_the_table_and_the_notes():
    options = "--system a100-hdr -b 1K -e 1G -f 1024 --algorithm ring,tree"
    text = vrank(*question("all-reduce", "64x8"), options).stdout
    answer = predict("all-reduce", "64x8", options)
    [cells] = [line.split() for line in text.splitlines() if line.strip().startswith("1M")]
    row = answer["rows"][1]
    expected = [row["time_us"], row["low_us"], row["high_us"], *row["algorithms_us"].values()]
    assert [float(cell) for cell in cells[1:4] + cells[8:]] == pytest.approx(expected, rel=0.01)
    assert cells[6:8] == ["tree", "extrapolated"]
    assert all(note in text for note in answer["notes"])


@pytest.mark.parametrize(
    ("problem", "layout", "options", "cause"),
    [
        ("all-reduce", "0x8", "--system h100", "0 nodes"),
        ("all-reduce", "1x-1", "--system h100", "-1 GPUs"),
        ("all-reduce", "4294967296x4294967296", LINKS, "2147483647 ranks"),
        ("all-reduse", "1x8", "--system h100", "unknown problem"),
        ("importance-sampling", "1x8", "--system h100", "local work"),
        ("all-reduce", "1x8", "--system h1000", "h100-cluster"),
        ("all-reduce", "1x8", "--system h100,a100", "one preset"),
        ("all-reduce", "1x8", "--system h100 --backend mpi", "presets are of nccl"),
        ("all-reduce", "1x8", "--system h100 --backend cuda", "not nccl or mpi"),
        ("all-reduce", "1x8", "--system h100 --route ordered", "needs --from"),
        ("all-gather", "1x8", "--system h100 --algorithm tree", "ring, recursive-halving"),
        ("all-reduce", "1x8", "--system h100 --intra-bandwidth 0", "--intra-bandwidth"),
        ("all-reduce", "2x8", "--system h100 --inter-latency -1", "--inter-latency"),
        ("all-reduce", "1x8", "--system h100 --set speed=1", "launch_us"),
        ("all-reduce", "1x8", "--system h100 --set launch_us", "not like"),
        ("all-reduce", "1x8", "--system h100 --set launch_us=nan", "not like"),
        ("all-reduce", "1x8", "--system h100 --set gap=2", "from 0 to 1"),
        ("all-reduce", "1x8", "--from no-such-file.csv", "no-such-file.csv"),
    ],
)
def test_bad_input_is_named(problem, layout, options, cause):
    assert cause in refusal(problem, layout, options)


def test_the_layout_is_needed():
    assert "--gpus-per-node" in vrank("predict all-reduce --nodes 1", LINKS, status=2).stderr
    assert "on 2x4 " in vrank("predict all-reduce --system v100-edr --nodes 2").stdout


def script(name, path):
    return execute(Path(sys.executable), SCRIPTS / name, path, "--vrank", VRANK)


def test_the_accuracy_script_passes_and_fails(table):
    smaller = sweep("1x2"), sweep("1x4")
    good = script("predict_accuracy.py", table(*smaller, sweep("1x8"))[1])
    assert good.returncode == 0, good.stdout + good.stderr
    assert "| all | 45 |" in good.stdout
    assert "| all | 23 |" in good.stdout
    bad = script("predict_accuracy.py", table(*smaller, sweep("1x8", factor=2))[1])
    assert bad.returncode == 1
    assert "Missed: 12%" in bad.stdout
