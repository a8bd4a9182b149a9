import numba
import numpy as np
import pytest

import fortlane
from helpers import plan


def test_fortran_calls_the_replacement_with_views_until_it_is_restored(k):
    seen, v = [], np.ones((4, 3), order="F")

    def collide(v, nu, note, extra):
        seen.append((v.shape, nu, note, extra))
        v[...] = [[1, 2, 3], [4, 5, 6]]
        return 42.0

    k.collide.replace(collide)
    k.step(v)
    assert seen == [((2, 3), 0.25, "odd rows", None)] and k.modules.plasma.level == 42
    np.testing.assert_array_equal(v, [[1, 2, 3], [1, 1, 1], [4, 5, 6], [1, 1, 1]])
    k.collide.replace(None)
    k.step(v)
    assert len(seen) == 1 and k.modules.plasma.level == 91 * 0.75**2


def test_functions_may_be_elemental_or_array_valued_and_take_objects(k):
    t = [1.0, 2.0, 3.0]
    assert k.blend(t) == 22
    k.rate.replace(numba.njit(lambda t: t * t))
    k.profile_of.replace(lambda n, p: np.arange(n) + p.w)
    assert k.blend(t) == 14 + 11


def test_a_replacement_that_calls_its_own_hook_gets_the_original(k):
    k.rate.replace(lambda t: k.rate(t) + 1)
    assert k.rate(4.0) == 9


def test_an_assumed_size_array_has_the_size_that_python_passed(k):
    a = np.ones(5)
    k.legacy_scale.replace(lambda n, a: a.fill(len(a)))
    k.scale_all(5, a)
    np.testing.assert_array_equal(a, 5)


def test_exceptions_propagate_and_loads_are_apart(k, manifest, binding):
    k.rate.replace(lambda t: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        k.blend([1, 2, 3])
    assert fortlane.load(manifest, binding=binding).rate(1.0) == 2
    k.rate.replace(lambda t: None)
    with pytest.raises(TypeError, match=r"replacement of rate\(\) must return"):
        k.rate(1.0)
    with pytest.raises(TypeError, match="not a HOOK"):
        k.step.replace(print)
    with pytest.raises(TypeError, match="callable"):
        k.rate.replace(3)


def test_a_hook_in_a_parallel_loop_is_refused_at_its_call():
    source = """subroutine sweep(n, x)
      real x(n)
      do i = 1, n
        x(i) = damp(x(i))
      end do
    end
    function damp(y)
      damp = y/2
    end
    """
    with pytest.raises(fortlane.UnsafeKernelError, match=r"a.f90:4: `damp` is the HOOK `damping`"):
        plan("LOOP_OP(sweep, sweep, over=i)\nHOOK(damping, damp)", source)


def test_an_external_routine_in_fixed_form_is_replaced_within_its_own_file(project):
    source = """      SUBROUTINE OUTER(N, X, TOTAL)
      DIMENSION X(N)
      CALL INNER(N, X, TOTAL)
      END
      SUBROUTINE INNER(N, X, TOTAL)
      DIMENSION X(0:N-1)
      DATA UBOUND /2.0/
      HALF(Y) = Y/UBOUND
   10 TOTAL = HALF(X(0))
      END
"""
    k = fortlane.load(
        project('SOURCES("a.f") FFLAGS("-fdefault-real-8")\nROUTINE(outer, outer) HOOK(inner, inner)', {"a.f": source})
    )
    assert k.outer(2, [3, 4], 0) == 1.5
    k.inner.replace(lambda n, x, total: total + x.sum())
    assert k.outer(2, [3, 4], 10) == 17
    assert k.outer(0, [], 10) == 10


def test_a_replacement_must_return_a_scalar_that_has_no_intent(project):
    source = "subroutine total(s)\ns = 1\nend\nfunction step()\ncall total(step)\nend\n"
    k = fortlane.load(project('SOURCES("a.f90") HOOK(total, total) ROUTINE(step, step)', {"a.f90": source}))
    k.total.replace(lambda s: None)
    with pytest.raises(TypeError, match=r"must return \(s\)"):
        k.step()
