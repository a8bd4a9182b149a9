"""Try a batch of kernels: each must be refused, or have the bytes of a plain gfortran build on every back end."""

import re
import subprocess
import traceback
from dataclasses import dataclass
from pathlib import Path

import fortlane
from fortlane.compiler.ir import Packed
from fortlane.compiler.ir.walk import find_all
from fuzz import batches
from fuzz.kernels import Kernel, random_kernel
from fuzz.runs import SETTINGS, run_all
from helpers import build_plain

# The other outcomes are "wrong" and "crash".
# "serial" kernels matched, but a check at the call sent them to the original. "invalid" ones are the fuzzer's fault.
PASSED, UNBUILT = ("matched", "serial", "refused"), ("build error", "traceback", "invalid")


@dataclass(frozen=True)
class Verdict:
    kernel: Kernel
    outcome: str
    detail: str = ""
    has_compaction: bool = False
    was_sorted: bool = False

    @property
    def failed(self):
        return self.outcome not in PASSED

    @property
    def cause(self):
        """Return the first line of the detail without its names and numbers, so that like causes count together."""
        return re.sub(r"`.*?`|\d+", "_", self.detail.partition("\n")[0])


def kernels_of(seeds):
    return [random_kernel(seed, f"kernel{number}") for number, seed in enumerate(seeds)]


def try_kernels(kernels, build, folder, settings=SETTINGS):
    """Return a verdict for each kernel, in any order. Where a build fails, the kernel that is at fault is found."""
    owners = batches.write_sources(kernels, build, folder)
    try:
        return _try_together(kernels, build, folder, settings)
    except subprocess.CalledProcessError as error:
        outcome, detail = "invalid", error.stderr
    except fortlane.Error as error:
        outcome, detail = "build error", str(error)
    except Exception:
        outcome, detail = "traceback", traceback.format_exc()
    if len(kernels) == 1:
        return [Verdict(kernels[0], outcome, detail)]
    places = ((Path(file).name, int(line)) for file, line in re.findall(r"([\w/.-]+\.f90):(\d+)", detail))
    suspects = list(dict.fromkeys(owners[place] for place in places if place in owners))
    groups = [[kernel] for kernel in suspects] + [[kernel for kernel in kernels if kernel not in suspects]]
    if not suspects:
        groups = [kernels[: len(kernels) // 2], kernels[len(kernels) // 2 :]]
    verdicts = [verdict for group in groups if group for verdict in try_kernels(group, build, folder, settings)]
    if not any(verdict.outcome in UNBUILT for verdict in verdicts):
        seeds = [kernel.seed for kernel in kernels]
        verdicts[0] = Verdict(verdicts[0].kernel, outcome, f"only in a batch of the seeds {seeds}: {detail}")
    return verdicts


def _try_together(kernels, build, folder, settings):
    plain = folder / "plain.so"
    flags = [flag for flag in build.flags if not flag.startswith("-fsanitize")]
    build_plain(batches.SOURCES, plain, ["-ffree-line-length-none", *flags])
    planned = batches.plan(build, folder)
    verdicts = [_unplanned(kernel, planned.errors[kernel.name]) for kernel in kernels if kernel.name in planned.errors]
    accepted = [(number, kernel) for number, kernel in enumerate(kernels) if kernel.name in planned.ops]
    if not accepted:
        return verdicts
    load = batches.compile_batch(planned, kernels, build, folder)
    answers = list(run_all(load, plain, accepted, settings, folder / "errors.log"))
    for (_, kernel), (outcome, detail, was_sorted) in zip(accepted, answers, strict=True):
        has_compaction = any(
            find_all(lanes.body, Packed) for loop, _ in planned.ops[kernel.name].loops for lanes in loop.lanes
        )
        verdicts.append(Verdict(kernel, outcome, detail, has_compaction, was_sorted))
    return verdicts


def _unplanned(kernel, error):
    if isinstance(error, fortlane.UnsafeKernelError):
        return Verdict(kernel, "refused", f"{error.cause}\n{error}")
    if isinstance(error, fortlane.Error):
        return Verdict(kernel, "build error", str(error))
    return Verdict(kernel, "traceback", f"{error!r}\n{''.join(traceback.format_exception(error, limit=-8))}")
