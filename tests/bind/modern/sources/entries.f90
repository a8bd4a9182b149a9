module tank
  implicit none
  private
  public :: fill, draw, twice, thrice, branch
  real(8) :: held = 0
contains
  subroutine fill(volume)
    real(8), intent(in) :: volume
    real(8), intent(out) :: left
    integer, intent(in) :: n
    real(8), intent(out) :: shares(n)
    held = volume
    return
  entry draw(volume, left)
    held = held - volume
  entry level(left)
    left = held
    return
  entry drain(n, shares)
    shares = held/n
    held = 0
  end subroutine

  real(8) function twice(x)
    real(8), intent(in) :: x
    integer :: whole
    twice = 2*x
    return
  entry thrice(x) result(whole)
    whole = nint(3*x)
  end function

  subroutine branch(way, *, *)
    integer, intent(in) :: way
    return way
  end subroutine
end module
