! The pull: a marker's weight goes to the 27 coefficients around each point of its gyro-ring.
module euterpe_pull
  use euterpe_splines, only: weights, ring_point, polar_cell, own_plane
  use euterpe_types, only: dp, iz, iw, marker_type, grid_type
  implicit none
  private
  public :: pull_marker

contains

  subroutine pull_marker(p, grid, b)
    type(marker_type), intent(in) :: p
    type(grid_type), intent(in) :: grid
    real(dp), intent(inout) :: b(0:grid%nr + 1, 0:grid%ntheta + 1, 0:grid%planes + 1)
    real(dp) :: x, y, r, tr, ttheta, tz, sr(0:2), stheta(0:2), sz(0:2)
    integer :: point, i, j, k, di, dj, dk

    call own_plane(grid, p%ph(iz), k, tz)
    sz = weights(tz)*(p%density*p%ph(iw)/grid%points)
    do point = 1, grid%points
      call ring_point(p, grid, point, x, y, r)
      if (r < grid%radius) then
        call polar_cell(grid, x, y, r, i, j, tr, ttheta)
        sr = weights(tr)
        stheta = weights(ttheta)
        do dk = 0, 2
          do dj = 0, 2
            do di = 0, 2
              b(i + di, j + dj, k + dk) = b(i + di, j + dj, k + dk) + sr(di)*(stheta(dj)*sz(dk))
            end do
          end do
        end do
      end if
    end do
  end subroutine pull_marker
end module euterpe_pull
