! The loops that a user would write, for a build with gfortran alone.
subroutine blend_all(count, x, y, n, results)
  use points, only: blend
  implicit none
  integer, intent(in) :: count, n(count)
  real(8), intent(in) :: x(count)
  real, intent(in) :: y(count)
  real(8), intent(out) :: results(count)
  integer :: i

  do i = 1, count
    results(i) = blend(x(i), y(i), n(i))
  end do
end subroutine blend_all
