! Updates of shared variables that are spelt through locals, or that must be made in order.

!> stencil_through_locals
subroutine stencil_through_locals(n, x, y, id)
  include 'head'
  real(8) :: left, right, rho(0:8)
  integer :: k
  rho = 0.1d0
  do j = 1, n
    k = int(x(j))
    left = rho(k)
    right = rho(k + 1)
    left = left + y(j)
    if (id(j) > 0) right = right - y(j)
    rho(k + 1) = right + 1
    rho(k) = left
  end do
  x(1:9) = rho
end

!> column_through_a_local_array
subroutine column_through_a_local_array(n, x, y, id)
  include 'head'
  real(8) :: old(2), new, grid(2, 0:8)
  integer :: k
  grid = 0.1d0
  do j = 1, n
    old = grid(:, int(x(j)))
    do k = 1, id(j)
      old(1) = old(1) + y(j)/k
    end do
    new = old(2) + y(j)
    grid(1, int(x(j))) = old(1)
    grid(2, int(x(j))) = new
  end do
  x(1:9) = grid(1, :) - grid(2, :)
end

!> loads_before_their_branches
subroutine loads_before_their_branches(n, x, y, id)
  include 'head'
  real(8) :: mass, top, rho(-3:8), peak(-3:8)
  rho = 0.1d0
  peak = 0
  do j = 1, n
    mass = rho(id(j))
    top = peak(id(j))
    if (y(j) > top) peak(id(j)) = y(j)
    if (x(j) < 1) cycle
    mass = mass + x(j)
    rho(id(j)) = mass
  end do
  mass = 2
  x(1:12) = mass*rho + peak
end

!> maximum_after_a_jump
subroutine maximum_after_a_jump(n, x, y, id)
  include 'head'
  real(8) :: top
  integer :: best
  top = 0
  best = 0
  do j = 1, n
    if (aint(x(j)) <= top) cycle
    top = aint(x(j))
    best = j
  end do
  id(1) = best
end

!> locals_that_may_hold_one_element refused: `rho`
subroutine locals_that_may_hold_one_element(n, x, y, id)
  include 'head'
  real(8) :: left, right, rho(-3:8)
  rho = 0
  do j = 1, n
    left = rho(int(x(j)))
    right = rho(id(j))
    rho(int(x(j))) = left + y(j)
    rho(id(j)) = right + y(j)
  end do
  x(1) = rho(1)
end

!> local_that_is_used_again refused: `rho`
subroutine local_that_is_used_again(n, x, y, id)
  include 'head'
  real(8) :: mass, rho(-3:8)
  rho = 0
  do j = 1, n
    mass = rho(id(j))
    mass = mass + x(j)
    rho(id(j)) = mass
    y(j) = mass
  end do
end

!> maximum_with_its_place
subroutine maximum_with_its_place(n, x, y, id)
  include 'head'
  real(8) :: top, there(2), half
  integer :: best, k
  top = -1
  best = 0
  there = 0
  do j = 1, n
    half = x(j)/2
    do k = 1, 2
      y(j) = y(j) + half
    end do
    if (id(j) > 0 .and. aint(x(j)) > top) then
      top = aint(x(j))
      best = j
      half = y(j)/2
      do k = 1, 2
        there(k) = half*k
      end do
    end if
  end do
  x(1:4) = [top, there, real(best, 8)]
end

!> last_minimum_of_each_cell
subroutine last_minimum_of_each_cell(n, x, y, id)
  include 'head'
  integer :: least(0:7), best(0:7), k
  least = 99
  best = 0
  do j = 1, n
    k = int(x(j))
    if (least(k) >= id(j)) then
      best(k) = j
      least(k) = id(j)
    end if
  end do
  y(1:8) = least + 100*best
end

!> two_largest
subroutine two_largest(n, x, y, id)
  include 'head'
  real(8) :: top, second
  integer :: best
  top = 0
  second = 0
  best = 0
  do j = 1, n
    if (abs(y(j)) > abs(top)) then
      second = top
      top = y(j)
      best = j
    else if (abs(y(j)) > abs(second)) then
      second = y(j)
    end if
  end do
  x(1:3) = [top, second, real(best, 8)]
end

!> place_beside_a_maximum
subroutine place_beside_a_maximum(n, x, y, id)
  include 'head'
  integer :: top, best
  top = -9
  best = 0
  do j = 1, n
    if (id(j) >= top) best = j
    top = max(top, id(j))
  end do
  y(1:2) = [top, best]
end

!> closest_pair
subroutine closest_pair(n, x, y, id)
  include 'head'
  real(8) :: least, gap
  integer :: k, pair(2)
  least = 9
  pair = 0
  do j = 1, n
    do k = 1, min(j - 1, 40)
      gap = abs(x(j) - x(k))
      if (gap < least) then
        least = gap
        pair = [j, k]
      end if
    end do
  end do
  y(1:3) = [least, real(pair, 8)]
end

!> maximum_with_a_side_exit
subroutine maximum_with_a_side_exit(n, x, y, id)
  include 'head'
  real(8) :: top
  integer :: best
  top = -9
  best = 0
  do j = 1, n
    if (y(j) > top) then
      top = y(j)
      best = j
    end if
    if (mod(j, 1700) == 0) then
      write (*, '(a)', advance='no') ''
      top = 0
    end if
  end do
  x(1:2) = [top, real(best, 8)]
end

!> records_that_are_marked refused: `top`
subroutine records_that_are_marked(n, x, y, id)
  include 'head'
  real(8) :: top
  top = 0
  do j = 1, n
    if (x(j) > top) then
      top = x(j)
      id(j) = 0
    end if
  end do
end

!> running_maximum refused: `top`
subroutine running_maximum(n, x, y, id)
  include 'head'
  real(8) :: top
  top = 0
  do j = 1, n
    if (x(j) > top) top = x(j)
    y(j) = top
  end do
end

!> products
subroutine products(n, x, y, id)
  include 'head'
  real(8) :: total, kept(-3:8)
  integer :: parity
  logical :: odd
  total = 1
  kept = 1
  parity = 5
  odd = .false.
  do j = 1, n
    total = total*(1 + y(j)/100)/(1 + x(j)/1000)
    if (x(j) > 1) kept(id(j)) = (1 - y(j)/50)*kept(id(j))
    parity = ieor(parity, j*id(j))
    odd = odd .neqv. id(j) > 0
  end do
  x(1:15) = [total, kept, real(parity, 8), merge(1d0, 0d0, odd)]
end

!> product_that_is_used refused: `total`
subroutine product_that_is_used(n, x, y, id)
  include 'head'
  real(8) :: total
  total = 1
  do j = 1, n
    total = total*x(j)
    y(j) = total
  end do
end

!> flags_of_bits
subroutine flags_of_bits(n, x, y, id)
  include 'head'
  integer :: seen, missing, by_cell(0:15)
  seen = 4096
  missing = -2
  by_cell = 1
  do j = 1, n
    if (id(j) > 0) seen = ibset(seen, id(j))
    missing = ibclr(missing, int(x(j)) + 3)
    by_cell(int(2*x(j))) = ior(iand(j, 1032), by_cell(int(2*x(j))))
  end do
  id(1:18) = [seen, missing, by_cell]
end

!> maximum_of_a_wider_kind
subroutine maximum_of_a_wider_kind(n, x, y, id)
  include 'head'
  integer(8) :: top
  top = 2
  do j = 1, n
    top = max(int(top), id(j))
  end do
  y(1) = top
end
