! The electric field: on the nodes from a potential, and from the nodes at a marker.
module efield_module
  use constants_module, only: dp
  use eq_module, only: fld_type, field, field_line_slope
  use grid_module, only: grid, search_triangle
  use stencil_module, only: stencil_type, follow_field
  implicit none
  private
  public :: e_node, nflux, set_potential, set_zonal_potential, gather_efield

  real(dp), allocatable :: e_node(:,:,:)  ! (3, nnode, 0:nphi-1): E_R, E along b, E_Z
  integer, parameter :: nflux = 2048
  real(dp) :: e_flux(nflux) = 0  ! minus the zonal potential's slope, in equal cells of the normalised flux

contains

  subroutine set_potential(nnode, nphi, pot)
    integer, intent(in) :: nnode, nphi
    real(dp), intent(in) :: pot(nnode, 0:nphi - 1)

    if (nnode /= grid%nnode .or. nphi /= grid%nphi) error stop "the potential needs a value for each node and plane"
    if (allocated(e_node)) deallocate (e_node)
    allocate (e_node(3, nnode, 0:nphi - 1))
    e_node(:,:,:) = 0
    e_flux = 0
    call set_poloidal_efield(pot)
    if (nphi > 1) call set_parallel_efield(pot)
  end subroutine set_potential

  ! Adds a flux function to the potential. Its field is exactly across the surfaces, which that of the nodes is not.
  subroutine set_zonal_potential(pot)
    real(dp), intent(in) :: pot(0:nflux)

    e_flux = (pot(:nflux - 1) - pot(1:))*nflux
  end subroutine set_zonal_potential

  ! Means of the triangles' gradients, weighted by area.
  subroutine set_poloidal_efield(pot)
    real(dp), intent(in) :: pot(grid%nnode, 0:grid%nphi - 1)
    real(dp), allocatable :: node_area(:)
    real(dp) :: corner(3), gradient(2)
    integer :: t, j, node, plane

    allocate (node_area(grid%nnode))
    node_area(:) = 0
    do t = 1, grid%ntriangle
      node_area(grid%nd(:, t)) = node_area(grid%nd(:, t)) + grid%area(t)
    end do
    do plane = 0, grid%nphi - 1
      do t = 1, grid%ntriangle
        corner = pot(grid%nd(:, t), plane)
        gradient = (corner(1) - corner(3))*grid%mapping(:, 1, t) + (corner(2) - corner(3))*grid%mapping(:, 2, t)
        do j = 1, 3
          node = grid%nd(j, t)
          e_node(1:3:2, node, plane) = e_node(1:3:2, node, plane) - gradient*(grid%area(t)/node_area(node))
        end do
      end do
    end do
  end subroutine set_poloidal_efield

  ! A centred difference along the field line. It is one-sided where the line leaves the mesh before a plane.
  subroutine set_parallel_efield(pot)
    real(dp), intent(in) :: pot(grid%nnode, 0:grid%nphi - 1)
    type(fld_type) :: fld
    real(dp) :: x(2), slope(2), hit(2), bary(3), rise(0:grid%nphi - 1), span
    integer :: node, direction, plane, itr

    do node = 1, grid%nnode
      x = grid%x(:, node)
      call field(x(1), x(2), fld)
      call field_line_slope(x, slope)
      rise = 0
      span = 0
      do direction = -1, 1, 2
        call follow_field(x, slope, direction*grid%delta_phi, hit)
        itr = 0
        call search_triangle(hit, itr, bary)
        if (itr == 0) cycle
        span = span + grid%delta_phi
        do plane = 0, grid%nphi - 1
          rise(plane) = rise(plane) + direction* &
            (dot_product(bary, pot(grid%nd(:, itr), modulo(plane + direction, grid%nphi))) - pot(node, plane))
        end do
      end do
      if (span > 0) e_node(2, node, :) = -rise/span*fld%b(2)/(x(1)*fld%bmag)
    end do
  end subroutine set_parallel_efield

  ! (E_R, E_phi, E_Z) at a marker.
  subroutine gather_efield(st, fld, e)
    type(stencil_type), intent(in) :: st
    type(fld_type), intent(in) :: fld
    real(dp), intent(out) :: e(3)
    integer :: side, j

    e = 0
    do side = 1, 2
      do j = 1, 3
        e = e + st%weight(j, side)*e_node(:, st%node(j, side), st%plane(side))
      end do
    end do
    ! E_phi is what makes up the parallel field. With one plane it is zero by symmetry.
    if (grid%nphi > 1) e(2) = (e(2)*fld%bmag - e(1)*fld%b(1) - e(3)*fld%b(3))/fld%b(2)
    e = e + e_flux(max(1, min(nflux, 1 + int(fld%psin*nflux))))*fld%grad_psin
  end subroutine gather_efield
end module efield_module
