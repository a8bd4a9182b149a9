! Field lines through a bicubic spline of the flux, by the Bogacki-Shampine pair with step control, until they hit a
! wall.
module field_lines_module
  use draws
  implicit none
  type field_line
    real(8) :: y(3), phi, h  ! R, Z and the length; the angle; the last step
    integer :: nstep, iflag
  end type field_line
  integer :: n, nr = 65, nz = 65
  real(8) :: rmin = 1d0, zmin = -1d0, hr = 2d0/64, hz = 2d0/64, rbtor = 4d0, dphi = 0.6d0, tol = 1d-5, wall = 0.9d0
  real(8), allocatable :: cspl(:,:,:,:)
  type(field_line), allocatable :: lines(:)
contains

  subroutine fblin(y, dydp)
    real(8), intent(in) :: y(3)
    real(8), intent(out) :: dydp(3)
    real(8) :: dr, dz, row(4), drow(4), psi_r, psi_z
    integer :: i, j, k
    i = max(1, min(nr - 1, int((y(1) - rmin)/hr) + 1))
    j = max(1, min(nz - 1, int((y(2) - zmin)/hz) + 1))
    dr = y(1) - (rmin + (i - 1)*hr)
    dz = y(2) - (zmin + (j - 1)*hz)
    do k = 1, 4
      row(k) = cspl(1, k, i, j) + dr*(cspl(2, k, i, j) + dr*(cspl(3, k, i, j) + dr*cspl(4, k, i, j)))
      drow(k) = cspl(2, k, i, j) + dr*(2d0*cspl(3, k, i, j) + 3d0*dr*cspl(4, k, i, j))
    end do
    psi_r = drow(1) + dz*(drow(2) + dz*(drow(3) + dz*drow(4)))
    psi_z = row(2) + dz*(2d0*row(3) + 3d0*dz*row(4))
    dydp(1) = -y(1)*psi_z/rbtor
    dydp(2) = y(1)*psi_r/rbtor
    dydp(3) = sqrt(y(1)**2 + dydp(1)**2 + dydp(2)**2)
  end subroutine fblin

  subroutine follow(line)
    type(field_line), intent(inout) :: line
    real(8), dimension(3) :: k1, k2, k3, k4, ynew
    real(8) :: left, h, err
    integer :: try
    if (line%iflag /= 0) return
    left = dphi
    call fblin(line%y, k1)
    do try = 1, 100
      h = min(line%h, left)
      call fblin(line%y + 0.5d0*h*k1, k2)
      call fblin(line%y + 0.75d0*h*k2, k3)
      ynew = line%y + h*(2d0*k1 + 3d0*k2 + 4d0*k3)/9d0
      call fblin(ynew, k4)
      err = h*maxval(abs(-5d0*k1 + 6d0*k2 + 8d0*k3 - 9d0*k4))/(72d0*tol)
      if (err <= 1d0) then
        line%y = ynew
        line%phi = line%phi + h
        line%nstep = line%nstep + 1
        k1 = k4
        left = left - h
        if ((ynew(1) - 2d0)**2 + ynew(2)**2 > wall**2) line%iflag = 1
        if (left <= 0d0 .or. line%iflag /= 0) return
      end if
      line%h = h*min(4d0, max(0.2d0, 0.9d0*max(err, 1d-10)**(-1d0/3d0)))
    end do
    line%iflag = -1
  end subroutine follow

  subroutine field_lines()
    integer :: j
    !$omp parallel do
    do j = 1, n
      call follow(lines(j))
    end do
  end subroutine field_lines

  ! The flux is a bicubic itself, so each cell has its Taylor coefficients.
  subroutine setup(count)
    integer, intent(in) :: count
    real(8) :: x, z, r, theta
    integer :: i, j
    call restart()
    n = count
    if (allocated(lines)) deallocate (lines, cspl)
    allocate (lines(n), cspl(4, 4, nr, nz))
    cspl = 0
    do j = 1, nz
      do i = 1, nr
        x = rmin + (i - 1)*hr - 2d0
        z = zmin + (j - 1)*hz
        cspl(:, 1, i, j) = [x**2 + 0.3d0*x**3, 2*x + 0.9d0*x**2, 1 + 0.9d0*x, 0.3d0]
        cspl(1, :, i, j) = cspl(1, :, i, j) + 0.7d0*[z**2 + 0.4d0*z**3, 2*z + 1.2d0*z**2, 1 + 1.2d0*z, 0.4d0]
        cspl(1:3, 1:3, i, j) = cspl(1:3, 1:3, i, j) + spread([x**2, 2*x, 1d0], 2, 3)*spread([z**2, 2*z, 1d0], 1, 3)
      end do
    end do
    do j = 1, n
      r = wall*sqrt(uniform(0d0, 1d0))
      theta = uniform(0d0, twopi)
      lines(j) = field_line([2d0 + r*cos(theta), r*sin(theta), 0d0], 0d0, 0.15d0, 0, 0)
    end do
  end subroutine setup
end module field_lines_module
