"""Facts about scalar code that several passes need, such as accesses, dependences, liveness, roles and cost."""
