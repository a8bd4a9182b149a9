"""A driver in another process gives what it gives here, or it cannot be pickled and says why."""

import copy
import gc
import math
import multiprocessing
import pickle
import shutil
import subprocess

import numpy as np
import pytest

import fortlane
from fortlane.cli.main import main
from fortlane.runtime.host.extension import opened
from pickling.conftest import MANIFEST


def again(value):
    return pickle.loads(pickle.dumps(value))


def changed(driver, first, *others):
    driver(first, *others)
    return others[-1] if isinstance(first, int) else first


def test_a_driver_brings_every_kind_of_static_data(k, pool):
    k.common.params.a, k.common.params.n, k.common._blnk_.b = 1.5, 20_000_000, 0.25
    k.legacy(4.0)
    for name in ("cost", "response", "renamed", "legacy", "through_pointers", "through_pointers"):
        assert pool(getattr(k, name), 2.0) == getattr(k, name)(2.0), name
    assert k.response(2.0) == 20 + 3 + 15 + 6 + 15 + 21
    assert pool(k.as_text) == k.as_text()
    assert pool(k.apply, math.sqrt, 4.0) == 20
    assert pool(k.responses, np.arange(3.0)).tolist() == [60, 70, 80]
    assert pool(k.draw_from, 5) == k.draw_from(5)


def test_a_driver_brings_the_state_that_its_own_names_hide(k, pool):
    k.modules.hidden.fl_rate, k.modules.hidden.behind = 1000, 7
    k.oddly_kept(1)
    assert pool(k.oddly_kept, 0) == again(k).oddly_kept(0) == 1111
    k.modules.hidden.usual = 3
    assert (pool(k.renamed_second), pool(k.dashes), pool(k.by_default)) == (7, "-" * 7, 3)
    assert pool(k.sown) == k.sown()


def test_a_driver_brings_the_state_behind_declarations_and_blocks(k, pool):
    k.modules.indirect.width = 5
    assert [pool(driver) for driver in (k.rule, k.by_interface, k.by_block)] == ["-----", 5, 5]
    for driver in (k.remembered, k.in_large_block):
        assert driver(4) == pool(driver, 0) == 4
    assert (
        pool(changed, k.drawn_in_loop, np.zeros(4, "f")).tolist() == changed(k.drawn_in_loop, np.zeros(4, "f")).tolist()
    )
    assert (k.by_bound_pointer(3), pool(k.by_bound_pointer, 3)) == (0, 6)
    assert again(k).chosen_by("two") == 2


def test_no_view_shows_one_state_for_the_other(k):
    hidden = k.modules.hidden
    hidden.levels = 1
    all_levels, above_levels = again(k.all_levels), again(k.above_levels)
    hidden.levels = 5
    assert all_levels().tolist() == [1, 1]
    assert above_levels(hidden.levels.copy()) == 8
    with pytest.raises(ValueError, match="Pass a copy"):
        above_levels(hidden.levels)


def test_settings_and_streams_come_along(k, pool):
    phased = k.scale_all.using(backend="threads", threads=2, scatter="coloured", phases=[[range(2)], [range(2, 4)]])
    assert pool(changed, phased, 4, np.ones(4)).tolist() == [10] * 4
    options = again(phased)._driver._options
    assert (options.backend, options.threads, options.phases.lists) == ("threads", 2, [[(0, 2)], [(2, 4)]])
    k.random_state = (12, 34)
    there = pool(changed, k.jiggle, k.dot(100))
    assert there.to_numpy().tobytes() == changed(k.jiggle, k.dot(100)).to_numpy().tobytes()
    k.push(there, 1.0)  # it has come back to this load


@fortlane.particle_op
def number(p, by):
    p.id += by


def test_a_numba_op_is_pickled_as_its_function(k):
    assert changed(again(number.using(threads=1)), k.dot(2), 3)["id"][1] == 3


def test_a_pointer_that_python_has_set_brings_the_data_of_its_target(k, pool):
    k.modules.model.kept = k.renamed
    assert pool(k.apply_kept, 2.0) == 20


def test_only_what_a_driver_may_read_is_carried(k):
    k.modules.model.bulk = 1
    assert len(pickle.dumps(k.response)) < 3000 < 1_600_000 < len(pickle.dumps(k))
    assert isinstance(again(k.cost), fortlane.Driver)


def test_pickles_of_different_states_never_mix(k):
    drivers = []
    for gain in (1, 2, 3):
        k.modules.model.gain = gain
        drivers.append(again(k.renamed))
    k.modules.model.gain = 4
    assert [driver(1.0) for driver in (*drivers, k.renamed, *map(again, drivers))] == [1, 2, 3, 4, 1, 2, 3]
    assert again(k.apply)(drivers[1].using(threads=1), 1.0) == 8
    assert drivers[2].submit(1.0).result() == 3
    assert drivers[0].__signature__ == k.renamed.__signature__


def test_the_drivers_of_one_pickle_share_their_state(k):
    k.count_call()
    count, response, so_far = again((k.count_call, k.response, k.calls_so_far))
    assert (count(), count(), so_far(), k.calls_so_far(), response(2.0)) == (2, 3, 3, 1, 80)
    with pytest.raises(fortlane.UnsupportedError, match="pointers may connect"):
        again((k.through_pointers, k.count_call))


def test_the_state_of_an_unpickled_driver_is_freed(k):
    def resident():
        gc.collect()
        with open("/proc/self/statm") as sizes:
            return int(sizes.read().split()[0]) * 4096

    k.set_up(5e6)
    pickled, before = pickle.dumps(k.response), resident()
    assert {pickle.loads(pickled)(1.0) for _ in range(8)} == {k.response(1.0)}
    assert resident() - before < 2 * len(pickled)


def scan(dots, k, gain):
    before = k.modules.model.gain
    k.modules.model.gain = gain
    k.push(dots, 1.0)
    return before, k.count_call(), k.response(1.0), dots, len(opened)


def test_a_load_is_copied_whole_and_a_worker_uses_one_library_for_many(k, pool):
    results = [pool(scan, k.dot(2), k, gain) for gain in (1, 2, 3)]
    assert [result[:3] for result in results] == [(10, 1, 61), (10, 1, 62), (10, 1, 63)]
    assert len({result[4] for result in results}) == 1
    k.push(dots := results[2][3], 1.0)
    assert np.asarray(dots["x"]).tolist() == [[13, 13]] * 2


def test_copies_of_a_load_stay_apart_while_any_part_of_them_lives(k):
    parts = []
    for gain, take in enumerate([lambda c: c, lambda c: c.renamed.using(threads=1), lambda c: c.modules.model] * 2):
        k.modules.model.gain = gain
        parts.append(take(again(k)))
    assert [[part.renamed(1.0), driver(1.0), module.gain] for part, driver, module in (parts[:3], parts[3:])] == [
        [0, 1, 2],
        [3, 4, 5],
    ]
    count, twin = again((k.count_call, k))
    assert (count(), twin.calls_so_far(), k.calls_so_far()) == (1, 1, 0)
    assert twin.through_pointers(1.0) == again(k).through_pointers(1.0) == k.through_pointers(1.0)
    assert dir(twin) == dir(k)


def test_copy_gives_the_same_driver_and_load(k):
    for make in (copy.copy, copy.deepcopy):
        twin = make({"k": k, "f": k.renamed, "g": k.responses})
        k.modules.model.gain += 1
        assert make(k.renamed)(1.0) == twin["f"](1.0) == twin["k"].renamed(1.0) == k.modules.model.gain


def test_the_command_line_comes_along(pool):
    assert pool(fortlane.load(MANIFEST, argv=["code", "input"]).first_argument).strip() == "input"


@pytest.mark.parametrize(
    ("name", "prepare", "reason"),
    [
        ("draw", lambda k: None, r"random_number.*\n.*state.f90:\d+: call random_number\(draw\)"),
        ("sown_late", lambda k: None, "random_number"),
        ("sown_in_loop", lambda k: None, "random_number"),
        ("sown_otherwise", lambda k: None, "generator belongs to this process"),
        ("by_label", lambda k: None, "`any_name`, which has no Fortran source"),
        ("from_c", lambda k: None, "`getuid`, which has no Fortran source"),
        ("written", lambda k: None, "`getuid`, which has no Fortran source"),
        ("handed_on", lambda k: None, "`getuid`, which has no Fortran source"),
        ("resown", lambda k: None, "generator belongs to this process"),
        ("drawn_before_loop", lambda k: None, "generator belongs to this process"),
        ("hooked", lambda k: k.cost.replace(abs), "the hook `cost`"),
        ("apply_kept", lambda k: k.keep(abs), "`kept` .* points to a Python function"),
        ("grab", lambda k: k.grab(True), "`handle` .* holds an address in this process"),
    ],
)
def test_state_that_cannot_be_carried_is_refused(k, name, prepare, reason):
    prepare(k)
    with pytest.raises(TypeError, match=rf"{name}\(\) cannot be pickled: .*{reason}"):
        pickle.dumps(getattr(k, name))
    assert again(k.response)(2.0) == 80
    with pytest.raises((TypeError, fortlane.UnsupportedError), match=reason):
        getattr(again(k), name)


def test_a_driver_that_may_read_an_open_file_is_refused(k, tmp_path):
    (tmp_path / "numbers").write_text("1\n2\n")
    k.open_input(str(tmp_path / "numbers"), True)
    try:
        for driver in (k.next_number, k.from_standard_input):
            with pytest.raises(TypeError, match="a file that this process has open"):
                pickle.dumps(driver)
        assert again(k.as_text)() == k.as_text()
    finally:
        k.open_input("", False)


def test_parts_that_cannot_be_pickled_say_so(k):
    parts = [k.modules, k.modules.model, k.common.params, k.resident(), k.cost.submit(1.0), k.dot(1).blocks]
    for part in (*parts, k.profile(), k.modules.model.chosen):
        with pytest.raises(TypeError, match="cannot be pickled"):
            pickle.dumps(part)


OTHER = """module m
  use ieee_arithmetic
  real(8) :: gain = 1
  integer :: own = 0
  !$omp threadprivate(own)
  type :: dot
    real(8) :: x
  end type
contains
  real(8) function f(x)
    real(8), intent(in) :: x
    f = gain*x
  end function
  integer function mine()
    mine = own
  end function
  subroutine round_up()
    call ieee_set_rounding_mode(ieee_up)
  end subroutine
end module
module operators
  integer :: shift = 0
  interface operator(.up.)
    module procedure up
  end interface
contains
  integer function up(i)
    integer, intent(in) :: i
    up = i + shift
  end function
  integer function raised()
    raised = .up. 1
  end function
end module
"""


def test_bundles_edited_sources_and_threadprivate_data(project, tmp_path):
    entries = 'SOURCES("m.f90") FFLAGS("-fopenmp") ROUTINE(f, f) ROUTINE(mine, mine) PARTICLES(dots, dot)'
    entries += " ROUTINE(round_up, round_up) ROUTINE(raised, raised)"
    manifest = project(entries, {"m.f90": OTHER})
    assert main(["build", str(manifest), "--out", str(tmp_path / "bundle"), "--binding", "f2py"]) == 0
    built, bundled = (fortlane.load(path, binding="f2py") for path in (manifest, tmp_path / "bundle"))
    built.modules.m.gain = bundled.modules.m.gain = 3
    with pytest.raises(TypeError, match="`own` of module m is threadprivate"):
        pickle.dumps(built.mine)
    manifest.with_name("m.f90").write_text(OTHER.replace("gain*x", "gain + x"))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        with pytest.raises(fortlane.BuildError, match="have changed since"):
            pool.apply_async(built.f, (2.0,)).get(100)
        assert pool.apply_async(len, (built.dots(5),)).get(60) == 5
        assert pool.apply_async(bundled.f, (2.0,)).get(60) == 6
        bundled.modules.operators.shift = 4
        assert pool.apply_async(bundled.raised).get(60) == 5
        bundled.round_up()
        assert pool.apply_async(bundled.f, (0.7,)).get(60) == bundled.f(0.7) > 3 * 0.7

    (library,) = shutil.copytree(tmp_path / "bundle", tmp_path / "stripped").glob("f2py-*.so")
    stripped = fortlane.load(library.parent, binding="f2py")
    subprocess.run(["strip", "-o", tmp_path / "bare.so", library], check=True)
    stripped._library.path = tmp_path / "bare.so"
    with pytest.raises(TypeError, match="stripped"):
        pickle.dumps(stripped.f)


def test_a_load_whose_library_has_been_pruned_disturbs_no_other(project):
    source = "module m\ninteger :: n = 2\ncontains\ninteger function get()\nget = n\nend\nend\n"
    pruned = fortlane.load(project('SOURCES("a.f90")\nROUTINE(get, get)', {"a.f90": source}))
    pruned._library.path.unlink()
    k = fortlane.load(MANIFEST, argv=["code", "input"])
    assert again(k.first_argument)().strip() == "input"
    with pytest.raises(fortlane.BuildError, match="has been removed"):
        pickle.dumps(pruned.get)
