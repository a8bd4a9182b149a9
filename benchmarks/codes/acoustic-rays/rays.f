C     OCEAN ACOUSTIC RAYS IN A MUNK CHANNEL WITH AN EDDY AND A SLOPING
C     BOTTOM. MIDPOINT RULE, WITH THE DYNAMIC EQUATIONS FOR SPREADING.
      SUBROUTINE RAYINI(N)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (MXRAY=100000)
      COMMON /OCEAN/ C0, EPS, ZAX, BSC, HBOT, SLOPE, CBOT, RHOB, EDDY
      COMMON /FAN/ ANGLE(MXRAY), ZSRC, RMAX, DS, NRAY
      COMMON /ARRIV/ TARR(MXRAY), ZARR(MXRAY), AMP(MXRAY), NBNC(MXRAY)
      NRAY = MIN(N,MXRAY)
      C0 = 1500.D0
      EPS = 0.00737D0
      ZAX = 1300.D0
      BSC = 1300.D0
      HBOT = 5000.D0
      SLOPE = 0.02D0
      CBOT = 1700.D0
      RHOB = 1.8D0
      EDDY = 8.D0
      ZSRC = 1000.D0
      RMAX = 4.D4
      DS = 150.D0
      DO 10 I = 1, NRAY
         ANGLE(I) = (-35.D0 + 70.D0*(I-0.5D0)/NRAY)/57.29577951D0
   10 CONTINUE
      END

      SUBROUTINE SSP(R,Z,C,CR,CZ,CZZ)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (MXRAY=100000)
      COMMON /OCEAN/ C0, EPS, ZAX, BSC, HBOT, SLOPE, CBOT, RHOB, EDDY
      COMMON /FAN/ ANGLE(MXRAY), ZSRC, RMAX, DS, NRAY
      COMMON /ARRIV/ TARR(MXRAY), ZARR(MXRAY), AMP(MXRAY), NBNC(MXRAY)
      ETA = 2.D0*(Z-ZAX)/BSC
      EX = EXP(-ETA)
      X = (R-2.D4)/8.D3
      Y = (Z-800.D0)/600.D0
      G = 1.D0/(1.D0+X*X+Y*Y)
      C = C0*(1.D0+EPS*(ETA-1.D0+EX)) + EDDY*G
      CR = -2.D0*EDDY*X*G*G/8.D3
      CZ = 2.D0*C0*EPS*(1.D0-EX)/BSC - 2.D0*EDDY*Y*G*G/600.D0
      CZZ = 4.D0*C0*EPS*EX/BSC**2 + EDDY*G*G*(8.D0*Y*Y*G-2.D0)/3.6D5
      END

      SUBROUTINE DERIV(Y,F,C)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION Y(7), F(7)
      CALL SSP(Y(1),Y(2),C,CR,CZ,CZZ)
      F(1) = C*Y(3)
      F(2) = C*Y(4)
      F(3) = -CR/C**2
      F(4) = -CZ/C**2
      F(5) = C*Y(6)
      F(6) = -CZZ*Y(3)**2*Y(5)
      F(7) = 1.D0/C
      END

      SUBROUTINE TRACE
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (MXRAY=100000)
      COMMON /OCEAN/ C0, EPS, ZAX, BSC, HBOT, SLOPE, CBOT, RHOB, EDDY
      COMMON /FAN/ ANGLE(MXRAY), ZSRC, RMAX, DS, NRAY
      COMMON /ARRIV/ TARR(MXRAY), ZARR(MXRAY), AMP(MXRAY), NBNC(MXRAY)
      DIMENSION Y(7), YM(7), F(7)
      COMPLEX*16 GB, RC
      BNR = SLOPE/SQRT(1.D0+SLOPE**2)
      BNZ = 1.D0/SQRT(1.D0+SLOPE**2)
      DO 100 IR = 1, NRAY
         CALL SSP(0.D0,ZSRC,C,CR,CZ,CZZ)
         Y(1) = 0.D0
         Y(2) = ZSRC
         Y(3) = COS(ANGLE(IR))/C
         Y(4) = SIN(ANGLE(IR))/C
         Y(5) = 0.D0
         Y(6) = 1.D0/C
         Y(7) = 0.D0
         A = 1.D0
         NB = 0
         DO 50 IS = 1, 2000
            CALL DERIV(Y,F,C)
            DO 20 K = 1, 7
   20       YM(K) = Y(K) + 0.5D0*DS*F(K)
            CALL DERIV(YM,F,C)
            DO 30 K = 1, 7
   30       Y(K) = Y(K) + DS*F(K)
            D = BNZ*(Y(2)-HBOT) + BNR*Y(1)
            IF (Y(2).LT.0.D0) THEN
               Y(2) = -Y(2)
               Y(4) = -Y(4)
               A = -0.98D0*A
               NB = NB + 1
            ELSE IF (D.GT.0.D0) THEN
C              RAYLEIGH REFLECTION FROM A LOSSY FLUID BOTTOM
               SN = Y(3)*BNR + Y(4)*BNZ
               ST = Y(3)*BNZ - Y(4)*BNR
               GB = SQRT((DCMPLX(1.D0,0.01D0)/CBOT)**2 - ST**2)
               RC = (RHOB*SN-GB)/(RHOB*SN+GB)
               A = A*ABS(RC)
               Y(1) = Y(1) - 2.D0*D*BNR
               Y(2) = Y(2) - 2.D0*D*BNZ
               Y(3) = Y(3) - 2.D0*SN*BNR
               Y(4) = Y(4) - 2.D0*SN*BNZ
               NB = NB + 1
            END IF
            IF (Y(1).GE.RMAX .OR. ABS(A).LT.0.02D0) GO TO 60
   50    CONTINUE
   60    TARR(IR) = Y(7)
         ZARR(IR) = Y(2)
         AMP(IR) = A*SQRT(COS(ANGLE(IR))/(Y(1)*(ABS(Y(5))+100.D0)))
         NBNC(IR) = NB
  100 CONTINUE
      END

      DOUBLE PRECISION FUNCTION RAYSUM()
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (MXRAY=100000)
      COMMON /OCEAN/ C0, EPS, ZAX, BSC, HBOT, SLOPE, CBOT, RHOB, EDDY
      COMMON /FAN/ ANGLE(MXRAY), ZSRC, RMAX, DS, NRAY
      COMMON /ARRIV/ TARR(MXRAY), ZARR(MXRAY), AMP(MXRAY), NBNC(MXRAY)
      RAYSUM = 0.D0
      DO 10 I = 1, NRAY
         RAYSUM = RAYSUM + TARR(I) + 1.D-2*ZARR(I) + 1.D5*ABS(AMP(I))
     &          + NBNC(I)
   10 CONTINUE
      END
