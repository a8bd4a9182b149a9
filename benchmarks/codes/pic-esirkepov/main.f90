program main
  use pic2d
  implicit none
  character(32) :: arg
  integer :: n, rep
  integer(8) :: t0, t1, rate
  real(8) :: best

  call get_command_argument(1, arg)
  read(arg,*) n
  call pic_init(n)
  best = huge(best)
  do rep = 1, 3
    call system_clock(t0, rate)
    call push_particles()
    call system_clock(t1)
    best = min(best, real(t1 - t0, 8)/rate)
  end do
  print "(f12.6,1x,es24.16)", best, pic_checksum()
end program main
