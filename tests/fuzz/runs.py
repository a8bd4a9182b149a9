"""Run the kernels of a batch on every back end against a plain build, in a process that may crash or hang."""

import ctypes
import faulthandler
import multiprocessing
import os
import signal
from contextlib import contextmanager
from functools import cache, partial

import numpy as np

import fortlane
from fuzz.sharing import MOST_APPENDS
from helpers import byte_difference, call_plain, driven_loops

PARTICLE = np.dtype(
    [("x", "f8"), ("y", "f8"), ("v", "f8", 3), ("out", "f8", 12), ("s", "f4"), ("id", "i4"), ("cell", "i4")], align=True
)
SPECIAL = [0.0, -0.0, 0.0, -0.0, np.nan, np.nan, np.inf, -np.inf, 0.5, -1.5, 1.0, 5e-324]
# A run that is "checked" has the poison and the guard zones of `verify`.
SETTINGS = [
    {"backend": "threads", "threads": 3},
    {"backend": "lanes", "threads": 1},
    {"backend": "lanes", "threads": 3, "scatter": "atomic"},
    {"backend": "lanes", "threads": 2, "scatter": "ordered"},
    {"backend": "threads", "threads": 2, "scatter": "ordered"},
    {"backend": "threads", "threads": 1, "checked": True},
    {"backend": "lanes", "threads": 2, "checked": True},
]
SIZES, SORTED_SIZE = (7, 203), 4001  # lanes are compacted from 64 iterations, and sorted from some thousands
WAVES_SIZE = 20011  # after a side exit, a loop resumes only if thousands of iterations are left
PATIENCE = 60  # seconds for one kernel


@cache
def particles(n):
    """Return the data of n iterations. One real in seven is special."""
    rng, ps = np.random.default_rng(n), np.zeros(n, PARTICLE)
    for name in ("x", "y", "v", "s"):
        shape = ps[name].shape
        ps[name] = np.where(rng.random(shape) < 1 / 7, rng.choice(SPECIAL, shape), rng.uniform(-2, 2, shape))
    ps["id"], ps["cell"] = rng.integers(-50, 50, n), rng.integers(1, 7, n)
    return ps


def results(start, run, finish, n):
    """Return everything that a kernel can change, always from the same start."""
    capacity, ps = MOST_APPENDS * n + 1, particles(n).copy()
    shared = {
        "sums": np.zeros(9),
        "scratch": np.zeros(26),
        "tallies": np.zeros(18, np.int32),
        "integer_lists": np.zeros((capacity, 2), np.int32, "F"),
        "real_lists": np.zeros((capacity, 4), float, "F"),
    }
    start(n, capacity)
    run(n, ps)
    finish(capacity, *shared.values())
    return {"ps": ps, **shared}


def plain_results(plain, number, n):
    start, finish = (partial(call_plain, plain[f"__shared_MOD_{name}"]) for name in ("start", "finish"))
    return results(start, partial(call_plain, plain.run_, number), finish, n)


def driven_results(k, kernel, number, n, checked=False, **settings):
    def run(n, ps):
        with _checks(k, checked):
            if kernel.form == "particle":
                getattr(k, kernel.name).using(**settings)(ps)
            else:
                k.run.using(**settings)(number, n, ps)

    return results(k.start, run, k.finish, n)


@contextmanager
def _checks(k, checked):
    trial, flags = k._library.trial, k._library.flags
    trial.checks = flags.verifying = checked
    try:
        yield
    finally:
        trial.checks = flags.verifying = 0


def difference(got, wanted, in_order):
    """Return how two results differ, or None. Sums that took their terms in another order need only be close."""
    if not in_order and np.allclose(got["sums"], wanted["sums"], rtol=1e-10, atol=1e-10, equal_nan=True):
        got = got | {"sums": wanted["sums"]}
    unequal = [name for name in wanted if got[name].tobytes("A") != wanted[name].tobytes("A")]
    return next(filter(None, (byte_difference(got[name], wanted[name], name) for name in unequal)), None)


def _sizes(kernel):
    if "exits" in kernel.features and kernel.seed % 3 == 0:
        return *SIZES, WAVES_SIZE
    return (*SIZES, SORTED_SIZE) if "large table" in kernel.features else SIZES


def judge(k, plain, kernel, number, settings):
    """Return the outcome of one kernel, a line that explains it, and whether its iterations were ever sorted."""
    tally = k._library.counters
    sorted_before, ran_serially = tally.sorted, False
    if "reads a sum" in kernel.features:
        settings = [setting | {"scatter": "ordered"} for setting in settings]
    if "journal" in kernel.text:  # `verify` allows no files
        settings = [setting for setting in settings if "checked" not in setting]
    for n in _sizes(kernel):
        wanted = driven_results(k, kernel, number, n, backend="original")
        if "hidden exponent" not in kernel.features and (
            found := difference(wanted, plain_results(plain, number, n), True)
        ):
            return "wrong", f"the original against a plain build, n={n}: {found}", False
        for setting in settings:
            driven_before = driven_loops(k)
            got = driven_results(k, kernel, number, n, **setting)
            ran_serially |= driven_loops(k) == driven_before
            if found := difference(got, wanted, setting.get("scatter") == "ordered"):
                return "wrong", f"{setting}, n={n}: {found}", False
    return "serial" if ran_serially else "matched", "", tally.sorted > sorted_before


def _serve(load, plain, numbered, settings, log, answers):
    faulthandler.disable()
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644), 2)
    k, library = load(), ctypes.CDLL(plain)
    for number, kernel in numbered:
        try:
            answers.send(judge(k, library, kernel, number, settings))
        except fortlane.BackendError as error:
            answers.send(("refused", error.cause, False))
        except fortlane.FortranError as error:
            answers.send(("crash", str(error), False))


def run_all(load, plain, numbered, settings, log):
    """Yield what `judge` returns for each (number, kernel).

    After a failure, a new process takes those that are left, since the heap may be damaged.
    """
    context, left = multiprocessing.get_context("fork"), list(numbered)
    while left:
        answers, sender = context.Pipe(duplex=False)
        process = context.Process(target=_serve, args=(load, plain, left, settings, log, sender))
        process.start()
        sender.close()
        try:
            while left:
                left.pop(0)
                if not answers.poll(PATIENCE):
                    yield "crash", f"no answer in {PATIENCE} s", False
                    break
                yield (answer := answers.recv())
                if answer[0] in ("wrong", "crash"):
                    break
        except EOFError:
            process.join()
            code = process.exitcode
            ending = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            yield "crash", f"{ending}\n{log.read_text(errors='replace')[:3000]}", False
        finally:
            process.kill()
            process.join()
            answers.close()
