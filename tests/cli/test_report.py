import csv
import io
import json
import random
import re
from html.parser import HTMLParser

import pytest
from made_up_logs import BENCHMARKS, TIMES, Run, osu

from program import VRANK, execute, vrank, vrank_json

COLUMNS = (
    "system,gpu,intra_link,inter_link,inter_gbps_per_node,nodes,gpus_per_node,nccl_version,"
    "collective,dtype,bytes,time_us"
)


@pytest.fixture
def write(tmp_path):
    def write(content, name="run.log"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    return lambda content, *options: vrank_json("report", write(content), *options)


def times_of(report):
    return {row["bytes"]: row["time_us"] for row in report["rows"]}


def column(report, key):
    return [row[key] for row in report["rows"]]


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1


def scaled(factor):
    return {size: time * factor for size, time in TIMES.items()}


def test_a_log_becomes_a_table(write, tmp_path):
    result = vrank("report", write(Run().log(), "lab.log"), "-o", tmp_path / "table.csv")
    lines = (tmp_path / "table.csv").read_text().splitlines()
    assert lines[0].startswith(COLUMNS + ",")
    assert lines[1].startswith("lab,Some GPU 80GB,,,,2,2,2.28.3,all-reduce,float,1024,12.25,4,sum,")
    assert [row["in_place_time_us"] for row in csv.DictReader(lines)] == ["13.25", "49.5", "9877.5"]
    assert result.stderr == ""


def test_bandwidths(read, tmp_path):
    read(Run(times={10**9: 10_000}, hosts=("oak",) * 8).log(), "-o", tmp_path / "table.csv")
    (row,) = csv.DictReader((tmp_path / "table.csv").read_text().splitlines())
    assert (row["algbw"], row["busbw"]) == ("100", "175")


@pytest.mark.parametrize("dialect", ["named", "unnamed", "old"])
@pytest.mark.parametrize("collective", [name for name in BENCHMARKS if name != "gather"])
def test_the_numbers_settle_the_collective(read, collective, dialect):
    report = read(Run(collective, dialect).log())
    assert (times_of(report), report["notes"]) == (TIMES, [])
    assert set(column(report, "collective")) == {collective}


@pytest.mark.parametrize(
    ("run", "choice"),
    [
        (Run("gather", "unnamed"), "gather or scatter"),
        (Run("all-to-all", "unnamed", checked=False), "all-gather or all-to-all"),
        (Run("sendrecv", "unnamed", hosts=("a", "b"), checked=False), "all-reduce or sendrecv"),
    ],
)
def test_where_they_do_not_an_option_does(read, run, choice):
    report = read(run.log())
    assert column(report, "collective") == [None] * 3
    assert f"{choice}; say which with --collective" in report["notes"][0]
    told = read(run.log(), "--collective", BENCHMARKS[run.collective][0])
    assert (column(told, "collective"), told["notes"]) == ([run.collective] * 3, [])


def test_an_option_never_overrides_the_log(read):
    report = read(Run(dialect="old").log(), "--collective broadcast --ranks 64")
    assert {(row["collective"], row["ranks"]) for row in report["rows"]} == {("all-reduce", 4)}
    assert "of all-reduce, not of broadcast" in report["notes"][0]


def prefixed(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(keepends=True))


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "no last newline": str.rstrip,
    "squeezed": lambda text: re.sub(" +", " ", text),
    "from a web page": lambda text: text.replace(" ", "\N{NO-BREAK SPACE}"),
    "after a job's banner": lambda text: "job: nodes=2, gpus_per_node=2\n" + text,
    "srun": prefixed("  0: "),
    "open mpi 4": prefixed("[1,0]<stdout>:"),
    "open mpi 5": prefixed("[prterun-oak-31@1,0]<stdout>: "),
    "hydra": prefixed("[0] "),
    "pdsh": prefixed("oak01: "),
    "time stamps": prefixed("2026-03-04T05:06:07.0800000Z 0: "),
    "colours": prefixed("\x1b[0;32m"),
    "chatter": prefixed("[17.5] [oak:9:0] sock.c:1 UCX WARN 1 2 3\n2 more processes said so\n"),
}


@pytest.mark.parametrize("log", [Run().log(), osu("MPI Allreduce Latency")], ids=["nccl", "osu"])
@pytest.mark.parametrize("way", SAVED_AS)
def test_however_a_log_was_saved_it_reads_the_same(read, log, way):
    clean = read(log, "--ranks 4")
    assert (times_of(clean), clean["notes"]) == (TIMES, [])
    assert read(SAVED_AS[way](log), "--ranks 4") == clean


@pytest.mark.parametrize("dialect", ["named", "old"])
@pytest.mark.parametrize(
    "between",
    [
        "oak:7:7 [0] NCCL INFO AllReduce: 1024 Bytes\noak:7:9 [0] NCCL INFO Ring 0 : 0 1 2 3\n",
        "71f3e:7:7 [0] NCCL INFO Connected all rings\n",
        "unlisted:7:7 [0] NCCL INFO Connected all rings\n",
        "[2026-03-04 05:06:07] oak:7:7 [0] NCCL INFO Connected all rings\n",
        "\noak:7:7 [0] misc/socket.cc:5 NCCL WARN retry 1 of 34\n",
    ],
)
def test_debug_output_within_rows(read, dialect, between):
    run = Run(dialect=dialect, hosts=("oak", "oak", "71f3e", "71f3e"))
    assert read(run.log(between)) == read(run.log())


def test_tags_within_rows(read):
    tagged = prefixed("[1,0]<stdout>:")(Run().log("|"))
    assert read(tagged.replace("|", "[1,3]<stdout>:hello 5\n[1,0]<stdout>:")) == read(Run().log())


def test_several_runs_in_a_file(read):
    logs = [Run().log(), osu("MPI Broadcast Latency"), Run("reduce", "old").log(), Run().log()]
    report = read("".join(logs), "--ranks 4")
    assert (report["runs"], report["notes"]) == (4, [])
    assert column(report, "run")[::3] == [1, 2, 3, 4]
    assert column(report, "collective")[::3] == ["all-reduce", "broadcast", "reduce", "all-reduce"]


def test_runs_of_several_tasks_at_once(read):
    first = prefixed("0: ")(Run().log()).splitlines(keepends=True)
    second = prefixed("1: ")(Run("reduce", times=scaled(2)).log()).splitlines(keepends=True)
    report = read("".join(a + b for a, b in zip(first, second, strict=True)))
    assert column(report, "time_us") == [*TIMES.values(), *scaled(2).values()]
    assert column(report, "collective")[::3] == ["all-reduce", "reduce"]


@pytest.mark.parametrize(
    "text", [Run().log(), Run().json(), osu("MPI Latency")], ids=["log", "json", "osu"]
)
def test_a_file_cut_anywhere_gives_no_false_row(write, text):
    whole = vrank_json("report", write(text))["rows"]
    for size in random.Random(0).sample(range(len(text) - 1), 60):
        result = execute(VRANK, "report --json", write(text[:size]))
        rows = json.loads(result.stdout)["rows"] if result.returncode == 0 else []
        assert result.returncode in (0, 2)
        assert rows == whole[: len(rows)]
        # OSU has no last line, so a cut between two rows cannot show.
        between_rows = "OSU" in text and "\n" in text[size - 1 : size + 1]
        assert "run.log" in result.stderr or rows == whole or between_rows


@pytest.mark.parametrize(
    ("log", "damage"),
    [
        (Run().log(), ("48.50", "4#.50")),
        (Run().log(), ("48.50", "")),
        (Run().log(), ("48.50", "48.50 7")),
        (Run().log(), ("48.50", "nan")),
        (Run().log(), ("1048576", "x048576")),
        (osu("MPI Latency"), ("48.50", "4#.50")),
        (osu("MPI Latency"), ("48.50", "")),
        (osu("MPI Latency"), ("1048576", "x048576")),
        (
            f"{COLUMNS}\n" + "".join(f"a,,,,,1,2,,,,{s},{t}\n" for s, t in TIMES.items()),
            (".5", "x"),
        ),
    ],
)
def test_a_damaged_row_is_named_with_its_line(read, log, damage):
    report = read(log.replace(*damage, 1))
    assert list(times_of(report)) == [1024, 1 << 30]
    (note,) = report["notes"]
    assert f"run.log:{line_of(log, '1048576')}: a row cannot be read" in note


def test_a_failed_run_is_named_with_its_cause(read, write):
    failed = Run().log().split(Run().row(1024))[0] + "elm: Test NCCL failure a.cu:1 'no route'\n"
    report = read(Run().log() + failed)
    assert (report["runs"], len(report["rows"])) == (2, 3)
    assert re.search(r"run.log:16: .* cut short after 0 rows .*no route", report["notes"][0])
    assert "no route" in vrank("report", write(failed), status=2).stderr


@pytest.mark.parametrize("dialect", ["named", "old"])
def test_wrong_results(read, dialect):
    assert column(read(Run(dialect=dialect, wrong={1 << 20: 1}).log()), "wrong") == [0, 1, 0]
    assert column(read(Run(dialect=dialect, checked=False).log()), "wrong") == [None] * 3


def test_a_failed_check_that_no_row_owns_up_to_flags_them_all(read):
    assert column(read(Run(dialect="old").log().replace("0 OK", "1 FAILED")), "wrong") == [1] * 3


def test_further_columns_and_other_units(read):
    half = "time algbw busbw #wrong i_min i_max i_p99 i_cv%"
    (row,) = read(
        f"# size count type redop root {half} {half} timestamp\n"
        "8 2 float sum -1 5.5 0 0 1e+06 4 9 8.5 1 6.5 0 0 0 4 9 7.5 1  2026-03-04 05:06:07\n"
    )["rows"]
    keys = ("time_us", "p99_us", "wrong", "in_place_time_us")
    assert [row[key] for key in keys] == [5.5, 8.5, 10**6, 6.5]
    first_release = "# bytes N type root time algbw busbw res\n8 2 int 0 0.125 0 0 0e+00\n"
    assert times_of(read(first_release)) == {8: 125}


def test_groups_and_uneven_nodes(read):
    split = re.sub(r"(Rank  [13] Group  )0", r"\g<1>1", Run().log())
    keys = ("ranks", "nodes", "gpus_per_node")
    assert [read(split)["rows"][0][key] for key in keys] == [2, 2, 1]
    assert [read(Run(hosts=("a", "a", "b")).log())["rows"][0][key] for key in keys] == [3, 2, None]


def test_the_json_of_nccl_tests(read):
    run = Run("all-gather", wrong={1024: 3})
    rows = read(run.json())["rows"]
    assert rows == [row | {"tool": "nccl-tests"} for row in read(run.log())["rows"]]


@pytest.mark.parametrize(
    ("title", "collective", "blocks"),
    [
        ("MPI-CUDA Allreduce Latency", "all-reduce", 1),
        ("MPI Reduce_scatter Latency", "reduce-scatter", 1),
        ("NCCL Allgather Latency", "all-gather", 8),
        ("MPI All-to-All Personalized Exchange Latency", "all-to-all", 8),
        ("MPI Gatherv Latency", "gather-v", 8),
        ("MPI Multi Latency", "point-to-point", 1),
    ],
)
def test_osu_sizes_become_those_of_nccl_tests(read, title, collective, blocks):
    report = read(osu(title), "--ranks 8 --nodes 2")
    assert times_of(report) == {size * blocks: time for size, time in TIMES.items()}
    assert {(row["collective"], row["gpus_per_node"]) for row in report["rows"]} == {
        (collective, 4)
    }
    assert times_of(read(osu(title))) == TIMES


def test_the_columns_of_osu(read):
    names = "Overall(us)  Compute(us)  Pure Comm.(us)  Overlap(%)  Validation  P99 Tail Lat(us)"
    report = read(osu("MPI Non-blocking Allreduce Latency", names, "1.00 2.00 {time} 3 Fail 4.00"))
    assert times_of(report) == TIMES
    assert {(r["wrong"], r["p99_us"], r["route"]) for r in report["rows"]} == {
        (1, 4, "non-blocking")
    }
    with_bandwidth = read(osu("MPI Bandwidth", "Bandwidth (MB/s)") + osu("MPI Latency"))
    assert len(with_bandwidth["rows"]) == 3
    assert "no latencies" in with_bandwidth["notes"][0]


@pytest.mark.parametrize("ending", ["csv", "json"])
def test_what_report_writes_it_reads(read, tmp_path, ending):
    saved = tmp_path / f"saved.{ending}"
    rows = read(Run(gpu='=a, "b"; µ', wrong={1024: 2}).log() + osu("MPI Latency"), "-o", saved)[
        "rows"
    ]
    assert vrank_json("report", saved)["rows"] == rows


def test_files_of_format_1_still_open(read):
    table = (
        "system,nodes,gpus_per_node,collective,dtype,bytes,time_us,ranks,backend,route,wrong,"
        "in_place_time_us,shared_gpu,cpu,busbw,format_version\n"
        ",1,2,reduce,float32,8,0.5,2,mpi,ordered,0,0.75,true,Some CPU,0.016,1\n"
    )
    document = """{"format_version": 1, "complete": true,
      "backends": {"mpi": {"cpu": "Some CPU", "gpu": null, "nodes": 1, "gpus_per_node": 2}},
      "rows": [{"problem": "reduce", "backend": "mpi", "route": "ordered", "ranks": 4,
        "group_ranks": 2, "dtype": "float32", "bytes": 8, "time_us": 0.5, "wrong": 0,
        "in_place_time_us": 0.75, "shared_gpu": true}]}"""
    (row,) = read(table)["rows"]
    assert (row["ranks"], row["in_place_time_us"], row["shared_gpu"]) == (2, 0.75, True)
    assert read(document)["rows"] == [row]


@pytest.mark.parametrize(
    "table",
    [
        "Bytes;Time_us;Collective\r\n1024;12,5;Reduce\r\n;;\r\n",
        'My runs\n\n"collective"\t"bytes"\t"time_us"\nreduce\t1024.0\t 12.5 \n',
        'bytes,time_us,note,collective\nbytes,time_us,note,collective\n1024,12.5,"a\nb",reduce',
    ],
)
def test_tables_as_spreadsheets_save_them(read, table):
    report = read(table)
    assert (times_of(report), report["notes"]) == ({1024: 12.5}, [])
    assert column(report, "collective") == ["reduce"]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", "", "is empty"),
        ("hello\n", "", "no log of nccl-tests"),
        (b"\x1f\x8b\x08\x00", "", "compressed"),
        ('{"a": 1}', "", "neither"),
        ('{"a": ' + "[" * 10_000, "", "too deeply"),
        ('{"format_version": 2, "rows": []}', "", "later vrank"),
        ('{"rows": [{"bytes": 8, "time_us": 1}]}', "", "no measurement"),
        ("bytes,time_us,format_version\n8,1,2\n", "", "later vrank"),
        ("size,time_us\n8,1\n", "", "0 columns named bytes"),
        ("bytes,time_us\n1.72E+10,1\n", "", "bytes cannot be"),
        ('bytes,time_us\n8,"1\n', "", "never closed"),
        (Run().log(), "--collective shuffle", "unknown collective"),
        (Run().log(), "-o page.pdf", "must end in"),
        (Run().log(), "--fail-above 5", "needs --baseline"),
        (Run().log(), "--baseline run --fail-above lots", "not a percentage"),
        (Run().log(), "--baseline nothing", "'nothing' is no file"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_input(write, content, options, cause):
    assert cause in vrank("report", write(content), options, status=2).stderr


def test_an_input_is_never_replaced(write):
    table = write("bytes,time_us,mine\n8,1,kept\n", "table.csv")
    assert "would replace" in vrank("report", table, "-o", table, status=2).stderr
    assert "kept" in table.read_text()


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text.append(data)

    def count(self, tag, kind=None):
        return sum(t == tag and kind in (None, more.get("class")) for t, more in self.tags)


def test_the_page(write, tmp_path):
    old = write(Run().log(), "old/run.log")
    new = write(Run(times=scaled(2) | {0: 1}, wrong={1024: 5}).log(), "new/run.log")
    vrank("report", new, "--baseline", old, "-o", tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert (page.count("figure"), page.count("circle")) == (3, 6 + 6 + 3)
    assert page.count("path", "flag") == 3  # in two charts, and in the legend
    assert "1K bytes\n24.5 µs, wrong result, in place 25.50 µs" in page.text
    assert f"1G bytes\n2 \N{MULTIPLICATION SIGN}, against {old} (baseline)" in page.text
    assert any(text.startswith("Not drawn: 1 point") for text in page.text)
    assert not any({"src", "href"} & set(more) for _, more in page.tags)


def test_the_axes_are_logarithmic(write, tmp_path):
    vrank("report", write("bytes,time_us\n8,1\n64,10\n512,100\n"), "-o", tmp_path / "page.html")
    dots = [more for tag, more in Page(tmp_path / "page.html").tags if tag == "circle"]
    for axis in ("cx", "cy"):
        first, middle, last = (float(dot[axis]) for dot in dots)
        assert abs(last - first) > 200
        assert middle == pytest.approx((first + last) / 2, abs=0.2)


@pytest.mark.parametrize("text", ["</title></script><script>f()</script>\"'&amp;", "=1+1", "@A1"])
def test_text_from_a_log_stays_text(write, tmp_path, text):
    log = write(Run(gpu=text).log().encode().replace(b"float", b"f\xff\x07"), "=<img src=x>.log")
    result = vrank("report", log, "-o", tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert (page.count("script"), page.count("img"), text in page.text) == (1, 0, True)
    assert "\x07" not in result.stdout
    vrank("report", log, "-o", tmp_path / "table.csv")
    table = list(csv.reader(io.StringIO((tmp_path / "table.csv").read_text(errors="replace"))))
    assert not any(cell.startswith(("=", "+", "-", "@")) for row in table for cell in row)
    assert table[1][1].endswith(text)


@pytest.fixture
def gate(write):
    def gate(new, old, percent, status):
        files = [write(new, "new.log"), "--baseline", write(old, "old.log")]
        return vrank("report", *files, "--fail-above", percent, status=status)

    return gate


def test_the_gate_names_what_got_slower(gate):
    slower = Run(times=TIMES | {1 << 20: 60.625}).log().replace("60.62", "60.625")
    assert "passed: 0 of 6" in gate(slower, Run().log(), "25%", 0).stdout
    failed = gate(slower, Run().log(), "24.9", 1).stdout
    assert "FAILED: 1 of 6" in failed
    assert "all-reduce, new, 1048576 bytes: 60.62 us against 48.50 us, +25.0%" in failed
    gate(Run(times=scaled(0.5)).log(), Run().log(), "0", 0)
    assert "in place" in gate(Run().log().replace("49.50", "99.50"), Run().log(), "5", 1).stdout


def test_the_gate_does_not_pass_on_less_than_it_claims(gate):
    old = Run().log()
    assert "wrong results: 1" in gate(Run(wrong={1024: 1}).log(), old, "5", 1).stdout
    assert "undecided" in gate(old.split(Run().row(1 << 30))[0], old, "5", 4).stdout
    assert "only the baseline has: 4" in gate(Run(times={1 << 30: 1}).log(), old, "5", 0).stdout
    for other in (Run("reduce"), Run(hosts=("oak",) * 2), Run(times={4096: 1})):
        assert "nothing was compared" in gate(other.log(), old, "5", 2).stderr


def test_a_run_that_stops_early_leaves_the_gate_undecided(gate):
    table = "bytes,time_us\n8,1\n16,2\n"
    for whole in (table, osu("MPI Allreduce Latency")):
        cut = "".join(whole.splitlines(keepends=True)[:-1])
        assert "last size: 1" in gate(cut, whole, "5", 4).stdout
    gate("bytes,time_us\n8,2\n", table, "5", 1)
    in_two_runs = Run(times={1024: 1}).log() + Run(times={4096: 1}).log()
    gate(in_two_runs, in_two_runs, "5", 0)


def test_a_cut_baseline_hides_no_regression(gate):
    cut = Run().log().split(Run().row(1 << 30))[0]
    assert "old.log" in gate(Run(times=TIMES | {1 << 30: 99999}).log(), cut, "5", 4).stderr


def test_files_of_one_system_are_not_repeats(write):
    def table(time, name):
        return write(f"system,bytes,time_us\nbig,8,100\nlab,8,{time}\n", f"{name}/t.csv")

    files = [table(1, "a"), table(1, "b"), table(2, "c")]
    gate = vrank_json("report", *files, "--fail-above 5 --baseline", table(1, "old"), status=1)
    assert [(row["series"], row["baseline_us"]) for row in gate["gate"]["slower"]] == [
        (f"unknown collective, lab in {files[2]}", 1)
    ]
    more_sizes = write("system,bytes,time_us\nlab,16,1\n", "more.csv")
    assert column(vrank_json("report", files[0], more_sizes), "system") == ["big", "lab", "lab"]


@pytest.mark.parametrize("content", ["", "hello\n", '{"a": 1}'])
def test_a_useless_file_costs_only_itself(write, tmp_path, content):
    good, bad = write(Run().log()), write(content, "bad.log")
    report = vrank_json("report", bad, good)
    assert (times_of(report), len(report["notes"])) == (TIMES, 1)
    assert "bad.log" in report["notes"][0]
    vrank("report", good, bad, "--fail-above 5 --baseline", write(Run().log(), "old.log"), status=4)
    assert "none.log" in vrank("report", good, tmp_path / "none.log", status=2).stderr


@pytest.mark.parametrize(
    ("names", "cells", "options", "layout"),
    [
        ("op", "sum", "--ranks 8 --nodes 2", [8, 2, 4]),
        ("ranks", "8", "--ranks 8 --nodes 2", [8, 2, 4]),
        ("nodes", "2", "--ranks 8", [8, 2, 4]),
        ("ranks,nodes", "8,2", "", [8, 2, 4]),
        ("ranks,nodes,gpus_per_node", "8,2,", "", [8, 2, None]),
        ("ranks,nodes,gpus_per_node", "8,2,", "--ranks 8 --nodes 2", [8, 2, 4]),
        ("ranks", "4", "--ranks 8 --nodes 2", [4, None, None]),
    ],
)
def test_the_layout_of_a_table(read, names, cells, options, layout):
    (row,) = read(f"bytes,time_us,{names}\n8,1,{cells}\n", options)["rows"]
    assert [row[key] for key in ("ranks", "nodes", "gpus_per_node")] == layout


def test_the_ranks_of_osu_can_be_given_later(read, tmp_path):
    log, table = osu("MPI Allgather Latency"), tmp_path / "table.csv"
    read(log, "-o", table)
    assert vrank_json("report", table, "--ranks 8")["rows"] == read(log, "--ranks 8")["rows"]


def test_ranks_that_share_a_process_have_no_layout(read):
    (row,) = read("""{"backends": {"mpi": {"nodes": 1, "gpus_per_node": 4}}, "rows": [{"bytes": 8,
      "time_us": 1, "backend": "mpi", "route": "ordered", "ranks": 4, "processes": 2}]}""")["rows"]
    assert (row["ranks"], row["nodes"], row["gpus_per_node"]) == (4, None, None)


@pytest.mark.parametrize("name", ["order", "accumulate", "divide"])
def test_another_rounding_is_another_series(gate, name):
    head = f"bytes,time_us,{name}\n"
    assert "nothing was compared" in gate(head + "8,1,x\n", head + "8,1,\n", "5", 2).stderr
    assert "1 of 2" in gate(head + "8,2,\n8,8,x\n", head + "8,1,\n8,9,x\n", "5", 1).stdout


def test_the_gate_compares_like_with_like(gate):
    head = "collective,bytes,dtype,backend,time_us\n"
    old = head + "reduce,8,float,cpu,1\nreduce,8,float,mpi,100\n"
    new = head + "reduce,8,float32,mpi,101\nreduce,8,float32,cuda,500\nreduce,8,float32,cpu,{}\n"
    assert "the baseline lacks: 1" in gate(new.format(1), old, "5", 0).stdout
    gate(new.format(2), old, "5", 1)


def test_repeats_count_by_their_median(gate):
    repeats = "".join(Run(times=scaled(factor)).log() for factor in (1, 10, 0.1))
    gate(repeats, Run().log(), "0", 0)
    gate(Run().log(), repeats, "0", 0)
    gate(Run(times=scaled(2)).log(), repeats, "50", 1)


def test_a_backend_as_the_baseline(write):
    table = write("bytes,time_us,backend,route\n8,2,mpi,library\n8,3,mpi,ordered\n")
    assert vrank("report", table, "--baseline mpi/library").stdout.endswith(" 1.500  1.50 at 8\n")
