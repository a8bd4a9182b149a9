C     The callback gets an element at one place, and an array at another.
      SUBROUTINE SOLVE(F, NEQ, Y, WORK, LW)
      EXTERNAL F
      INTEGER NEQ(*), LW
      DOUBLE PRECISION Y(*), WORK(LW)
      CALL F(NEQ, Y, WORK(2))
      CALL STAGE(F, NEQ, Y, WORK(2+NEQ(1)))
      END

      SUBROUTINE STAGE(F, NEQ, Y, SAVF)
      EXTERNAL F
      INTEGER NEQ(*)
      DOUBLE PRECISION Y(*), SAVF(*)
      CALL F(NEQ, Y, SAVF)
      END

      DOUBLE PRECISION FUNCTION COUNTED(F, N, WORK)
      EXTERNAL F
      INTEGER N
      DOUBLE PRECISION WORK(*), OWN(N), ONE
      CALL F(N, OWN)
      CALL F(1, ONE)
      CALL F(N, WORK(2))
      COUNTED = SUM(OWN) + ONE
      END

      DOUBLE PRECISION FUNCTION LOCAL_WORK(F)
      EXTERNAL F
      DOUBLE PRECISION A(10), B(10)
      A = 0
      B = 0
      CALL F(2, A)
      CALL F(3, B(4))
      LOCAL_WORK = 10*SUM(A) + SUM(B(4:6))
      END

C     JAC is called by a routine that is itself an argument, and gets F.
      SUBROUTINE NEWTON(F, JAC, X)
      EXTERNAL F, JAC, PREPARE
      DOUBLE PRECISION X
      CALL CORRECT(F, JAC, PREPARE, X)
      END

      SUBROUTINE CORRECT(G, JAC, PJAC, X)
      EXTERNAL G, JAC, PJAC
      DOUBLE PRECISION X, G
      X = G(X)
      CALL PJAC(X, G, JAC)
      END

      SUBROUTINE PREPARE(X, H, JAC)
      EXTERNAL H, JAC
      DOUBLE PRECISION X
      CALL JAC(H, X)
      END

      SUBROUTINE MISCOUNTED(F)
      EXTERNAL F
      CALL F(1)
      CALL OTHER(F)
      END

      SUBROUTINE OTHER(F)
      EXTERNAL F
      CALL F(1, 2)
      END
