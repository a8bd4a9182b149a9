! Charge from four points of each gyro-ring, on a field-aligned grid whose surfaces have different numbers of points.
module gyro_charge_module
  use draws
  implicit none
  integer, parameter :: mpsi = 64
  integer :: mi, mgrid, mtheta(0:mpsi), igrid(0:mpsi)
  real(8) :: a0 = 0.1d0, a1 = 0.9d0, deltaz = twopi/32, deltat(0:mpsi), qtinv(0:mpsi)
  real(8), allocatable :: zion(:,:), pgyro(:,:), tgyro(:,:), densityi(:,:), wpion(:,:), wtion(:,:,:)
  integer, allocatable :: jtion(:,:,:)
contains

  subroutine gyro_charge()
    real(8) :: delr, pi2_inv, r, rhoi, thetatmp, zetatmp, wz0, wz1, rdum, wp(0:1), tflr, tdum, wt1
    integer :: m, larmor, ip, jt, ipjt, ii, side, im, j00, ij
    delr = mpsi/(a1 - a0)
    pi2_inv = 1d0/twopi
    !$omp parallel do reduction(+:densityi) &
    !$omp private(r, rhoi, thetatmp, zetatmp, wz0, wz1, rdum, wp, tflr, tdum, wt1, ip, jt, ipjt, ii, im, j00, ij)
    do m = 1, mi
      r = sqrt(2d0*zion(1, m))
      thetatmp = zion(2, m)
      zetatmp = zion(3, m)
      rhoi = zion(6, m)
      ip = max(0, min(mpsi, int((r - a0)*delr + 0.5d0)))
      jt = max(0, min(mtheta(ip), int(thetatmp*pi2_inv*mtheta(ip) + 0.5d0)))
      ipjt = igrid(ip) + jt
      wz1 = zion(5, m)*zetatmp/deltaz
      wz0 = zion(5, m) - wz1
      do larmor = 1, 4
        rdum = delr*max(0d0, min(a1 - a0, r + rhoi*pgyro(larmor, ipjt) - a0))
        ii = max(0, min(mpsi - 1, int(rdum)))
        wp(1) = rdum - real(ii, 8)
        wp(0) = 1d0 - wp(1)
        wpion(larmor, m) = wp(1)
        tflr = thetatmp + rhoi*tgyro(larmor, ipjt)
        do side = 0, 1
          im = ii + side
          tdum = pi2_inv*(tflr - zetatmp*qtinv(im)) + 10d0
          tdum = (tdum - aint(tdum))*twopi/deltat(im)
          j00 = max(0, min(mtheta(im) - 1, int(tdum)))
          ij = igrid(im) + j00
          wt1 = tdum - real(j00, 8)
          ! The push gathers its field with the same places and weights.
          jtion(side, larmor, m) = ij
          wtion(side, larmor, m) = wt1
          densityi(0, ij) = densityi(0, ij) + wz0*wp(side)*(1d0 - wt1)
          densityi(1, ij) = densityi(1, ij) + wz1*wp(side)*(1d0 - wt1)
          densityi(0, ij + 1) = densityi(0, ij + 1) + wz0*wp(side)*wt1
          densityi(1, ij + 1) = densityi(1, ij + 1) + wz1*wp(side)*wt1
        end do
      end do
    end do
  end subroutine gyro_charge

  subroutine setup(count)
    integer, intent(in) :: count
    real(8) :: r
    integer :: i, j, m
    call restart()
    mi = count
    mgrid = 0
    do i = 0, mpsi
      r = a0 + (a1 - a0)*i/mpsi
      mtheta(i) = 2*int(200*r)
      deltat(i) = twopi/mtheta(i)
      qtinv(i) = 1d0/(0.85d0 + 2.2d0*r**2)
      igrid(i) = mgrid + 1
      mgrid = mgrid + mtheta(i) + 1
    end do
    if (allocated(zion)) deallocate (zion, pgyro, tgyro, densityi, wpion, wtion, jtion)
    allocate (zion(6, mi), pgyro(4, mgrid), tgyro(4, mgrid), densityi(0:1, mgrid), source=0d0)
    allocate (wpion(4, mi), wtion(0:1, 4, mi), source=0d0)
    allocate (jtion(0:1, 4, mi), source=0)
    do i = 0, mpsi
      r = a0 + (a1 - a0)*i/mpsi
      do j = 0, mtheta(i)
        pgyro(:, igrid(i) + j) = [-1d0, 1d0, 0d0, 0d0]*sqrt(1d0 + 0.3d0*r*cos(j*deltat(i)))
        tgyro(:, igrid(i) + j) = [0d0, 0d0, -1d0, 1d0]*sqrt(1d0 + 0.3d0*r*cos(j*deltat(i)))/r
      end do
    end do
    do m = 1, mi
      call fill(zion(:, m), 6, 0d0, 1d0)
      zion(:, m) = [0.5d0*a0**2, 0d0, 0d0, -1d0, 0d0, 0d0] &
                   + zion(:, m)*[0.5d0*(a1**2 - a0**2), twopi, deltaz, 2d0, 1d0, 0.03d0]
    end do
  end subroutine setup
end module gyro_charge_module
