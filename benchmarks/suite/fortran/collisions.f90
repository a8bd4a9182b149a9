! Coulomb collisions of a fast ion with each species of a Maxwellian background: drag, energy and pitch-angle
! scattering.
module collisions_module
  use draws
  implicit none
  type ion
    real(8) :: psi, ekin, pitch
    integer :: seed, thermal
  end type ion
  integer, parameter :: npsi = 64, mspec = 4
  integer :: n, nspec = 3
  real(8) :: dt = 1d-4, amass = 2d0, bmass(mspec) = [5.446d-4, 2d0, 12d0, 0d0], zb(mspec) = [-1d0, 1d0, 6d0, 0d0]
  real(8) :: den(0:npsi, mspec), temp(0:npsi, mspec)  ! in 1/cm**3 and eV
  type(ion), allocatable :: ions(:)
contains

  ! Park and Miller's generator, by Schrage's method.
  real(8) function ran0(idum)
    integer, intent(inout) :: idum
    integer :: k
    k = idum/127773
    idum = 16807*(idum - k*127773) - 2836*k
    if (idum < 0) idum = idum + 2147483647
    ran0 = idum/2147483647d0
  end function ran0

  subroutine scatter(p)
    type(ion), intent(inout) :: p
    real(8) :: f, dn, tb, clog, x, gauss, phi, psi, nu0, nud, drag, spread2, r1, r2
    integer :: i, is
    if (p%thermal /= 0) return
    i = min(npsi - 1, int(sqrt(p%psi)*npsi))
    f = sqrt(p%psi)*npsi - i
    nud = 0d0
    drag = 0d0
    spread2 = 0d0
    do is = 1, nspec
      dn = (1d0 - f)*den(i, is) + f*den(i + 1, is)
      tb = (1d0 - f)*temp(i, is) + f*temp(i + 1, is)
      clog = 24d0 - log(sqrt(dn)/tb)
      x = sqrt(bmass(is)*p%ekin/(amass*tb))
      gauss = 1.1283791670955126d0*x*exp(-min(x*x, 50d0))
      phi = erf(x)
      psi = phi - gauss
      nu0 = 9d-8*dn*zb(is)**2*clog/(sqrt(amass)*p%ekin**1.5d0)
      nud = nud + nu0*(phi - 0.5d0*psi/x**2)
      drag = drag + 2d0*nu0*(amass/bmass(is)*psi - gauss)
      spread2 = spread2 + 4d0*nu0*p%ekin**2*psi/x**2
    end do
    r1 = ran0(p%seed)
    r2 = ran0(p%seed)
    p%pitch = p%pitch*(1d0 - nud*dt) + sign(1d0, r1 - 0.5d0)*sqrt((1d0 - p%pitch**2)*nud*dt)
    p%pitch = max(-1d0, min(1d0, p%pitch))
    p%ekin = p%ekin*(1d0 - drag*dt) + sign(1d0, r2 - 0.5d0)*sqrt(spread2*dt)
    if (p%ekin < 1.5d0*tb) p%thermal = 1
  end subroutine scatter

  subroutine collisions()
    integer :: j
    !$omp parallel do
    do j = 1, n
      call scatter(ions(j))
    end do
  end subroutine collisions

  subroutine setup(count)
    integer, intent(in) :: count
    integer :: i, j
    call restart()
    n = count
    do i = 0, npsi
      den(i, :) = [5d13, 4.4d13, 1d12, 0d0]*(1d0 - 0.9d0*(dble(i)/npsi)**2)
      temp(i, :) = 100d0 + [4d3, 5d3, 5d3, 0d0]*(1d0 - (dble(i)/npsi)**2)**2
    end do
    if (allocated(ions)) deallocate (ions)
    allocate (ions(n))
    do j = 1, n
      ions(j)%psi = uniform(0d0, 1d0)
      ions(j)%ekin = uniform(5d3, 8d4)
      ions(j)%pitch = uniform(-1d0, 1d0)
      ions(j)%seed = int(uniform(1d0, 2d9))
      ions(j)%thermal = 0
    end do
  end subroutine setup
end module collisions_module
