! A light push in two dimensions, on the columns of one array.
module light_push_module
  use draws
  implicit none
  integer, parameter :: nx = 32
  real(8), parameter :: dt = 0.05d0
  integer :: n
  real(8), allocatable :: part(:,:), fxy(:,:,:)
  real(8) :: energy
contains

  subroutine light_push()
    real(8) :: fx, fy, ax, ay, px, py
    integer :: j, i, k
    !$omp parallel do private(fx, fy, ax, ay, px, py, i, k) reduction(+:energy)
    do j = 1, n
      i = int(part(1, j)); k = int(part(2, j))
      fx = part(1, j) - i; fy = part(2, j) - k
      ax = (1 - fy)*((1 - fx)*fxy(1, i, k) + fx*fxy(1, i + 1, k)) &
           + fy*((1 - fx)*fxy(1, i, k + 1) + fx*fxy(1, i + 1, k + 1))
      ay = (1 - fy)*((1 - fx)*fxy(2, i, k) + fx*fxy(2, i + 1, k)) &
           + fy*((1 - fx)*fxy(2, i, k + 1) + fx*fxy(2, i + 1, k + 1))
      part(3, j) = part(3, j) + ax*dt
      part(4, j) = part(4, j) + ay*dt
      energy = energy + part(3, j)**2 + part(4, j)**2
      px = part(1, j) + part(3, j)*dt; py = part(2, j) + part(4, j)*dt
      if (px < 0) px = px + nx
      if (px >= nx) px = px - nx
      if (py < 0) py = py + nx
      if (py >= nx) py = py - nx
      part(1, j) = px; part(2, j) = py
    end do
  end subroutine light_push

  subroutine setup(count)
    integer, intent(in) :: count
    integer :: j
    call restart()
    n = count
    if (allocated(part)) deallocate (part, fxy)
    allocate (part(4, n), fxy(2, 0:nx, 0:nx))
    call fill(fxy, size(fxy), -1d0, 1d0)
    do j = 1, n
      call fill(part(1:2, j), 2, 0d0, nx - 1d-3); call fill(part(3:4, j), 2, -1d0, 1d0)
    end do
    energy = 0
  end subroutine setup
end module light_push_module
