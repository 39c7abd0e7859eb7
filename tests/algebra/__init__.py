"""A strategy for tests that draw their own random inputs."""

import numpy as np
from hypothesis import strategies as st

seeds = st.integers(0, 2**32).map(np.random.default_rng)
