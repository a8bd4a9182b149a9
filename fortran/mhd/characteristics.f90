! The method of characteristics, which carries Alfven waves to the edges of the cells.
module mhd_characteristics
  use mhd_grid, only: dp, rho, first, last, neighbour
  implicit none
  private
  public :: trace_edges

contains

  ! On the edges along c, with (c, d, e) in cyclic order: the electric field, and for the tension
  ! b_star(:,:,:,1,c), which is B*_e traced along d, and b_star(:,:,:,2,c), which is B*_d traced along e.
  subroutine trace_edges(mx, my, mz, c, dt_h, eta_h, f, u, b, b_star, electric)
    integer, intent(in) :: mx, my, mz, c
    real(dp), intent(in) :: dt_h, eta_h, f(mx, my, mz, 5), u(mx, my, mz, 5), b(mx, my, mz, 3)
    real(dp), intent(inout) :: b_star(mx, my, mz, 2, 3), electric(mx, my, mz, 3)
    real(dp) :: vd(-2:1), ve(-2:1), bd(-2:1), be(-2:1), s, over_s, vd_star, ve_star, bd_star, be_star
    integer :: i, j, k, n, d, e, di, dj, dk, ei, ej, ek

    d = mod(c, 3) + 1
    e = mod(d, 3) + 1
    call neighbour(mx, my, mz, d, di, dj, dk)
    call neighbour(mx, my, mz, e, ei, ej, ek)
    do k = first(mz), last(mz) + dk + ek
      do j = first(my), last(my) + dj + ej
        do i = first(mx), last(mx) + di + ei
          do n = -2, 1
            ve(n) = u(i + n*di, j + n*dj, k + n*dk, e)
            be(n) = b(i + n*di, j + n*dj, k + n*dk, e)
            vd(n) = u(i + n*ei, j + n*ej, k + n*ek, d)
            bd(n) = b(i + n*ei, j + n*ej, k + n*ek, d)
          end do
          s = sqrt(((f(i, j, k, rho) + f(i - di - ei, j - dj - ej, k - dk - ek, rho)) &
                    + (f(i - di, j - dj, k - dk, rho) + f(i - ei, j - ej, k - ek, rho)))/4)
          over_s = 1/s
          call trace(ve, be, dt_h*(vd(-1) + vd(0))/2, dt_h*over_s*(bd(-1) + bd(0))/2, s, over_s, &
                     b_star(i, j, k, 1, c), ve_star, be_star)
          call trace(vd, bd, dt_h*(ve(-1) + ve(0))/2, dt_h*over_s*(be(-1) + be(0))/2, s, over_s, &
                     b_star(i, j, k, 2, c), vd_star, bd_star)
          electric(i, j, k, c) = ve_star*bd_star - vd_star*be_star + eta_h*((be(0) - be(-1)) - (bd(0) - bd(-1)))
        end do
      end do
    end do
  end subroutine trace_edges

  ! v and b are one component in four cells of a line, with the edge between -1 and 0. flow and alfven are the
  ! Courant numbers along that line, and s is sqrt(rho). b_still is what b_star would be with no flow.
  pure subroutine trace(v, b, flow, alfven, s, over_s, b_still, v_star, b_star)
    real(dp), intent(in) :: v(-2:1), b(-2:1), flow, alfven, s, over_s
    real(dp), intent(out) :: b_still, v_star, b_star
    real(dp) :: dv(-1:0), db(-1:0), v_plus, v_minus, b_plus, b_minus
    integer :: n

    do n = -1, 0
      dv(n) = half_slope(v(n) - v(n - 1), v(n + 1) - v(n))
      db(n) = half_slope(b(n) - b(n - 1), b(n + 1) - b(n))
    end do
    b_still = (foot(b, db, alfven) + foot(b, db, -alfven) + s*(foot(v, dv, -alfven) - foot(v, dv, alfven)))/2
    v_plus = foot(v, dv, flow + alfven)
    b_plus = foot(b, db, flow + alfven)
    v_minus = foot(v, dv, flow - alfven)
    b_minus = foot(b, db, flow - alfven)
    v_star = (v_plus + v_minus + over_s*(b_minus - b_plus))/2
    b_star = (b_plus + b_minus + s*(v_minus - v_plus))/2
  end subroutine trace

  ! Half of van Leer's slope, from the differences on either side.
  pure real(dp) function half_slope(left, right)
    real(dp), intent(in) :: left, right

    half_slope = 0
    if (left*right > 0) half_slope = left*right/(left + right)
  end function half_slope

  ! The value that a characteristic brings to the edge in half a step, from the upwind cell.
  pure real(dp) function foot(values, half_slopes, courant)
    real(dp), intent(in) :: values(-2:1), half_slopes(-1:0), courant

    if (courant > 0) then
      foot = values(-1) + (1 - courant)*half_slopes(-1)
    else
      foot = values(0) - (1 + courant)*half_slopes(0)
    end if
  end function foot
end module mhd_characteristics
