! Pressure, artificial viscosity and compression. f is the fluid at the start of the step, and u its update.
module mhd_fluid
  use mhd_grid, only: dp, vx, vy, vz, rho, p, first, last, reach
  implicit none
  private
  public :: signal_speed, find_stress, accelerate, compress

  real(dp), parameter :: quadratic_viscosity = 3

contains

  ! The greatest |V| + c_fast, or where it is more, the speed at which viscosity spreads momentum over a cell.
  ! Also counts the cells that no gas could fill.
  subroutine signal_speed(mx, my, mz, gamma, f, b, fastest, unphysical)
    integer, intent(in) :: mx, my, mz
    real(dp), intent(in) :: gamma, f(mx, my, mz, 5), b(mx, my, mz, 3)
    real(dp), intent(out) :: fastest
    integer, intent(out) :: unphysical
    real(dp) :: b2, v2, c, dv, speed
    integer :: i, j, k, ei, ej, ek

    ei = reach(mx)
    ej = reach(my)
    ek = reach(mz)
    fastest = 0
    unphysical = 0
    do k = first(mz), last(mz)
      do j = first(my), last(my)
        do i = first(mx), last(mx)
          b2 = ((b(i, j, k, 1) + b(i + ei, j, k, 1))**2 + (b(i, j, k, 2) + b(i, j + ej, k, 2))**2 &
                + (b(i, j, k, 3) + b(i, j, k + ek, 3))**2)/4
          v2 = f(i, j, k, vx)**2 + f(i, j, k, vy)**2 + f(i, j, k, vz)**2
          dv = (f(i + ei, j, k, vx) - f(i, j, k, vx)) + (f(i, j + ej, k, vy) - f(i, j, k, vy)) &
               + (f(i, j, k + ek, vz) - f(i, j, k, vz))
          c = sqrt((gamma*f(i, j, k, p) + b2)/f(i, j, k, rho))
          speed = sqrt(v2) + c
          if (f(i, j, k, rho) > 0 .and. f(i, j, k, p) >= 0 .and. speed < huge(speed)) then
            fastest = max(fastest, speed, c - 2*quadratic_viscosity*dv)
          else
            unphysical = unphysical + 1
          end if
        end do
      end do
    end do
  end subroutine signal_speed

  ! The viscous pressure q, and the stress p + q + (B^2 - B_d^2)/2 that pushes along each direction d.
  subroutine find_stress(mx, my, mz, gamma, f, b, q, stress)
    integer, intent(in) :: mx, my, mz
    real(dp), intent(in) :: gamma, f(mx, my, mz, 5), b(mx, my, mz, 3)
    real(dp), intent(inout) :: q(mx, my, mz), stress(mx, my, mz, 3)
    real(dp) :: bx2, by2, bz2, c, dv, viscous
    integer :: i, j, k, ei, ej, ek

    ei = reach(mx)
    ej = reach(my)
    ek = reach(mz)
    do k = first(mz) - ek, last(mz)
      do j = first(my) - ej, last(my)
        do i = first(mx) - ei, last(mx)
          bx2 = (b(i, j, k, 1) + b(i + ei, j, k, 1))**2/4
          by2 = (b(i, j, k, 2) + b(i, j + ej, k, 2))**2/4
          bz2 = (b(i, j, k, 3) + b(i, j, k + ek, 3))**2/4
          dv = (f(i + ei, j, k, vx) - f(i, j, k, vx)) + (f(i, j + ej, k, vy) - f(i, j, k, vy)) &
               + (f(i, j, k + ek, vz) - f(i, j, k, vz))
          dv = min(dv, 0.0_dp)
          c = sqrt((gamma*f(i, j, k, p) + bx2 + by2 + bz2)/f(i, j, k, rho))
          viscous = f(i, j, k, rho)*(quadratic_viscosity*dv - c)*dv
          q(i, j, k) = viscous
          stress(i, j, k, 1) = f(i, j, k, p) + viscous + (by2 + bz2)/2
          stress(i, j, k, 2) = f(i, j, k, p) + viscous + (bz2 + bx2)/2
          stress(i, j, k, 3) = f(i, j, k, p) + viscous + (bx2 + by2)/2
        end do
      end do
    end do
  end subroutine find_stress

  subroutine accelerate(mx, my, mz, dt_h, f, stress, u)
    integer, intent(in) :: mx, my, mz
    real(dp), intent(in) :: dt_h, f(mx, my, mz, 5), stress(mx, my, mz, 3)
    real(dp), intent(inout) :: u(mx, my, mz, 5)
    integer :: i, j, k, ei, ej, ek

    ei = reach(mx)
    ej = reach(my)
    ek = reach(mz)
    do k = first(mz), last(mz)
      do j = first(my), last(my)
        do i = first(mx), last(mx)
          u(i, j, k, vx) = f(i, j, k, vx) - 2*dt_h*(stress(i, j, k, 1) - stress(i - ei, j, k, 1)) &
                           /(f(i, j, k, rho) + f(i - ei, j, k, rho))
          u(i, j, k, vy) = f(i, j, k, vy) - 2*dt_h*(stress(i, j, k, 2) - stress(i, j - ej, k, 2)) &
                           /(f(i, j, k, rho) + f(i, j - ej, k, rho))
          u(i, j, k, vz) = f(i, j, k, vz) - 2*dt_h*(stress(i, j, k, 3) - stress(i, j, k - ek, 3)) &
                           /(f(i, j, k, rho) + f(i, j, k - ek, rho))
        end do
      end do
    end do
  end subroutine accelerate

  ! The density and pressure of u, from its velocity.
  subroutine compress(mx, my, mz, dt_h, gamma, f, q, u)
    integer, intent(in) :: mx, my, mz
    real(dp), intent(in) :: dt_h, gamma, f(mx, my, mz, 5), q(mx, my, mz)
    real(dp), intent(inout) :: u(mx, my, mz, 5)
    real(dp) :: a
    integer :: i, j, k, ei, ej, ek

    ei = reach(mx)
    ej = reach(my)
    ek = reach(mz)
    do k = first(mz), last(mz)
      do j = first(my), last(my)
        do i = first(mx), last(mx)
          a = dt_h/2*((u(i + ei, j, k, vx) - u(i, j, k, vx)) + (u(i, j + ej, k, vy) - u(i, j, k, vy)) &
                      + (u(i, j, k + ek, vz) - u(i, j, k, vz)))
          u(i, j, k, rho) = f(i, j, k, rho)*(1 - a)/(1 + a)
          u(i, j, k, p) = (f(i, j, k, p)*(1 - gamma*a) - 2*(gamma - 1)*q(i, j, k)*a)/(1 + gamma*a)
        end do
      end do
    end do
  end subroutine compress
end module mhd_fluid
