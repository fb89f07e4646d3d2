import json
import re

import pytest

from program import BUILD, VRANK, execute, vrank, vrank_json


def planted(fault):
    """Gives MPI_Allreduce that fault and no other; see doctor/planted_mpi.cpp."""
    return {"LD_PRELOAD": str(BUILD / "libvrank_planted_mpi.so"), "VRANK_PLANTED": fault}


def findings_of(fault, *options):
    report = vrank_json("doctor --backend mpi --ranks 3", *options, env=planted(fault), status=1)
    return {finding["name"]: finding for finding in report["findings"]}


def examine(*options, **how):
    result = execute(VRANK, "doctor --json", *options, **how)
    assert result.returncode in (0, 1), result.stderr
    report = json.loads(result.stdout)
    assert result.returncode == bool(report["findings"])
    return {backend["name"]: backend for backend in report["backends"]}, report["findings"]


def test_lists_every_backend_and_examines_the_installed_mpi():
    backends, findings = examine()
    assert list(backends) == ["cpu", "cuda", "mpi", "nccl"]
    for backend in backends.values():
        if backend["available"]:
            assert backend["version"]
        else:
            assert backend["reason"]
            assert backend["advice"]
    mpi = backends["mpi"]
    assert re.search(r"MPI.*\d\.\d", mpi["version"])
    assert mpi["ranks"] == 7
    assert mpi["not_run"] == ["narrow-accumulator", "average-overflow", "average-rounding"]
    assert {"every-op", "collectives", "one-rank", "zero-elements"} <= set(mpi["passed"])
    for finding in findings:
        assert repr(finding["expected"]) != repr(finding["got"])


def test_a_right_library_has_no_finding_whatever_its_version():
    backends, findings = examine("--backend mpi", env=planted("none"))
    assert findings == []
    assert len(backends["mpi"]["passed"]) == 17


@pytest.mark.parametrize(
    ("fault", "trap", "expected"),
    [
        (
            "long-is-signed",
            "c-type-compare",
            {"types": ["MPI_UNSIGNED_LONG"], "input": [2**63, 1, 1], "expected": 1, "got": 2**63},
        ),
        ("loses-tail", "buffer-tails", {"count": 65537, "index": 65536, "wrong": 1, "ranks": 2}),
        ("ignores-in-place", "in-place", {"in_place": True, "call": "MPI_Allreduce", "failed": 4}),
        ("idle-alone", "one-rank", {"ranks": 1, "in_place": False}),
        ("writes-for-zero", "zero-elements", {"count": 0, "index": 0, "got": 0}),
        ("spoils-input", "buffer-tails", {"count": 17, "index": 0, "got": 0}),
        ("needs-alignment", "unaligned", {"ranks": 3, "rank": 2, "index": 0, "wrong": 1}),
    ],
)
def test_a_planted_bug_is_the_one_finding(fault, trap, expected):
    findings = findings_of(fault)
    assert list(findings) == [trap]
    assert {key: findings[trap][key] for key in expected} == expected
    assert findings[trap]["kind"] == "bug"


def test_the_input_shown_gives_the_value_expected():
    finding = findings_of("loses-tail")["buffer-tails"]
    assert sum(finding["input"]) == finding["expected"] > 0


def test_what_the_standard_leaves_open_is_no_bug():
    [finding] = findings_of("drops-nan").values()
    assert (finding["name"], finding["kind"]) == ("nan-min-max", "open")
    assert (finding["input"], finding["expected"], finding["got"]) == (["nan", 1], "nan", 1)
    vrank("doctor --backend mpi --ranks 2 --allow-open", env=planted("drops-nan"))


def test_saturation_is_a_bug_unless_it_is_signed_and_consistent():
    assert findings_of("signed-saturates")["signed-overflow"]["kind"] == "open"
    findings = findings_of("vectors-saturate", "--allow-open")
    assert {name: finding["kind"] for name, finding in findings.items()} == {
        "unsigned-overflow": "bug",
        "signed-overflow": "bug",
    }


def test_the_text_gives_input_expected_and_actual_value():
    text = vrank("doctor --backend mpi --ranks 2", env=planted("vectors-saturate"), status=1).stdout
    assert "bug: unsigned-overflow" in text
    assert (
        "MPI_Allreduce sum on 255 x uint8, 2 ranks\n"
        "  input     200, 100\n"
        "  expected  44\n"
        "  got       255 at index 0 on rank 0; 192 of its 255 elements differ\n"
    ) in text


@pytest.mark.parametrize(
    ("fault", "trap", "ranks", "got"),
    [
        ("refuses-zero", "zero-elements", 3, "MPI_Allreduce failed"),
        ("crashes", "in-place", 2, "rank 2"),
        ("hangs", "in-place", 2, "timeout"),
    ],
)
def test_a_call_that_ends_the_job_is_a_finding(fault, trap, ranks, got):
    [finding] = findings_of(fault, "--timeout 3" if fault == "hangs" else "").values()
    assert (finding["name"], finding["kind"]) == (trap, "bug")
    assert (finding["call"], finding["ranks"]) == ("all-reduce", ranks)
    assert got in finding["got"]


def test_a_death_that_does_not_repeat_is_no_finding(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "once").touch()
    result = vrank("doctor --backend mpi --ranks 2", env=planted("is-killed-once"))
    assert "starts again" in result.stderr


def test_under_a_launcher_a_failed_call_names_the_trap_to_skip():
    how = {"env": planted("refuses-zero"), "mpirun": 2}
    assert "trap zero-elements" in vrank("doctor --backend mpi", status=3, **how).stderr
    backends, _ = examine("--backend mpi --skip zero-elements", **how)
    assert "zero-elements" in backends["mpi"]["not_run"]


def test_under_a_launcher_it_uses_those_ranks():
    backends, _ = examine("--backend mpi", mpirun=2)
    assert backends["mpi"]["ranks"] == 2
    assert "sum-order" in backends["mpi"]["not_run"]
    assert "launcher started 2" in vrank("doctor --ranks 3", mpirun=2, status=2).stderr


def test_a_missing_backend_fails_only_if_it_was_named():
    nothing = {"VRANK_MPIRUN": "/no/such/mpirun", "CUDA_VISIBLE_DEVICES": ""}
    backends, _ = examine(env=nothing)
    assert [name for name in backends if backends[name]["available"]] == ["cpu"]
    assert "/no/such/mpirun" in backends["mpi"]["reason"]
    assert "not available" in vrank("doctor --backend mpi", env=nothing, status=3).stdout


def test_an_mpi_that_does_not_start_is_listed_and_fails():
    report = vrank_json("doctor", env={"VRANK_MPIRUN": "/bin/false"}, status=3)
    cpu, _, mpi, _ = report["backends"]
    assert (cpu["available"], mpi["available"]) == (True, False)
    assert "mpirun" in mpi["advice"]


def test_unknown_names():
    assert "the traps are" in vrank("doctor --skip all", status=2).stderr
    assert "the backends are" in vrank("doctor --backend gloo", status=2).stderr


@pytest.mark.gpu
def test_nccl():
    backends, findings = examine("--backend cuda,nccl")
    assert re.match(r"CUDA \d+\.\d", backends["cuda"]["version"])
    assert re.match(r"NCCL \d\.\d+", backends["nccl"]["version"])
    assert backends["nccl"]["not_run"] == ["c-type-compare"]
    assert {"every-op", "collectives", "in-place", "one-rank"} <= set(backends["nccl"]["passed"])
    for finding in findings:
        assert finding["call"].startswith("nccl")
        assert repr(finding["expected"]) != repr(finding["got"])
