! The markers, the grid and the background. Lengths are in rho_s, times in 1/Omega_i, and m = e = B = Te = 1.
module euterpe_types
  use, intrinsic :: iso_fortran_env, only: int64, real64
  implicit none
  private
  public :: dp, pi, ix, iy, iz, iu, iw, max_points, marker_type, grid_type, plasma_type, fall

  integer, parameter :: dp = real64
  real(dp), parameter :: pi = 3.141592653589793_dp
  integer, parameter :: ix = 1, iy = 2, iz = 3, iu = 4, iw = 5
  integer, parameter :: max_points = 16

  type marker_type
    real(dp) :: ph(5)     ! the guiding centre's x, y and z (not wrapped), the parallel speed, and the weight df/f
    real(dp) :: vperp     ! also the radius of the gyro-ring
    real(dp) :: density   ! the background's, where the marker was loaded
    real(dp) :: start(5)  ! ph when the step began
    real(dp) :: slope(5)  ! the weighted sum of the step's slopes so far
    real(dp) :: phi       ! the gyro-averaged potential, as of the last gather
    integer(int64) :: id
    integer :: domain, cell  ! as of the last locate
  end type marker_type

  ! Coefficients are indexed (0:nr+1, 0:ntheta+1, 0:planes+1). The last two in theta and in z are guards.
  type grid_type
    integer :: nr = 1, ntheta = 1, nz = 1  ! the cells of the whole cylinder
    integer :: first = 0, planes = 1       ! this domain's first cell in z, and how many it has
    integer :: points = 1                  ! on a gyro-ring
    real(dp) :: radius = 1, length = 1
    real(dp) :: ring(2, max_points) = 0    ! those points, for a radius of 1
  end type grid_type

  ! n = 1/(1 + kappa_n r**2/2) and Ti = ti/(1 + kappa_t r**2/2).
  ! If flat, both keep their values on the axis, but the weights feel n'/n = -kappa_n r and Ti'/Ti = -kappa_t r.
  type plasma_type
    real(dp) :: ti = 1, kappa_n = 0, kappa_t = 0
    logical :: flat = .false., linear = .true.
  end type plasma_type

contains

  ! By what factor a profile has fallen at the marker.
  pure real(dp) function fall(p, plasma, kappa)
    type(marker_type), intent(in) :: p
    type(plasma_type), intent(in) :: plasma
    real(dp), intent(in) :: kappa

    fall = 1
    if (.not. plasma%flat) fall = 1 + kappa*(p%ph(ix)**2 + p%ph(iy)**2)/2
  end function fall
end module euterpe_types
