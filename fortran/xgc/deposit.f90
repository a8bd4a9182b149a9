! The deposition of the markers' weights on the nodes, written for one marker.
module deposit_module
  use constants_module, only: dp
  use eq_module, only: field_line_slope
  use grid_module, only: grid
  use ptl_module, only: pir, piz, pip, piw, ptl_type, ptl_num, ptl
  use stencil_module, only: stencil_type, find_stencil
  implicit none
  private
  public :: deposited, clear_deposit, deposit_all, deposit_marker

  real(dp), allocatable :: deposited(:,:)  ! (nnode, 0:nphi-1): particles; over grid%node_vol, it is a density

contains

  subroutine clear_deposit()
    if (allocated(deposited)) deallocate (deposited)
    allocate (deposited(grid%nnode, 0:grid%nphi - 1))
    deposited(:,:) = 0
  end subroutine clear_deposit

  subroutine deposit_all()
    integer :: i

    do i = 1, ptl_num
      call deposit_marker(ptl(i))
    end do
  end subroutine deposit_all

  ! A marker that misses the mesh is flagged, so that the total is exactly that of the markers that remain.
  subroutine deposit_marker(p)
    type(ptl_type), intent(inout) :: p
    type(stencil_type) :: st
    real(dp) :: slope(2), amount
    logical :: found
    integer :: side, j, node, plane

    if (p%gid <= 0) return
    call field_line_slope(p%ph(pir:piz), slope)
    call find_stencil(p%ph(pir:piz), p%ph(pip), slope, p%itr, st, found)
    if (.not. found) then
      p%gid = -p%gid
      return
    end if
    amount = p%ph(piw)*p%share
    do side = 1, 2
      plane = st%plane(side)
      do j = 1, 3
        node = st%node(j, side)
        deposited(node, plane) = deposited(node, plane) + amount*st%weight(j, side)
      end do
    end do
  end subroutine deposit_marker
end module deposit_module
