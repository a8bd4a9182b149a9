"""The names that the manual's examples start from."""

import numpy as np

import fortlane

k = fortlane.load("kernels.h")
k.setup(16)
rng = np.random.default_rng(0)
p = k.electron(1500)
p["x"], p["v"], p["w"], p["id"] = rng.uniform(0, 16, (1500, 3)), rng.normal(size=(1500, 3)), 1, np.arange(1500)
