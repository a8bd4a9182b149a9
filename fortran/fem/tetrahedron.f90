! The linear tetrahedron.
module tetrahedron
  use, intrinsic :: iso_fortran_env, only: dp => real64
  implicit none
  private
  public :: dp, shape_gradients

contains

  ! The gradients of the four shape functions, and the volume, for corners in either orientation.
  pure subroutine shape_gradients(x, g, volume)
    real(dp), intent(in) :: x(3, 4)
    real(dp), intent(out) :: g(3, 4), volume
    real(dp), parameter :: sixth = 1.0_dp/6
    real(dp) :: a(3), b(3), c(3), det

    a = x(:, 2) - x(:, 1)
    b = x(:, 3) - x(:, 1)
    c = x(:, 4) - x(:, 1)
    g(:, 2) = cross(b, c)
    g(:, 3) = cross(c, a)
    g(:, 4) = cross(a, b)
    det = dot_product(a, g(:, 2))
    g(:, 2:4) = g(:, 2:4)*(1/det)
    g(:, 1) = -(g(:, 2) + g(:, 3) + g(:, 4))
    volume = sixth*abs(det)
  end subroutine shape_gradients

  pure function cross(a, b)
    real(dp), intent(in) :: a(3), b(3)
    real(dp) :: cross(3)

    cross = [a(2)*b(3) - a(3)*b(2), a(3)*b(1) - a(1)*b(3), a(1)*b(2) - a(2)*b(1)]
  end function cross
end module tetrahedron
