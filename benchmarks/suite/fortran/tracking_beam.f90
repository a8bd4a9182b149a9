! The beam that the main program of tracking.f would hold.
module tracking_module
  use draws
  implicit none
  integer :: n
  real(8), allocatable :: x(:), xp(:), y(:), yp(:), sigm(:), dpsv(:)
  integer, allocatable :: lost(:)
contains

  subroutine setup(count)
    integer, intent(in) :: count
    call restart()
    call latini()
    n = count
    call draw(x, n, -6d-3, 6d-3); call draw(xp, n, -4d-4, 4d-4)
    call draw(y, n, -3d-3, 3d-3); call draw(yp, n, -4d-4, 4d-4)
    call draw(sigm, n, -0.2d0, 0.2d0); call draw(dpsv, n, -1d-3, 1d-3)
    lost = spread(0, 1, n)
  end subroutine setup
end module tracking_module
