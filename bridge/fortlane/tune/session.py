"""One run of the script, in a process of its own, with a recorder on each load of the manifest."""

from __future__ import annotations

import pickle
import runpy
import sys
import traceback
from dataclasses import dataclass, field, replace
from pathlib import Path

from fortlane import loading
from fortlane.build.cache import CacheEntry, Variant
from fortlane.build.toolchain import Toolchain
from fortlane.build.tuning import built_from
from fortlane.runtime.calls.dispatch import Dispatcher
from fortlane.runtime.library.tuned import Tuned
from fortlane.tune.recorder import Findings, Recorder


@dataclass
class TuningSession:
    """One run of the script. Loads that leave it open get `vec_len`. `findings` are by the variant asked for."""

    manifest: Path
    vec_len: int | None
    findings: dict[Variant, Findings] = field(default_factory=dict)
    recorders: list[Recorder] = field(default_factory=list)

    def variant(self, asked: Variant) -> Variant:
        return replace(asked, vec_len=asked.vec_len or self.vec_len)

    def watch(self, dispatcher: Dispatcher, asked: Variant) -> None:
        built, dispatcher.tuned = self.variant(asked), Tuned(measuring=True)
        inputs = built_from(CacheEntry(self.manifest, built, Toolchain.find()), dispatcher.load.library.binding)
        self.recorders.append(Recorder(dispatcher, self.findings.setdefault(asked, Findings(built, inputs))))


def main(manifest: str, vec_len: str, out: str, script: str, *arguments: str) -> None:
    loading.tuner = session = TuningSession(Path(manifest), int(vec_len) or None)
    sys.argv, sys.path[0] = [script, *arguments], str(Path(script).resolve().parent)
    path = str(Path(script).absolute())  # as `__file__` is under `python`, so that it survives a chdir
    try:
        runpy.run_path(path, run_name="__main__")
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != path:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        sys.exit(1)
    finally:  # the script may end with sys.exit(0)
        for recorder in session.recorders:
            recorder.count_last_call()
        for findings in session.findings.values():
            findings.races = {name: races for name, races in findings.races.items() if races}
        Path(out).write_bytes(pickle.dumps(session.findings))


if __name__ == "__main__":
    main(*sys.argv[1:])
