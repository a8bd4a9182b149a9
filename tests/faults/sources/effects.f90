! Functions that change a variable, in places where gfortran calls them in its own order, or not exactly once.

!> subscript_changes_another_argument refused: changes `k`
subroutine subscript_changes_another_argument(n, x, y, id)
  include 'head'
  real(8) :: v(4)
  integer :: k
  do j = 1, n
    v = x(j)*[1, 2, 3, 4]
    k = 1
    call both(v(k), v(next(k)), y(j))
  end do
contains
  integer function next(m)
    integer :: m
    m = m + 1
    next = m
  end function
  subroutine both(a, b, c)
    real(8) :: a, b, c
    c = a - 2*b
  end subroutine
end
!> effect_in_exponent refused: a function in this `\*\*`
subroutine effect_in_exponent(n, x, y, id)
  include 'head'
  integer :: k
  do j = 1, n
    k = 1
    x(j) = 2**next(k) + 1**next(k)
    id(j) = k
  end do
contains
  integer function next(m)
    integer :: m
    m = m + 1
    next = m
  end function
end
!> effect_in_any refused: a function in this `any`
subroutine effect_in_any(n, x, y, id)
  include 'head'
  integer :: k, i
  do j = 1, n
    k = 1
    if (any([next(k) > 0, next(k) > 0])) x(j) = 1
    id(j) = k
  end do
contains
  integer function next(m)
    integer :: m
    m = m + 1
    next = m
  end function
end
!> effect_in_range refused: the bounds of this section
subroutine effect_in_range(n, x, y, id)
  include 'head'
  integer :: k
  real(8) :: v(9)
  do j = 1, n
    k = 1
    v = 0
    v(next(k):next(k)) = x(j)
    y(j) = sum(v(1:next(k)))
    id(j) = k
  end do
contains
  integer function next(m)
    integer :: m
    m = m + 1
    next = m
  end function
end
!> mvbits_of_a_function refused: `mvbits` has no source
subroutine mvbits_of_a_function(n, x, y, id)
  include 'head'
  integer, external :: width
  do j = 1, n
    call mvbits(j, 0, width(j), id(j), 4)
  end do
end
!> mvbits_of_a_function_by_keyword over=j, pure=(mvbits, width) refused: this use of `mvbits`
subroutine mvbits_of_a_function_by_keyword(n, x, y, id)
  include 'head'
  integer, external :: width
  do j = 1, n
    call mvbits(to=id(j), topos=4, from=j, frompos=0, len=width(j))
  end do
end
