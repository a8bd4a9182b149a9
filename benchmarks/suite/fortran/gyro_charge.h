SOURCES("draws.f90", "gyro_charge.f90")
ROUTINE(gyro_charge_setup, gyro_charge_module::setup)
LOOP_OP(gyro_charge, gyro_charge, over=m)
