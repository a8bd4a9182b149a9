SOURCES("draws.f90", "table_search.f90")
ROUTINE(table_search_setup, table_search_module::setup)
LOOP_OP(table_search, table_search, over=j)
