"""Files as NumPy, ml_dtypes and safetensors really write them."""

import gzip
import io
import json
import pickle
import struct
import zipfile

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

from program import vrank

DTYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "bool"]


def npy(version):
    def write(file, x):
        np.lib.format.write_array(file, x, version=version)

    return write


class Pipe(io.BytesIO):
    def tell(self):
        raise OSError


def through_a_pipe(file, x):
    """Where it cannot seek, zipfile puts the sizes after the data."""
    buffer = Pipe()
    np.savez_compressed(buffer, x)
    file.write(buffer.getvalue())


def big_endian(x):
    return x.astype(x.dtype.newbyteorder(">"))


WRITERS = {
    "v1.npy": npy((1, 0)),
    "v2.npy": npy((2, 0)),
    "v3.npy": npy((3, 0)),
    "fortran.npy": lambda file, x: np.save(file, np.asfortranarray(x)),
    "big.npy": lambda file, x: np.save(file, big_endian(x)),
    "stored.npz": np.savez,
    "compressed.npz": np.savez_compressed,
    "both.npz": lambda file, x: np.savez_compressed(file, é=np.asfortranarray(big_endian(x))),
    "stream.npz": through_a_pipe,
    "plain.safetensors": lambda file, x: file.write(safetensors.numpy.save({"x": x})),
    "metadata.safetensors": lambda file, x: file.write(
        safetensors.numpy.save({"x": x}, metadata={"format": "pt", "dtype": '"é"\n'})
    ),
}


@pytest.fixture
def write(tmp_path):
    def write(name, x, writer=None):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            (writer or WRITERS.get(name, np.save))(file, x)
        return path

    return write


@pytest.fixture
def refusal():
    return lambda *files: vrank("run all-reduce", *files, status=2).stderr


def assert_same(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert got.tobytes() == expected.tobytes()


@pytest.mark.parametrize("name", WRITERS)
def test_every_dtype_from_every_writer(name, rng, write, result_of):
    for dtype in DTYPES:
        x = rng.integers(0, 2 if dtype == "bool" else 120, (3, 4, 5)).astype(dtype)
        assert_same(result_of("all-gather", write(name, x)), x)


@pytest.mark.parametrize("name", [name for name in WRITERS if name not in ("big.npy", "both.npz")])
def test_bfloat16(name, rng, write, result_of):
    x = rng.normal(size=(3, 4, 5)).astype(ml_dtypes.bfloat16)
    assert_same(result_of("all-gather --dtype bfloat16", write(name, x)), x)


@pytest.mark.parametrize("name", WRITERS)
def test_scalars_and_empty_tensors(name, write, result_of):
    empty = np.zeros((3, 0, 2), np.float32)
    assert_same(result_of("all-reduce", write(name, empty)), empty[0])
    if "fortran" in name or "both" in name:
        return  # NumPy gives a scalar one dimension there
    ranks = [write(f"{r}/{name}", np.array(r + 1, np.int32), WRITERS[name]) for r in range(3)]
    assert_same(result_of("all-reduce", *ranks), np.array(6, np.int32))


@pytest.mark.parametrize("shape", [(3, 400_003), (100_003, 5), (4, 301, 7, 53)])
def test_fortran_order_over_many_tiles(shape, rng, write, result_of):
    x = rng.integers(0, 1000, shape).astype(np.int32)
    assert_same(result_of("all-reduce", write("both.npz", x)), x.sum(0, dtype=np.int32))


@pytest.mark.parametrize("name", ["X.NPY", "a b/c d.npy", "12:30:00.npy", "données/é.npy", "bare"])
def test_awkward_paths(name, write, result_of):
    x = np.arange(6.0).reshape(2, 3)
    assert_same(result_of("all-gather", write(name, x)), x)


@pytest.mark.parametrize("name", ["R É:1.NPY", "R É:1.Npz", "R É:1.SAFETENSORS"])
def test_awkward_outputs(name, tmp_path, write):
    output = tmp_path / name
    vrank("run all-reduce", write("x.npy", np.ones((2, 3))), "-o", output)
    result = (safetensors.numpy.load_file if "SAFE" in name else np.load)(output)
    assert_same(result if "NPY" in name else result["result"], np.full(3, 2.0))


def test_one_tensor_among_things_that_are_none(tmp_path, result_of, refusal):
    x = np.arange(6.0).reshape(2, 3)
    path = tmp_path / "t:0.npz"
    np.savez(path, **{"layer/w:0": x}, note="hello", config=np.array({"lr": 1}))
    assert_same(result_of("all-gather", tmp_path / "t:0.npz:layer/w:0"), x)
    assert "config, layer/w:0, note" in refusal(path)


@pytest.mark.parametrize(
    "name",
    [
        lambda r: f"rank{r}.npy",
        lambda r: f"node{r // 8}/rank{r}.npy",
        lambda r: f"node{r // 4 + 8}/gpu{r % 4}.npy",
        lambda r: f"grad_rank_{r}_pid{977 * r % 100}.npy",
    ],
)
def test_files_in_the_shells_order(name, write, result_of):
    files = [write(name(rank), np.array([rank])) for rank in range(12)]
    assert result_of("all-gather", *sorted(files)).ravel().tolist() == list(range(12))
    shown = vrank("run all-gather", *sorted(files)).stderr
    assert ", ".join(map(str, files)) in shown


def test_a_gap_and_a_repeat_are_named(write, refusal):
    files = [write(f"rank{rank}.npy", np.ones(2)) for rank in (0, 1, 3)]
    assert "rank 2 is missing" in refusal(*files)
    assert "rank 1 is given twice" in refusal(*files[:2], write("rank1 (copy).npy", np.ones(2)))


@pytest.mark.parametrize("name", ["x.npz", "x.safetensors"])
def test_thousands_of_ranks_in_one_file(name, tmp_path, result_of):
    tensors = {f"rank{rank}": np.array([rank]) for rank in range(3000)}
    path = tmp_path / name
    np.savez(path, **tensors) if name == "x.npz" else safetensors.numpy.save_file(tensors, path)
    specs = [path.with_name(f"{name}:{key}") for key in sorted(tensors)]
    assert result_of("all-gather", *specs).ravel().tolist() == list(range(3000))


class Trap:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def as_pytorch_saves(file, x):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("x/data.pkl", pickle.dumps(x, 2))


@pytest.mark.parametrize(
    ("writer", "hint"),
    [
        (as_pytorch_saves, "safetensors.torch.save_file"),
        (lambda file, x: pickle.dump(x, file, 2), "safetensors.torch.save_file"),
        (lambda file, x: np.save(file, np.array([x])), "numpy.stack"),
        (lambda file, x: np.savez_compressed(file, np.array([x])), "numpy.stack"),
    ],
)
def test_pickles_are_never_loaded(writer, hint, tmp_path, write, refusal):
    assert hint in refusal(write("x.pt", Trap(tmp_path / "loaded"), writer))
    assert not (tmp_path / "loaded").exists()


@pytest.mark.parametrize(
    ("writer", "hint"),
    [
        (np.savetxt, "numpy.loadtxt(f)"),
        (lambda file, x: np.savetxt(file, x, delimiter=","), "numpy.loadtxt(f, delimiter=',')"),
        (lambda file, x: file.write("1 2\r\n".encode("utf-16")), "numpy.loadtxt"),
        (lambda file, x: x.tofile(file), "numpy.fromfile"),
        (lambda file, x: file.write(gzip.compress(x.tobytes())), "gunzip"),
        (lambda file, x: np.save(file, x.astype(complex)), "x.view(x.real.dtype)"),
        (lambda file, x: np.save(file, x.astype(ml_dtypes.bfloat16)), "--dtype bfloat16"),
        (lambda file, x: np.save(file, x.astype(ml_dtypes.float8_e4m3fn)), "astype('float32')"),
        (lambda file, x: np.save(file, x.astype(ml_dtypes.float8_e5m2)), "astype('float32')"),
        (lambda file, x: np.save(file, x.astype(np.longdouble)), "astype('float32')"),
        (lambda file, x: np.save(file, x.view([("shape", "f8")])), "x['field']"),
    ],
)
def test_other_files_get_a_way_to_convert_them(writer, hint, write, refusal):
    assert hint in refusal(write("x.npy", np.ones((2, 3)), writer))


def npy_header(shape):
    file = io.BytesIO()
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_2_0(file, header)
    return file.getvalue()


def safetensors_header(shape, end):
    text = json.dumps({"x": {"dtype": "F32", "shape": shape, "data_offsets": [0, end]}}).encode()
    return struct.pack("<Q", len(text)) + text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npy_header((4, 2**40)), "truncated"),
        (npy_header((2**40, 2**40)), "2^56 elements"),
        (npy_header((1,) * 65) + bytes(4), "64 dimensions"),
        (npy_header((2**31, 0)), "1 to 2147483647 ranks"),
        (npy_header((1,) * 30000), "65536 bytes"),
        (b"\x93NUMPY\2\0\xff\xff\xff\xff{", "truncated"),
        (safetensors_header([4, 2**40], 2**44), "truncated"),
        (safetensors_header([4, 2**40], 0), "damaged"),
        (struct.pack("<Q", 99_999_999) + b"{}", "truncated"),
        (struct.pack("<Q", 2**40) + b"{}", "100000000 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_header_past_a_limit_is_refused(content, message, tmp_path, refusal):
    (tmp_path / "x").write_bytes(content)
    assert message in refusal(tmp_path / "x")
