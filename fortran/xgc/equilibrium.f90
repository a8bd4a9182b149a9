! The equilibrium magnetic field B = (psi_Z, F(psi), -psi_R)/R, from splines of psi and F.
module eq_module
  use constants_module, only: dp
  implicit none
  private
  public :: fld_type, setup_equilibrium, field, field_line_slope

  ! Vectors have the components (R, phi, Z).
  type fld_type
    real(dp) :: b(3), bmag, grad_b(3), curl_b(3)
    real(dp) :: psin, grad_psin(3)  ! normalised flux: 0 on the axis, 1 and flat outside the plasma
  end type fld_type

  integer :: eq_mr, eq_mz, eq_mpsi
  real(dp) :: eq_min_r, eq_min_z, eq_dr_inv, eq_dz_inv, eq_psi_axis, eq_psi_norm
  real(dp) :: eq_core_min(2), eq_core_max(2)     ! a box around the plasma, which ends at an X-point
  real(dp), allocatable :: eq_psi_coef(:,:,:,:)  ! (0:3, 0:3, mr, mz): a bicubic in the cell's own coordinates
  real(dp), allocatable :: eq_f_coef(:,:)        ! (0:3, mpsi): a cubic for each interval of normalised flux

contains

  ! The boxes are (R, Z) of the lower corner, then of the upper one.
  subroutine setup_equilibrium(mr, mz, mpsi, psi_coef, f_coef, grid_box, core_box, psi_axis, psi_edge)
    integer, intent(in) :: mr, mz, mpsi
    real(dp), intent(in) :: psi_coef(0:3, 0:3, mr, mz), f_coef(0:3, mpsi), grid_box(4), core_box(4)
    real(dp), intent(in) :: psi_axis, psi_edge

    if (allocated(eq_psi_coef)) deallocate (eq_psi_coef, eq_f_coef)
    allocate (eq_psi_coef(0:3, 0:3, mr, mz), eq_f_coef(0:3, mpsi))
    eq_psi_coef(:,:,:,:) = psi_coef
    eq_f_coef(:,:) = f_coef
    eq_mr = mr
    eq_mz = mz
    eq_mpsi = mpsi
    eq_min_r = grid_box(1)
    eq_min_z = grid_box(2)
    eq_dr_inv = mr/(grid_box(3) - grid_box(1))
    eq_dz_inv = mz/(grid_box(4) - grid_box(2))
    eq_core_min = core_box(1:2)
    eq_core_max = core_box(3:4)
    eq_psi_axis = psi_axis
    eq_psi_norm = 1/(psi_edge - psi_axis)
  end subroutine setup_equilibrium

  ! B, its strength, the gradient of its strength and its curl.
  subroutine field(r, z, fld)
    real(dp), intent(in) :: r, z
    type(fld_type), intent(out) :: fld
    real(dp) :: psi, psi_r, psi_z, psi_rr, psi_rz, psi_zz, dpsin, f, df, over_r, db_dr(3), db_dz(3)

    call flux(r, z, psi, psi_r, psi_z, psi_rr, psi_rz, psi_zz)
    call normalise_flux(r, z, psi, fld%psin, dpsin)
    call poloidal_current(fld%psin, f, df)
    df = df*dpsin

    over_r = 1/r
    fld%b = [psi_z, f, -psi_r]*over_r
    db_dr = ([psi_rz, df*psi_r, -psi_rr] - fld%b)*over_r
    db_dz = [psi_zz, df*psi_z, -psi_rz]*over_r
    fld%bmag = sqrt(dot_product(fld%b, fld%b))
    fld%grad_b(1) = dot_product(fld%b, db_dr)/fld%bmag
    fld%grad_b(2) = 0
    fld%grad_b(3) = dot_product(fld%b, db_dz)/fld%bmag
    fld%curl_b = [-df*psi_z, psi_rr + psi_zz - psi_r*over_r, df*psi_r]*over_r
    fld%grad_psin = [psi_r*dpsin, 0.0_dp, psi_z*dpsin]
  end subroutine field

  ! dR/dphi and dZ/dphi along the field line through x = (R, Z).
  subroutine field_line_slope(x, slope)
    real(dp), intent(in) :: x(2)
    real(dp), intent(out) :: slope(2)
    real(dp) :: psi, psi_r, psi_z, psi_rr, psi_rz, psi_zz, psin, dpsin, f, df

    call flux(x(1), x(2), psi, psi_r, psi_z, psi_rr, psi_rz, psi_zz)
    call normalise_flux(x(1), x(2), psi, psin, dpsin)
    call poloidal_current(psin, f, df)
    slope = [psi_z, -psi_r]*(x(1)/f)
  end subroutine field_line_slope

  subroutine flux(r, z, psi, psi_r, psi_z, psi_rr, psi_rz, psi_zz)
    real(dp), intent(in) :: r, z
    real(dp), intent(out) :: psi, psi_r, psi_z, psi_rr, psi_rz, psi_zz
    real(dp) :: u, v, c(0:3), g(0:3), gu(0:3), guu(0:3)
    integer :: i, j, k

    u = (r - eq_min_r)*eq_dr_inv
    v = (z - eq_min_z)*eq_dz_inv
    i = max(1, min(eq_mr, 1 + int(u)))
    j = max(1, min(eq_mz, 1 + int(v)))
    u = u - (i - 1)
    v = v - (j - 1)
    do k = 0, 3
      c = eq_psi_coef(:, k, i, j)
      g(k) = c(0) + u*(c(1) + u*(c(2) + u*c(3)))
      gu(k) = c(1) + u*(2*c(2) + 3*u*c(3))
      guu(k) = 2*c(2) + 6*u*c(3)
    end do
    psi = g(0) + v*(g(1) + v*(g(2) + v*g(3)))
    psi_r = (gu(0) + v*(gu(1) + v*(gu(2) + v*gu(3))))*eq_dr_inv
    psi_z = (g(1) + v*(2*g(2) + 3*v*g(3)))*eq_dz_inv
    psi_rr = (guu(0) + v*(guu(1) + v*(guu(2) + v*guu(3))))*eq_dr_inv*eq_dr_inv
    psi_rz = (gu(1) + v*(2*gu(2) + 3*v*gu(3)))*eq_dr_inv*eq_dz_inv
    psi_zz = (2*g(2) + 6*v*g(3))*eq_dz_inv*eq_dz_inv
  end subroutine flux

  ! The box tells the plasma from the private region beyond an X-point, where psi has the same values.
  subroutine normalise_flux(r, z, psi, psin, dpsin)
    real(dp), intent(in) :: r, z, psi
    real(dp), intent(out) :: psin, dpsin

    psin = (psi - eq_psi_axis)*eq_psi_norm
    dpsin = eq_psi_norm
    if (psin > 1 .or. r < eq_core_min(1) .or. r > eq_core_max(1) .or. z < eq_core_min(2) .or. z > eq_core_max(2)) then
      psin = 1
      dpsin = 0
    end if
  end subroutine normalise_flux

  ! F = R B_phi, and its derivative by the normalised flux.
  subroutine poloidal_current(psin, f, df)
    real(dp), intent(in) :: psin
    real(dp), intent(out) :: f, df
    real(dp) :: t
    integer :: k

    t = psin*eq_mpsi
    k = max(1, min(eq_mpsi, 1 + int(t)))
    t = t - (k - 1)
    f = eq_f_coef(0, k) + t*(eq_f_coef(1, k) + t*(eq_f_coef(2, k) + t*eq_f_coef(3, k)))
    df = (eq_f_coef(1, k) + t*(2*eq_f_coef(2, k) + 3*t*eq_f_coef(3, k)))*eq_mpsi
  end subroutine poloidal_current
end module eq_module
