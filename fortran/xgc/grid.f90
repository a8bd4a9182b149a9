! The triangle mesh of a poloidal plane, which repeats on nphi planes around the torus, and the search in it.
module grid_module
  use constants_module, only: dp, two_pi
  implicit none
  private
  public :: grid_type, grid, setup_grid, search_triangle

  type grid_type
    integer :: nnode = 0, ntriangle = 0, nphi = 0, table_n(2) = 0
    logical :: mirror = .false.              ! the machine is symmetric in Z, and leavers come back at -Z
    real(dp) :: delta_phi = 0, table_min(2) = 0, table_d_inv(2) = 0
    real(dp), allocatable :: x(:,:)          ! (2, nnode): R and Z
    integer, allocatable :: nd(:,:)          ! (3, ntriangle): the corners
    real(dp), allocatable :: mapping(:,:,:)  ! (2, 3, ntriangle): the gradients of two weights, and the third corner
    real(dp), allocatable :: area(:)         ! (ntriangle)
    real(dp), allocatable :: node_vol(:)     ! (nnode): a node's volume on one plane
    ! For each cell of a uniform (R, Z) table, the triangles whose boxes overlap it.
    integer, allocatable :: table_start(:,:), table_count(:,:), table_list(:)
  end type grid_type

  type(grid_type) :: grid

contains

  subroutine setup_grid(nnode, ntriangle, nphi, x, nd, mirror)
    integer, intent(in) :: nnode, ntriangle, nphi, nd(3, ntriangle)
    real(dp), intent(in) :: x(2, nnode)
    logical, intent(in) :: mirror
    real(dp) :: a(2), b(2), det, r_centroid
    integer :: t

    if (allocated(grid%x)) deallocate (grid%x, grid%nd, grid%mapping, grid%area, grid%node_vol)
    allocate (grid%x(2, nnode), grid%nd(3, ntriangle), grid%mapping(2, 3, ntriangle))
    allocate (grid%area(ntriangle), grid%node_vol(nnode))
    grid%nnode = nnode
    grid%ntriangle = ntriangle
    grid%nphi = nphi
    grid%mirror = mirror
    grid%delta_phi = two_pi/nphi
    grid%x(:,:) = x
    grid%nd(:,:) = nd
    grid%node_vol(:) = 0
    do t = 1, ntriangle
      a = x(:, nd(1, t)) - x(:, nd(3, t))
      b = x(:, nd(2, t)) - x(:, nd(3, t))
      det = a(1)*b(2) - a(2)*b(1)
      grid%mapping(:, 1, t) = [b(2), -b(1)]/det
      grid%mapping(:, 2, t) = [-a(2), a(1)]/det
      grid%mapping(:, 3, t) = x(:, nd(3, t))
      grid%area(t) = abs(det)/2
      r_centroid = sum(x(1, nd(:, t)))/3
      grid%node_vol(nd(:, t)) = grid%node_vol(nd(:, t)) + grid%delta_phi*grid%area(t)*r_centroid/3
    end do
    call setup_table()
  end subroutine setup_grid

  subroutine setup_table()
    real(dp), parameter :: cells_per_triangle = 4
    real(dp) :: extent(2)
    integer :: sweep, t, i, j, low(2), high(2), next

    grid%table_min = minval(grid%x, 2)
    extent = maxval(grid%x, 2) - grid%table_min
    grid%table_n = ceiling(extent*sqrt(cells_per_triangle*grid%ntriangle/product(extent)))
    grid%table_d_inv = grid%table_n/extent
    if (allocated(grid%table_list)) deallocate (grid%table_start, grid%table_count, grid%table_list)
    allocate (grid%table_start(grid%table_n(1), grid%table_n(2)), grid%table_count(grid%table_n(1), grid%table_n(2)))

    ! The first sweep counts, and the second one fills the list.
    do sweep = 1, 2
      grid%table_count(:,:) = 0
      do t = 1, grid%ntriangle
        call table_cell(minval(grid%x(:, grid%nd(:, t)), 2), low(1), low(2))
        call table_cell(maxval(grid%x(:, grid%nd(:, t)), 2), high(1), high(2))
        do j = low(2), high(2)
          do i = low(1), high(1)
            if (sweep == 2) grid%table_list(grid%table_start(i, j) + grid%table_count(i, j)) = t
            grid%table_count(i, j) = grid%table_count(i, j) + 1
          end do
        end do
      end do
      if (sweep == 2) exit
      next = 1
      do j = 1, grid%table_n(2)
        do i = 1, grid%table_n(1)
          grid%table_start(i, j) = next
          next = next + grid%table_count(i, j)
        end do
      end do
      allocate (grid%table_list(next - 1))
    end do
  end subroutine setup_table

  ! On entry itr is the triangle to try first, or 0. On return it is the one that holds x, or 0 outside the mesh.
  subroutine search_triangle(x, itr, bary)
    real(dp), intent(in) :: x(2)
    integer, intent(inout) :: itr
    real(dp), intent(out) :: bary(3)
    real(dp), parameter :: eps = 1.0e-12_dp
    integer :: i, j, k

    if (itr >= 1 .and. itr <= grid%ntriangle) then
      call barycentric(x, itr, bary)
      if (minval(bary) > -eps) return
    end if
    call table_cell(x, i, j)
    do k = grid%table_start(i, j), grid%table_start(i, j) + grid%table_count(i, j) - 1
      itr = grid%table_list(k)
      call barycentric(x, itr, bary)
      if (minval(bary) > -eps) return
    end do
    itr = 0
    bary = 0
  end subroutine search_triangle

  subroutine table_cell(x, i, j)
    real(dp), intent(in) :: x(2)
    integer, intent(out) :: i, j

    i = max(1, min(grid%table_n(1), 1 + int((x(1) - grid%table_min(1))*grid%table_d_inv(1))))
    j = max(1, min(grid%table_n(2), 1 + int((x(2) - grid%table_min(2))*grid%table_d_inv(2))))
  end subroutine table_cell

  subroutine barycentric(x, itr, bary)
    real(dp), intent(in) :: x(2)
    integer, intent(in) :: itr
    real(dp), intent(out) :: bary(3)
    real(dp) :: dx(2)

    dx = x - grid%mapping(:, 3, itr)
    bary(1) = grid%mapping(1, 1, itr)*dx(1) + grid%mapping(2, 1, itr)*dx(2)
    bary(2) = grid%mapping(1, 2, itr)*dx(1) + grid%mapping(2, 2, itr)*dx(2)
    bary(3) = 1 - bary(1) - bary(2)
  end subroutine barycentric
end module grid_module
