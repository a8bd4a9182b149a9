! Kinds and constants. All quantities are in SI units, and (R, phi, Z) is right-handed.
module constants_module
  use, intrinsic :: iso_fortran_env, only: int64, real64
  implicit none
  private

  integer, parameter, public :: dp = real64, i8 = int64
  real(dp), parameter, public :: two_pi = 6.283185307179586_dp
end module constants_module
