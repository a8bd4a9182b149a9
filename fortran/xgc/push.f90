! The guiding-centre push with delta-f weights, written for one marker.
module push_module
  use constants_module, only: dp
  use efield_module, only: gather_efield
  use eq_module, only: fld_type, field
  use grid_module, only: grid, search_triangle
  use ptl_module, only: pir, piz, pip, piu, piw, ptl_type, species_type
  use stencil_module, only: stencil_type, find_stencil
  implicit none
  private
  public :: push_all, push_marker

contains

  subroutine push_all(n, ptl, sp, dt, ncycle)
    integer, intent(in) :: n
    type(ptl_type), intent(inout) :: ptl(n)
    type(species_type), intent(in) :: sp
    real(dp), intent(in) :: dt
    integer, intent(in) :: ncycle
    integer :: i

    do i = 1, n
      call push_marker(ptl(i), sp, dt, ncycle)
    end do
  end subroutine push_all

  ! Advances by dt, in ncycle steps of RK4. A marker that leaves the mesh is flagged, and stays where it last was.
  ! With grid%mirror it goes on from the mirror image of that place, where its drift points inward.
  subroutine push_marker(p, sp, dt, ncycle)
    type(ptl_type), intent(inout) :: p
    type(species_type), intent(in) :: sp
    real(dp), intent(in) :: dt
    integer, intent(in) :: ncycle
    real(dp) :: h, y(5), k1(5), k2(5), k3(5), k4(5), bary(3)
    logical :: inside
    integer :: icycle

    h = dt/ncycle
    do icycle = 1, ncycle
      if (p%gid <= 0) exit
      inside = .true.
      y = p%ph
      call derivs(sp, y, p%mu, p%itr, k1, inside)
      y = p%ph + 0.5_dp*h*k1
      call derivs(sp, y, p%mu, p%itr, k2, inside)
      y = p%ph + 0.5_dp*h*k2
      call derivs(sp, y, p%mu, p%itr, k3, inside)
      y = p%ph + h*k3
      call derivs(sp, y, p%mu, p%itr, k4, inside)
      y = p%ph + (h/6)*(k1 + 2*(k2 + k3) + k4)
      if (grid%mirror) then
        ! The step can end off the mesh although its stages did not, and that place has no image on the mesh.
        call search_triangle(y(pir:piz), p%itr(1), bary)
        if (p%itr(1) == 0) inside = .false.
      end if
      if (inside) then
        p%ph = y
      else if (grid%mirror) then
        p%ph(piz) = -p%ph(piz)
      else
        p%gid = -p%gid
      end if
    end do
  end subroutine push_marker

  subroutine derivs(sp, y, mu, itr, dy, inside)
    type(species_type), intent(in) :: sp
    real(dp), intent(in) :: y(5), mu
    integer, intent(inout) :: itr(2)
    real(dp), intent(out) :: dy(5)
    logical, intent(inout) :: inside
    type(fld_type) :: fld
    type(stencil_type) :: st
    real(dp) :: slope(2), e(3), velocity(3)
    logical :: found

    call field(y(pir), y(piz), fld)
    slope = [fld%b(1), fld%b(3)]*(y(pir)/fld%b(2))
    call find_stencil(y(pir:piz), y(pip), slope, itr, st, found)
    if (.not. found) inside = .false.
    call gather_efield(st, fld, e)
    call motion(sp, fld, e, y(piu), mu, velocity, dy(piu))
    dy(pir) = velocity(1)
    dy(pip) = velocity(2)/y(pir)
    dy(piz) = velocity(3)
    dy(piw) = (1 - y(piw))*weight_drive(sp, fld, e, y(piu), mu, velocity)
  end subroutine derivs

  ! dX/dt = (u B* + E* x b)/D and du/dt = (q/m) B*.E*/D, with D = b.B*.
  subroutine motion(sp, fld, e, u, mu, velocity, acceleration)
    type(species_type), intent(in) :: sp
    type(fld_type), intent(in) :: fld
    real(dp), intent(in) :: e(3), u, mu
    real(dp), intent(out) :: velocity(3), acceleration
    real(dp) :: over_b, unit_b(3), curl_unit_b(3), b_star(3), e_star(3), over_d

    over_b = 1/fld%bmag
    unit_b = fld%b*over_b
    curl_unit_b = (fld%curl_b + cross(unit_b, fld%grad_b))*over_b
    b_star = fld%b + (sp%mass/sp%charge)*u*curl_unit_b
    e_star = e - (mu/sp%charge)*fld%grad_b
    over_d = 1/dot_product(unit_b, b_star)
    velocity = (u*b_star + cross(e_star, unit_b))*over_d
    acceleration = (sp%charge/sp%mass)*dot_product(b_star, e_star)*over_d
  end subroutine motion

  ! Minus d(ln f0)/dt for a local Maxwellian f0: the field's work, and the E x B drift across the profiles.
  function weight_drive(sp, fld, e, u, mu, velocity) result(drive)
    type(species_type), intent(in) :: sp
    type(fld_type), intent(in) :: fld
    real(dp), intent(in) :: e(3), u, mu, velocity(3)
    real(dp) :: drive, over_temp, dlnn, dlnt, energy, drift

    over_temp = 1/(sp%temp_axis + (sp%temp_edge - sp%temp_axis)*fld%psin)
    dlnt = (sp%temp_edge - sp%temp_axis)*over_temp
    dlnn = (sp%den_edge - sp%den_axis)/(sp%den_axis + (sp%den_edge - sp%den_axis)*fld%psin)
    energy = 0.5_dp*sp%mass*u*u + mu*fld%bmag
    drift = dot_product(cross(e, fld%b), fld%grad_psin)/(fld%bmag*fld%bmag)
    drive = sp%charge*over_temp*dot_product(e, velocity) - drift*(dlnn + (energy*over_temp - 1.5_dp)*dlnt)
  end function weight_drive

  pure function cross(a, b) result(c)
    real(dp), intent(in) :: a(3), b(3)
    real(dp) :: c(3)

    c(1) = a(2)*b(3) - a(3)*b(2)
    c(2) = a(3)*b(1) - a(1)*b(3)
    c(3) = a(1)*b(2) - a(2)*b(1)
  end function cross
end module push_module
