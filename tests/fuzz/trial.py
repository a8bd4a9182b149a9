"""Run random kernels on every back end against the original: python -m fuzz.trial FIRST_SEED COUNT [FLAGS]."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import fortlane
from fortlane.generate import deep_recursion
from fuzz.kernels import SHARED, Kernel
from helpers import byte_difference, driven_loops, plan

BATCH = 25
HEAD = 'FFLAGS("-ffree-line-length-none")\nPARTICLES(particles, particle)\nROUTINE(prepare, prepare)\n'
SUMS = ("rho", "total")
SETTINGS = [
    {"backend": "threads", "threads": 3},
    {"backend": "lanes", "threads": 1},
    {"backend": "lanes", "threads": 3, "scatter": "atomic"},
    {"backend": "lanes", "threads": 2, "scatter": "ordered"},
    {"backend": "threads", "threads": 2, "scatter": "ordered"},
]


def is_refused(kernel):
    try:
        with deep_recursion():
            plan(HEAD + kernel.entry, SHARED + kernel.text)
    except fortlane.UnsafeKernelError:
        return True
    return False


def outcome(k, kernel, n, **settings):
    """Everything that the kernel can change, from the same start."""
    rng = np.random.default_rng(n)
    own = k.particles(n).to_numpy()
    for name in ("x", "y", "v", "s"):
        own[name] = rng.uniform(-2, 2, own[name].shape)
    own["id"], own["cell"] = rng.integers(-50, 50, n), rng.integers(1, 7, n)
    arrays = {"rho": np.ones(8), "counts": np.zeros(6, np.int32), "list": np.zeros(40 * n + 1, np.int32)}
    rest = [rng.normal(size=8), *arrays.values(), 0.5, -1.0, 0, 7.0]
    driver = getattr(k, kernel.name).using(**settings)
    k.prepare()
    if kernel.form == "PARTICLE_OP":
        returned = driver(container := k.particles.from_numpy(own), *rest)
        own = container.to_numpy()
    elif kernel.form == "structures":
        returned = driver(n, own, *rest)
    else:
        own = {name: np.asfortranarray(own[name].T.copy()) for name in ("x", "y", "v", "s", "id", "cell")}
        returned = driver(n, *own.values(), *rest)
    module = {"work": k.modules.shared.work.copy(), "held": k.modules.shared.held}
    return {name: own[name] for name in ("x", "y", "v", "s", "id", "cell")} | arrays | returned._asdict() | module


def difference(k, kernel):
    """The first way in which a back end departs from the original, if any."""
    for n in (7, 203):
        wanted = outcome(k, kernel, n, backend="original")
        for settings in SETTINGS:
            before = driven_loops(k)
            got = outcome(k, kernel, n, **settings)
            if driven_loops(k) == before and not kernel.reckless:
                return f"ran serially with {settings}"
            for name, value in wanted.items():
                loose = name in SUMS and settings.get("scatter") != "ordered"
                if not np.allclose(got[name], value, 1e-11, 1e-11) if loose else byte_difference(got[name], value):
                    return f"{name} differs with {settings}, n={n}"
    return None


def run(seeds, folder, **options):
    """Counts of the outcomes, and a line for each failure."""
    kernels = [Kernel(seed) for seed in seeds]
    accepted = [kernel for kernel in kernels if not (kernel.reckless and is_refused(kernel))]
    failures = []
    (folder / "all.f90").write_text(SHARED + "".join(kernel.text for kernel in accepted))
    flags = options.pop("flags", "")
    manifest = [f'SOURCES("all.f90") FFLAGS("{flags}")', HEAD, *(kernel.entry for kernel in accepted)]
    (folder / "kernels.h").write_text("\n".join(manifest))
    k = fortlane.load(folder / "kernels.h", **options)
    for kernel in accepted:
        try:
            problem = difference(k, kernel)
        except fortlane.FortranError as error:
            problem = str(error)
        failures += [f"{kernel.name}: {problem}"] if problem else []
    return Counter(matched=len(accepted), refused=len(kernels) - len(accepted)), failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--debug", action="store_true", help="build with bounds checks")
    parser.add_argument("--vec-len", type=int)
    parser.add_argument("--flags", default="", help="more FFLAGS, such as -fsanitize=address")
    args, total, failed = parser.parse_args(), Counter(), False
    with tempfile.TemporaryDirectory() as folder:
        for start in range(args.first, args.first + args.count, BATCH):
            seeds = range(start, min(start + BATCH, args.first + args.count))
            counts, failures = run(seeds, Path(folder), debug=args.debug, vec_len=args.vec_len, flags=args.flags)
            total, failed = total + counts, failed or bool(failures)
            print(*failures, f"to seed {seeds[-1]}: {dict(total)}", sep="\n", flush=True)
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
