! Lagrangian dispersion: winds interpolated in space and time, Langevin
! turbulence in the boundary layer (Hanna), dry deposition and decay.
module plume
  implicit none
  integer, parameter :: dp = selected_real_kind(12), nx = 60, ny = 50, nz = 20
  real(dp), parameter :: dx = 2000, dy = 2000, twopi = 6.283185307179586_dp, href = 30
  type parcel
    real(dp) :: pos(3), turb(3), mass
    integer :: seed
    logical :: active
  end type
  type met_field
    real(dp) :: time
    real(dp), dimension(nx,ny,nz) :: u, v, w
  end type
  type(parcel), allocatable :: part(:)
  type(met_field) :: met(2)
  real(dp) :: height(nz), hmix(nx,ny), ustar(nx,ny), obukhov(nx,ny), drydep(nx,ny)
  real(dp) :: time, dt = 60, vdep = 0.008_dp, halflife = 6.9e5_dp, outflow
  integer :: numpart, nsub = 3
contains
  function uniform(seed) result(r)
    integer, intent(inout) :: seed
    real(dp) :: r
    seed = int(mod(48271_8*seed, 2147483647_8))
    r = seed/2147483647._dp
  end function

  subroutine gauss2(seed, g1, g2)
    integer, intent(inout) :: seed
    real(dp), intent(out) :: g1, g2
    real(dp) :: s
    do
      g1 = 2*uniform(seed) - 1
      g2 = 2*uniform(seed) - 1
      s = g1**2 + g2**2
      if (s < 1 .and. s > 0) exit
    end do
    s = sqrt(-2*log(s)/s)
    g1 = g1*s; g2 = g2*s
  end subroutine

  subroutine release(n)
    integer, intent(in) :: n
    integer :: i, j, k, m, s
    if (allocated(part)) deallocate(part)
    allocate(part(n))
    numpart = n; time = 0; drydep = 0; outflow = 0; s = 20111
    height = [(10._dp*(k-1)**2, k = 1, nz)]
    do j = 1, ny
      do i = 1, nx
        hmix(i,j) = 1000 + 300*sin(0.2_dp*i)*cos(0.15_dp*j)
        ustar(i,j) = 0.4_dp + 0.1_dp*cos(0.3_dp*i + 0.1_dp*j)
        obukhov(i,j) = merge(-60._dp, 150._dp, i + j < 65)
        do m = 1, 2
          met(m)%time = 3600*(m-1)
          met(m)%u(i,j,:) = ustar(i,j)/0.4_dp*log(1 + height/0.3_dp)
          met(m)%v(i,j,:) = 2*sin(0.1_dp*i + m) + 0.001_dp*height
          met(m)%w(i,j,:) = 2.e-5_dp*height*cos(0.2_dp*j + m)
        end do
      end do
    end do
    do i = 1, n
      part(i)%pos(1) = (nx-1)*dx*uniform(s)
      part(i)%pos(2) = (ny-1)*dy*uniform(s)
      part(i)%pos(3) = 2 + 1800*uniform(s)**2
      part(i)%turb = 0; part(i)%mass = 1; part(i)%active = .true.
      part(i)%seed = 1 + ieor(s, 7919*mod(i, 200000))/2
    end do
  end subroutine

  pure real(dp) function trilin(f, i, j, k, a, b, c)
    real(dp), intent(in) :: f(nx,ny,nz), a, b, c
    integer, intent(in) :: i, j, k
    trilin = (1-c)*((1-b)*((1-a)*f(i,j,k) + a*f(i+1,j,k)) + b*((1-a)*f(i,j+1,k) + a*f(i+1,j+1,k))) &
           + c*((1-b)*((1-a)*f(i,j,k+1) + a*f(i+1,j,k+1)) + b*((1-a)*f(i,j+1,k+1) + a*f(i+1,j+1,k+1)))
  end function

  subroutine hanna(z, h, us, ol, sig, tl)
    real(dp), intent(in) :: z, h, us, ol
    real(dp), intent(out) :: sig(3), tl(3)
    real(dp) :: zeta, ws
    zeta = max(z/h, 1.e-3_dp)
    if (zeta >= 1) then
      sig = [0.3_dp, 0.3_dp, 0.05_dp]; tl = 300
    else if (ol < 0) then
      ws = us*(-h/(0.4_dp*ol))**0.333_dp
      sig(1:2) = us*(12 - 0.5_dp*h/ol)**0.333_dp
      sig(3) = sqrt(1.2_dp*ws**2*(1 - 0.9_dp*zeta)*zeta**0.666_dp + (1.8_dp - 1.4_dp*zeta)*us**2)
      tl = 0.15_dp*h/sig
      tl(3) = tl(3)*(1 - exp(-5*zeta))
    else
      sig = [2._dp, 1.3_dp, 1.3_dp]*us*(1 - zeta) + 0.01_dp
      tl = [0.15_dp, 0.07_dp, 0.1_dp]*h/sig*sqrt(zeta)
    end if
    tl = max(tl, 10._dp)
  end subroutine

  subroutine advance()
    integer :: ip, i, j, k, m, is
    real(dp) :: a, b, c, tw(2), wind(3), sig(3), tl(3), r(3), g(4), h, dts, loss
    tw(2) = (time - met(1)%time)/(met(2)%time - met(1)%time); tw(1) = 1 - tw(2)
    dts = dt/nsub
    do ip = 1, numpart
      associate (p => part(ip))
        if (.not. p%active) cycle
        i = floor(p%pos(1)/dx) + 1; j = floor(p%pos(2)/dy) + 1
        if (i < 1 .or. i >= nx .or. j < 1 .or. j >= ny .or. p%pos(3) >= height(nz)) then
          p%active = .false.
          outflow = outflow + p%mass
          cycle
        end if
        do k = 1, nz - 2
          if (height(k+1) > p%pos(3)) exit
        end do
        a = p%pos(1)/dx - (i-1); b = p%pos(2)/dy - (j-1)
        c = (p%pos(3) - height(k))/(height(k+1) - height(k))
        wind = 0
        do m = 1, 2
          wind(1) = wind(1) + tw(m)*trilin(met(m)%u, i, j, k, a, b, c)
          wind(2) = wind(2) + tw(m)*trilin(met(m)%v, i, j, k, a, b, c)
          wind(3) = wind(3) + tw(m)*trilin(met(m)%w, i, j, k, a, b, c)
        end do
        h = maxval(hmix(i:i+1,j:j+1))
        call hanna(p%pos(3), h, ustar(i,j), obukhov(i,j), sig, tl)
        r = exp(-dts/tl)
        do is = 1, nsub
          call gauss2(p%seed, g(1), g(2))
          call gauss2(p%seed, g(3), g(4))
          p%turb = r*p%turb + sig*sqrt(1 - r**2)*g(1:3)
          p%pos = p%pos + dts*(wind + p%turb)
          if (p%pos(3) < 0) then
            p%pos(3) = -p%pos(3); p%turb(3) = -p%turb(3)
          end if
          if (p%pos(3) < href) then
            loss = p%mass*(1 - exp(-vdep*dts/href))
            drydep(i,j) = drydep(i,j) + loss
            p%mass = p%mass - loss
          end if
        end do
        p%mass = p%mass*exp(-0.693147_dp*dt/halflife)
      end associate
    end do
    time = time + dt
  end subroutine

  real(dp) function plume_checksum()
    integer :: ip
    plume_checksum = outflow + sum(drydep**2)
    do ip = 1, numpart
      plume_checksum = plume_checksum + part(ip)%mass*(sum(part(ip)%pos/[dx, dy, 100._dp]) + sum(part(ip)%turb**2))
    end do
  end function
end module
