! A third-order gather of six staggered fields in three dimensions, and Vay's push. The fields take 54 MB.
module wakefield_module
  use draws
  implicit none
  integer :: n, nx = 96, nguard = 4
  real(8) :: dx = 0.25d0, dt = 0.1d0, qm = -1d0
  real(8), allocatable, dimension(:) :: xp, yp, zp, uxp, uyp, uzp
  real(8), allocatable, dimension(:,:,:) :: exg, eyg, ezg, bxg, byg, bzg
contains

  subroutine shape3(x, j, s)
    real(8), intent(in) :: x
    integer, intent(out) :: j
    real(8), intent(out) :: s(-1:2)
    real(8), parameter :: onesixth = 1d0/6d0, twothird = 2d0/3d0
    real(8) :: xint, oxint
    j = floor(x)
    xint = x - j
    oxint = 1d0 - xint
    s(-1) = onesixth*oxint**3
    s(0) = twothird - xint**2*(1d0 - xint*0.5d0)
    s(1) = twothird - oxint**2*(1d0 - oxint*0.5d0)
    s(2) = onesixth*xint**3
  end subroutine shape3

  real(8) function gather(f, nx, nguard, j, k, l, sx, sy, sz)
    integer, intent(in) :: nx, nguard, j, k, l
    real(8), intent(in) :: f(-nguard:nx + nguard - 1, -nguard:nx + nguard - 1, -nguard:nx + nguard - 1)
    real(8), intent(in), dimension(-1:2) :: sx, sy, sz
    integer :: kk, ll
    gather = 0d0
    do ll = -1, 2
      do kk = -1, 2
        gather = gather + sy(kk)*sz(ll)*(sx(-1)*f(j - 1, k + kk, l + ll) + sx(0)*f(j, k + kk, l + ll) &
                                         + sx(1)*f(j + 1, k + kk, l + ll) + sx(2)*f(j + 2, k + kk, l + ll))
      end do
    end do
  end function gather

  subroutine wakefield(np, xp, yp, zp, uxp, uyp, uzp)
    integer, intent(in) :: np
    real(8), intent(inout), dimension(np) :: xp, yp, zp, uxp, uyp, uzp
    real(8), dimension(-1:2) :: sx, sy, sz, sx0, sy0, sz0
    real(8) :: dxi, const, ex, ey, ez, taux, tauy, tauz, gi, uxpr, uypr, uzpr, tausq, ust, sigma, s, tu
    integer :: ip, j, k, l, j0, k0, l0
    dxi = 1d0/dx
    const = qm*dt
    !$omp parallel do default(private) firstprivate(dxi, const) &
    !$omp shared(np, xp, yp, zp, uxp, uyp, uzp, exg, eyg, ezg, bxg, byg, bzg, nx, nguard, dt)
    do ip = 1, np
      call shape3(xp(ip)*dxi, j, sx); call shape3(xp(ip)*dxi - 0.5d0, j0, sx0)
      call shape3(yp(ip)*dxi, k, sy); call shape3(yp(ip)*dxi - 0.5d0, k0, sy0)
      call shape3(zp(ip)*dxi, l, sz); call shape3(zp(ip)*dxi - 0.5d0, l0, sz0)
      ex = gather(exg, nx, nguard, j0, k, l, sx0, sy, sz)
      ey = gather(eyg, nx, nguard, j, k0, l, sx, sy0, sz)
      ez = gather(ezg, nx, nguard, j, k, l0, sx, sy, sz0)
      taux = 0.5d0*const*gather(bxg, nx, nguard, j, k0, l0, sx, sy0, sz0)
      tauy = 0.5d0*const*gather(byg, nx, nguard, j0, k, l0, sx0, sy, sz0)
      tauz = 0.5d0*const*gather(bzg, nx, nguard, j0, k0, l, sx0, sy0, sz)

      gi = 1d0/sqrt(1d0 + uxp(ip)**2 + uyp(ip)**2 + uzp(ip)**2)
      uxpr = uxp(ip) + const*ex + (uyp(ip)*tauz - uzp(ip)*tauy)*gi
      uypr = uyp(ip) + const*ey + (uzp(ip)*taux - uxp(ip)*tauz)*gi
      uzpr = uzp(ip) + const*ez + (uxp(ip)*tauy - uyp(ip)*taux)*gi
      tausq = taux**2 + tauy**2 + tauz**2
      ust = uxpr*taux + uypr*tauy + uzpr*tauz
      sigma = 1d0 + uxpr**2 + uypr**2 + uzpr**2 - tausq
      gi = sqrt(2d0/(sigma + sqrt(sigma**2 + 4d0*(tausq + ust**2))))
      s = 1d0/(1d0 + tausq*gi**2)
      tu = ust*gi**2
      uxp(ip) = s*(uxpr + taux*tu + (tauz*uypr - tauy*uzpr)*gi)
      uyp(ip) = s*(uypr + tauy*tu + (taux*uzpr - tauz*uxpr)*gi)
      uzp(ip) = s*(uzpr + tauz*tu + (tauy*uxpr - taux*uypr)*gi)
      xp(ip) = xp(ip) + uxp(ip)*gi*dt
      yp(ip) = yp(ip) + uyp(ip)*gi*dt
      zp(ip) = zp(ip) + uzp(ip)*gi*dt
    end do
  end subroutine wakefield

  subroutine new_field(f)
    real(8), allocatable, intent(out) :: f(:,:,:)
    allocate (f(-nguard:nx + nguard - 1, -nguard:nx + nguard - 1, -nguard:nx + nguard - 1))
    call fill(f, size(f), -1d0, 1d0)
  end subroutine new_field

  subroutine setup(count)
    integer, intent(in) :: count
    if (.not. allocated(exg)) then
      call restart()
      call new_field(exg); call new_field(eyg); call new_field(ezg)
      call new_field(bxg); call new_field(byg); call new_field(bzg)
    end if
    call restart()
    n = count
    call draw(xp, n, 0d0, nx*dx); call draw(yp, n, 0d0, nx*dx); call draw(zp, n, 0d0, nx*dx)
    call draw(uxp, n, -1d0, 1d0); call draw(uyp, n, -1d0, 1d0); call draw(uzp, n, -1d0, 9d0)
  end subroutine setup
end module wakefield_module
