! The loops over an array of markers that the peers run around euterpe's kernels.
module euterpe_loops
  use euterpe_markers, only: locate_marker, add_moments
  use euterpe_pull, only: pull_marker
  use euterpe_push, only: push_marker, gather_marker
  use euterpe_types, only: dp, marker_type, grid_type, plasma_type
  implicit none

contains

  subroutine push(n, p, grid, plasma, c, dt, stage)
    integer :: n, stage, i
    type(marker_type) :: p(n)
    type(grid_type) :: grid
    type(plasma_type) :: plasma
    real(dp) :: c(*), dt

    do i = 1, n
      call push_marker(p(i), grid, plasma, c, dt, stage)
    end do
  end subroutine push

  subroutine pull(n, p, grid, b)
    integer :: n, i
    type(marker_type) :: p(n)
    type(grid_type) :: grid
    real(dp) :: b(*)

    do i = 1, n
      call pull_marker(p(i), grid, b)
    end do
  end subroutine pull

  subroutine gather(n, p, grid, c)
    integer :: n, i
    type(marker_type) :: p(n)
    type(grid_type) :: grid
    real(dp) :: c(*)

    do i = 1, n
      call gather_marker(p(i), grid, c)
    end do
  end subroutine gather

  subroutine locate(n, p, grid)
    integer :: n, i
    type(marker_type) :: p(n)
    type(grid_type) :: grid

    do i = 1, n
      call locate_marker(p(i), grid)
    end do
  end subroutine locate

  subroutine moments(n, p, grid, plasma, sums)
    integer :: n, i
    type(marker_type) :: p(n)
    type(grid_type) :: grid
    type(plasma_type) :: plasma
    real(dp) :: sums(*)

    do i = 1, n
      call add_moments(p(i), grid, plasma, sums)
    end do
  end subroutine moments
end module euterpe_loops
