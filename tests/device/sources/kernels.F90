#include "fortlane.h"
module plasma
  implicit none
  type marker_type
    real(8) :: x, v
    integer :: id
  end type marker_type
  type mesh_type
    real(8) :: spacing = 1
    real(8), allocatable :: field(:)
  end type mesh_type
  type row_type
    real(8), allocatable :: values(:)
  end type row_type
  integer, parameter :: cells = 10000
  type(mesh_type) :: mesh
  real(8), allocatable :: density(:), friction(:), work(:)
  real(8) :: dt = 0.5d0
  integer :: cycles = 20
contains

  subroutine prepare()
    integer :: i
    mesh%field = [(sin(0.01d0*i), i=1, cells)]
    friction = [(1 - 1d-7*i, i=1, cells)]
    density = [(1d0, i=1, cells)]
    work = [(-1d0, i=1, 5)]
    dt = 0.5d0
    cycles = 20
  end subroutine prepare

  subroutine clear_density()
    density = 0
  end subroutine clear_density

  real(8) function total_density()
    total_density = sum(density)
  end function total_density

  subroutine orbit(p, grid)
    type(marker_type), intent(inout) :: p
    type(mesh_type), intent(in) :: grid
    real(8) :: path
    logical :: turned
    integer :: step, cell, crossings

    path = 0
    turned = .false.
    crossings = 0
    p%v = 0.5d0*p%v
    if (p%id > 0) then
      do step = 1, cycles
        cell = 1 + int(p%x/grid%spacing)
        p%v = (p%v + dt*grid%field(cell))*friction(cell)
        p%x = p%x + dt*p%v
        path = path + abs(p%v)
        turned = turned .or. p%v < 0
        if (mod(cell, 7) == 0) crossings = crossings + 1
        if (p%x < 0 .or. p%x >= cells) exit
      end do
      p%id = merge(-1, 1, turned)*(step + 10000*crossings)
    end if
    p%v = p%v + path
  end subroutine orbit

  subroutine orbit_all(n, p)
    integer, intent(in) :: n
    type(marker_type), intent(inout) :: p(n)
    integer :: j
    do j = 1, n
      call orbit(p(j), mesh)
    end do
  end subroutine orbit_all

  subroutine deposit(p)
    type(marker_type), intent(in) :: p
    density(1 + int(p%x)) = density(1 + int(p%x)) + p%id
  end subroutine deposit

  subroutine jiggle(p)
    type(marker_type), intent(inout) :: p
    real(8) :: u(2)
    real :: w
    call random_number(u)
    call random_number(w)
    p%x = p%x + u(1)
    p%v = u(2) - w
  end subroutine jiggle

  subroutine deposit_all(n, x)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n)
    integer :: j
    density = 0.5d0*density
    do j = 1, n
      density(1 + int(x(j))) = density(1 + int(x(j))) + 1
    end do
  end subroutine deposit_all

  subroutine deposit_twice(n, x)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n)
    call deposit_all(n, x)
    density(1) = sum(density)
    call deposit_all(n, x)
  end subroutine deposit_twice

  subroutine spread_out(n, m, cell, w, rho, waves, hits, top)
    integer, intent(in) :: n, m, cell(n)
    real(8), intent(in) :: w(n)
    real(8), intent(inout) :: rho(*), top(m)
    complex, intent(inout) :: waves(m)
    integer, intent(inout) :: hits(m)
    integer :: j
    do j = 1, n
      rho(cell(j)) = rho(cell(j)) - w(j)
      waves(cell(j)) = waves(cell(j)) + cmplx(w(j), 1)
      hits(cell(j)) = hits(cell(j)) + 1
      top(cell(j)) = max(top(cell(j)), w(j))
    end do
  end subroutine spread_out

  subroutine pinned(n, m, cell, rho)
    integer, intent(in) :: n, m, cell(n)
    real(8), intent(inout) :: rho(m)
    integer :: j
    do j = 1, n
      SCATTER_ADD_REPLICATED(rho(cell(j)), 2d0)
    end do
  end subroutine pinned

  subroutine axpy(n, a, x, y)
    integer, intent(in) :: n
    real(8), intent(in) :: a, x(n)
    real(8), intent(inout) :: y(n)
    integer :: j
    do j = 1, n
      y(j) = y(j) + a*x(j)
    end do
  end subroutine axpy

  subroutine scale_all(n, x)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(*)
    integer :: j
    do j = 1, n
      x(j) = 2*x(j)
    end do
  end subroutine scale_all

  subroutine scale_own()
    call scale_all(cells, density)
  end subroutine scale_own

  subroutine shifted(n, m, gap, x)
    integer, intent(in) :: n, m, gap
    real(8), intent(inout) :: x(m)
    integer :: j
    do j = 1, n
      x(j + gap) = x(j) + 1
    end do
  end subroutine shifted

  subroutine relax(nx, ny, sweeps, u, v, i, j)
    integer, intent(in) :: nx, ny, sweeps
    real(8), intent(inout) :: u(0:nx + 1, 0:ny + 1), v(0:nx + 1, 0:ny + 1)
    integer, intent(inout) :: i, j
    real(8) :: weight
    integer :: sweep
    do sweep = 1, sweeps
      do j = 1, ny
        weight = 1d0/(3 + j)
        do i = 1, nx
          v(i, j) = weight*(u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1))
        end do
      end do
      do j = ny, 1, -1
        do i = 1, nx, 2
          u(i, j) = v(i, j)
        end do
      end do
    end do
  end subroutine relax

  subroutine survey(n, x, total, lowest, count, all_positive, any_large, last)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n)
    real(8), intent(inout) :: total, lowest, last
    integer, intent(inout) :: count
    logical, intent(inout) :: all_positive, any_large
    integer :: j
    do j = 1, n
      total = total + x(j)
      if (x(j) < lowest) lowest = x(j)
      if (x(j) > 0) count = count + 1
      all_positive = all_positive .and. x(j) > 0
      any_large = any_large .or. x(j) > 98
      if (x(j) > 90) last = x(j) + j
    end do
  end subroutine survey

  subroutine leavers(n, room, copies, count, list)
    integer, intent(in) :: n, room, copies(n)
    integer, intent(inout) :: count, list(room)
    integer :: j, m
    do j = 1, n
      do m = 1, copies(j)
        count = count + 1
        list(count) = 100*j + m
      end do
    end do
  end subroutine leavers

  subroutine smooth(n, m, x)
    integer, intent(in) :: n, m
    real(8), intent(inout) :: x(m, n)
    integer :: j, i
    do j = 1, n
      call reverse(m, x(:, j))
      do i = 1, size(work)
        work(i) = i*x(1, j)
      end do
      do i = 1, size(work)
        x(m, j) = x(m, j) + work(i)
      end do
    end do
  end subroutine smooth

  subroutine reverse(m, x)
    integer, intent(in) :: m
    real(8), intent(inout) :: x(m)
    real(8) :: held(m)
    held = x
    x = held(m:1:-1)
  end subroutine reverse

  subroutine checked(n, x)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(n)
    integer :: j
    do j = 1, n
      x(j) = x(j) + 1
      if (x(j) > 100) then
        print *, 'too {fast}:', j, x(j)
        error stop 'lost {particle}'
      end if
      if (x(j) < 0) stop 7
    end do
  end subroutine checked

  subroutine exact(n, x, y, m, z, r, c)
    integer, intent(in) :: n, m(n)
    real(8), intent(in) :: x(n), y(n)
    complex(8), intent(in) :: z(n)
    real(8), intent(out) :: r(24, n)
    complex(8), intent(out) :: c(7, n)
    integer :: j
    do j = 1, n
      r(1:6, j) = [x(j)*y(j) + x(j)/y(j), sqrt(abs(x(j))), mod(x(j), y(j)), modulo(x(j), y(j)), anint(x(j)), aint(x(j))]
      r(7:12, j) = [x(j)**3, x(j)**5, x(j)**9, x(j)**(-7), x(j)**m(j), x(j)**int(m(j), 8)]
      r(13:16, j) = [x(j)**13, x(j)**23, x(j)**31, x(j)**2d0 + norm2([x(j), y(j), 0d0, real(z(j))])]
      r(17:20, j) = [nint(x(j)), floor(x(j)), modulo(m(j), -4), m(j)**abs(m(j)) + (-1)**m(j)]
      r(21:24, j) = [sign(x(j), y(j)), dim(x(j), y(j)), x(j)*10d0**(-5), real(real(x(j))**5/3.0, 8)]
      c(1:4, j) = [z(j)*conjg(z(j) + 1), z(j)/cmplx(x(j), y(j), 8), z(j)/y(j), 1/z(j)]
      c(5:7, j) = [z(j)**2, z(j)**5, z(j)**m(j)]
    end do
  end subroutine exact

  subroutine library(n, x, y, z, r, c)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n), y(n)
    complex(8), intent(in) :: z(n)
    real(8), intent(out) :: r(12, n)
    complex(8), intent(out) :: c(8, n)
    integer :: j
    do j = 1, n
      r(1:6, j) = [sin(x(j)), exp(x(j)), log10(abs(x(j))), atan2(x(j), y(j)), abs(x(j))**y(j), tanh(x(j))]
      r(2, j) = r(2, j)*erfc_scaled(y(j))
      r(7:12, j) = [erf(x(j)), gamma(abs(x(j))), bessel_j0(x(j)), abs(z(j)), hypot(x(j), y(j)), dble(cos(real(x(j))))]
      c(:, j) = [sqrt(z(j)), exp(z(j)), log(z(j)), sin(z(j)), cos(z(j)), sinh(z(j)), cosh(z(j)), z(j)**y(j)]
    end do
  end subroutine library

  subroutine extremes(n, z, w, whole, roots, single_roots)
    integer, intent(in) :: n
    complex(8), intent(in) :: z(n)
    complex, intent(in) :: w(n)
    integer(8), intent(out) :: whole(10, n)
    complex(8), intent(out) :: roots(2, n)
    complex, intent(out) :: single_roots(2, n)
    integer :: j
    do j = 1, n
      whole(1:6, j) = [int(z(j)%re), floor(z(j)%re), ceiling(z(j)%re), nint(z(j)%re), int(w(j)%re), nint(w(j)%re)]
      whole(7:10, j) = [int(z(j)%re, 8), nint(z(j)%re, 8), int(w(j)%re, 8), int(int(z(j)%re, 2), 8)]
      roots(:, j) = [sqrt(z(j)), cmplx(abs(z(j)), 0, 8)]
      single_roots(:, j) = [sqrt(w(j)), cmplx(abs(w(j)))]
    end do
  end subroutine extremes

  subroutine rarities(n, m, z, whole, c)
    integer, intent(in) :: n, m(n)
    complex(8), intent(in) :: z(n)
    integer, intent(out) :: whole(8, n)
    complex(8), intent(out) :: c(6, n)
    integer :: j
    real(8), parameter :: pi = 4*atan(1d0), table(-7:7) = exp([(0.1d0*j, j=-7, 7)])
    complex(8), parameter :: turns(0:1) = [(0d0, 1d0)**0.3d0, sqrt((2d0, 1d0))]
    integer(2), parameter :: primes(2, 2) = reshape([2_2, 3_2, 5_2, 7_2], [2, 2])
    integer :: side
    do j = 1, n
      side = 1 + iand(m(j), 1)
      whole(1:4, j) = [ishftc(j - 99, m(j)), ishftc(j - 99, m(j), 9), poppar(m(j)), ibits(-j, 2, abs(m(j)))]
      whole(5:8, j) = [size(c, 2), ubound(z, 1), int(primes(side, 3 - side)), merge(1, 0, z(j) /= z(side))]
      c(1:3, j) = [merge(z(j), turns(side - 1), z(j) == z(1) .or. m(j) > 0), z(j)**(-1), z(j)**int(m(j), 8)]
      c(4:5, j) = [pi*table(m(j)), z(j)%re**3_8 + z(j)%im**(-5_8)]
      c(6, j) = real(z(j)*(1.5, 0.5), 4)
    end do
  end subroutine rarities

  subroutine trickle(n, cell, w, rho, total)
    integer, intent(in) :: n, cell(n)
    real, intent(in) :: w(n)
    real, intent(inout) :: rho(*), total
    integer :: j
    do j = 1, n
      rho(cell(j)) = rho(cell(j)) + w(j)
      total = total + w(j)
    end do
  end subroutine trickle

  subroutine warn(n, x)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(n)
    integer :: j
    do j = 1, n
      x(j) = x(j) - 1
      if (x(j) < 0) print '(a, i4, f6.1)', 'negative', j, x(j)
    end do
  end subroutine warn

  subroutine follow(n, m, cell, table, offsets, x, total)
    integer, intent(in) :: n, m, cell(n)
    real(8), intent(in) :: table(m), offsets(*)
    real(8), intent(inout) :: x(n), total
    integer :: j
    do j = 1, n
      if (cell(j) == 0) exit
      x(j) = x(j) + table(abs(cell(j)))
      if (cell(j) < 0) x(j) = offsets(j)
      total = total + x(j)
      if (x(j) > 1000) stop 'too far'
    end do
  end subroutine follow

  subroutine bounce(p)
    type(marker_type), intent(inout) :: p
    character(30) :: text
    p%x = p%x + dt*p%v
    if (p%x < 0) then
      write (text, *) 2*dt
      read (text, *) dt
    end if
  end subroutine bounce

  subroutine sample(x, side, table, value, cell)
    real(8), intent(in) :: x, table(:)
    logical, intent(in) :: side
    real(8), intent(out) :: value
    integer, intent(out) :: cell
    cell = 1 + int(x)
    value = merge(dt, -dt, side)*table(cell)
    if (cell == size(table)) print *, 'edge'
  end subroutine sample

  elemental real(8) function blend(a, b)
    real(8), intent(in) :: a, b
    blend = a + dt*b
  end function blend

  subroutine quadruple(n, x)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(n)
    integer :: j
    do j = 1, n
      x(j) = real(x(j), 16)/3
    end do
  end subroutine quadruple

  subroutine spaced(n, x)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(n)
    integer :: j
    do j = 1, n
      x(j) = spacing(x(j))
    end do
  end subroutine spaced

  subroutine ragged(n, rows, x)
    integer, intent(in) :: n
    type(row_type), intent(in) :: rows(n)
    real(8), intent(inout) :: x(n)
    integer :: j
    do j = 1, n
      x(j) = rows(j)%values(1)
    end do
  end subroutine ragged
end module plasma

subroutine count_in_common()
  integer :: j, n, counts(100)
  common /tally/ counts, n
  n = 100
  do j = 1, n
    counts(j) = counts(j) + 1
  end do
end subroutine count_in_common

integer function first_in_common()
  integer :: first, rest(100)
  common /tally/ first, rest
  first_in_common = first
end function first_in_common
