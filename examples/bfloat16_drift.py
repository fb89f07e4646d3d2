"""What averaging bfloat16 gradients over 1024 ranks loses, by the order and the precision.

python examples/bfloat16_drift.py
"""

import ml_dtypes
import numpy as np
import vrank

RANKS, ELEMENTS = 1024, 4096

# Each rank sees the same true gradient, under noise of the same size.
rng = np.random.default_rng(0)
true_gradient = rng.standard_normal(ELEMENTS)
gradients = (true_gradient + rng.standard_normal((RANKS, ELEMENTS))).astype(ml_dtypes.bfloat16)

print(
    vrank.drift(
        gradients, "mean", ["ring", "two-level:8", "tree"], ["bfloat16", "float32"], "after"
    )
)
