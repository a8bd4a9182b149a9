"""`verify`, which checks a whole call, or each loop of a call that reaches MPI."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fortlane.errors import VerifyError
from fortlane.runtime.data.codecs import summary
from fortlane.verification.in_place import InPlaceVerification
from fortlane.verification.judgement import Verification
from fortlane.verification.processes import Crash, ReachedMPI
from fortlane.verification.report import Report
from fortlane.verification.runs import Runner
from fortlane.verification.subjects import Subject, subject_of


def verify(driver: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Report:
    """Run a driver and its original from the present state, and compare all that either of them writes.

    The original runs serially, with every migrated loop and every replacement switched off. Sums that differ get a
    tolerance that is measured from their terms, and promises are tested by running the iterations in other orders.
    Nothing changes: not the arguments, module data, COMMON blocks, SAVE variables or random generators.

    If the call reaches MPI, all its ranks must verify it together. It then runs once, and each migrated loop is checked
    where it stands. If what it changes cannot be put back, the call takes effect, with a warning.

    Args:
        driver: An op, a `ROUTINE` that calls migrated or replaced routines, a `HOOK`, or a numba op. Its settings are
            kept, so `k.push.using(backend="lanes")` checks that back end.
        *args: The positional arguments of the call.
        **kwargs: The keyword arguments of the call.

    Returns:
        The report, which is true if the two agree. A difference raises nothing.

    Raises:
        VerifyError: The routine does what cannot be undone, such as writing a file, or the original crashes.
        FortranError: The original stops.
        TypeError: `driver` is not a driver, or does not take these arguments.
    """
    if hasattr(driver, "_subject"):
        subject: Subject = driver._subject(args, kwargs)
    elif hasattr(driver, "_callee"):
        subject = subject_of(driver, args, kwargs)  # type: ignore[arg-type]
    else:
        raise TypeError(f"verify() takes a driver, such as k.push, and its arguments, not {summary(driver)}.")
    with subject.dispatcher.load.library:
        runner = Runner(subject.dispatcher, subject.arguments, subject.results, subject.mpi)
        try:
            whole = Verification(subject, runner, args, kwargs)
        except ReachedMPI:
            whole = None
        except Crash as crash:
            remedy = "Load with debug=True, which checks bounds."
            raise VerifyError(f"the original of `{subject.name}` {crash}.", remedy=remedy) from None
        return whole.report(driver) if whole else InPlaceVerification(subject, driver, args, kwargs).report()
