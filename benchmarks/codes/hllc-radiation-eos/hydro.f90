! MUSCL-HLLC fluxes for stellar matter: ions, partly degenerate electrons and radiation; temperature by Newton.
module hydro
  implicit none
  integer, parameter :: rt = selected_real_kind(15), qrho = 1, qu = 2, qv = 3, qe = 4, qx = 5, nq = 5
  real(rt), parameter :: rgas = 8.314462e7_rt, arad = 7.5657e-15_rt, kdeg = 1.0036e13_rt
  type eos_t
    real(rt) :: rho, e, xh, t, p, cs
  end type eos_t
  integer :: nzone
  real(rt), allocatable :: q(:,:), tguess(:), flux(:,:)
contains
  subroutine hydro_init(n)
    integer, intent(in) :: n
    type(eos_t) :: s
    real(rt) :: cv
    integer :: i
    if (allocated(q)) deallocate(q, tguess, flux)
    nzone = n
    allocate(q(-1:n+2,nq), tguess(-1:n+2), flux(0:n,nq))
    do i = -1, n + 2
      s%rho = 10*exp(3*sin(0.004_rt*i))
      s%t = 3e7_rt*exp(sin(0.0113_rt*i))
      s%xh = 0.35_rt + 0.3_rt*cos(0.02_rt*i)
      if (modulo(i, 173) < 40) then                   ! shocked shells
        s%rho = 3*s%rho; s%t = 2.2_rt*s%t
      end if
      call eos_rt(s, cv)
      q(i,:) = [s%rho, 1.4e8_rt*sin(0.031_rt*i), 2e7_rt*cos(0.05_rt*i), s%e, s%xh]
      tguess(i) = s%t*(1 + 0.1_rt*sin(0.7_rt*i))
    end do
  end subroutine hydro_init

  subroutine eos_rt(s, cv)
    type(eos_t), intent(inout) :: s
    real(rt), intent(out) :: cv
    real(rt) :: ye, pion, pnd, pd, pel, prad, dpdt, dpdr
    ye = 0.5_rt*(1 + s%xh)
    pion = rgas*s%rho*s%t*(0.25_rt + 0.75_rt*s%xh)
    pnd = rgas*s%rho*s%t*ye
    pd = kdeg*(s%rho*ye)**(5.0_rt/3.0_rt)
    pel = sqrt(pnd**2 + pd**2)
    prad = arad*s%t**4/3
    s%p = pion + pel + prad
    s%e = (1.5_rt*(pion + pel) + 3*prad)/s%rho
    dpdt = (pion + pnd**2/pel + 4*prad)/s%t
    dpdr = (pion + (pnd**2 + 5*pd**2/3)/pel)/s%rho
    cv = (1.5_rt*(pion + pnd**2/pel) + 12*prad)/(s%rho*s%t)
    s%cs = sqrt(dpdr + s%t*(dpdt/s%rho)**2/cv)
  end subroutine eos_rt

  subroutine eos_re(s)
    type(eos_t), intent(inout) :: s
    real(rt) :: ewant, cv, dtemp
    integer :: iter
    ewant = s%e
    do iter = 1, 50
      call eos_rt(s, cv)
      dtemp = (ewant - s%e)/cv
      if (abs(dtemp) < 1e-11_rt*s%t) exit
      s%t = max(0.5_rt*s%t, min(s%t + dtemp, 2*s%t))
    end do
    if (iter > 50) stop "eos_re: no convergence"
    s%e = ewant
  end subroutine eos_re

  elemental real(rt) function slope(a, b, c)
    real(rt), intent(in) :: a, b, c
    slope = 0
    if ((b - a)*(c - b) > 0) slope = sign(min(2*abs(b - a), 2*abs(c - b), 0.5_rt*abs(c - a)), c - a)
  end function slope

  subroutine side_flux(w, p, s, sm, star, f)
    real(rt), intent(in) :: w(nq), p, s, sm
    logical, intent(in) :: star
    real(rt), intent(out) :: f(nq)
    real(rt) :: u(nq), us(nq), etot
    etot = w(qe) + 0.5_rt*(w(qu)**2 + w(qv)**2)
    u = w(qrho)*[1.0_rt, w(qu), w(qv), etot, w(qx)]
    f = w(qu)*u
    f(qu) = f(qu) + p
    f(qe) = f(qe) + p*w(qu)
    if (.not. star) return
    us = [1.0_rt, sm, w(qv), etot + (sm - w(qu))*(sm + p/(w(qrho)*(s - w(qu)))), w(qx)]
    f = f + s*(w(qrho)*(s - w(qu))/(s - sm)*us - u)
  end subroutine side_flux

  subroutine compute_fluxes()
    type(eos_t) :: l, r
    real(rt) :: ql(nq), qr(nq), f(nq), sl, sr, sm, ml, mr
    integer :: i
    do i = 0, nzone
      ql = q(i,:) + 0.5_rt*slope(q(i-1,:), q(i,:), q(i+1,:))
      qr = q(i+1,:) - 0.5_rt*slope(q(i,:), q(i+1,:), q(i+2,:))
      l%rho = ql(qrho); l%e = ql(qe); l%xh = ql(qx); l%t = tguess(i)
      r%rho = qr(qrho); r%e = qr(qe); r%xh = qr(qx); r%t = tguess(i+1)
      call eos_re(l)
      call eos_re(r)
      sl = min(ql(qu) - l%cs, qr(qu) - r%cs)
      sr = max(ql(qu) + l%cs, qr(qu) + r%cs)
      ml = l%rho*(sl - ql(qu))
      mr = r%rho*(sr - qr(qu))
      sm = (r%p - l%p + ml*ql(qu) - mr*qr(qu))/(ml - mr)
      if (sm >= 0) then
        call side_flux(ql, l%p, sl, sm, sl < 0, f)
      else
        call side_flux(qr, r%p, sr, sm, sr > 0, f)
      end if
      flux(i,:) = f
    end do
  end subroutine compute_fluxes

  real(rt) function hydro_checksum()
    hydro_checksum = dot_product(sum(abs(flux), dim=1), [1d-9, 1d-17, 1d-16, 1d-25, 1d-9])
  end function hydro_checksum
end module hydro
