! The gamma matrices, and the same operators in each precision.
#ifndef DSLASH_LANES
#define DSLASH_LANES 8
#endif
module dslash_constants
  implicit none
  private

  integer, parameter, public :: lanes = DSLASH_LANES
  integer, parameter, public :: re = 1, im = 2
  integer, parameter, public :: from_out = 1, from_site_terms = 2  ! how a hop starts, if not from zero
  ! The two upper rows of gamma_x, gamma_y, gamma_z and gamma_t: the column of the one entry, and that as a power of i.
  integer, parameter, public :: gamma_column(8) = [4, 3, 4, 3, 3, 4, 3, 4]
  integer, parameter, public :: gamma_turns(8) = [3, 3, 2, 0, 3, 1, 0, 0]
end module dslash_constants

module dslash_single
  use, intrinsic :: iso_fortran_env, only: wp => real32
  use dslash_constants, only: lanes, re, im, from_out, from_site_terms, gamma_column, gamma_turns
  implicit none
  private
  public :: hop, mix_slices

contains

  include "hop.inc"
  include "slices.inc"
end module dslash_single

module dslash_double
  use, intrinsic :: iso_fortran_env, only: wp => real64
  use dslash_constants, only: lanes, re, im, from_out, from_site_terms, gamma_column, gamma_turns
  implicit none
  private
  public :: hop, mix_slices

contains

  include "hop.inc"
  include "slices.inc"
end module dslash_double
