! The random stream of each iteration, in a driver and in the original loop.
module fortlane_streams
  use, intrinsic :: iso_c_binding, only: c_double, c_float
  use, intrinsic :: iso_fortran_env, only: real32, real64
  use fortlane_abi, only: random_state => fl_random_state
  use fortlane_jobs, only: fl_loop
  use fortlane_philox, only: uniform_single, uniform_double
  use fortlane_views, only: i8, settings
  implicit none
  private
  public :: fl_uniform4, fl_uniform8, fl_random_number, fl_streaming, fl_open_streams, fl_enter_stream, fl_close_streams
  public :: fl_call_number, fl_random_normal

  integer(i8), protected :: fl_call_number = 0
  integer(i8) :: serial_stream = 0, serial_drawn = 0  ! of the original loop

  interface fl_random_number
    module procedure serial_single, serial_double
  end interface fl_random_number

  interface fl_random_normal
    module procedure normal_single, normal_double
  end interface fl_random_normal

  ! These are declared pure, since a generator that has its state in an argument may be.
  interface
    pure subroutine draw_single(harvest) bind(c, name="fortlane_draw_single")
      import :: c_float
      implicit none
      real(c_float), intent(out) :: harvest
    end subroutine draw_single

    pure subroutine draw_double(harvest) bind(c, name="fortlane_draw_double")
      import :: c_double
      implicit none
      real(c_double), intent(out) :: harvest
    end subroutine draw_double
  end interface

contains

  pure real(real64) function fl_uniform8(stream, drawn)
    integer(i8), value :: stream, drawn

    fl_uniform8 = uniform_double(random_state%seed, fl_call_number, stream, drawn)
  end function fl_uniform8

  pure real(real32) function fl_uniform4(stream, drawn)
    integer(i8), value :: stream, drawn

    fl_uniform4 = uniform_single(random_state%seed, fl_call_number, stream, drawn)
  end function fl_uniform4

  subroutine fl_open_streams(loop)
    type(fl_loop), intent(inout) :: loop

    loop%streams = loop%wanted .and. .not. fl_streaming()
    if (.not. loop%streams) return
    fl_call_number = random_state%counter
    random_state%counter = random_state%counter + 1
  end subroutine fl_open_streams

  ! Starts an iteration's stream. The sign of `entry` marks that, since every call sets it anew, also after a `stop`.
  subroutine fl_enter_stream(loop)
    type(fl_loop), intent(in) :: loop

    if (.not. loop%streams) return
    settings%entry = -abs(settings%entry)
    serial_stream = loop%stream
    serial_drawn = 0
  end subroutine fl_enter_stream

  subroutine fl_close_streams(loop)
    type(fl_loop), intent(in) :: loop

    if (loop%streams) settings%entry = abs(settings%entry)
  end subroutine fl_close_streams

  ! Returns whether the original loop is in an iteration that has a stream.
  pure logical function fl_streaming()
    fl_streaming = settings%entry < 0
  end function fl_streaming

  elemental subroutine serial_single(harvest)
    real(real32), intent(out) :: harvest

    call draw_single(harvest)
  end subroutine serial_single

  elemental subroutine serial_double(harvest)
    real(real64), intent(out) :: harvest

    call draw_double(harvest)
  end subroutine serial_double

  elemental subroutine normal_single(harvest)
    real(real32), intent(out) :: harvest
    real(real64) :: wide

    call normal_double(wide)
    harvest = real(wide, real32)
  end subroutine normal_single

  ! The transform of Box and Muller. It keeps no spare number, which would link one iteration to the next.
  elemental subroutine normal_double(harvest)
    real(real64), intent(out) :: harvest
    real(real64) :: radial, angular

    call draw_double(radial)
    call draw_double(angular)
    harvest = sqrt(-2*log(radial))*cos(6.283185307179586_real64*angular)
  end subroutine normal_double

  subroutine next_single(harvest) bind(c, name="fortlane_draw_single")
    real(c_float), intent(out) :: harvest

    if (fl_streaming()) then
      harvest = fl_uniform4(serial_stream, serial_drawn)
      serial_drawn = serial_drawn + 1
    else
      call random_number(harvest)
    end if
  end subroutine next_single

  subroutine next_double(harvest) bind(c, name="fortlane_draw_double")
    real(c_double), intent(out) :: harvest

    if (fl_streaming()) then
      harvest = fl_uniform8(serial_stream, serial_drawn)
      serial_drawn = serial_drawn + 1
    else
      call random_number(harvest)
    end if
  end subroutine next_double
end module fortlane_streams
