! One turn of thin-lens 6D tracking of a proton halo, with a loss map.
module ring
  implicit none
  integer, parameter :: dp = kind(1d0), ncell = 32, maxord = 5
  integer, parameter :: drift = 1, multipole = 2, bend = 3, cavity = 4, collimator = 5
  integer, parameter :: ap_none = 0, ap_ellipse = 1, ap_rect = 2, ap_rectellipse = 3
  real(dp), parameter :: pi = acos(-1._dp)
  type element
    character(8) :: name = ' '
    integer :: kind = drift, order = 0, aptype = ap_none
    real(dp) :: length = 0, angle = 0, tilt = 0, volt = 0, wavenum = 0
    real(dp) :: bn(0:maxord) = 0, an(0:maxord) = 0, aper(4) = 0
  end type
  type particle
    real(dp) :: x, px, y, py, z, delta
    integer :: lost_at, lost_turn
  end type
  type(element), allocatable :: lattice(:)
  type(particle), allocatable :: beam(:)
  real(dp), allocatable :: lossmap(:)
  integer :: turn, nlost
contains
  subroutine build_ring(n)
    integer, intent(in) :: n
    integer :: ic, ie, i
    real(dp) :: s, ax, ay, f1, f2
    if (allocated(lattice)) deallocate(lattice, beam, lossmap)
    allocate(lattice(12*ncell + 2), beam(n), lossmap(12*ncell + 2))
    lossmap = 0; turn = 0; nlost = 0; ie = 0
    do ic = 1, 2*ncell
      s = (-1)**(ic + 1)
      lattice(ie+1) = element(name='MQ', kind=multipole, order=maxord, aptype=ap_rectellipse, &
                              aper=[0.045_dp, 0.036_dp, 0.048_dp, 0.048_dp])
      lattice(ie+1)%bn = [0._dp, 0.137_dp*s, 0._dp, 0.05_dp*sin(1._dp*ic), 0._dp, 20*s]
      lattice(ie+1)%an(1) = 1.e-4_dp*cos(2._dp*ic)
      lattice(ie+2) = element(name='D1', length=0.5_dp)
      lattice(ie+3) = element(name='MS', kind=multipole, order=2)
      lattice(ie+3)%bn(2) = 0.03_dp*s
      lattice(ie+4) = element(name='D2', length=4.5_dp)
      lattice(ie+5) = element(name='MB', kind=bend, angle=pi/ncell, length=6._dp, aptype=ap_ellipse, &
                              aper=[0._dp, 0._dp, 0.05_dp, 0.03_dp])
      lattice(ie+6) = element(name='D3', length=5._dp)
      ie = ie + 6
    end do
    lattice(ie+1) = element(name='RF', kind=cavity, volt=2.e-5_dp, wavenum=2*pi/5)
    lattice(ie+2) = element(name='TCP', kind=collimator, tilt=0.3_dp, aptype=ap_rect, &
                            aper=[0.028_dp, 0.04_dp, 0._dp, 0._dp])
    do i = 1, n
      ax = 0.014_dp*sqrt(-log(1 - 0.999_dp*modulo(i*0.6180339887_dp, 1._dp)))
      ay = 0.005_dp*sqrt(-log(1 - 0.999_dp*modulo(i*0.4142135623_dp, 1._dp)))
      f1 = 1.1_dp*i; f2 = 2.7_dp*i
      beam(i) = particle(ax*cos(f1), ax*(0.0685_dp*cos(f1) - sin(f1)/34), &
                         ay*cos(f2), -ay*(0.0685_dp*cos(f2) + sin(f2)/6.3_dp), &
                         0.3_dp*sin(0.77_dp*i), 1.e-3_dp*cos(0.31_dp*i), 0, 0)
    end do
  end subroutine

  logical function outside(el, x0, y0)
    type(element), intent(in) :: el
    real(dp), intent(in) :: x0, y0
    real(dp) :: x, y
    x = x0; y = y0
    if (el%tilt /= 0) then
      x = x0*cos(el%tilt) + y0*sin(el%tilt)
      y = y0*cos(el%tilt) - x0*sin(el%tilt)
    end if
    select case (el%aptype)
    case (ap_ellipse)
      outside = (x/el%aper(3))**2 + (y/el%aper(4))**2 > 1
    case (ap_rect)
      outside = abs(x) > el%aper(1) .or. abs(y) > el%aper(2)
    case (ap_rectellipse)
      outside = abs(x) > el%aper(1) .or. abs(y) > el%aper(2) .or. (x/el%aper(3))**2 + (y/el%aper(4))**2 > 1
    case default
      outside = .false.
    end select
  end function

  subroutine track_element(el, p)
    type(element), intent(in) :: el
    type(particle), intent(inout) :: p
    real(dp) :: lpz
    complex(dp) :: b
    integer :: k
    select case (el%kind)
    case (drift)
      lpz = el%length/sqrt((1 + p%delta)**2 - p%px**2 - p%py**2)
      p%x = p%x + p%px*lpz
      p%y = p%y + p%py*lpz
      p%z = p%z + el%length - (1 + p%delta)*lpz
    case (multipole)
      b = cmplx(el%bn(el%order), el%an(el%order), dp)
      do k = el%order - 1, 0, -1
        b = b*cmplx(p%x, p%y, dp) + cmplx(el%bn(k), el%an(k), dp)
      end do
      p%px = p%px - real(b)
      p%py = p%py + aimag(b)
    case (bend)
      p%px = p%px + el%angle*(p%delta - el%angle*p%x/el%length)
      p%z = p%z - el%angle*p%x
    case (cavity)
      p%delta = p%delta + el%volt*sin(el%wavenum*p%z)
    end select
  end subroutine

  subroutine track_turn()
    integer :: ip, ie
    turn = turn + 1
    particles: do ip = 1, size(beam)
      if (beam(ip)%lost_at /= 0) cycle
      do ie = 1, size(lattice)
        if (lattice(ie)%aptype /= ap_none) then
          if (outside(lattice(ie), beam(ip)%x, beam(ip)%y)) then
            beam(ip)%lost_at = ie
            beam(ip)%lost_turn = turn
            lossmap(ie) = lossmap(ie) + 1 + beam(ip)%delta
            nlost = nlost + 1
            cycle particles
          end if
        end if
        call track_element(lattice(ie), beam(ip))
      end do
    end do particles
  end subroutine

  real(dp) function ring_checksum()
    ring_checksum = 1.e4_dp*sum(beam%x**2 + beam%y**2) + sum(beam%z**2) + nlost + sum(sqrt(lossmap)) &
                  + 1.e-3_dp*sum(beam%lost_at + beam%lost_turn)
  end function
end module
