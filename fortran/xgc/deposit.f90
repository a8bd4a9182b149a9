! The deposition of the markers' weights on the nodes, written for one marker.
! Electrons deposit h = w - e (Phi - <Phi>)/Te. The array `adiabatic` holds that second term on the nodes.
module deposit_module
  use constants_module, only: dp
  use eq_module, only: field_line_slope
  use grid_module, only: grid
  use ptl_module, only: pir, piz, pip, piw, ptl_type
  use stencil_module, only: stencil_type, find_stencil
  implicit none
  private
  public :: deposited, clear_deposit, deposit_all, deposit_marker, deposit_h_all, deposit_h_marker, make_adiabatic

  real(dp), allocatable :: deposited(:,:)  ! (nnode, 0:nphi-1): particles; over grid%node_vol, it is a density

contains

  subroutine clear_deposit()
    if (allocated(deposited)) deallocate (deposited)
    allocate (deposited(grid%nnode, 0:grid%nphi - 1))
    deposited(:,:) = 0
  end subroutine clear_deposit

  subroutine deposit_all(n, ptl)
    integer, intent(in) :: n
    type(ptl_type), intent(inout) :: ptl(n)
    integer :: i

    do i = 1, n
      call deposit_marker(ptl(i))
    end do
  end subroutine deposit_all

  subroutine deposit_marker(p)
    type(ptl_type), intent(inout) :: p
    type(stencil_type) :: st

    if (p%gid <= 0) return
    call locate(p, st)
    if (p%gid > 0) call scatter(st, p%ph(piw)*p%share)
  end subroutine deposit_marker

  subroutine deposit_h_all(n, ptl, adiabatic)
    integer, intent(in) :: n
    type(ptl_type), intent(inout) :: ptl(n)
    real(dp), intent(in) :: adiabatic(grid%nnode, 0:grid%nphi - 1)
    integer :: i

    do i = 1, n
      call deposit_h_marker(ptl(i), adiabatic)
    end do
  end subroutine deposit_h_all

  subroutine deposit_h_marker(p, adiabatic)
    type(ptl_type), intent(inout) :: p
    real(dp), intent(in) :: adiabatic(grid%nnode, 0:grid%nphi - 1)
    type(stencil_type) :: st

    if (p%gid <= 0) return
    call locate(p, st)
    if (p%gid > 0) call scatter(st, (p%ph(piw) - gather(st, adiabatic))*p%share)
  end subroutine deposit_h_marker

  ! Gives electrons the weights with which h is zero.
  subroutine make_adiabatic(n, ptl, adiabatic)
    integer, intent(in) :: n
    type(ptl_type), intent(inout) :: ptl(n)
    real(dp), intent(in) :: adiabatic(grid%nnode, 0:grid%nphi - 1)
    type(stencil_type) :: st
    integer :: i

    do i = 1, n
      if (ptl(i)%gid <= 0) cycle
      call locate(ptl(i), st)
      ptl(i)%ph(piw) = gather(st, adiabatic)
    end do
  end subroutine make_adiabatic

  ! A marker that misses the mesh is flagged, so that the total is exactly that of the markers that remain.
  subroutine locate(p, st)
    type(ptl_type), intent(inout) :: p
    type(stencil_type), intent(out) :: st
    real(dp) :: slope(2)
    logical :: found

    call field_line_slope(p%ph(pir:piz), slope)
    call find_stencil(p%ph(pir:piz), p%ph(pip), slope, p%itr, st, found)
    if (.not. found) p%gid = -p%gid
  end subroutine locate

  subroutine scatter(st, amount)
    type(stencil_type), intent(in) :: st
    real(dp), intent(in) :: amount
    integer :: side, j, node, plane

    do side = 1, 2
      plane = st%plane(side)
      do j = 1, 3
        node = st%node(j, side)
        deposited(node, plane) = deposited(node, plane) + amount*st%weight(j, side)
      end do
    end do
  end subroutine scatter

  function gather(st, nodal) result(at_marker)
    type(stencil_type), intent(in) :: st
    real(dp), intent(in) :: nodal(grid%nnode, 0:grid%nphi - 1)
    real(dp) :: at_marker
    integer :: side, j

    at_marker = 0
    do side = 1, 2
      do j = 1, 3
        at_marker = at_marker + st%weight(j, side)*nodal(st%node(j, side), st%plane(side))
      end do
    end do
  end function gather
end module deposit_module
