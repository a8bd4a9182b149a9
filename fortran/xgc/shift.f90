! The toroidal shift, but for the exchange itself. The torus is cut into equal sectors, one for each rank.
module shift_module
  use constants_module, only: dp, two_pi
  use ptl_module, only: pip, ptl_type
  implicit none
  private
  public :: find_sector_all, find_sector_marker, pack_leavers

contains

  subroutine find_sector_all(n, ptl, nsector)
    integer, intent(in) :: n, nsector
    type(ptl_type), intent(inout) :: ptl(n)
    integer :: i

    do i = 1, n
      call find_sector_marker(ptl(i), nsector)
    end do
  end subroutine find_sector_all

  ! Wraps phi. Rounding can leave it just past either end, which still belongs to the sector there.
  subroutine find_sector_marker(p, nsector)
    type(ptl_type), intent(inout) :: p
    integer, intent(in) :: nsector
    real(dp), parameter :: over_two_pi = 1/two_pi

    p%ph(pip) = p%ph(pip) - two_pi*floor(p%ph(pip)*over_two_pi)
    p%sector = max(0, min(nsector - 1, int(p%ph(pip)*over_two_pi*nsector)))
  end subroutine find_sector_marker

  ! Copies the markers of other sectors to outgoing, sector by sector, and fills their holes from the end of ptl.
  subroutine pack_leavers(n, ptl, nsector, home, outgoing, counts, nstay)
    integer, intent(in) :: n, nsector, home
    type(ptl_type), intent(inout) :: ptl(n), outgoing(n)
    integer, intent(out) :: counts(0:nsector - 1), nstay
    integer :: last(0:nsector - 1), i, sector

    counts = 0
    do i = 1, n
      sector = int(ptl(i)%sector)
      if (sector /= home) counts(sector) = counts(sector) + 1
    end do
    last(0) = 0
    do sector = 1, nsector - 1
      last(sector) = last(sector - 1) + counts(sector - 1)
    end do

    nstay = n
    do i = n, 1, -1
      sector = int(ptl(i)%sector)
      if (sector == home) cycle
      last(sector) = last(sector) + 1
      outgoing(last(sector)) = ptl(i)
      ptl(i) = ptl(nstay)
      nstay = nstay - 1
    end do
  end subroutine pack_leavers
end module shift_module
