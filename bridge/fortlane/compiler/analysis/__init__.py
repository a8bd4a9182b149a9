"""Facts about scalar code that several passes need: symbolic subscripts, accesses and liveness."""
