"""A code's own function with the name of one of the compiler's intrinsics."""

import pytest

import fortlane
from helpers import plan

SOURCE = """subroutine turn(n, x)
  real :: x(n)
  {declaration}
  do i = 1, n
    x(i) = {name}(x(i))
  end do
end
function {name}(x)
  {name} = 2*x
end
"""
ENTRY = "LOOP_OP(turn, turn, over=i)"


@pytest.mark.parametrize("name", ["asind", "besj0"])
def test_it_is_refused_unless_declared_since_the_original_would_not_call_it(name):
    with pytest.raises(fortlane.Error, match=f"`{name}`, which is both an intrinsic and an external"):
        plan(ENTRY, SOURCE.format(name=name, declaration=""))
    assert plan(ENTRY, SOURCE.format(name=name, declaration=f"external {name}"))


def test_the_name_of_an_intrinsic_subroutine_is_free_for_a_function():
    assert plan(ENTRY, SOURCE.format(name="flush", declaration=""))
