! What the kernels see, for many points at a time.
module diagnostics_module
  use constants_module, only: dp, i8
  use eq_module, only: fld_type, field
  use grid_module, only: search_triangle
  use ptl_module, only: ptl_type, species_type
  use push_module, only: push_marker
  implicit none
  private
  public :: sample_field, search_points, trace_marker

contains

  subroutine sample_field(n, x, b, psin)
    integer, intent(in) :: n
    real(dp), intent(in) :: x(2, n)
    real(dp), intent(out) :: b(3, n), psin(n)
    type(fld_type) :: fld
    integer :: i

    do i = 1, n
      call field(x(1, i), x(2, i), fld)
      b(:, i) = fld%b
      psin(i) = fld%psin
    end do
  end subroutine sample_field

  subroutine search_points(n, x, itr, bary)
    integer, intent(in) :: n
    real(dp), intent(in) :: x(2, n)
    integer, intent(inout) :: itr(n)
    real(dp), intent(out) :: bary(3, n)
    integer :: i

    do i = 1, n
      call search_triangle(x(:, i), itr(i), bary(:, i))
    end do
  end subroutine search_points

  ! Fills path from its first column. Returns the steps taken, fewer than nstep if the marker left the mesh.
  function trace_marker(sp, mu, dt, nstep, path) result(taken)
    type(species_type), intent(in) :: sp
    real(dp), intent(in) :: mu, dt
    integer, intent(in) :: nstep
    real(dp), intent(inout) :: path(5, 0:nstep)
    integer :: taken
    type(ptl_type) :: p

    p = ptl_type(ph=path(:, 0), mu=mu, share=1.0_dp, gid=1_i8, sector=0_i8, itr=0)
    do taken = 0, nstep - 1
      call push_marker(p, sp, dt, 1)
      if (p%gid <= 0) exit
      path(:, taken + 1) = p%ph
    end do
  end function trace_marker
end module diagnostics_module
