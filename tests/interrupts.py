"""Send a real signal at each place in turn where Python would run its handler."""

import itertools
import signal
import sys


class Interrupt(BaseException):
    pass


def interrupt(*_):
    raise Interrupt


def _is_in_finaliser(frame):
    """Python drops what is raised there, and in a callback of the garbage collector, such as Hypothesis has."""
    while (
        frame and frame.f_code.co_name not in ("__del__", "gc_callback") and "weakref" not in frame.f_code.co_filename
    ):
        frame = None if frame.f_code is interrupted_at.__code__ else frame.f_back
    return frame is not None


def interrupted_at(place, work):
    """Run `work` with a signal at this start of a function or return from C. Tell whether it got that far."""
    events, before = itertools.count(), signal.signal(signal.SIGUSR1, interrupt)

    def profile(frame, event, _):
        if event in ("call", "c_return") and not _is_in_finaliser(frame) and next(events) == place:
            signal.raise_signal(signal.SIGUSR1)

    try:
        sys.setprofile(profile)
        work()
        sys.setprofile(None)
    except Interrupt:
        return True
    finally:
        sys.setprofile(None)
        assert signal.signal(signal.SIGUSR1, before) is interrupt
    assert next(events) <= place, "the signal was lost"
    return False
