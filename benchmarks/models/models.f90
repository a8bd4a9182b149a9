! Scalar models in the styles of real codes. ports.py has the same arithmetic for numba.
module models
  implicit none
  public
  integer, parameter :: dp = kind(1d0)
contains
  ! Tetens's formula over water and over ice, blended between 250 K and the triple point.
  elemental real(dp) function saturation_pressure(t) result(e)
    real(dp), intent(in) :: t
    real(dp), parameter :: triple = 273.16_dp, icy = 250.16_dp
    real(dp) :: liquid

    if (t >= triple) then
      e = tetens(t, 17.502_dp, 32.19_dp)
    else if (t <= icy) then
      e = tetens(t, 22.587_dp, -0.7_dp)
    else
      liquid = ((t - icy)/(triple - icy))**2
      e = liquid*tetens(t, 17.502_dp, 32.19_dp) + (1 - liquid)*tetens(t, 22.587_dp, -0.7_dp)
    end if
  end function saturation_pressure

  elemental real(dp) function tetens(t, a, b)
    real(dp), intent(in) :: t, a, b

    tetens = 611.21_dp*exp(a*(t - 273.16_dp)/(t - b))
  end function tetens

  ! Polynomials and a secant bulk modulus in the form of EOS-80, with a fill value on land. The pressure is in bar.
  real(dp) function sea_water_density(s, t, p) result(rho)
    real(dp), intent(in) :: s, t, p
    real(dp) :: root, modulus, a, b

    if (s < 0 .or. t < -2.5_dp) then
      rho = 9d15
      return
    end if
    root = sqrt(s)
    rho = 999.842594_dp + t*(6.793952d-2 + t*(-9.09529d-3 + t*(1.001685d-4 + t*(-1.120083d-6 + t*6.536332d-9))))
    rho = rho + s*(0.824493_dp + t*(-4.0899d-3 + t*(7.6438d-5 + t*(-8.2467d-7 + t*5.3875d-9))))
    rho = rho + s*root*(-5.72466d-3 + t*(1.0227d-4 - t*1.6546d-6)) + 4.8314d-4*s*s
    if (p == 0) return
    modulus = 19652.21_dp + t*(148.4206_dp + t*(-2.327105_dp + t*(1.360477d-2 - t*5.155288d-5)))
    modulus = modulus + s*(54.6746_dp + t*(-0.603459_dp + t*(1.09987d-2 - t*6.167d-5)))
    modulus = modulus + s*root*(7.944d-2 + t*(1.6483d-2 - t*5.3009d-4))
    a = 3.239908_dp + t*(1.43713d-3 + t*(1.16092d-4 - t*5.77905d-7))
    a = a + s*(2.2838d-3 + t*(-1.0981d-5 - t*1.6078d-6)) + 1.91075d-4*s*root
    b = 8.50935d-5 + t*(-6.12293d-6 + t*5.2787d-8) + s*(-9.9348d-7 + t*(2.0816d-8 + t*9.1697d-10))
    rho = rho/(1 - p/(modulus + p*(a + p*b)))
  end function sea_water_density

  ! Newton's iteration for Kepler's equation.
  real(dp) function eccentric_anomaly(mean, e) result(x)
    real(dp), intent(in) :: mean, e
    real(dp) :: step
    integer :: n

    x = mean
    if (e > 0.8_dp) x = 3.141592653589793_dp
    do n = 1, 30
      step = (x - e*sin(x) - mean)/(1 - e*cos(x))
      x = x - step
      if (abs(step) < 1d-12) exit
    end do
  end function eccentric_anomaly

  ! A fit in four ranges of energy: 1/v, a resonance, a power law and a logarithmic tail.
  real(dp) function cross_section(energy, charge) result(sigma)
    real(dp), intent(in) :: energy, charge

    if (energy < 1) then
      sigma = 0.38_dp*charge/sqrt(energy)
    else if (energy < 100) then
      sigma = 0.38_dp*charge + 250/(1 + ((energy - 21)/3.5_dp)**2)
    else if (energy < 1d4) then
      sigma = 4.1_dp*charge*energy**(-0.47_dp)
    else
      sigma = charge*(0.02_dp + 31*log(energy)/energy)
    end if
  end function cross_section

  ! Bisection and linear interpolation in a table, which is constant beyond its ends.
  real(dp) function stopping_power(energy, n, knots, values) result(power)
    integer, intent(in) :: n
    real(dp), intent(in) :: energy, knots(n), values(n)
    integer :: low, high, middle

    if (energy <= knots(1)) then
      power = values(1)
    else if (energy >= knots(n)) then
      power = values(n)
    else
      low = 1
      high = n
      do while (high - low > 1)
        middle = (low + high)/2
        if (knots(middle) > energy) then
          high = middle
        else
          low = middle
        end if
      end do
      power = values(low) + (values(high) - values(low))*(energy - knots(low))/(knots(high) - knots(low))
    end if
  end function stopping_power

  ! The cubic spline of smoothed particle hydrodynamics: so little work that memory sets the pace.
  elemental real(dp) function spline_weight(r, h) result(w)
    real(dp), intent(in) :: r, h
    real(dp) :: q

    q = r/h
    if (q < 1) then
      w = 1 - 1.5_dp*q*q + 0.75_dp*q*q*q
    else if (q < 2) then
      w = 0.25_dp*(2 - q)*(2 - q)*(2 - q)
    else
      w = 0
    end if
    w = w/(3.141592653589793_dp*h*h*h)
  end function spline_weight
end module models
