! Loops over chunks of particles, and arrays of small structures whose length is known only at run time.
!> chunked_push
subroutine chunked_push(n, x, y, id)
  include 'head'
  real(8), pointer :: u(:, :)
  real(8) :: e(3, 64)
  integer :: rows, i, count, at
  do rows = 3, 4
    allocate (u(rows, n))
    u = spread(x, 1, rows)
    do j = 1, n, 64
      count = 64
      if (j + 64 > n) count = n - j + 1
      do i = 1, count
        e(:, i) = [u(2, j + i - 1), u(3, j + i - 1), 2*u(1, j + i - 1)]
      end do
      at = j
      do i = 1, count
        u(1, at) = u(1, at) + e(3, i)
        u(2, at) = u(2, at) - e(1, i)/3
        u(3, at) = u(3, at)*e(2, i)
        at = at + 1
      end do
    end do
    y = y + u(1, :) + u(2, :)/7 + u(3, :)/11 + u(rows, :)
    deallocate (u)
  end do
end

!> structures_of_any_length
subroutine structures_of_any_length(n, x, y, id)
  include 'head'
  integer :: rows
  do rows = 3, 5
    block
      real(8) :: u(rows, n)
      integer :: cell(rows - 1, n)
      u = spread(x, 1, rows)
      cell = spread(id, 1, rows - 1)
      do j = 1, n
        if (id(j) == 2) cycle
        cell(1:2, j) = [cell(2, j) + j, cell(1, j)]
        u(1:3, j) = [u(3, j), -u(1, j), u(2, j) + cell(1, j)]
      end do
      y = y + u(1, :) + u(2, :)/7 + u(3, :)/11 + u(rows, :)
      id = id + cell(1, :) - 2*cell(2, :) + cell(rows - 1, :)
    end block
  end do
end

!> staggered_components
subroutine staggered_components(n, x, y, id)
  include 'head'
  real(8) :: pairs(2, 0:11)
  integer :: rows, i, k, h
  pairs = reshape([(sqrt(i + 0.5d0), i = 1, 24)], [2, 12])
  do rows = 3, 4
    block
      real :: f(rows, 0:11)
      f = reshape([(sqrt(i + 0.5), i = 1, 12*rows)], [rows, 12])
      do j = 1, n
        if (id(j) == 2) cycle
        k = int(x(j)) + 1
        h = id(j) + 3 - merge(3, 0, id(j) > 4)
        y(j) = y(j) + f(1, k + 1) - 2*f(1, k - 1)*f(1, k) + f(3, h)*f(3, h + 1) - f(3, h + 2)/f(3, h + 3)
        x(j) = (x(j) + pairs(2, k) - pairs(2, k - 1)/pairs(2, k + 2))/2
      end do
    end block
  end do
end
