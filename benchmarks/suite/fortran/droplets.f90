! Cloud droplets that grow and fall, each with as many sub-steps as its own time scale asks for.
module droplets_module
  use draws
  implicit none
  type droplet
    real(8) :: z, radius, dry_radius, kappa, multiplicity
  end type droplet
  integer, parameter :: nz = 60
  real(8), parameter :: r_v = 461.5d0, rho_l = 1d3, l_v = 2.5d6, sigma = 0.072d0
  integer :: n
  real(8) :: dt = 0.5d0, dz = 50d0, condensed, temp(0:nz), pres(0:nz), qv(0:nz), updraft(0:nz)
  type(droplet), allocatable :: drops(:)
contains

  real(8) function saturation_pressure(t)
    real(8), intent(in) :: t
    saturation_pressure = 611.2d0*exp(17.62d0*(t - 273.15d0)/(t - 30.03d0))
  end function saturation_pressure

  real(8) function fall_speed(r)
    real(8), intent(in) :: r
    if (r < 3.5d-5) then
      fall_speed = 1.19d8*r**2
    else if (r < 6d-4) then
      fall_speed = 8d3*r*(1d0 - exp(-2.4d4*r))
    else
      fall_speed = 201d0*sqrt(r)
    end if
  end function fall_speed

  subroutine condense(d, condensed)
    type(droplet), intent(inout) :: d
    real(8), intent(inout) :: condensed
    real(8) :: f, t, p, e_s, s, diffusivity, resistance, kelvin, r, rd3, time, h, drdt
    integer :: k, steps
    if (d%multiplicity <= 0d0) return
    k = min(int(d%z/dz), nz - 1)
    f = d%z/dz - k
    t = temp(k) + f*(temp(k + 1) - temp(k))
    p = pres(k) + f*(pres(k + 1) - pres(k))
    e_s = saturation_pressure(t)
    s = (qv(k) + f*(qv(k + 1) - qv(k)))*p/(0.622d0*e_s)
    diffusivity = 0.211d-4*(t/273.15d0)**1.94d0*(101325d0/p)
    resistance = rho_l*r_v*t/(e_s*diffusivity) + (l_v/(r_v*t) - 1d0)*rho_l*l_v/((7.94d-5*t + 2.27d-3)*t)
    kelvin = 2d0*sigma/(rho_l*r_v*t)
    r = d%radius
    rd3 = d%dry_radius**3
    time = 0d0
    steps = 0
    do while (time < dt .and. steps < 40)
      drdt = (s - (r**3 - rd3)/(r**3 - rd3*(1d0 - d%kappa))*exp(kelvin/r))/(resistance*r)
      h = dt - time
      if (abs(drdt)*h > 0.02d0*r) h = 0.02d0*r/abs(drdt)
      r = max(r + h*drdt, 1.01d0*d%dry_radius)
      time = time + h
      steps = steps + 1
    end do
    condensed = condensed + d%multiplicity*4.18879d0*rho_l*(r**3 - d%radius**3)
    d%radius = r
    d%z = d%z + dt*(updraft(k) + f*(updraft(k + 1) - updraft(k)) - fall_speed(r))
    if (d%z < 0d0) d%multiplicity = 0d0
  end subroutine condense

  subroutine grow(d)
    type(droplet), intent(inout) :: d
    call condense(d, condensed)
  end subroutine grow

  subroutine droplets()
    integer :: j
    !$omp parallel do reduction(+:condensed)
    do j = 1, n
      call condense(drops(j), condensed)
    end do
  end subroutine droplets

  subroutine setup(count)
    integer, intent(in) :: count
    integer :: j, k
    call restart()
    n = count
    do k = 0, nz
      temp(k) = 293d0 - 6.5d-3*k*dz
      pres(k) = 1d5*exp(-k*dz/8200d0)
      qv(k) = uniform(1.002d0, 1.02d0)*0.622d0*saturation_pressure(temp(k))/pres(k)
      updraft(k) = uniform(0d0, 2d0)
    end do
    if (allocated(drops)) deallocate (drops)
    allocate (drops(n))
    do j = 1, n
      drops(j)%z = uniform(0d0, nz*dz)
      drops(j)%radius = 1d-6*exp(7d0*uniform(0d0, 1d0)**3)
      drops(j)%dry_radius = uniform(2d-8, 1d-7)
      drops(j)%kappa = uniform(0.6d0, 1.3d0)
      drops(j)%multiplicity = uniform(1d5, 1d6)
    end do
    condensed = 0
  end subroutine setup
end module droplets_module
