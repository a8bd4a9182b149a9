! The six nodes and weights that tie a point between two planes to the mesh. Gather and deposition share them.
module stencil_module
  use constants_module, only: dp
  use eq_module, only: field_line_slope
  use grid_module, only: grid, search_triangle
  implicit none
  private
  public :: stencil_type, find_stencil, follow_field

  ! Side 1 is the plane behind the point in phi, and side 2 the one ahead.
  type stencil_type
    integer :: plane(2), node(3, 2)
    real(dp) :: weight(3, 2)
  end type stencil_type

contains

  ! slope is the field line's at x. itr holds each side's last triangle. If a side is off the mesh, found is false.
  subroutine find_stencil(x, phi, slope, itr, st, found)
    real(dp), intent(in) :: x(2), phi, slope(2)
    integer, intent(inout) :: itr(2)
    type(stencil_type), intent(out) :: st
    logical, intent(out) :: found
    real(dp) :: position, offset, hit(2), bary(3)
    integer :: behind, side

    position = phi/grid%delta_phi
    behind = floor(position)
    found = .true.
    do side = 1, 2
      offset = (behind + side - 1) - position
      if (grid%nphi > 1) then
        call follow_field(x, slope, offset*grid%delta_phi, hit)
      else
        ! One plane means axisymmetry, so the point itself lies on it.
        hit = x
      end if
      call search_triangle(hit, itr(side), bary)
      st%plane(side) = modulo(behind + side - 1, grid%nphi)
      st%weight(:, side) = (1 - abs(offset))*bary
      if (itr(side) > 0) then
        st%node(:, side) = grid%nd(:, itr(side))
      else
        st%node(:, side) = 1
        found = .false.
      end if
    end do
  end subroutine find_stencil

  ! Where the field line through x is after dphi, by the midpoint rule.
  subroutine follow_field(x, slope, dphi, hit)
    real(dp), intent(in) :: x(2), slope(2), dphi
    real(dp), intent(out) :: hit(2)
    real(dp) :: middle(2), middle_slope(2)

    middle = x + 0.5_dp*dphi*slope
    call field_line_slope(middle, middle_slope)
    hit = x + dphi*middle_slope
  end subroutine follow_field
end module stencil_module
