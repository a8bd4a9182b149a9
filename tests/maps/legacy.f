C     No intents, implicit types, and scratch in a COMMON block.
      SUBROUTINE SPLIT(X, N, FRAC)
      COMMON /WORK/ WHOLE
      WHOLE = AINT(X)
      N = WHOLE
      FRAC = X - WHOLE
      END

      FUNCTION UNDER(X)
      INTERFACE
        SUBROUTINE SPLIT(X, N, FRAC)
        END
      END INTERFACE
      CALL SPLIT(X, FRAC=UNDER, N=N)
      END

      FUNCTION SLOPE(F, X)
      EXTERNAL F
      SLOPE = F(X + 0.5) - F(X - 0.5)
      END

      FUNCTION POLY(X, C, NC)
      DIMENSION C(1)
      POLY = 0
      DO 10 I = NC, 1, -1
   10 POLY = POLY*X + C(I)
      RETURN
      ENTRY SQUARE(X)
      SQUARE = X*X
      END
