! A second-order gather and a push, in single precision.
module single_push_module
  use draws
  implicit none
  integer, parameter :: nx = 32
  integer :: n
  real(4), allocatable :: xs(:), ys(:), us(:), vs(:), fs(:,:,:)
contains

  subroutine single_push()
    real :: sx(-1:1), sy(-1:1), dx, dy, ax, ay, over_gamma
    integer :: j, i, k, a, m
    !$omp parallel do private(sx, sy, dx, dy, ax, ay, over_gamma, i, k)
    do j = 1, n
      i = nint(xs(j)); k = nint(ys(j))
      dx = xs(j) - i; dy = ys(j) - k
      sx = [0.5*(0.5 - dx)**2, 0.75 - dx*dx, 0.5*(0.5 + dx)**2]
      sy = [0.5*(0.5 - dy)**2, 0.75 - dy*dy, 0.5*(0.5 + dy)**2]
      ax = 0; ay = 0
      do m = -1, 1
        do a = -1, 1
          ax = ax + sx(a)*sy(m)*fs(i + a, k + m, 1)
          ay = ay + sx(a)*sy(m)*fs(i + a, k + m, 2)
        end do
      end do
      us(j) = us(j) + 0.05*ax; vs(j) = vs(j) + 0.05*ay
      over_gamma = 1/sqrt(1 + us(j)**2 + vs(j)**2)
      xs(j) = xs(j) + 0.05*us(j)*over_gamma; ys(j) = ys(j) + 0.05*vs(j)*over_gamma
    end do
  end subroutine single_push

  subroutine setup(count)
    integer, intent(in) :: count
    real(8), allocatable :: a(:)
    call restart()
    n = count
    call draw(a, n, 0d0, nx - 1d-3); xs = real(a)
    call draw(a, n, 0d0, nx - 1d-3); ys = real(a)
    call draw(a, n, -1d0, 1d0); us = real(a)
    call draw(a, n, -1d0, 1d0); vs = real(a)
    if (allocated(fs)) deallocate (fs)
    allocate (fs(-1:nx + 1, -1:nx + 1, 2))
    call draw(a, size(fs), -1d0, 1d0)
    fs(:, :, :) = reshape(real(a), shape(fs))
  end subroutine setup
end module single_push_module
