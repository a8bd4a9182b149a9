program main
  implicit none
  character(32) :: arg
  integer :: n, rep
  integer(8) :: t0, t1, rate
  real(8) :: best
  real(8), external :: cossum

  call get_command_argument(1, arg)
  read(arg,*) n
  call inicos(n)
  best = huge(best)
  do rep = 1, 3
    call system_clock(t0, rate)
    call accel()
    call system_clock(t1)
    best = min(best, real(t1 - t0, 8)/rate)
  end do
  print "(f12.6,1x,es24.16)", best, cossum()
end program main
