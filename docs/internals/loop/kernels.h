SOURCES("push.f90")
LOOP_OP(push, push, over=i)
