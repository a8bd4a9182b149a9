! Independent multiply-adds that stay in registers: 2 n trips flops. Of the two sizes, one suits 256-bit vectors
! and the other 512-bit ones. WP is the kind.
module peak
  implicit none
  private
  public :: multiply_add
  integer, parameter :: wp = WP

contains

  subroutine multiply_add(n, trips, a, x)
    integer, intent(in) :: n, trips
    real(wp), intent(in) :: a
    real(wp), intent(inout) :: x(n)
    real(wp) :: narrow(384/wp), wide(768/wp)
    integer :: trip

    if (n == size(narrow)) then
      narrow = x
      do trip = 1, trips
        narrow = a*narrow + a
      end do
      x = narrow
    else
      wide = x
      do trip = 1, trips
        wide = a*wide + a
      end do
      x = wide
    end if
  end subroutine multiply_add
end module peak
