! The small code that the manual's examples run on: particles in a periodic box of `cells` unit cells.
#include "fortlane.h"
module fields
  implicit none
  type :: marker
    real(8) :: x(3), v(3), w
    integer :: id
  end type marker

  type :: grid_type
    integer :: n = 1
  contains
    procedure :: refine
  end type grid_type

  integer :: cells = 0, comm = 0
  real(8) :: dt = 0.1d0
  real(8), allocatable :: rho(:)
contains
  subroutine refine(grid, factor)
    class(grid_type), intent(inout) :: grid
    integer, intent(in) :: factor
    grid%n = grid%n*factor
  end subroutine refine

  subroutine setup_grid(n)
    integer, intent(in) :: n
    integer :: level
    common /tank/ level
    cells = n
    level = 0
    if (allocated(rho)) deallocate (rho)
    allocate (rho(0:n - 1), source=0d0)
  end subroutine setup_grid

  subroutine push_electron(p)
    type(marker), intent(inout) :: p
    p%v(1) = p%v(1) - dt*sin(p%x(1))
    p%x = modulo(p%x + dt*p%v, real(cells, 8))
  end subroutine push_electron

  subroutine deposit_electron(p)
    type(marker), intent(in) :: p
    integer :: i
    i = min(int(p%x(1)), cells - 1)
    rho(i) = rho(i) + p%w
  end subroutine deposit_electron
end module fields

subroutine kick_vector(p, first, last, dv)
  use electron_vector
  implicit none
  type(electron_vec), intent(inout) :: p
  integer, intent(in) :: first, last
  real(8), intent(in) :: dv
  p%v(first:last, 1) = p%v(first:last, 1) + dv
end subroutine kick_vector

subroutine drift_one(x, v, dt)
  implicit none
  real(8), intent(inout) :: x(3)
  real(8), intent(in) :: v(3), dt
  x = x + dt*v
end subroutine drift_one

subroutine spread_charge(n, x, m, density, total)
  implicit none
  integer, intent(in) :: n, m
  real(8), intent(in) :: x(n)
  real(8), intent(inout) :: density(0:m - 1), total
  integer :: j
  do j = 1, n
    SCATTER_ADD(density(int(x(j))), 1d0)
    SCATTER_ADD_REPLICATED(total, 1d0)
  end do
end subroutine spread_charge

subroutine find_leavers(np, x, edge, room, holes, n)
  implicit none
  integer, intent(in) :: np, room
  real(8), intent(in) :: x(np), edge
  integer, intent(inout) :: holes(room), n
  integer :: j
  do j = 1, np
    if (x(j) > edge) then
      n = n + 1
      if (n > room) stop "too many leavers"
      holes(n) = j
    end if
  end do
end subroutine find_leavers

subroutine collision(n, v, energy)
  implicit none
  integer, intent(in) :: n
  real(8), intent(inout) :: v(n)
  real(8), intent(out) :: energy
  v = 0.9d0*v
  energy = sum(v**2)
end subroutine collision

subroutine relax(n, v, energy)
  implicit none
  integer, intent(in) :: n
  real(8), intent(inout) :: v(n)
  real(8), intent(out) :: energy
  call collision(n, v, energy)
end subroutine relax

! One Euler step of the first half of `work`, with the second half for the slope.
subroutine euler(f, n, work, h)
  implicit none
  external :: f
  integer, intent(in) :: n
  real(8), intent(inout) :: work(2*n)
  real(8), intent(in) :: h
  call f(n, work(1), work(n + 1))
  work(:n) = work(:n) + h*work(n + 1:)
end subroutine euler
