! Numbers that are taken apart or put together: `transfer`, BOZ constants, `ieee_arithmetic` and complex parts.

!> transfers_of_one_size
subroutine transfers_of_one_size(n, x, y, id)
  include 'head'
  integer(8), parameter :: exponents = int(z'7FF0000000000000', 8), sign_bit = int(z'8000000000000000', 8)
  real(8), parameter :: infinity = transfer(exponents, 1d0), nan = transfer(-1_8, 1d0)
  integer(8) :: bits
  real :: guess
  do j = 1, n
    bits = transfer(y(j), bits)
    guess = transfer(int(z'5F3759DF') - shiftr(transfer(real(x(j)), 0), 1), guess)
    x(j) = transfer(ieor(iand(bits, exponents), sign_bit), x(j)) + guess*real(z'3F800001') + dble(z'3FF8000000000000')
    if (id(j) == 3) y(j) = -infinity
    if (id(j) == 4) y(j) = nan
    id(j) = ior(iand(id(j), z'FFFFFFF0'), int(b'101')) + int(o'17') + transfer(id(j) > 0, 1) + iand(int(id(j), 2), z'1FFF3')
  end do
end subroutine
!> transfers_between_sizes
subroutine transfers_between_sizes(n, x, y, id)
  include 'head'
  integer :: words(2)
  integer(1) :: bytes(8)
  real(8) :: pair(2)
  complex(8) :: z
  do j = 1, n
    words = transfer(y(j), words)
    bytes = transfer(x(j), 0_1, 8)
    id(j) = ieor(transfer(y(j), 0), words(2)) + bytes(1)/2 + bytes(7) + maxval(transfer(1.1d0, [0_2]))
    z = transfer([x(j), y(j)], z)
    pair = transfer(z*z, pair)
    x(j) = transfer([words(1), ibclr(words(2), 31)], 1d0) + pair(1) - pair(2)
    y(j) = transfer([bytes(4:1:-1), bytes(5:)], 1d0) + size(transfer(pair, words))
  end do
end subroutine
!> transfer_to_more_bytes refused: more bytes than its source
subroutine transfer_to_more_bytes(n, x, y, id)
  include 'head'
  do j = 1, n
    x(j) = transfer(id(j), 1d0)
  end do
end subroutine
!> classes_of_reals
subroutine classes_of_reals(n, x, y, id)
  use, intrinsic :: ieee_arithmetic, finite => ieee_is_finite
  include 'head'
  integer, parameter :: wp = ieee_selected_real_kind(15)
  real(wp) :: v, both(2)
  do j = 1, n
    select case (id(j))
    case (0); v = ieee_value(v, ieee_quiet_nan)
    case (1); v = ieee_value(0d0, class=ieee_positive_inf)
    case (2); v = ieee_value(1.0, ieee_negative_inf)
    case (3); v = y(j)*tiny(v)
    case (4); v = ieee_value(v, ieee_signaling_nan)
    case (5); v = -ieee_value(v, ieee_quiet_nan)
    case default; v = y(j)
    end select
    both = [v, x(j)]
    if (id(j) == 8) both = ieee_value(both, ieee_negative_zero)
    id(j) = transfer(ieee_class(v), 0) + 16*count(finite(both)) + 64*count([ieee_is_normal(v), ieee_is_normal(real(v))])
    if (ieee_is_negative(v)) id(j) = id(j) + 256
    if (ieee_unordered(real(x(j)), v) .and. ieee_support_nan(v)) id(j) = id(j) + 512
    if (any(ieee_class(both) == ieee_negative_zero) .or. ieee_is_nan(x=y(j))) id(j) = id(j) + 1024
    x(j) = ieee_copy_sign(x(j), v)
    y(j) = real(shiftr(transfer(v, 0_8), 40), 8)
  end do
end subroutine
!> complex_set_by_parts
subroutine complex_set_by_parts(n, x, y, id)
  include 'head'
  complex(8) :: w, few(3)
  complex :: single
  do j = 1, n
    w%re = x(j)
    if (id(j) > 0) then
      w%im = w%re*y(j)
    else
      w%im = id(j)
    end if
    few%im = [1, 2, 3]*y(j)
    few%re = x(j)
    few(2:3)%re = few(1:2)%im
    single = w
    single%im = single%im - y(j) + 1
    single%re = -single%re
    w = w*sum(few)
    x(j) = w%re + single%re
    y(j) = w%im + single%im
  end do
  x(1) = w%im
end subroutine
!> deposit_on_complex_parts
subroutine deposit_on_complex_parts(n, x, y, id)
  include 'head'
  complex(8) :: rho(-3:8)
  rho = (-0d0, -0d0)
  do j = 1, n
    if (id(j) > 0) rho(id(j))%re = rho(id(j))%re + x(j)
    if (id(j) < 5) rho(id(j))%im = rho(id(j))%im - y(j) + x(j)
  end do
  x(:12) = real(rho)
  y(:12) = aimag(rho)
end subroutine
!> complex_part_from_an_earlier_iteration refused: `w`
subroutine complex_part_from_an_earlier_iteration(n, x, y, id)
  include 'head'
  complex(8) :: w
  w = 0
  do j = 1, n
    w%re = x(j)
    if (id(j) > 0) w%im = y(j)
    x(j) = abs(w)
  end do
end subroutine
!> whole_numbers_and_powers_of_two
subroutine whole_numbers_and_powers_of_two(n, x, y, id)
  use ieee_arithmetic
  include 'head'
  type(ieee_class_type) :: sort
  real(8) :: twice, a
  twice(a) = 2*a
  do j = 1, n
    sort = ieee_class(twice(y(j)))
    x(j) = ieee_rint(merge(id(j)/2d0, x(j) - 4, mod(j, 2) == 0))
    y(j) = ieee_logb(y(j)) + ieee_scalb(x(j), id(j))
    if (sort == ieee_negative_zero) id(j) = 99
  end do
end subroutine
