! The loops over an array of markers that the peers run around euterpe's kernels.
! The kernels declare the shapes of their grids.
! allow(assumed-size)
module euterpe_loops
  use euterpe_markers, only: locate_marker, add_moments
  use euterpe_pull, only: pull_marker
  use euterpe_push, only: push_marker, gather_marker
  use euterpe_types, only: dp, marker_type, grid_type, plasma_type
  implicit none
  private
  public :: push, pull, gather, locate, moments

contains

  subroutine push(n, p, grid, plasma, c, dt, stage)
    integer, intent(in) :: n, stage
    type(marker_type), intent(inout) :: p(n)
    type(grid_type), intent(in) :: grid
    type(plasma_type), intent(in) :: plasma
    real(dp), intent(in) :: c(*), dt
    integer :: i

    do i = 1, n
      call push_marker(p(i), grid, plasma, c, dt, stage)
    end do
  end subroutine push

  subroutine pull(n, p, grid, b)
    integer, intent(in) :: n
    type(marker_type), intent(in) :: p(n)
    type(grid_type), intent(in) :: grid
    real(dp), intent(inout) :: b(*)
    integer :: i

    do i = 1, n
      call pull_marker(p(i), grid, b)
    end do
  end subroutine pull

  subroutine gather(n, p, grid, c)
    integer, intent(in) :: n
    type(marker_type), intent(inout) :: p(n)
    type(grid_type), intent(in) :: grid
    real(dp), intent(in) :: c(*)
    integer :: i

    do i = 1, n
      call gather_marker(p(i), grid, c)
    end do
  end subroutine gather

  subroutine locate(n, p, grid)
    integer, intent(in) :: n
    type(marker_type), intent(inout) :: p(n)
    type(grid_type), intent(in) :: grid
    integer :: i

    do i = 1, n
      call locate_marker(p(i), grid)
    end do
  end subroutine locate

  subroutine moments(n, p, grid, plasma, sums)
    integer, intent(in) :: n
    type(marker_type), intent(in) :: p(n)
    type(grid_type), intent(in) :: grid
    type(plasma_type), intent(in) :: plasma
    real(dp), intent(inout) :: sums(*)
    integer :: i

    do i = 1, n
      call add_moments(p(i), grid, plasma, sums)
    end do
  end subroutine moments
end module euterpe_loops
