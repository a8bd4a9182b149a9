"""Procedure pointers as components, module data, dummies and results."""

import copy
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fortlane
from helpers import driven_loops


def test_a_component_is_tested_called_and_assigned(k):
    s = k.types.stepper_type()
    assert s.rate is None and s.usual(2.0) == -2 and s.usual == k.decay != s.weight
    for target, rate in [
        (k.decay, -8),
        (k.grow, 8),
        (k.hidden_rate, 56),
        (k.wide, 24),
        (lambda y: 2, 2),
        (s.usual, -8),
    ]:
        s.y, s.rate = 8, target
        s.step()
        assert (s.y, s.rate(y=8.0), s.rate == target) == (8 + rate / 2, rate, True)
    assert "decay" in repr(s.rate)
    s.rate = None
    assert s.rate is None


def test_the_object_is_passed(k):
    s, other = k.types.stepper_type(push=k.push_on), k.types.stepper_type(y=0)
    s.push(1.0)
    other.push = s.push
    other.step()
    assert (s.y, other.y, s.weight(2.0)) == (9, 100, 18)
    s.push, s.weight = lambda self, by: setattr(self, "y", -by), lambda by, self: by + self.y
    s.step()
    assert (s.y, s.weight(1.0)) == (-100, -99)


def test_module_data_holds_the_procedure_itself(k):
    m, x = k.modules.steppers, np.ones(3)
    m.current, m.sweeper = k.decay, k.sweep
    assert k.is_decay() and (m.sweeper(3, x), m.sweeper(3, x, label="ab"), x[0]) == (6, 2, 4)
    m.sweeper = lambda n, x, label: x.fill(n) or len(label or "")
    assert (m.sweeper(2, x, "abc"), x.tolist()) == (3, [2, 2, 4])
    m.inline = abs
    assert m.inline(-2) == 2 and "label" in m.sweeper.__doc__
    with pytest.raises(ValueError, match="shape"):
        m.sweeper(4, x)


def test_arguments_in_registers_and_on_the_stack_reach_a_callable(k):
    seen = []
    k.modules.steppers.many = lambda *arguments: seen.append(arguments) or 0.25
    assert (k.mixed_up(), seen) == (0.25, [(0.5, 1.5, 2.5, 1, 2, 3, 4, 5, 6, 7, "text")])


def test_targets_that_return_arrays_and_strings(k):
    field = k.types.field_type(slopes=k.slopes, list=k.listed, text=lambda n: "x" * n)
    assert (k.total_slope(field), field.slopes([3.0]).tolist(), field.text(2), field.list(3)) == (-3, [-3], "xx", "aaa")
    field.slopes = lambda self, y: 10 * y
    assert k.total_slope(field) == 30
    with pytest.raises(fortlane.UnsupportedError, match="allocatable"):
        field.list = str


def test_dummies_and_results(k):
    assert (k.choose(0), k.choose(1)(1.0), k.chosen()(2.0), k.chosen() == k.decay) == (None, 7, -2, True)
    assert [k.apply(f, 2.0) for f in (None, k.decay, k.choose(1), lambda y: y * y)] == [2, -2, 14, 4]


def test_any_number_of_callables_outlive_their_names_and_their_objects(k):
    many = k.types.stepper_type.array(300)
    for n in range(300):
        s = k.types.stepper_type()
        k.remember(s, lambda y, n=n: n * y) if n % 2 else setattr(s, "rate", lambda y, n=n: n * y)
        many[n] = copy.copy(s)
        s.rate = None
    gc.collect()
    assert k.rates(many) == sum(range(300))
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda s: s.rate(1.0), many)) == list(range(300))


def test_an_exception_reaches_the_caller(k):
    s = k.types.stepper_type(rate=lambda y: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        s.step()


def test_what_does_not_fit_leaves_the_pointer_as_it_was(k, manifest):
    m = k.modules.steppers
    m.current, m.sweeper = k.decay, k.sweep
    for wrong, message in [
        (k.single, r"real\(4\)"),
        (k.bump, "differs"),
        (m.sweeper, "another interface"),
        (1.0, "call"),
    ]:
        with pytest.raises(TypeError, match=message):
            m.current = wrong
    with pytest.raises(AttributeError, match="protected"):
        m.guarded = k.decay
    with pytest.raises(TypeError):
        fortlane.allocate(m, "current")
    assert k.is_decay()
    m.current = fortlane.load(manifest).decay  # which is a callable like any other
    assert m.current(1.0) == -1 and not k.is_decay()


def test_a_pointer_without_an_interface_takes_drivers(k):
    m = k.modules.steppers
    m.bare = k.bump
    assert (k.run_bare(), m.bare(5)) == (2, 6)
    with pytest.raises(TypeError, match="no interface"):
        m.bare = lambda n: n


@pytest.mark.parametrize("backend", ["original", "threads", "lanes"])
def test_an_op_follows_each_new_target(k, backend):
    x, run = np.ones(500), k.rate_all.using(backend=backend, threads=2)
    for target in (k.decay, lambda y: y - 1, k.choose(1)):
        k.modules.steppers.current = target
        run(500, x)
    assert set(x) == {-14}
    k.modules.steppers.current, before = k.grow, driven_loops(k)
    run(500, x)
    assert (driven_loops(k) > before) == (backend != "original")
    k.modules.anything.held = "seen"
    assert fortlane.verify(run, 500, x).same_bits
