"""Which problems are timed, on which dtypes and shapes."""

Ki, Mi = 1 << 10, 1 << 20
Spec = tuple[str, str, tuple[int, int]]
Row = dict[str, str]  # of a table, by column

SIZES = {"uint8": 1, "bfloat16": 2, "float32": 4, "float64": 8}
WIDE = (8, 16 * Mi)

NAMED_LARGE: list[Spec] = [
    ("mean", "float32", WIDE),
    ("mean", "float32", (8, 16 * Mi + 1)),
    ("mean", "bfloat16", (8, 32 * Mi)),
    ("or-popcount", "int32", WIDE),
    ("masked lengths", "float32", WIDE),
    ("masked prefix", "float32", WIDE),
    ("masked random", "float32", WIDE),
    ("sampling 3", "float32", (8 * Mi, 16)),
]

NAMED_DEFAULT: list[Spec] = [
    ("mean", "float32", (4, 768)),
    ("masked lengths", "float32", (4, 20)),
    ("masked prefix", "float32", (4, 20)),
    ("or-popcount", "int32", (4, 24)),
    ("sampling 3", "float32", (4096, 16)),
]

UNTUNED: list[Spec] = [
    ("sum", "float32", (3, 101)),
    ("sum", "float64", (100_003, 5)),
    ("mean", "float16", (5, 10_000_019)),
    ("mean", "bfloat16", (61, 300_007)),
    ("max", "float32", (300_007, 37)),
    ("sum", "int8", (13, 10_000_019)),
    ("argmax", "float16", (13, 1_000_003)),
    ("prod", "float32", (13, 1_000_003)),
    ("masked random", "float32", (1002, 10_007)),
    ("masked random", "float32", (1_000_003, 7)),
    ("scan", "float32", (13, 1_000_003)),
    ("scan", "int32", (100_003, 37)),
    ("all-gather", "int16", (13, 100_003)),
    ("all-to-all", "float32", (7, 700_021)),
    ("all-to-all", "int8", (2001, 2001)),
]


def shapes_of(elements: int) -> list[tuple[int, int]]:
    """From wide to tall, with odd sizes, each of about that many elements."""
    wide = [
        (r, elements // r + r % 2 * (1 - elements // r % 2)) for r in (2, 3, 8, 17, 64, 1001, 16384)
    ]
    return wide + [(-(-elements // c), c) for c in (1000, 100, 33, 8, 3, 1)]


def grid() -> list[Spec]:
    small = [(2, 1), (8, 1023), (64, Ki), (512, 4097), (4 * Ki, 33), (64 * Ki, 3), (Mi, 1), (4, Mi)]
    tall = [(Mi, 100), (16 * Mi, 3), (16 * Ki, 8 * Ki)]
    return [
        ("sum", dtype, shape)
        for dtype, size in SIZES.items()
        for shape in dict.fromkeys(small + tall + shapes_of(256 * Mi // size))
    ]


def ops_on(dtype: str) -> list[str]:
    own = ["logsumexp"] if "float" in dtype else ["and", "or", "xor"]
    return ["sum", "prod", "mean", "min", "max", "argmax", *own]


def family() -> list[Spec]:
    specs: list[Spec] = []
    for dtype, size in SIZES.items():
        n = 256 * Mi // size
        ops = [op for op in ops_on(dtype) if op in ("mean", "max", "argmax", "logsumexp")]
        specs += [
            (op, dtype, shape) for op in ops for shape in [(8, n // 8), (Ki, n // Ki), (n // 4, 4)]
        ]
        specs += [
            ("scan", dtype, shape) for shape in [(8, n // 8), (512, n // 512 + 1), (n // Ki, Ki)]
        ]
        specs += [("all-to-all", dtype, (r, r * (n // r // r | 1))) for r in (8, 512, 5000)]
    return specs


def models() -> list[Spec]:
    return [
        (f"sampling {k}", "float32", (n, d))
        for n, d in [(4_000_037, 3), (250_007, 50), (20_011, 1000)]
        for k in (1, 40)
    ]


def orders() -> list[Spec]:
    return [
        (problem, dtype, (ranks, 512 * Mi // SIZES[dtype] // ranks + odd))
        for dtype in ("float32", "bfloat16")
        for ranks, odd in [(8, 0), (8, 1), (61, 0), (512, 0)]
        for problem in ("sum", "order ring")
    ]


def cpu_grid() -> list[Spec]:
    sizes = {
        "float16": 2,
        "float32": 4,
        "float64": 8,
        "int8": 1,
        "int16": 2,
        "int32": 4,
        "int64": 8,
    }
    return [
        (op, dtype, shape)
        for dtype, size in sizes.items()
        for op in ops_on(dtype)
        if op not in ("min", "and")  # the same loops as max and or
        for n in (Mi // size, 16 * Mi // size)
        for shape in [(8, n // 8), (1001, n // 1001 + 1), (n // 3 + 1, 3)]
    ]


# The device, and what is timed on it.
SUITES: dict[str, tuple[str, list[Spec]]] = {
    "gpu": ("cuda", NAMED_LARGE + NAMED_DEFAULT),
    "gpu-grid": ("cuda", grid()),
    "gpu-family": ("cuda", family()),
    "gpu-models": ("cuda", models()),
    "gpu-orders": ("cuda", orders()),
    "cpu": ("cpu", NAMED_LARGE),
    "cpu-grid": ("cpu", cpu_grid()),
}
