! Fortran in charge: its own call of a LOOP_OP routine, then the drivers on a container.
program main
  use fortlane_loops, only: fl_runs
  use plasma, only: marker, normalise, rho
  use kernels_drivers
  implicit none
  integer, parameter :: n = 100000
  type(kernels_ion) :: ions
  type(marker), allocatable :: legacy(:)
  real(8) :: total, energy, grid(4, 2)
  real(8), allocatable :: w(:)
  integer :: i

  w = [(real(i, 8), i=1, n)]
  call normalise(n, w, total)
  print *, total, fl_runs

  call kernels_using(backend="lanes", threads=2)
  legacy = [(marker([real(i, 8), 1d0, 0d0], 0.5d0, i, .true.), i=1, n)]
  call ions%from_array(legacy)
  call kernels_push(ions, dt=0.5d0)
  call kernels_weigh(ions)
  call ions%to_array(legacy)
  print *, legacy(n)%x(1:2), sum(rho), ions%blocks(2)%id(1)

  grid = 2
  call kernels_collide(grid(::2, :), 0.5d0, energy, "strided")
  call kernels_scale_all(8, grid)
  print *, energy, sum(grid), kernels_rate(4d0)
end program main
