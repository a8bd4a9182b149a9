SOURCES("draws.f90", "gyro_wave.f90")
ROUTINE(gyro_wave_setup, gyro_wave_module::setup)
LOOP_OP(gyro_wave, gyro_wave, over=j)
