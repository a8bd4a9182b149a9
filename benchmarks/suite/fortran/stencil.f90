! A step of the heat equation, on seven points.
module stencil_module
  use draws
  implicit none
  real(8), parameter :: dt = 0.05d0
  integer :: ncube
  real(8), allocatable :: old(:,:,:), new(:,:,:)
contains

  subroutine stencil()
    integer :: i, j, k
    !$omp parallel do
    do k = 1, ncube
      do j = 1, ncube
        do i = 1, ncube
          new(i, j, k) = old(i, j, k) + dt*(old(i - 1, j, k) + old(i + 1, j, k) + old(i, j - 1, k) + old(i, j + 1, k) &
                                            + old(i, j, k - 1) + old(i, j, k + 1) - 6*old(i, j, k))
        end do
      end do
    end do
  end subroutine stencil

  subroutine setup(count)
    integer, intent(in) :: count
    call restart()
    ncube = nint(count**(1d0/3))
    if (allocated(old)) deallocate (old, new)
    allocate (old(0:ncube + 1, 0:ncube + 1, 0:ncube + 1), new(ncube, ncube, ncube))
    call fill(old, size(old), 0d0, 1d0)
    new = 0
  end subroutine setup
end module stencil_module
