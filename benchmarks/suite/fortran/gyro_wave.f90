! A wave's kick, averaged over four points of a gyro-ring.
module gyro_wave_module
  use draws
  implicit none
  integer, parameter :: nx = 32
  real(8), parameter :: dt = 0.05d0
  integer :: n
  real(8), allocatable :: x(:), y(:), z(:), vz(:), w(:)
contains

  subroutine gyro_wave()
    real(8) :: angle, total, px, py
    integer :: j, k
    !$omp parallel do private(angle, total, px, py)
    do j = 1, n
      total = 0
      do k = 0, 3
        angle = z(j) + k*1.5707963267948966d0
        px = x(j) + w(j)*cos(angle); py = y(j) + w(j)*sin(angle)
        total = total + exp(-((px - 16)/8)**2)*sin(0.4d0*py)
      end do
      vz(j) = vz(j) + dt*total/4
    end do
  end subroutine gyro_wave

  subroutine setup(count)
    integer, intent(in) :: count
    call restart()
    n = count
    call draw(x, n, 0d0, nx - 1d-3); call draw(y, n, 0d0, nx - 1d-3); call draw(z, n, 0d0, nx - 1d-3)
    call draw(vz, n, -1d0, 1d0)
    call draw(w, n, 0d0, 1d0)
  end subroutine setup
end module gyro_wave_module
