! Drag from a table of cross sections, found by a linear search.
module table_search_module
  use draws
  implicit none
  real(8), parameter :: dt = 0.05d0
  integer, parameter :: ntable = 24
  integer :: n, nedge = ntable
  real(8), allocatable :: vx(:), vy(:), vz(:)
  real(8) :: edges(ntable), sigma(ntable)
contains

  subroutine table_search()
    real(8) :: kinetic, rate
    integer :: j, k, step
    !$omp parallel do private(kinetic, rate)
    do j = 1, n
      do step = 1, 4
        kinetic = vx(j)**2 + vy(j)**2 + vz(j)**2
        do k = 2, nedge - 1
          if (kinetic < edges(k)) exit
        end do
        rate = sigma(k - 1) + (sigma(k) - sigma(k - 1))*(kinetic - edges(k - 1))/(edges(k) - edges(k - 1))
        rate = 1/(1 + dt*rate*sqrt(kinetic))
        vx(j) = vx(j)*rate; vy(j) = vy(j)*rate; vz(j) = vz(j)*rate
      end do
    end do
  end subroutine table_search

  subroutine setup(count)
    integer, intent(in) :: count
    integer :: i
    call restart()
    n = count
    call draw(vx, n, -1d0, 1d0); call draw(vy, n, -1d0, 1d0); call draw(vz, n, -1d0, 1d0)
    call fill(sigma, ntable, 1d0, 2d0)
    edges = [(3d0*(i/dble(ntable))**2, i = 1, ntable)]
  end subroutine setup
end module table_search_module
