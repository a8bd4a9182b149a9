! Random numbers that depend only on the seed, the number of the call, the iteration and the number of the draw.
! The generator is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3", 2011).
module fortlane_philox
  use, intrinsic :: iso_fortran_env, only: real32, real64, i8 => int64
  implicit none
  private
  public :: uniform_single, uniform_double

  integer, parameter :: i16 = selected_int_kind(38)
  integer(i8), parameter :: low = 4294967295_i8

contains

  ! Each 32-bit word is held in a 64-bit integer.
  pure function philox(counter, key) result(words)
    integer(i8), intent(in) :: counter(4), key(2)
    integer(i8) :: words(4), k1, k2
    integer(i16) :: a, b
    integer :: round

    words = counter
    k1 = key(1)
    k2 = key(2)
    !GCC$ unroll 10
    do round = 1, 10
      a = 3528531795_i16*words(1)
      b = 3449720151_i16*words(3)
      words(1) = ieor(ieor(iand(shiftr(int(b, i8), 32), low), words(2)), k1)
      words(2) = iand(int(b, i8), low)
      words(3) = ieor(ieor(iand(shiftr(int(a, i8), 32), low), words(4)), k2)
      words(4) = iand(int(a, i8), low)
      k1 = iand(k1 + 2654435769_i8, low)
      k2 = iand(k2 + 3144134277_i8, low)
    end do
  end function philox

  ! The counter holds 32 bits of the draw, 48 of the iteration and 48 of the call. The result has 52 random bits.
  pure integer(i8) function random_bits(seed, call_number, stream, drawn)
    integer(i8), intent(in) :: seed, call_number, stream, drawn
    integer(i8) :: words(4)

    words = philox([ibits(drawn, 0, 32), ibits(stream, 0, 32), ior(ibits(stream, 32, 16), &
                    shiftl(ibits(call_number, 32, 16), 16)), ibits(call_number, 0, 32)], &
                   [ibits(seed, 0, 32), ibits(seed, 32, 32)])
    random_bits = ior(shiftl(words(1), 20), shiftr(words(2), 12))
  end function random_bits

  ! Neither 0 nor 1 occurs, so that log(u) and log(1 - u) are both safe.
  pure real(real64) function uniform_double(seed, call_number, stream, drawn)
    integer(i8), intent(in) :: seed, call_number, stream, drawn

    uniform_double = (random_bits(seed, call_number, stream, drawn) + 0.5_real64)*2.0_real64**(-52)
  end function uniform_double

  pure real(real32) function uniform_single(seed, call_number, stream, drawn)
    integer(i8), intent(in) :: seed, call_number, stream, drawn

    uniform_single = (real(shiftr(random_bits(seed, call_number, stream, drawn), 29), real32) + 0.5_real32) &
                     *2.0_real32**(-23)
  end function uniform_single
end module fortlane_philox
