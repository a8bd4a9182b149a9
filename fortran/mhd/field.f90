! What the magnetic field does to the fluid, and its own constrained transport.
module mhd_field
  use mhd_grid, only: dp, rho, p, first, last, reach, neighbour
  implicit none
  private
  public :: add_tension, add_ohmic_heat, induce

contains

  ! Adds to component c of the velocity, with (c, d, e) in cyclic order. b_star is that of trace_edges.
  subroutine add_tension(mx, my, mz, c, dt_h, f, b, b_star, u)
    integer, intent(in) :: mx, my, mz, c
    real(dp), intent(in) :: dt_h, f(mx, my, mz, 5), b(mx, my, mz, 3), b_star(mx, my, mz, 2, 3)
    real(dp), intent(inout) :: u(mx, my, mz, 5)
    real(dp) :: bd, be, force
    integer :: i, j, k, d, e, ci, cj, ck, di, dj, dk, ei, ej, ek

    d = mod(c, 3) + 1
    e = mod(d, 3) + 1
    call neighbour(mx, my, mz, c, ci, cj, ck)
    call neighbour(mx, my, mz, d, di, dj, dk)
    call neighbour(mx, my, mz, e, ei, ej, ek)
    do k = first(mz), last(mz)
      do j = first(my), last(my)
        do i = first(mx), last(mx)
          bd = ((b(i, j, k, d) + b(i - ci, j - cj, k - ck, d)) &
                + (b(i + di, j + dj, k + dk, d) + b(i + di - ci, j + dj - cj, k + dk - ck, d)))/4
          be = ((b(i, j, k, e) + b(i - ci, j - cj, k - ck, e)) &
                + (b(i + ei, j + ej, k + ek, e) + b(i + ei - ci, j + ej - cj, k + ek - ck, e)))/4
          force = bd*(b_star(i + di, j + dj, k + dk, 2, e) - b_star(i, j, k, 2, e)) &
                  + be*(b_star(i + ei, j + ej, k + ek, 1, d) - b_star(i, j, k, 1, d))
          u(i, j, k, c) = u(i, j, k, c) + 2*dt_h*force/(f(i, j, k, rho) + f(i - ci, j - cj, k - ck, rho))
        end do
      end do
    end do
  end subroutine add_tension

  ! Adds the heat of component c of the current, from the four edges of each cell. rate is (gamma - 1) eta dt/h^2.
  subroutine add_ohmic_heat(mx, my, mz, c, rate, b, u)
    integer, intent(in) :: mx, my, mz, c
    real(dp), intent(in) :: rate, b(mx, my, mz, 3)
    real(dp), intent(inout) :: u(mx, my, mz, 5)
    real(dp) :: squares
    integer :: i, j, k, d, e, di, dj, dk, ei, ej, ek, m, n, x, y, z

    d = mod(c, 3) + 1
    e = mod(d, 3) + 1
    call neighbour(mx, my, mz, d, di, dj, dk)
    call neighbour(mx, my, mz, e, ei, ej, ek)
    do k = first(mz), last(mz)
      do j = first(my), last(my)
        do i = first(mx), last(mx)
          squares = 0
          do n = 0, 1
            do m = 0, 1
              x = i + m*di + n*ei
              y = j + m*dj + n*ej
              z = k + m*dk + n*ek
              squares = squares + ((b(x, y, z, e) - b(x - di, y - dj, z - dk, e)) &
                                   - (b(x, y, z, d) - b(x - ei, y - ej, z - ek, d)))**2
            end do
          end do
          u(i, j, k, p) = u(i, j, k, p) + rate*squares/4
        end do
      end do
    end do
  end subroutine add_ohmic_heat

  ! B -= dt curl E, which leaves div B as it was.
  subroutine induce(mx, my, mz, dt_h, e, b)
    integer, intent(in) :: mx, my, mz
    real(dp), intent(in) :: dt_h, e(mx, my, mz, 3)
    real(dp), intent(inout) :: b(mx, my, mz, 3)
    integer :: i, j, k, ei, ej, ek

    ei = reach(mx)
    ej = reach(my)
    ek = reach(mz)
    do k = first(mz), last(mz)
      do j = first(my), last(my)
        do i = first(mx), last(mx)
          b(i, j, k, 1) = b(i, j, k, 1) &
                          - dt_h*((e(i, j + ej, k, 3) - e(i, j, k, 3)) - (e(i, j, k + ek, 2) - e(i, j, k, 2)))
          b(i, j, k, 2) = b(i, j, k, 2) &
                          - dt_h*((e(i, j, k + ek, 1) - e(i, j, k, 1)) - (e(i + ei, j, k, 3) - e(i, j, k, 3)))
          b(i, j, k, 3) = b(i, j, k, 3) &
                          - dt_h*((e(i + ei, j, k, 2) - e(i, j, k, 2)) - (e(i, j + ej, k, 1) - e(i, j, k, 1)))
        end do
      end do
    end do
  end subroutine induce
end module mhd_field
