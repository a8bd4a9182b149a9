"""Particles with random bits, and a model of every operation on plain NumPy arrays."""

from pathlib import Path

import numpy as np
from hypothesis import strategies as st

import fortlane

MANIFEST = Path(__file__).parent / "sources/kernels.h"
LANES = 8


def load(**options):
    return fortlane.load(MANIFEST, **{"vec_len": LANES, "threads": 3, **options})


def markers(k, count, seed=0):
    """NaNs and subnormal numbers are among them."""
    rng = np.random.default_rng([count, seed])
    a = np.frombuffer(bytearray(rng.bytes(count * k.marker.dtype.itemsize)), k.marker.dtype)
    a["live"], a["name"] = rng.integers(0, 2, count), rng.choice([b"abc", b"x  ", b"   "], count)
    return a


def counted(k, count):
    """Every scalar of every particle has a value of its own."""
    a = np.zeros(count, k.marker.dtype)
    for n, field in enumerate((a["id"], a["ph"], a["grid"], a["hits"]["zone"], a["hits"]["at"], a["phase"].imag)):
        field[...] = n + np.arange(field.size).reshape(field.shape)
    a["live"], a["name"] = np.arange(count) % 2, [b"n%d " % n for n in range(count)]
    a["fine"] = np.frombuffer(bytes(range(16 * count)), a.dtype["fine"])
    return a


def ions(k, count):
    p = k.ion(count)
    p["id"], p["w"] = np.arange(count), np.arange(count) / 8
    return p


def bits(a):
    """Of every member, and not of the gaps between them."""
    return [bits(a[name]) for name in a.dtype.names] if a.dtype.names else (a.shape, a.tobytes())


def assert_holds(p, a):
    assert len(p) == len(a)
    assert bits(p.to_numpy()) == bits(a)


LOCAL = ("resize", "append", "remove", "copy", "permute", "sort", "bin", "legacy")


def programs(names, length):
    return st.lists(st.tuples(st.sampled_from(names), st.integers(0, 2**16)), min_size=1, max_size=length)


def step(k, name, rng, a, p=None):
    """One operation on the array, and on the container if there is one. Gives both."""
    n, keys = len(a), rng.integers(0, rng.choice([1, 3, 500]), len(a))
    match name:
        case "resize":
            argument = int(rng.choice([0, LANES, rng.integers(0, 2 * n + 30)]))
            a = np.concatenate([a[:argument], np.zeros(max(argument - n, 0), a.dtype)], dtype=a.dtype)
        case "append":
            argument = markers(k, int(rng.integers(0, 40)), rng.integers(1 << 30))
            a = np.concatenate([a, argument], dtype=a.dtype)
        case "remove":
            argument = rng.random(n) < rng.choice([0, 0.1, 0.5, 1])
            a = a[~argument]
        case "permute":
            argument = rng.permutation(n)
            a = a[argument]
        case "sort" | "bin":
            argument = keys
            a = a[np.argsort(keys, kind="stable")]
        case "copy":
            return a, None if p is None else p.copy()
        case "legacy":  # leaves the particles as an array of structures
            a = a.copy()
            a["id"] += 1
            if p is not None:
                k.visit(p, lambda: None)
            return a, p
    if p is not None:
        getattr(p, name)(argument)
    return a, p
