SOURCES("draws.f90", "tracking.f", "tracking_beam.f90")
ROUTINE(tracking_setup, tracking_module::setup)
LOOP_OP(tracking, tracking, over=j)
