! Air parcels in single precision: a hunt from the remembered level, winds through module scratch, and Petterssen's
! step.
module parcels_module
  use draws
  implicit none
  integer, parameter :: nxmax = 181, nymax = 91, nzmax = 40
  real, parameter :: pi180 = 3.14159265/180.0, r_earth = 6.371e6
  integer :: numpart, nz = nzmax, itime = 3600, lsynctime = 900, memtime(2) = [0, 10800]
  real :: dx = 2.0, dy = 2.0, ylat0 = -90.0, height(nzmax)
  real, allocatable :: uu(:,:,:,:), vv(:,:,:,:), ww(:,:,:,:), xtra(:), ytra(:), ztra(:)
  integer, allocatable :: level(:), itra(:)
  ! Of the parcel in hand.
  real :: p1, p2, p3, p4, u, v, w
  integer :: ix, jy, indz
  !$omp threadprivate(p1, p2, p3, p4, u, v, w, ix, jy, indz)
contains

  subroutine hunt(zt)
    real, intent(in) :: zt
    do while (indz < nz - 1)
      if (height(indz + 1) > zt) exit
      indz = indz + 1
    end do
    do while (indz > 1)
      if (height(indz) <= zt) exit
      indz = indz - 1
    end do
  end subroutine hunt

  subroutine interpol_wind(time, xt, yt, zt)
    integer, intent(in) :: time
    real, intent(in) :: xt, yt, zt
    real :: ddx, ddy, dz1, dt1, dt2, dtt, u1(2), v1(2), w1(2), uh(2), vh(2), wh(2)
    integer :: m, k, indzh
    ix = int(xt)
    jy = int(yt)
    ddx = xt - real(ix)
    ddy = yt - real(jy)
    p1 = (1.0 - ddx)*(1.0 - ddy)
    p2 = ddx*(1.0 - ddy)
    p3 = (1.0 - ddx)*ddy
    p4 = ddx*ddy
    call hunt(zt)
    dz1 = (zt - height(indz))/(height(indz + 1) - height(indz))
    do m = 1, 2
      do k = 1, 2
        indzh = indz + k - 1
        u1(k) = p1*uu(ix, jy, indzh, m) + p2*uu(ix + 1, jy, indzh, m) + p3*uu(ix, jy + 1, indzh, m) &
                + p4*uu(ix + 1, jy + 1, indzh, m)
        v1(k) = p1*vv(ix, jy, indzh, m) + p2*vv(ix + 1, jy, indzh, m) + p3*vv(ix, jy + 1, indzh, m) &
                + p4*vv(ix + 1, jy + 1, indzh, m)
        w1(k) = p1*ww(ix, jy, indzh, m) + p2*ww(ix + 1, jy, indzh, m) + p3*ww(ix, jy + 1, indzh, m) &
                + p4*ww(ix + 1, jy + 1, indzh, m)
      end do
      uh(m) = (1.0 - dz1)*u1(1) + dz1*u1(2)
      vh(m) = (1.0 - dz1)*v1(1) + dz1*v1(2)
      wh(m) = (1.0 - dz1)*w1(1) + dz1*w1(2)
    end do
    dt1 = real(time - memtime(1))
    dt2 = real(memtime(2) - time)
    dtt = 1.0/(dt1 + dt2)
    u = (uh(1)*dt2 + uh(2)*dt1)*dtt
    v = (vh(1)*dt2 + vh(2)*dt1)*dtt
    w = (wh(1)*dt2 + wh(2)*dt1)*dtt
  end subroutine interpol_wind

  subroutine move(xt, yt, zt, nstop)
    real, intent(inout) :: xt, yt, zt
    integer, intent(out) :: nstop
    real :: step
    step = real(lsynctime)/(r_earth*pi180)
    xt = xt + u*step/(dx*cos((yt*dy + ylat0)*pi180))
    yt = yt + v*step/dy
    zt = zt + w*real(lsynctime)
    if (xt < 0.0) xt = xt + real(nxmax - 1)
    if (xt >= real(nxmax - 1)) xt = xt - real(nxmax - 1)
    if (zt < 0.0) zt = -zt
    nstop = 0
    if (yt < 2.0 .or. yt > real(nymax - 3) .or. zt >= height(nz)) nstop = 3
  end subroutine move

  subroutine parcels()
    real :: uold, vold, wold
    integer :: j, nstop
    !$omp parallel do private(uold, vold, wold, nstop)
    do j = 1, numpart
      if (itra(j) /= itime) cycle
      indz = level(j)
      call interpol_wind(itime, xtra(j), ytra(j), ztra(j))
      call move(xtra(j), ytra(j), ztra(j), nstop)
      if (nstop == 0) then
        uold = u; vold = v; wold = w
        call interpol_wind(itime + lsynctime, xtra(j), ytra(j), ztra(j))
        u = (u - uold)/2.0; v = (v - vold)/2.0; w = (w - wold)/2.0
        call move(xtra(j), ytra(j), ztra(j), nstop)
      end if
      level(j) = indz
      itra(j) = itime + lsynctime
      if (nstop > 1) itra(j) = -999999999
    end do
  end subroutine parcels

  subroutine new_wind(f, speed)
    real, allocatable, intent(out) :: f(:,:,:,:)
    real(8), intent(in) :: speed
    real(8), allocatable :: a(:)
    allocate (f(0:nxmax - 1, 0:nymax - 1, nzmax, 2))
    call draw(a, size(f), -speed, speed)
    f(:, :, :, :) = reshape(real(a), shape(f))
  end subroutine new_wind

  subroutine setup(count)
    integer, intent(in) :: count
    real(8), allocatable :: a(:)
    integer :: k
    if (.not. allocated(uu)) then
      call restart()
      call new_wind(uu, 40d0); call new_wind(vv, 30d0); call new_wind(ww, 0.5d0)
    end if
    call restart()
    numpart = count
    height = [(12.5*k**2, k = 0, nzmax - 1)]
    call draw(a, count, 0d0, nxmax - 1.01d0); xtra = real(a)
    call draw(a, count, 2d0, nymax - 3d0); ytra = real(a)
    call draw(a, count, 0d0, 37d0); ztra = real(12.5*a**2)
    level = nint(a) + 1
    call draw(a, count, 0d0, 1d0); itra = merge(itime, -999999999, a > 0.03d0)
  end subroutine setup
end module parcels_module
