import pytest

from program import vrank, vrank_json, with_fault


def test_rows_follow_the_conventions_of_nccl_tests():
    rows = vrank_json("bench all-reduce --backend cpu,mpi --ranks 2 --shape 1000")["rows"]
    assert [(row["backend"], row["route"]) for row in rows] == [
        ("cpu", None),
        ("mpi", "library"),
        ("mpi", "ordered"),
    ]
    for row in rows:
        assert (row["bytes"], row["wrong"], row["shared_gpu"]) == (4000, 0, False)
        assert 0 < row["time_us"] <= row["p99_us"]
        assert row["algbw"] == row["busbw"] == pytest.approx(4 / row["time_us"])


def test_the_size_of_a_gather_is_the_whole_array():
    (row,) = vrank_json("bench all-gather --backend cpu --ranks 4 --shape 1000")["rows"]
    assert row["bytes"] == 16000
    assert row["busbw"] == pytest.approx(row["algbw"] * 3 / 4)


def test_a_wrong_result_fails_the_benchmark():
    fault = with_fault("MPI_Allreduce", bit=30)
    rows = vrank_json("bench all-reduce --backend mpi --ranks 2", env=fault, status=1)["rows"]
    assert [row["wrong"] for row in rows] == [1, 0]


def test_many_ranks_are_timed_virtually_by_default():
    report = vrank_json("bench all-reduce --ranks 512")
    assert {row["route"] for row in report["rows"]} == {None}
    assert "--processes" in next(m["reason"] for m in report["missing"] if m["backend"] == "mpi")


def test_text_has_a_row_for_each_backend():
    assert "\ncpu " in vrank("bench importance-sampling --backend cpu").stdout


@pytest.mark.gpu
def test_ranks_that_share_a_gpu_are_marked():
    one_gpu = {"CUDA_VISIBLE_DEVICES": "0"}
    rows = vrank_json("bench all-reduce --backend cuda,nccl --ranks 2 -n 3", env=one_gpu)["rows"]
    assert [(row["shared_gpu"], row["wrong"]) for row in rows] == [(False, 0), (True, 0), (True, 0)]
