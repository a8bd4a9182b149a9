! Scalar kernels in the styles that legacy codes use. Each routine loops over j.
module kernels
  use state
  implicit none
  real(8) :: weights(0:3, 3)  ! scratch of one particle
  integer :: corner(3)
contains

  ! A light push in two dimensions, on the columns of one array.
  subroutine light_push()
    real(8) :: fx, fy, ax, ay, px, py
    integer :: j, i, k
    do j = 1, n
      i = int(part(1, j)); k = int(part(2, j))
      fx = part(1, j) - i; fy = part(2, j) - k
      ax = (1 - fy)*((1 - fx)*fxy(1, i, k) + fx*fxy(1, i + 1, k)) + fy*((1 - fx)*fxy(1, i, k + 1) + fx*fxy(1, i + 1, k + 1))
      ay = (1 - fy)*((1 - fx)*fxy(2, i, k) + fx*fxy(2, i + 1, k)) + fy*((1 - fx)*fxy(2, i, k + 1) + fx*fxy(2, i + 1, k + 1))
      part(3, j) = part(3, j) + ax*dt
      part(4, j) = part(4, j) + ay*dt
      energy = energy + part(3, j)**2 + part(4, j)**2
      px = part(1, j) + part(3, j)*dt; py = part(2, j) + part(4, j)*dt
      if (px < 0) px = px + nx
      if (px >= nx) px = px - nx
      if (py < 0) py = py + nx
      if (py >= nx) py = py - nx
      part(1, j) = px; part(2, j) = py
    end do
  end subroutine light_push

  subroutine deposit()
    real(8) :: fx, fy
    integer :: j, i, k
    do j = 1, n
      i = int(x(j)); k = int(y(j))
      fx = x(j) - i; fy = y(j) - k
      rho(i, k) = rho(i, k) + w(j)*(1 - fx)*(1 - fy)
      rho(i + 1, k) = rho(i + 1, k) + w(j)*fx*(1 - fy)
      rho(i, k + 1) = rho(i, k + 1) + w(j)*(1 - fx)*fy
      rho(i + 1, k + 1) = rho(i + 1, k + 1) + w(j)*fx*fy
    end do
  end subroutine deposit

  function interpolated(f, at) result(value)
    real(8), intent(in) :: f(3, 0:nx, 0:nx, 0:nx), at(3)
    real(8) :: value(3), s(3)
    integer :: c(3), a, k
    c = int(at)
    s = at - c
    value = 0
    do k = 0, 1
      do a = 0, 1
        value = value + ((1 - s(1))*f(:, c(1), c(2) + a, c(3) + k) + s(1)*f(:, c(1) + 1, c(2) + a, c(3) + k)) &
                        *merge(s(2), 1 - s(2), a == 1)*merge(s(3), 1 - s(3), k == 1)
      end do
    end do
  end function interpolated

  pure function cross(p, q)
    real(8), intent(in) :: p(3), q(3)
    real(8) :: cross(3)
    cross = [p(2)*q(3) - p(3)*q(2), p(3)*q(1) - p(1)*q(3), p(1)*q(2) - p(2)*q(1)]
  end function cross

  ! A relativistic Boris push, on an array of structures with dead particles.
  subroutine boris()
    real(8) :: kick(3), t(3), u(3)
    integer :: j
    do j = 1, n
      if (markers(j)%alive == 0) cycle
      kick = 0.5d0*dt*interpolated(e, markers(j)%x)
      u = markers(j)%v + kick
      t = 0.5d0*dt*interpolated(b, markers(j)%x)/sqrt(1 + sum(u**2))
      u = u + cross(u + cross(u, t), t)*(2/(1 + sum(t**2))) + kick
      markers(j)%v = u
      markers(j)%x = markers(j)%x + u*(dt/sqrt(1 + sum(u**2)))
    end do
  end subroutine boris

  subroutine find_weights(position, axis)
    real(8), intent(in) :: position
    integer, intent(in) :: axis
    real(8) :: s
    corner(axis) = int(position) - 1
    s = position - int(position)
    weights(:, axis) = [(1 - s)**3, 4 - 6*s*s + 3*s**3, 1 + 3*s + 3*s*s - 3*s**3, s**3]/6
  end subroutine find_weights

  ! A third-order gather, through scratch in a module.
  subroutine cubic_gather()
    real(8) :: total
    integer :: j, a, k, m
    do j = 1, n
      call find_weights(x(j), 1)
      call find_weights(y(j), 2)
      call find_weights(z(j), 3)
      total = 0
      do m = 0, 3
        do k = 0, 3
          do a = 0, 3
            total = total + phi(corner(1) + a, corner(2) + k, corner(3) + m)*weights(a, 1)*weights(k, 2)*weights(m, 3)
          end do
        end do
      end do
      w(j) = w(j) + dt*total
    end do
  end subroutine cubic_gather

  ! A second-order gather and a push, in single precision.
  subroutine single_push()
    real :: sx(-1:1), sy(-1:1), dx, dy, ax, ay, over_gamma
    integer :: j, i, k, a, m
    do j = 1, n
      i = nint(xs(j)); k = nint(ys(j))
      dx = xs(j) - i; dy = ys(j) - k
      sx = [0.5*(0.5 - dx)**2, 0.75 - dx*dx, 0.5*(0.5 + dx)**2]
      sy = [0.5*(0.5 - dy)**2, 0.75 - dy*dy, 0.5*(0.5 + dy)**2]
      ax = 0; ay = 0
      do m = -1, 1
        do a = -1, 1
          ax = ax + sx(a)*sy(m)*fs(i + a, k + m, 1)
          ay = ay + sx(a)*sy(m)*fs(i + a, k + m, 2)
        end do
      end do
      us(j) = us(j) + 0.05*ax; vs(j) = vs(j) + 0.05*ay
      over_gamma = 1/sqrt(1 + us(j)**2 + vs(j)**2)
      xs(j) = xs(j) + 0.05*us(j)*over_gamma; ys(j) = ys(j) + 0.05*vs(j)*over_gamma
    end do
  end subroutine single_push

  ! Drag from a table of cross sections, found by a linear search.
  subroutine table_search()
    real(8) :: kinetic, rate
    integer :: j, k, step
    do j = 1, n
      do step = 1, 4
        kinetic = vx(j)**2 + vy(j)**2 + vz(j)**2
        do k = 2, nedge - 1
          if (kinetic < edges(k)) exit
        end do
        rate = sigma(k - 1) + (sigma(k) - sigma(k - 1))*(kinetic - edges(k - 1))/(edges(k) - edges(k - 1))
        rate = 1/(1 + dt*rate*sqrt(kinetic))
        vx(j) = vx(j)*rate; vy(j) = vy(j)*rate; vz(j) = vz(j)*rate
      end do
    end do
  end subroutine table_search

  ! An implicit step, whose number of iterations differs between particles.
  subroutine newton()
    real(8) :: u, change
    integer :: j
    do j = 1, n
      u = 0
      change = 1
      do while (abs(change) > 1d-12)
        change = (u + 40*w(j)*u**3 - 3*vx(j))/(1 + 120*w(j)*u**2)
        u = u - change
      end do
      vx(j) = u
    end do
  end subroutine newton

  ! Sub-cycles in a mirror field. A particle that reaches an end stops there.
  subroutine mirror()
    real(8) :: s, field
    integer :: j, k
    do j = 1, n
      do k = 1, nsub
        s = (z(j) - nx/2)/nx
        if (abs(s) > 0.48d0) exit
        field = sqrt(1 + 9*s**2 + 20*s**4)
        vz(j) = vz(j) - 10*dt*w(j)*(9*s + 40*s**3)/field
        z(j) = z(j) + 10*dt*vz(j)
        x(j) = x(j) + dt*(vz(j)**2 + w(j)*field)/(field*(2 + s))
      end do
    end do
  end subroutine mirror

  ! A wave's kick, averaged over four points of a gyro-ring.
  subroutine gyro_wave()
    real(8) :: angle, total, px, py
    integer :: j, k
    do j = 1, n
      total = 0
      do k = 0, 3
        angle = z(j) + k*1.5707963267948966d0
        px = x(j) + w(j)*cos(angle); py = y(j) + w(j)*sin(angle)
        total = total + exp(-((px - 16)/8)**2)*sin(0.4d0*py)
      end do
      vz(j) = vz(j) + dt*total/4
    end do
  end subroutine gyro_wave

  subroutine stencil()
    integer :: i, j, k
    do k = 1, ncube
      do j = 1, ncube
        do i = 1, ncube
          new(i, j, k) = old(i, j, k) + dt*(old(i - 1, j, k) + old(i + 1, j, k) + old(i, j - 1, k) + old(i, j + 1, k) &
                                            + old(i, j, k - 1) + old(i, j, k + 1) - 6*old(i, j, k))
        end do
      end do
    end do
  end subroutine stencil
end module kernels
