! A staggered grid of cubic cells. rho and p sit at centres, V_d and B_d on each cell's lower d-face, and E_d on its
! lower d-edge. An extent m includes two ghost cells at each end. A flat direction has m = 1 and no ghosts: there
! each cell is its own neighbour. Differences are taken per cell, so time steps come as dt/h.
module mhd_grid
  use, intrinsic :: iso_fortran_env, only: real64
  implicit none
  private
  public :: first, last, reach, neighbour, fill_ghosts

  integer, parameter, public :: dp = real64
  integer, parameter, public :: vx = 1, vy = 2, vz = 3, rho = 4, p = 5  ! the quantities of the fluid

contains

  ! The offset of the next cell.
  pure integer function reach(m)
    integer, intent(in) :: m

    reach = min(m - 1, 1)
  end function reach

  pure integer function first(m)
    integer, intent(in) :: m

    first = 1 + 2*reach(m)
  end function first

  pure integer function last(m)
    integer, intent(in) :: m

    last = m - 2*reach(m)
  end function last

  ! The offsets of the next cell along direction d. They are all zero for d = 0.
  pure subroutine neighbour(mx, my, mz, d, di, dj, dk)
    integer, intent(in) :: mx, my, mz, d
    integer, intent(out) :: di, dj, dk

    di = merge(reach(mx), 0, d == 1)
    dj = merge(reach(my), 0, d == 2)
    dk = merge(reach(mz), 0, d == 3)
  end subroutine neighbour

  ! The cells that ghosts 1, 2, m - 1 and m repeat: those at the other end, or at an open end the nearest.
  pure function sources(m, periodic)
    integer, intent(in) :: m
    logical, intent(in) :: periodic
    integer :: sources(4)

    sources = merge([m - 3, m - 2, 3, 4], [3, 3, m - 2, m - 2], periodic)
  end function sources

  subroutine fill_ghosts(mx, my, mz, fields, periodic_x, periodic_y, periodic_z, f)
    integer, intent(in) :: mx, my, mz, fields
    logical, intent(in) :: periodic_x, periodic_y, periodic_z
    real(dp), intent(inout) :: f(mx, my, mz, fields)
    integer :: i, j, k, n, s(4)

    if (mx > 1) then
      s = sources(mx, periodic_x)
      do n = 1, fields
        do k = first(mz), last(mz)
          do j = first(my), last(my)
            f(1, j, k, n) = f(s(1), j, k, n)
            f(2, j, k, n) = f(s(2), j, k, n)
            f(mx - 1, j, k, n) = f(s(3), j, k, n)
            f(mx, j, k, n) = f(s(4), j, k, n)
          end do
        end do
      end do
    end if
    if (my > 1) then
      s = sources(my, periodic_y)
      do n = 1, fields
        do k = first(mz), last(mz)
          do i = 1, mx
            f(i, 1, k, n) = f(i, s(1), k, n)
            f(i, 2, k, n) = f(i, s(2), k, n)
            f(i, my - 1, k, n) = f(i, s(3), k, n)
            f(i, my, k, n) = f(i, s(4), k, n)
          end do
        end do
      end do
    end if
    if (mz > 1) then
      s = sources(mz, periodic_z)
      do n = 1, fields
        do j = 1, my
          do i = 1, mx
            f(i, j, 1, n) = f(i, j, s(1), n)
            f(i, j, 2, n) = f(i, j, s(2), n)
            f(i, j, mz - 1, n) = f(i, j, s(3), n)
            f(i, j, mz, n) = f(i, j, s(4), n)
          end do
        end do
      end do
    end if
  end subroutine fill_ghosts
end module mhd_grid
