! Markers and their species.
module ptl_module
  use constants_module, only: dp, i8
  implicit none
  private
  public :: pir, piz, pip, piu, piw, ptl_type, species_type

  integer, parameter :: pir = 1, piz = 2, pip = 3, piu = 4, piw = 5

  type ptl_type
    real(dp) :: ph(5)      ! R, Z, phi (wrapped only by the shift), parallel speed, and the weight df/f
    real(dp) :: mu         ! magnetic moment
    real(dp) :: share      ! how many particles the marker stands for
    integer(i8) :: gid     ! positive; negated once the marker has left the mesh
    integer(i8) :: sector  ! the toroidal sector that owns it, from 0
    integer :: itr(2)      ! the last triangle on the plane behind and on the plane ahead, or 0
  end type ptl_type

  ! The background's density and temperature (in joules) are linear in the normalised flux.
  type species_type
    real(dp) :: mass = 0, charge = 0, den_axis = 0, den_edge = 0, temp_axis = 0, temp_edge = 0
  end type species_type
end module ptl_module
