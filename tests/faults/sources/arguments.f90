! Argument association.

!> absent_without_memory
module optional_data
  type holder
    real(8), allocatable :: table(:)
  end type
  real(8), allocatable :: no_array(:), no_scalar, an_array(:)
  real(8), pointer :: to_nothing(:) => null()
  type(holder) :: holders(2)
contains
  real(8) function scaled(r, factors)
    real(8), intent(in) :: r
    real(8), intent(in), optional :: factors(:)
    scaled = r + shifted(r, factors)
  end function
  real(8) function shifted(r, factors)
    real(8), intent(in) :: r
    real(8), intent(in), optional :: factors(2)
    shifted = 1
    if (present(factors)) shifted = r*factors(2)
  end function
  real(8) function limited(r, least)
    real(8), intent(in) :: r
    real(8), intent(in), optional :: least
    limited = max(r, 1d0, least)
  end function
end module
subroutine absent_without_memory(n, x, y, id)
  use optional_data
  include 'head'
  an_array = [2, 3]
  holders(2)%table = [5, 7]
  do j = 1, n
    x(j) = scaled(x(j), no_array) + scaled(y(j), to_nothing) + scaled(x(j), an_array) + limited(y(j))
    y(j) = scaled(y(j), holders(modulo(id(j), 2) + 1)%table) + limited(y(j), no_scalar) + limited(y(j), 1.5d0)
  end do
end
!> values_are_copies
subroutine values_are_copies(n, x, y, id)
  include 'head'
  character(4) :: word
  real(8) :: v(3)
  integer :: order(2)
  do j = 1, n
    word = 'ab'
    v = [x(j), y(j), 1d0]
    order = [3, 1]
    call change(word, word(1:2)//'c', v(order), (v(1)))
    if (word == 'zz') x(j) = x(j) + v(1)
  end do
contains
  subroutine change(copy, joined, picked, first)
    character(4), value :: copy
    character(*), intent(in) :: joined
    real(8), intent(in) :: picked(2), first
    copy = 'cd'
    if (word == 'ab') word = 'zz'
    order = 2
    v = 9
    y(j) = picked(2) + first + len(joined) + ichar(joined(2:2)) + ichar(copy(1:1))
  end subroutine
end
!> substring_bounds_are_fixed
subroutine substring_bounds_are_fixed(n, x, y, id)
  include 'head'
  character(6) :: word, words(2)
  integer :: k
  do j = 1, n
    word = 'abcdef'
    k = modulo(id(j), 3) + 1
    call look(word(k:k + 2))
    words = ['uvwxyz', 'opqrst']
    words = words(1)(2:)//'!'
    y(j) = ichar(words(2)(1:1))
  end do
contains
  subroutine look(part)
    character(*) :: part
    k = 1
    x(j) = ichar(part(2:2)) + len(part)
  end subroutine
end
!> complex_parts
subroutine complex_parts(n, x, y, id)
  include 'head'
  complex(8) :: z, pair(2)
  integer :: k
  do j = 1, n
    z = cmplx(x(j), y(j), 8)
    pair = z
    k = modulo(id(j), 2) + 1
    call double(z%re)
    call double(pair(k)%im)
    associate (part => z%im, copy => (z%re), number => real(z))
      z = z*2
      part = part + copy + number
    end associate
    x(j) = z%re + pair(1)%im
    y(j) = z%im
  end do
contains
  subroutine double(r)
    real(8), intent(inout) :: r
    k = 1
    r = 2*r
  end subroutine
end
!> array_of_complex_parts refused: complex parts of `z`
subroutine array_of_complex_parts(n, x, y, id)
  include 'head'
  complex(8) :: z(2)
  do j = 1, n
    z = x(j)
    associate (parts => z%re)
      parts = 1
    end associate
    x(j) = z(1)%re
  end do
end
!> keywords_of_the_interface
subroutine keywords_of_the_interface(n, x, y, id)
  include 'head'
  interface
    real(8) function difference(b, a)
      real(8) :: a, b
    end
  end interface
  do j = 1, n
    x(j) = difference(a=x(j), b=y(j))
  end do
end
real(8) function difference(a, b)
  real(8) :: a, b
  difference = a - b
end
!> right_side_is_a_value
module swaps
  type couple
    real(8) :: a = 0, b = 0
  end type
  interface assignment(=)
    module procedure swap
  end interface
contains
  subroutine swap(to, from)
    type(couple), intent(inout) :: to
    type(couple), intent(in) :: from
    to%a = from%b
    to%b = from%a
  end subroutine
end module
subroutine right_side_is_a_value(n, x, y, id)
  use swaps
  include 'head'
  type(couple) :: c
  do j = 1, n
    c%a = x(j)
    c%b = y(j)
    c = c
    x(j) = c%a - 2*c%b
  end do
end
!> first_assignment_allocates serial
subroutine first_assignment_allocates(n, x, y, id)
  include 'head'
  real(8), allocatable :: last
  do j = 1, n
    last = x(j)
    y(j) = 2*last
  end do
  x(1) = last
end
!> assignment_to_deferred_length refused: another type or length
subroutine assignment_to_deferred_length(n, x, y, id)
  include 'head'
  character(:), allocatable :: word
  word = 'a'
  do j = 1, n
    word = 'abc'
    id(j) = len(word)
  end do
end
!> freeing_a_foreign_target
subroutine freeing_a_foreign_target(n, x, y, id)
  include 'head'
  real(8), pointer :: p(:), owner(:)
  allocate (owner(2))
  do j = 1, n
    p => owner
    if (j == n) deallocate (p)
  end do
end
!> draws_by_value refused: order in which the compiler works
subroutine draws_by_value(n, x, y, id)
  include 'head'
  integer :: seed
  do j = 1, n
    seed = id(j)
    x(j) = gap(next(), next())
  end do
contains
  integer function next()
    seed = 3*seed + 1
    next = seed
  end function
  integer function gap(a, b)
    integer, value :: a, b
    gap = a - b
  end function
end
!> side_effect_in_a_merge refused: side effects in this `merge`
subroutine side_effect_in_a_merge(n, x, y, id)
  include 'head'
  do j = 1, n
    x(j) = merge(bumped(id(j)), 0, y(j) > 0)
  end do
contains
  integer function bumped(k)
    k = k + 1
    bumped = k
  end function
end
!> dummy_named_like_an_intrinsic
subroutine dummy_named_like_an_intrinsic(n, x, y, id)
  include 'head'
  real(8), external :: first_squared
  do j = 1, n
    call through(first_squared, x(j))
  end do
end
subroutine through(gamma, r)
  real(8) :: gamma, r, v(2)
  v = r
  r = gamma(v(1:2))
end
real(8) function first_squared(v)
  real(8) :: v(2)
  first_squared = v(1)**2
end
!> absent_value_passed_on refused: has `value` and may be absent
subroutine absent_value_passed_on(n, x, y, id)
  include 'head'
  do j = 1, n
    x(j) = outer(y(j))
  end do
contains
  real(8) function outer(a, b)
    real(8) :: a
    real(8), optional, value :: b
    outer = inner(a, b)
  end function
  real(8) function inner(a, b)
    real(8) :: a
    real(8), optional :: b
    inner = merge(a, -a, present(b))
  end function
end
!> absent_size_of_ishftc refused: optional argument of `ishftc`
subroutine absent_size_of_ishftc(n, x, y, id)
  include 'head'
  do j = 1, n
    id(j) = turned(id(j))
  end do
contains
  integer function turned(a, b)
    integer :: a
    integer, optional :: b
    turned = ishftc(a, 3, b)
  end function
end
!> elemental_value_is_an_element
subroutine elemental_value_is_an_element(n, x, y, id)
  include 'head'
  real(8) :: v(3)
  do j = 1, n
    v = x(j)*[1, 2, 3]
    call add(v, v(1))
    y(j) = v(3)
  end do
contains
  elemental subroutine add(a, b)
    real(8), intent(inout) :: a
    real(8), value :: b
    a = a + b
    b = 0
  end subroutine
end
!> substring_by_value refused: the `value` string `c`
subroutine substring_by_value(n, x, y, id)
  include 'head'
  character(4) :: s
  do j = 1, n
    s = 'abcd'
    id(j) = code(s(2:2)) + code2(s(2:3))
  end do
contains
  integer function code(c)
    character, value :: c
    code = ichar(c)
  end function
  integer function code2(c)
    character(2), value :: c
    code2 = ichar(c(2:2))
  end function
end
!> name_for_a_transpose refused: bracketed or transposed array
subroutine name_for_a_transpose(n, x, y, id)
  include 'head'
  real(8)::t(2,2)
  do j = 1, n
    t=x(j)
    associate(old=>transpose(t))
      t=y(j)
      x(j)=sum(old)
    end associate
  end do
end subroutine
!> name_for_a_bracketed_array refused: bracketed or transposed array
subroutine name_for_a_bracketed_array(n, x, y, id)
  include 'head'
  real(8)::t(2,2)
  do j = 1, n
    t=x(j)
    associate(old=>(t))
      t=y(j)
      x(j)=sum(old)
    end associate
  end do
end subroutine
!> loop_within_a_name_for_a_transpose refused: bracketed or transposed array
subroutine loop_within_a_name_for_a_transpose(n, x, y, id)
  include 'head'
  real(8)::t(2,n)
  t(1,:)=x
  t(2,:)=y
  associate(turned=>transpose(t))
    do j = 1, n
      x(j)=turned(j,2)
    end do
  end associate
end subroutine
!> name_for_a_section_that_spans_its_own_size serial
subroutine name_for_a_section_that_spans_its_own_size(n, x, y, id)
  include 'head'
  real(8)::t(4,2)
  t=reshape(x(:8),[4,2])
  associate(corner=>t(2:1:-1,:))
    do j = 1, n
      y(j)=corner(2,1+mod(j,2))
    end do
  end associate
end subroutine
