! CIP advection of one quantity f, which carries its derivatives g. They are per cell: h df/dx_d.
module mhd_advection
  use mhd_grid, only: dp, first, last, reach, neighbour
  implicit none
  private
  public :: find_courant, update_derivatives, advect

contains

  ! V dt/h on the c-faces, or for c = 0 at the centres, out to the first ghost cell.
  subroutine find_courant(mx, my, mz, c, dt_h, u, courant)
    integer, intent(in) :: mx, my, mz, c
    real(dp), intent(in) :: dt_h, u(mx, my, mz, 5)
    real(dp), intent(inout) :: courant(mx, my, mz, 3)
    integer :: i, j, k, d, ci, cj, ck, di, dj, dk

    do d = 1, 3
      ! The mean of four faces, some of which may be the same one. V_c is in place already.
      call neighbour(mx, my, mz, merge(0, c, d == c), ci, cj, ck)
      call neighbour(mx, my, mz, merge(0, d, d == c), di, dj, dk)
      do k = first(mz) - reach(mz), last(mz) + reach(mz)
        do j = first(my) - reach(my), last(my) + reach(my)
          do i = first(mx) - reach(mx), last(mx) + reach(mx)
            courant(i, j, k, d) = dt_h/4*((u(i, j, k, d) + u(i + di, j + dj, k + dk, d)) &
                                   + (u(i - ci, j - cj, k - ck, d) + u(i + di - ci, j + dj - cj, k + dk - ck, d)))
          end do
        end do
      end do
    end do
  end subroutine find_courant

  ! The derivatives follow the change from f to f_new, and are stretched by the flow.
  subroutine update_derivatives(mx, my, mz, courant, f, f_new, g, g_new)
    integer, intent(in) :: mx, my, mz
    real(dp), intent(in) :: courant(mx, my, mz, 3), f(mx, my, mz), f_new(mx, my, mz), g(mx, my, mz, 3)
    real(dp), intent(inout) :: g_new(mx, my, mz, 3)
    integer :: i, j, k, ei, ej, ek

    ei = reach(mx)
    ej = reach(my)
    ek = reach(mz)
    do k = first(mz), last(mz)
      do j = first(my), last(my)
        do i = first(mx), last(mx)
          g_new(i, j, k, 1) = g(i, j, k, 1) + change(i, j, k, ei, 0, 0)
          g_new(i, j, k, 2) = g(i, j, k, 2) + change(i, j, k, 0, ej, 0)
          g_new(i, j, k, 3) = g(i, j, k, 3) + change(i, j, k, 0, 0, ek)
        end do
      end do
    end do

  contains

    pure real(dp) function change(x, y, z, dx, dy, dz)
      integer, intent(in) :: x, y, z, dx, dy, dz
      integer :: e

      change = (f_new(x + dx, y + dy, z + dz) - f(x + dx, y + dy, z + dz)) &
               - (f_new(x - dx, y - dy, z - dz) - f(x - dx, y - dy, z - dz))
      do e = 1, 3
        change = change - g(x, y, z, e)*(courant(x + dx, y + dy, z + dz, e) - courant(x - dx, y - dy, z - dz, e))
      end do
      change = change/2
    end function change
  end subroutine update_derivatives

  ! One sweep along d. It includes the ghost cells that the sweeps along later directions read.
  ! At a steep contact the cubic could undershoot to zero, so there a positive quantity takes the straight line.
  subroutine advect(mx, my, mz, d, positive, courant, f, g, f_new, g_new)
    integer, intent(in) :: mx, my, mz, d
    logical, intent(in) :: positive
    real(dp), intent(in) :: courant(mx, my, mz, 3), f(mx, my, mz), g(mx, my, mz, 3)
    real(dp), intent(inout) :: f_new(mx, my, mz), g_new(mx, my, mz, 3)
    real(dp), parameter :: least_share = 0.99_dp  ! of the smaller of the two values
    real(dp) :: x, l, rise, slope, f_up, g_up, ge_up, gc_up, cubic, square, moved
    integer :: i, j, k, e, c, di, dj, dk, more_y, more_z

    e = mod(d, 3) + 1
    c = mod(e, 3) + 1
    call neighbour(mx, my, mz, d, di, dj, dk)
    more_y = merge(reach(my), 0, d < 2)
    more_z = merge(reach(mz), 0, d < 3)
    do k = first(mz) - more_z, last(mz) + more_z
      do j = first(my) - more_y, last(my) + more_y
        do i = first(mx), last(mx)
          x = -courant(i, j, k, d)
          l = merge(-1.0_dp, 1.0_dp, x < 0)
          f_up = merge(f(i - di, j - dj, k - dk), f(i + di, j + dj, k + dk), x < 0)
          g_up = merge(g(i - di, j - dj, k - dk, d), g(i + di, j + dj, k + dk, d), x < 0)
          ge_up = merge(g(i - di, j - dj, k - dk, e), g(i + di, j + dj, k + dk, e), x < 0)
          gc_up = merge(g(i - di, j - dj, k - dk, c), g(i + di, j + dj, k + dk, c), x < 0)
          rise = f_up - f(i, j, k)
          slope = g(i, j, k, d)
          cubic = slope + g_up - 2*rise*l
          square = 3*rise - (2*slope + g_up)*l
          moved = f(i, j, k) + ((cubic*x + square)*x + slope)*x
          slope = slope + (3*cubic*x + 2*square)*x
          if (positive .and. moved < least_share*min(f(i, j, k), f_up)) then
            moved = f(i, j, k) + abs(x)*rise
            slope = l*rise
          end if
          f_new(i, j, k) = moved
          g_new(i, j, k, d) = slope
          g_new(i, j, k, e) = g(i, j, k, e) + abs(x)*(ge_up - g(i, j, k, e))
          g_new(i, j, k, c) = g(i, j, k, c) + abs(x)*(gc_up - g(i, j, k, c))
        end do
      end do
    end do
  end subroutine advect
end module mhd_advection
