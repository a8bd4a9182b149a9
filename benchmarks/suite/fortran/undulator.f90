! A step of a free-electron laser in complex numbers: RK4 for energy and phase, and the source of the radiation.
module undulator_module
  use draws
  implicit none
  integer :: npart, ncar = 101
  real(8) :: dxy = 4d-6, delz = 0.06d0, xks = 4.2d7, xkw = 209d0, aw0 = 2.47d0, fbess = 0.74d0
  real(8), allocatable, dimension(:) :: xpart, ypart, px, py, gamma, theta
  complex(8), allocatable :: crfield(:), crsource(:)
contains

  subroutine partsim(tgam, tthet, btper, cpart, dgam, dthet)
    real(8), intent(in) :: tgam, tthet, btper
    complex(8), intent(in) :: cpart
    real(8), intent(out) :: dgam, dthet
    complex(8) :: ctmp
    real(8) :: btpar
    ctmp = cpart*dcmplx(cos(tthet), -sin(tthet))
    btpar = sqrt(1d0 - (btper - 2d0*dble(ctmp)/xks)/tgam**2)
    dthet = xks*(1d0 - 1d0/btpar) + xkw
    dgam = dimag(ctmp)/btpar/tgam
  end subroutine partsim

  subroutine undulator()
    complex(8) :: clocal, cemit
    real(8) :: wx, wy, wei(4), awloc, btper, g1, g2, g3, g4, t1, t2, t3, t4
    integer :: ip, ix, iy, idx(4), k
    !$omp parallel do reduction(+:crsource) &
    !$omp private(clocal, cemit, wx, wy, wei, awloc, btper, g1, g2, g3, g4, t1, t2, t3, t4, ix, iy, idx)
    do ip = 1, npart
      wx = xpart(ip)/dxy + 0.5d0*(ncar - 1)
      wy = ypart(ip)/dxy + 0.5d0*(ncar - 1)
      if (wx < 0d0 .or. wx >= ncar - 1 .or. wy < 0d0 .or. wy >= ncar - 1) cycle
      ix = int(wx)
      iy = int(wy)
      wx = wx - ix
      wy = wy - iy
      idx = iy*ncar + ix + [1, 2, ncar + 1, ncar + 2]
      wei = [(1d0 - wx)*(1d0 - wy), wx*(1d0 - wy), (1d0 - wx)*wy, wx*wy]
      clocal = (0d0, 0d0)
      do k = 1, 4
        clocal = clocal + wei(k)*crfield(idx(k))
      end do
      awloc = aw0*(1d0 + 0.5d0*(xkw*ypart(ip))**2)
      btper = 1d0 + px(ip)**2 + py(ip)**2 + awloc**2
      clocal = awloc*fbess*conjg(clocal)
      call partsim(gamma(ip), theta(ip), btper, clocal, g1, t1)
      call partsim(gamma(ip) + 0.5d0*delz*g1, theta(ip) + 0.5d0*delz*t1, btper, clocal, g2, t2)
      call partsim(gamma(ip) + 0.5d0*delz*g2, theta(ip) + 0.5d0*delz*t2, btper, clocal, g3, t3)
      call partsim(gamma(ip) + delz*g3, theta(ip) + delz*t3, btper, clocal, g4, t4)
      gamma(ip) = gamma(ip) + delz*(g1 + 2d0*(g2 + g3) + g4)/6d0
      theta(ip) = theta(ip) + delz*(t1 + 2d0*(t2 + t3) + t4)/6d0
      xpart(ip) = xpart(ip) + delz*px(ip)/gamma(ip)
      ypart(ip) = ypart(ip) + delz*py(ip)/gamma(ip)
      cemit = (0d0, 1d0)*exp(dcmplx(0d0, -theta(ip)))*(awloc/gamma(ip))
      do k = 1, 4
        crsource(idx(k)) = crsource(idx(k)) + wei(k)*cemit
      end do
    end do
  end subroutine undulator

  subroutine setup(count)
    integer, intent(in) :: count
    real(8), allocatable :: a(:), b(:)
    real(8) :: resonant
    call restart()
    npart = count
    resonant = sqrt(0.5d0*xks/xkw*(1d0 + aw0**2))
    call draw(a, ncar**2, -1d3, 1d3); call draw(b, ncar**2, -1d3, 1d3)
    crfield = cmplx(a, b, 8)
    crsource = 0*crfield
    call draw(xpart, npart, -2.02d-4, 2.02d-4); call draw(ypart, npart, -2.02d-4, 2.02d-4)
    call draw(px, npart, -0.03d0, 0.03d0); call draw(py, npart, -0.03d0, 0.03d0)
    call draw(gamma, npart, 0.999d0*resonant, 1.001d0*resonant); call draw(theta, npart, 0d0, twopi)
  end subroutine setup
end module undulator_module
