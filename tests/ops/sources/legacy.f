      SUBROUTINE JUMPS(N, X, Y, ID)
      IMPLICIT REAL*8 (A-H,O-Z)
      DIMENSION X(1), Y(*), ID(N)
      COMMON /WORK/ T, SCALE, PAD(2)
      SCALE = 1.5D0
      PAD(2) = 0.25D0
      DO 50 K = 1, 2
      DO 50 J = 1, N
         IF (Y(J)) 10, 20, 30
   10    Y(J) = -Y(J)
   20    T = X(J)
         GO TO (40, 50), ID(J)
   30    T = Y(J)
   40    CALL STEP(X(J))
   50 Y(J) = Y(J) + K
      END

      SUBROUTINE STEP(P)
      IMPLICIT REAL*8 (A-H,O-Z)
      COMMON /WORK/ HELD, GAIN, FIRST, SECOND
      P = DSQRT(DABS(P + HELD*GAIN)) + SECOND
      END
