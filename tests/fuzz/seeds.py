"""Writes valid inputs for a fuzz target to start from: seeds.py TARGET FOLDER."""

import io
import json
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import safetensors.numpy


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def tensors():
    cube = np.arange(24).reshape(2, 3, 4)
    for x in [
        cube.astype("f4"),
        cube.astype(">i2").T,
        cube.astype(ml_dtypes.bfloat16),
        cube > 5,
        np.array(1.5),
        np.zeros((2, 0), "u1"),
    ]:
        yield saved(np.save, x)
        yield saved(np.lib.format.write_array, x, (3, 0))
        yield saved(np.savez, x=x, y=cube[0, 0])
        yield saved(np.savez_compressed, x)
        yield safetensors.numpy.save({"x": x.copy(), "y": cube[0, 0]}, metadata={"a": "b"})
    # Too long for its checksum to be compared on opening.
    yield saved(np.savez_compressed, np.zeros((9, 8000), "u1", order="F"))


def names():
    for name in ["rank{r}.npy", "node{node}/gpu{gpu}.npz:x", "pid{pid}_Rank-{r}"]:
        ranks = [name.format(r=r, node=r // 2, gpu=r % 2, pid=r * 7 % 5) for r in range(4)]
        yield "\n".join(ranks).encode()


NCCL_LOG = """\
# nccl-tests version 2.17.0 nccl-headers=22803 nccl-library=22803
# Collective test starting: all_reduce_perf
# nThread 1 nGpus 1 minBytes 8 maxBytes 16 step: 2(factor) warmup iters: 1 iters: 2 validation: 1
# Using devices
#  Rank  0 Group  0 Pid 1 on a device  0 [0x01] Some GPU
#  Rank  1 Group  0 Pid 2 on b device  0 [0x01] Some GPU
NCCL version 2.28.3+cuda13.0
#                    out-of-place           in-place
# size count type redop root time algbw busbw #wrong time algbw busbw #wrong
#  (B) (elements)           (us) (GB/s) (GB/s)       (us) (GB/s) (GB/s)
 8000 2000 float sum -1 10.00 0.80 0.80 0 10.00 0.80 0.80 0
16000 4000 float sum -1 a:1:1 [0] NCCL INFO noise
 20.00 0.80 0.80 0 20.00 0.80 0.80 N/A
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 0.8
"""
OSU_LOG = """\
# OSU MPI-CUDA Allreduce Latency Test v7.3
# Datatype: MPI_FLOAT.
# Size       Avg Latency(us)   Min Latency(us)   Max Latency(us)  Iterations
4                       1.50              1.00              2.00        1000
8                       2.50              2.00              3.00        1000
"""
TABLE = """\
system,gpu,nodes,gpus_per_node,nccl_version,collective,dtype,bytes,time_us
"a, b",G,2,4,2.28.3,all-reduce,float,1024,12.5
"a, b",G,2,4,2.28.3,all-gather,float,2048,14.5
"""


def logs():
    row = {"problem": "all-reduce", "backend": "mpi", "route": "library", "ranks": 2}
    bench = {"rows": [row | {"dtype": "float32", "bytes": 8, "time_us": 1.5, "wrong": 0}]}
    timing = {"time": 10.0, "alg_bw": 0.8, "bus_bw": 0.8, "nwrong": 0}
    result = {"size": 8000, "count": 2000, "type": "float", "redop": "sum", "root": "-1"}
    nccl = {
        "args": ["all_reduce_perf"],
        "nccl_version": 22803,
        "config": {"nthreads": 1, "ngpus": 1, "devices": [{"hostname": "a"}, {"hostname": "b"}]},
        "results": [result | {"out_of_place": timing, "in_place": timing}],
    }
    for text in [NCCL_LOG, OSU_LOG, TABLE, json.dumps(bench), json.dumps(nccl)]:
        yield text.encode()
    yield TABLE.replace(",", ";").encode("utf-16")


def orders():
    """For the collectives of orders.cpp."""
    head = {"format": "vrank-order", "version": 1, "dtype": "float32", "ranks": 5, "count": 9}
    runs = [[2, 0], [4, 1, 3], [9, 0, 1]]
    plain = {"collective": "all-reduce", "op": "sum", "trees": ["0+1+(2+3)+4", "4+(3+(2+(1+0)))"]}
    fused = {
        "collective": "reduce-scatter",
        "counts": [2, 2, 2, 2, 1],
        "op": "mean",
        "divide": "reciprocal",
        "trees": ["0+1f+2f+(3+4f)", "0+1+2+3+4"],
    }
    for case in plain, fused:
        yield json.dumps(head | case | {"accumulate": "float32", "runs": runs}).encode()


if __name__ == "__main__":
    target, folder = sys.argv[1:]
    for number, seed in enumerate(globals()[target]()):
        Path(folder, f"seed{number}").write_bytes(seed)
