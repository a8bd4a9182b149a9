! Test particles among the giant planets: Wisdom-Holman kick-drift-kick, Kepler drift by f and g functions.
module belt
  implicit none
  integer, parameter :: dp = kind(1d0), npl = 4, nsub = 8, active = 0, escaped = 1, encounter = 2
  real(dp), parameter :: twopi = 6.283185307179586_dp, gmsun = twopi**2
  real(dp), parameter :: apl(npl) = [5.203_dp, 9.537_dp, 19.19_dp, 30.07_dp]
  real(dp), parameter :: gmpl(npl) = gmsun*[9.548e-4_dp, 2.859e-4_dp, 4.366e-5_dp, 5.151e-5_dp]
  type body
    real(dp) :: xh(3), vh(3)
    integer :: id, status
  end type body
  type(body), allocatable :: tp(:)
  real(dp) :: t, dt, xpl(3,npl,0:nsub), rhill2(npl)
  integer :: ntp, ndiscard
contains
  subroutine belt_init(n)
    integer, intent(in) :: n
    integer :: i, m
    integer(8) :: seed
    real(dp) :: u(5), a, e, inc, f, w, p, r, vr, vt, er(3), et(3)
    if (allocated(tp)) deallocate(tp)
    allocate(tp(n))
    ntp = n; t = 0; dt = 0.1_dp; ndiscard = 0; seed = 1801
    rhill2 = (apl*(gmpl/(3*gmsun))**(1/3.0_dp))**2
    do i = 1, n
      do m = 1, 5
        seed = mod(69621*seed, 2147483647_8)
        u(m) = seed/2147483647.0_dp
      end do
      a = 2 + 3*u(1); e = 0.7_dp*u(2)**2; inc = 0.3_dp*u(3); f = twopi*u(4); w = twopi*u(5)
      p = a*(1 - e*e); r = p/(1 + e*cos(f))
      vr = sqrt(gmsun/p)*e*sin(f); vt = sqrt(gmsun*p)/r
      er = [cos(w), sin(w)*cos(inc), sin(w)*sin(inc)]
      et = [-sin(w), cos(w)*cos(inc), cos(w)*sin(inc)]
      tp(i) = body(r*er, vr*er + vt*et, i, active)
    end do
  end subroutine belt_init

  subroutine kick(b, xp, h)
    type(body), intent(inout) :: b
    real(dp), intent(in) :: xp(:,:), h
    real(dp) :: d(3), acc(3), r2
    integer :: j
    acc = 0
    do j = 1, size(xp, 2)
      d = b%xh - xp(:,j)
      r2 = dot_product(d, d)
      if (r2 < rhill2(j)) b%status = encounter
      acc = acc - gmpl(j)*(d/(r2*sqrt(r2)) + xp(:,j)/apl(j)**3)
    end do
    b%vh = b%vh + h*acc
  end subroutine kick

  subroutine drift(x, v, h, iflag)
    real(dp), intent(inout) :: x(3), v(3)
    real(dp), intent(in) :: h
    integer, intent(out) :: iflag
    real(dp) :: r0, a, en, ec, es, dm, de, s, c, fk, fp, dx, f, g, fdot, gdot, x0(3)
    integer :: it
    iflag = 1
    r0 = norm2(x)
    a = 2/r0 - sum(v*v)/gmsun
    if (a <= 0) return
    a = 1/a
    en = sqrt(gmsun/a**3)
    ec = 1 - r0/a
    es = dot_product(x, v)/(en*a*a)
    dm = en*h
    de = dm*a/r0
    do it = 1, 20                                     ! Halley's method
      s = sin(de); c = cos(de)
      fk = de - ec*s + es*(1 - c) - dm
      fp = 1 - ec*c + es*s
      dx = -fk/(fp - 0.5_dp*fk*(ec*s + es*c)/fp)
      if (abs(dx) < 1e-13_dp) then
        iflag = 0
        exit
      end if
      de = de + dx
    end do
    if (iflag /= 0) return
    f = 1 + a/r0*(c - 1); g = h + (s - de)/en
    fdot = -a/(r0*fp)*en*s; gdot = 1 + (c - 1)/fp
    x0 = x
    x = f*x0 + g*v
    v = fdot*x0 + gdot*v
  end subroutine drift

  subroutine step_test_particles()
    integer :: i, j, k, iflag
    real(dp) :: lam
    do k = 0, nsub
      do j = 1, npl
        lam = 1.7_dp*j + twopi*(t + k*dt)/apl(j)**1.5_dp
        xpl(:,j,k) = apl(j)*[cos(lam), sin(lam), 0.0_dp]
      end do
    end do
    particles: do i = 1, ntp
      if (tp(i)%status /= active) cycle
      call kick(tp(i), xpl(:,:,0), dt/2)
      do k = 1, nsub
        call drift(tp(i)%xh, tp(i)%vh, dt, iflag)
        if (iflag /= 0) tp(i)%status = escaped
        call kick(tp(i), xpl(:,:,k), merge(dt/2, dt, k == nsub))
        if (tp(i)%status /= active) then
          ndiscard = ndiscard + 1
          cycle particles
        end if
      end do
    end do particles
    t = t + nsub*dt
  end subroutine step_test_particles

  real(dp) function belt_checksum()
    integer :: i
    belt_checksum = ndiscard
    do i = 1, ntp
      belt_checksum = belt_checksum + sum(abs(tp(i)%xh)) + sum(abs(tp(i)%vh))
    end do
  end function belt_checksum
end module belt
