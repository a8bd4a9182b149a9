! Each kernel is `NAME(n, x, y, id)`, with its loop over j. Only gfortran 16 and later accept them all.
module newer
  use iso_fortran_env
  implicit none
  real(8) :: offset = 2, last = 0
  type pair
    real(8) :: a, b
  end type
  generic :: sqrt => successor
  generic, public :: twice => twice_real, twice_integer
  generic, private :: operator(.plus.) => sum_of
contains
  pure real(8) function successor(x)
    real(8), intent(in) :: x
    successor = x + 1
  end function

  pure real(8) function twice_real(x)
    real(8), intent(in) :: x
    twice_real = 2*x
  end function

  pure integer function twice_integer(i)
    integer, intent(in) :: i
    twice_integer = 2*i
  end function

  pure real(8) function sum_of(p, x)
    type(pair), intent(in) :: p
    real(8), intent(in) :: x
    sum_of = p%a + p%b*x
  end function

  subroutine generics(n, x, y, id) bind(c)
    integer :: n, id(n), j
    real(8) :: x(n), y(n)
    generic :: abs => twice_real
    do j = 1, n
      y(j) = sqrt(x(j)) + sqrt(real(x(j))) + twice(id(j)) + (pair(x(j), 3d0) .plus. abs(y(j)))
    end do
  end subroutine

  subroutine locals(n, x, y, id) bind(c)
    integer :: n, id(n), j
    real(8) :: x(n), y(n), t, w(0:2)
    real(8), save :: u
    t = 7
    u = 0.5d0
    w = [1, 2, 3]
    do concurrent (j = 1:n, x(j) > u) local(t) local_init(u, w) shared(x, y, id) default(none)
      t = x(j)*y(j)
      u = u + t
      w(modulo(id(j), 3)) = u
      if (id(j) == 2) cycle
      y(j) = sum(w)
    end do
    x(1) = t + u + sum(w)
  end subroutine

  subroutine local_that_a_callee_cannot_see(n, x, y, id) bind(c)
    integer :: n, id(n), j
    real(8) :: x(n), y(n), t
    t = 5
    do concurrent (j = 1:n) local(t)
      t = id(j)
      y(j) = shifted(x(j))*t
    end do
    x(1) = t
  contains
    pure real(8) function shifted(x)
      real(8), intent(in) :: x
      shifted = x + t
    end function
  end subroutine

  subroutine reductions(n, x, y, id) bind(c)
    integer :: n, id(n), j, most
    real(8) :: x(n), y(n), total
    total = 0.1d0
    most = -9
    DO CONCURRENT (j = 1:n) REDUCE(+:total) REDUCE(max:most)
      total = total + x(j)*y(j)
      most = max(most, id(j))
    END DO
    x(1) = total
    id(1) = most
  end subroutine

  subroutine inner_locals(n, x, y, id) bind(c)
    integer :: n, id(n), j, m
    real(8) :: x(n), y(n), t, total
    do j = 1, n
      t = x(j)
      total = 0
      do concurrent (m = 1:id(j)) local_init(t) reduce(+:total)
        t = t*m
        total = total + t
      end do
      y(j) = total - t
    end do
  end subroutine

  subroutine typed_indices(n, x, y, id) bind(c)
    integer :: n, id(n)
    real(8) :: x(n), y(n), t
    do concurrent (integer(8) :: j = 1:n, m = 1:1) local(t)
      t = j*2000000000 + m
      y(j) = t + x(j)*id(j)*kind(m)
    end do
  end subroutine

  subroutine imports(n, x, y, id) bind(c)
    import, only: offset, logical8
    integer :: n, id(n), j
    real(8) :: x(n), y(n)
    logical(logical8) :: is_positive
    do j = 1, n
      is_positive = id(j) > 0
      if (is_positive) y(j) = atan(x(j), offset) + kind(is_positive)
    end do
  end subroutine

  subroutine rare_conditional(n, x, y, id) bind(c)
    integer :: n, id(n), j
    real(8) :: x(n), y(n)
    do j = 1, n
      y(j) = y(j) + x(j)
      if (j == 50) then
        call negate((id(j) > 99 ? x(j) : y(j + 1)))
        last = (j < n ? y(j + 1) : 0d0)
      end if
    end do
  end subroutine

  subroutine negate(x)
    real(8) :: x
    x = -x
  end subroutine

  subroutine beside_the_loop(n, x, y, id) bind(c)
    use iso_c_binding, only: f_c_string
    integer :: n, id(n), j, place
    unsigned :: state
    unsigned(8), parameter :: factor = 6364136223846793005u_8
    real(8) :: x(n), y(n), scale
    place = 0
    call split('ab cd', ' ', place)
    state = hashed(uint(n))
    scale = (n > 99 ? 1d0 : 2d0)*place + len(f_c_string('ab ')) + int(mod(state, 7u)) + int(mod(factor, 5u_8))
    do j = 1, n
      y(j) = x(j)*scale + id(j)
    end do
  end subroutine

  unsigned function hashed(u)
    unsigned, intent(in) :: u
    hashed = u*2654435761u
  end function
end module

module with_unsigned
  unsigned :: counter = 1u
  type tally
    unsigned(8) :: hits = 0u_8
    real(8) :: weight = 3
  end type
  type(tally) :: kept
  real(8) :: level = 4
end module
