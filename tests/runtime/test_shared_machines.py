"""Threads on a cluster's nodes: bound by OpenMP, under a quota, against a limit, and beside other programs."""

import math
import os
import subprocess
import sys
import textwrap

import pytest

import fortlane
from fortlane.build.toolchain import Toolchain
from fortlane.runtime.host import cgroups, mounts, openmp, processor

SOURCE = """module m
  use omp_lib
  type :: ion
    real(8) :: x
  end type
  integer :: calls = 0
contains
  subroutine twice(n, x)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(n)
    do i = 1, n
      x(i) = 2*x(i)
    end do
  end subroutine
  subroutine count_call()
    calls = calls + 1
  end subroutine
  ! The processor of each thread of a region of the code's own.
  subroutine own_region(n, where)
    integer, intent(in) :: n
    integer, intent(out) :: where(n)
    interface
      integer function sched_getcpu() bind(c)
      end function
    end interface
    !$omp parallel num_threads(n)
    where(omp_get_thread_num() + 1) = sched_getcpu()
    !$omp end parallel
  end subroutine
end module
"""
MANIFEST = """SOURCES("m.f90") FFLAGS("-fopenmp") PARTICLES(ions, ion) LOOP_OP(twice, twice, over=i)
ROUTINE(own_region, own_region) ROUTINE(count_call, count_call)"""
# Preloaded, it lets only ROOM more threads exist once that variable is set, as pids.max and RLIMIT_NPROC do.
# The latter does not bind root, and the former needs privileges.
THREAD_LIMIT = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
  struct stat tasks;
  stat("/proc/self/task", &tasks);
  if (getenv("ROOM") && tasks.st_nlink - 3 >= atoi(getenv("ROOM"))) return EAGAIN;
  return ((__typeof__(&pthread_create))dlsym(RTLD_NEXT, "pthread_create"))(thread, attributes, run, argument);
}
"""
CORES = sorted(os.sched_getaffinity(0))


@pytest.fixture(scope="module")
def manifest(project):
    path = project(MANIFEST, {"m.f90": SOURCE})
    fortlane.load(path)
    return path


@pytest.fixture
def run(manifest):
    """`run(script, **environment)` gives what a new process prints on each stream, with no other OpenMP settings."""

    def run(script, **environment):
        plain = {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "GOMP_"))}
        command = [sys.executable, "-c", f"import os, sys, numpy as np, fortlane\n{textwrap.dedent(script)}", manifest]
        environment = plain | {"OPENBLAS_NUM_THREADS": "1"} | environment
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=environment, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout, done.stderr

    return run


@pytest.mark.skipif(len(CORES) < 2, reason="needs two processors")
@pytest.mark.parametrize("first", ["pass", "import ctypes; ctypes.CDLL('libgomp.so.1')"])
def test_bound_threads_are_as_many_as_free_ones_and_python_stays_free(run, first):
    script = f"""
        import threading
        everywhere = os.sched_getaffinity(0)
        {first}
        k = fortlane.load(sys.argv[1])
        where = np.zeros(2, np.int32)
        k.own_region(2, where)
        k.twice.using(backend="threads", threads=2).submit(64, np.ones(64)).result()
        masks = [os.sched_getaffinity(thread.native_id) for thread in threading.enumerate()]
        print(k._library.options.team, where.tolist(), len(masks) > 1 and all(mask == everywhere for mask in masks))
    """
    team = math.ceil(min(len(CORES), cgroups.cpu_quota()))
    places = ",".join(f"{{{core}}}" for core in reversed(CORES))
    assert run(script, OMP_PROC_BIND="close", OMP_PLACES=places)[0] == f"{team} {CORES[:-3:-1]} True\n"


def test_places_bound_the_default_team(run):
    script = "print(fortlane.load(sys.argv[1])._library.options.team, sorted(os.sched_getaffinity(0)))"
    assert run(script, OMP_PLACES=f"{{{CORES[0]}}}")[0] == f"1 {CORES}\n"


V1, V2 = "cgroup cgroup rw,cpu,cpuacct", "cgroup2 cgroup2 rw"
ONE_AND_A_HALF = {"cpu.cfs_quota_us": "150000", "cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("system", "root", "membership", "files", "ranks", "threads"),
    [
        (V2, "/", "0::/", {"cpu.max": "200000 100000"}, 0, 2),
        (V2, "/", "0::/", {"cpu.max": "max 100000"}, 0, 64),
        (V2, "/", "0::/job/step", {"job/cpu.max": "400000 50000", "job/step/cpu.max": "max 100000"}, 0, 8),
        (V2, "/", "0::/job", {"job/cpu.max": "800000 100000", "other/cpu.max": "1000 100000"}, 4, 2),
        (V2, "/", "0::/job", {"job/cpu.max": "1000 100000"}, 4, 1),
        (V1, "/docker/a", "3:cpuset:/\n2:cpu,cpuacct:/docker/a", ONE_AND_A_HALF, 0, 2),
        (V1, "/", "2:cpu,cpuacct:/", ONE_AND_A_HALF | {"cpu.cfs_quota_us": "-1"}, 0, 64),
    ],
)
def test_a_quota_bounds_the_default_team(tmp_path, monkeypatch, system, root, membership, files, ranks, threads):
    for name, text in {"mounts": f"1 0 0:1 {root} {tmp_path} rw - {system}", "groups": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(mounts, "TABLE", tmp_path / "mounts")
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "groups")
    monkeypatch.setattr(processor, "cpu_quota", cgroups.cpu_quota.__wrapped__)
    monkeypatch.setattr(processor, "bound_cores", lambda: None)
    monkeypatch.setattr(processor, "_launcher_cores", lambda _: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(os, "environ", {"MPI_LOCALNRANKS": str(ranks)} if ranks else {})
    assert processor.default_threads() == threads


WORK = """
    k = fortlane.load(sys.argv[1], backend="threads", threads=200)
    x, keys = np.ones(10_000), np.random.default_rng(0).permutation(1_000_000)
    rows = np.zeros(len(keys), [("x", float)])
    rows["x"] = keys
    k.twice.using(threads=2)(len(x), x)
    {prepare}
    {limit}
    k.twice(len(x), x)
    p = k.ions.from_numpy(rows)
    p.sort(keys)
    for task in [k.count_call.submit() for _ in range(20)]:
        task.result()
    {more}
    try:
        k.own_region(200, np.zeros(200, np.int32))
    except fortlane.FortranError as error:
        print(error.cause.partition(".")[0])
    k.twice(len(x), x)
    print(set(x.tolist()), np.array_equal(p["x"], np.arange(len(keys))), k.modules.m.calls)
"""
SURVIVED = "a parallel region cannot start its 200 threads\n{8.0} True 20\n"


@pytest.mark.parametrize("stack", [{}, {"OMP_STACKSIZE": " 64 M"}])
def test_a_team_without_address_space_runs_on_fewer_threads(run, stack):
    limit = (
        "import resource; used = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize();"
        "resource.setrlimit(resource.RLIMIT_AS, (used + 350 * 2**20, resource.RLIM_INFINITY))"
    )
    printed, warned = run(WORK.format(prepare="", limit=limit, more=""), MALLOC_ARENA_MAX="1", **stack)
    assert printed == SURVIVED
    assert warned.count("threads cannot start") == 1


def test_ops_tasks_and_numba_ops_run_once_under_a_limit_on_threads(run, tmp_path):
    (tmp_path / "limit.c").write_text(THREAD_LIMIT)
    subprocess.run(
        [*Toolchain.find().compiler, "-shared", "-fPIC", "limit.c", "-o", "limit.so"], cwd=tmp_path, check=True
    )
    (tmp_path / "kernel.py").write_text("def step(p, by):\n    p.x += by\n")
    prepare = "import kernel; step = fortlane.particle_op(kernel.step)"
    # Threads that start later must not take up the work that the caller has done itself.
    more = (
        "step.using(threads=8)(p, 1.0); del os.environ['ROOM']; step.using(threads=8)(p, -1.0);"
        "k.twice.using(threads=1).submit(1, np.ones(1)).result(); os.environ['ROOM'] = '1'"
    )
    script = WORK.format(prepare=prepare, limit="os.environ['ROOM'] = '1'", more=more)
    printed, warned = run(f"\n    sys.path.append({str(tmp_path)!r}){script}", LD_PRELOAD=str(tmp_path / "limit.so"))
    assert printed == SURVIVED
    assert "so loops run on 2." in warned


@pytest.mark.parametrize(
    ("environment", "spins"), [({}, openmp.SPINS), ({"OMP_WAIT_POLICY": "passive"}, 0), ({"GOMP_SPINCOUNT": "77"}, 77)]
)
def test_waiting_threads_spin_briefly_unless_the_user_has_chosen(run, environment, spins):
    script = "fortlane.load(sys.argv[1]); os.system('echo $GOMP_SPINCOUNT')"
    printed, shown = run(script, OMP_DISPLAY_ENV="verbose", **environment)
    assert f"GOMP_SPINCOUNT = '{spins}'" in shown
    assert printed == environment.get("GOMP_SPINCOUNT", "") + "\n"
