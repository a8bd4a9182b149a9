! Random numbers that depend only on the seed, the number of the call, the iteration and the number of the draw.
! The generator is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3", 2011).
module fortlane_streams
  use, intrinsic :: iso_fortran_env, only: real32, real64
  use fortlane_views, only: i8, settings
  implicit none
  private
  public :: philox, fl_uniform4, fl_uniform8, fl_random_number, fl_streaming, open_streams, enter_stream, leave_streams

  integer, parameter :: i16 = selected_int_kind(38)
  integer(i8), parameter :: low = 4294967295_i8
  integer(i8) :: call_number = 0
  integer(i8) :: serial_stream = 0, serial_drawn = 0  ! of the original loop

  interface fl_random_number
    module procedure serial_single, serial_double
  end interface fl_random_number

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
  pure integer(i8) function random_bits(stream, drawn)
    integer(i8), intent(in) :: stream, drawn
    integer(i8) :: words(4)

    words = philox([ibits(drawn, 0, 32), ibits(stream, 0, 32), ior(ibits(stream, 32, 16), &
                    shiftl(ibits(call_number, 32, 16), 16)), ibits(call_number, 0, 32)], &
                   [ibits(settings%seed, 0, 32), ibits(settings%seed, 32, 32)])
    random_bits = ior(shiftl(words(1), 20), shiftr(words(2), 12))
  end function random_bits

  ! Neither 0 nor 1 occurs, so that log(u) and log(1 - u) are both safe.
  pure real(real64) function fl_uniform8(stream, drawn)
    integer(i8), value :: stream, drawn

    fl_uniform8 = (random_bits(stream, drawn) + 0.5_real64)*2.0_real64**(-52)
  end function fl_uniform8

  pure real(real32) function fl_uniform4(stream, drawn)
    integer(i8), value :: stream, drawn

    fl_uniform4 = (real(shiftr(random_bits(stream, drawn), 29), real32) + 0.5_real32)*2.0_real32**(-23)
  end function fl_uniform4

  subroutine open_streams()
    call_number = settings%counter
    settings%counter = settings%counter + 1
  end subroutine open_streams

  ! The mark is the sign of `entry`, which every call from the host sets anew, also after a `stop`.
  subroutine enter_stream(number)
    integer(i8), intent(in) :: number

    settings%entry = -abs(settings%entry)
    serial_stream = number
    serial_drawn = 0
  end subroutine enter_stream

  subroutine leave_streams()
    settings%entry = abs(settings%entry)
  end subroutine leave_streams

  ! Whether the original loop is in an iteration that has a stream.
  pure logical function fl_streaming()
    fl_streaming = settings%entry < 0
  end function fl_streaming

  impure elemental subroutine serial_single(harvest)
    real(real32), intent(out) :: harvest

    if (fl_streaming()) then
      harvest = fl_uniform4(serial_stream, serial_drawn)
      serial_drawn = serial_drawn + 1
    else
      call random_number(harvest)
    end if
  end subroutine serial_single

  impure elemental subroutine serial_double(harvest)
    real(real64), intent(out) :: harvest

    if (fl_streaming()) then
      harvest = fl_uniform8(serial_stream, serial_drawn)
      serial_drawn = serial_drawn + 1
    else
      call random_number(harvest)
    end if
  end subroutine serial_double
end module fortlane_streams
