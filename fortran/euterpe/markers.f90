! Where a marker is, for shifting and sorting, and what it adds to the radial profiles.
module euterpe_markers
  use euterpe_splines, only: polar_cell, axial_cell
  use euterpe_types, only: dp, ix, iy, iz, iu, iw, marker_type, grid_type, plasma_type, fall
  implicit none
  private
  public :: locate_marker, add_moments

contains

  ! Cells are numbered in the order of the coefficients' memory.
  subroutine locate_marker(p, grid)
    type(marker_type), intent(inout) :: p
    type(grid_type), intent(in) :: grid
    real(dp) :: r, tr, ttheta, tz
    integer :: i, j, k

    r = min(sqrt(p%ph(ix)**2 + p%ph(iy)**2 + epsilon(r)**2), grid%radius)
    call polar_cell(grid, p%ph(ix), p%ph(iy), r, i, j, tr, ttheta)
    call axial_cell(grid, p%ph(iz), k, tz)
    p%domain = int((k + 0.5_dp)/grid%planes)
    p%cell = i + grid%nr*(j + grid%ntheta*k)
  end subroutine locate_marker

  ! For each radial cell, the sums over the particles of 1, of w**2, and of the change of Ti over Ti.
  subroutine add_moments(p, grid, plasma, sums)
    type(marker_type), intent(in) :: p
    type(grid_type), intent(in) :: grid
    type(plasma_type), intent(in) :: plasma
    real(dp), intent(inout) :: sums(3, 0:grid%nr - 1)
    real(dp) :: r, ti
    integer :: i

    r = sqrt(p%ph(ix)**2 + p%ph(iy)**2)
    if (r < grid%radius) then
      i = min(int(r*(grid%nr/grid%radius)), grid%nr - 1)
      ti = plasma%ti/fall(p, plasma, plasma%kappa_t)
      sums(1, i) = sums(1, i) + p%density
      sums(2, i) = sums(2, i) + p%density*p%ph(iw)**2
      sums(3, i) = sums(3, i) + p%density*p%ph(iw)*((p%ph(iu)**2 + p%vperp**2)/(3*ti) - 1)
    end if
  end subroutine add_moments
end module euterpe_markers
