SOURCES("../fortran/fem/*.f90")

/* Each adds its elements' parts to an array over the nodes. */
LOOP_OP(laplace_product, laplace_product, over=e)
LOOP_OP(laplace_diagonal, laplace_diagonal, over=e)
LOOP_OP(elastic_product, elastic_product, over=e)
LOOP_OP(elastic_diagonal, elastic_diagonal, over=e)
