C     INTERNAL FORCES OF EIGHT-NODE BRICKS, 2X2X2 GAUSS POINTS,
C     VON MISES PLASTICITY BY RADIAL RETURN.
      SUBROUTINE FEMINI(N)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (MXEL=40000, MXND=50000)
      COMMON /MESH/ X(3,MXND), DU(3,MXND), FINT(3,MXND), IX(8,MXEL),
     &              NUMEL, NUMNP
      COMMON /STATE/ SIG(6,8,MXEL), EPSP(8,MXEL), WPLAS
      COMMON /MATL/ G, BULK, SIGY, HARD, SHL(3,8,8)
      DIMENSION S(3,8), P(3)
      DATA S/-1,-1,-1, 1,-1,-1, 1,1,-1, -1,1,-1,
     &       -1,-1, 1, 1,-1, 1, 1,1, 1, -1,1, 1/
      G = 8.D4
      BULK = 1.7D5
      SIGY = 250.D0
      HARD = 1.D3
      WPLAS = 0.D0
      DO 20 L = 1, 8
      DO 20 J = 1, 8
         DO 10 K = 1, 3
   10    P(K) = 1.D0 + S(K,J)*S(K,L)/SQRT(3.D0)
         DO 20 K = 1, 3
            SHL(K,J,L) = 0.125D0*S(K,J)*P(1)*P(2)*P(3)/P(K)
   20 CONTINUE
      NUMEL = MIN(N,MXEL)
      NUMNP = 441*((NUMEL-1)/400+2)
      DO 30 I = 1, NUMNP
         X(1,I) = MOD(I-1,21) + 0.1D0*SIN(1.3D0*I)
         X(2,I) = MOD((I-1)/21,21) + 0.1D0*SIN(2.1D0*I)
         X(3,I) = (I-1)/441 + 0.1D0*COS(0.7D0*I)
         DU(1,I) = -1.D-4*(X(2,I)-10.D0)*X(3,I)
         DU(2,I) = 1.D-4*(X(1,I)-10.D0)*X(3,I)
         DU(3,I) = 2.D-3*SIN(0.2D0*X(3,I))
   30 CONTINUE
      DO 50 IE = 1, NUMEL
         N1 = 1 + MOD(IE-1,20) + 21*MOD((IE-1)/20,20) + 441*((IE-1)/400)
         DO 50 J = 1, 8
            IX(J,IE) = N1 + NINT((463+S(1,J)+21*S(2,J)+441*S(3,J))/2)
            EPSP(J,IE) = 0.D0
            DO 50 K = 1, 6
               SIG(K,J,IE) = 0.D0
   50 CONTINUE
      END

      SUBROUTINE SHAP3D(SHL,XL,SHP,DET)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION SHL(3,8), XL(3,8), SHP(3,8), A(3,3), B(3,3)
      DO 10 J = 1, 3
      DO 10 I = 1, 3
         A(I,J) = 0.D0
         DO 10 K = 1, 8
            A(I,J) = A(I,J) + XL(I,K)*SHL(J,K)
   10 CONTINUE
      B(1,1) = A(2,2)*A(3,3) - A(2,3)*A(3,2)
      B(1,2) = A(3,2)*A(1,3) - A(3,3)*A(1,2)
      B(1,3) = A(1,2)*A(2,3) - A(1,3)*A(2,2)
      B(2,1) = A(2,3)*A(3,1) - A(2,1)*A(3,3)
      B(2,2) = A(3,3)*A(1,1) - A(3,1)*A(1,3)
      B(2,3) = A(1,3)*A(2,1) - A(1,1)*A(2,3)
      B(3,1) = A(2,1)*A(3,2) - A(2,2)*A(3,1)
      B(3,2) = A(3,1)*A(1,2) - A(3,2)*A(1,1)
      B(3,3) = A(1,1)*A(2,2) - A(1,2)*A(2,1)
      DET = A(1,1)*B(1,1) + A(1,2)*B(2,1) + A(1,3)*B(3,1)
      RDET = 1.D0/DET
      DO 20 K = 1, 8
      DO 20 I = 1, 3
         SHP(I,K) = RDET*(SHL(1,K)*B(1,I) + SHL(2,K)*B(2,I)
     &                  + SHL(3,K)*B(3,I))
   20 CONTINUE
      END

      SUBROUTINE J2RET(DE,S,EP,G,BULK,SIGY,HARD,DW)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      DIMENSION DE(6), S(6)
      DV = DE(1) + DE(2) + DE(3)
      P0 = (S(1)+S(2)+S(3))/3.D0
      DO 10 K = 1, 3
         S(K) = S(K) - P0 + 2.D0*G*(DE(K)-DV/3.D0)
         S(K+3) = S(K+3) + G*DE(K+3)
   10 CONTINUE
      Q = SQRT(1.5D0*(S(1)**2+S(2)**2+S(3)**2)
     &        + 3.D0*(S(4)**2+S(5)**2+S(6)**2))
      DW = 0.D0
      IF (Q.LE.SIGY+HARD*EP) GO TO 30
      DEP = (Q-SIGY-HARD*EP)/(3.D0*G+HARD)
      EP = EP + DEP
      DW = DEP*(SIGY+HARD*EP)
      DO 20 K = 1, 6
   20 S(K) = S(K)*(SIGY+HARD*EP)/Q
   30 DO 40 K = 1, 3
   40 S(K) = S(K) + P0 + BULK*DV
      END

      SUBROUTINE INTFOR
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (MXEL=40000, MXND=50000)
      COMMON /MESH/ X(3,MXND), DU(3,MXND), FINT(3,MXND), IX(8,MXEL),
     &              NUMEL, NUMNP
      COMMON /STATE/ SIG(6,8,MXEL), EPSP(8,MXEL), WPLAS
      COMMON /MATL/ G, BULK, SIGY, HARD, SHL(3,8,8)
      DIMENSION XL(3,8), UL(3,8), FL(3,8), SHP(3,8), DE(6)
      DO 10 I = 1, NUMNP
      DO 10 K = 1, 3
   10 FINT(K,I) = 0.D0
      DO 100 IE = 1, NUMEL
         DO 20 J = 1, 8
         DO 20 K = 1, 3
            XL(K,J) = X(K,IX(J,IE))
            UL(K,J) = DU(K,IX(J,IE))
            FL(K,J) = 0.D0
   20    CONTINUE
         DO 60 L = 1, 8
            CALL SHAP3D(SHL(1,1,L),XL,SHP,DET)
            DO 30 K = 1, 6
   30       DE(K) = 0.D0
            DO 40 J = 1, 8
               DE(1) = DE(1) + SHP(1,J)*UL(1,J)
               DE(2) = DE(2) + SHP(2,J)*UL(2,J)
               DE(3) = DE(3) + SHP(3,J)*UL(3,J)
               DE(4) = DE(4) + SHP(2,J)*UL(1,J) + SHP(1,J)*UL(2,J)
               DE(5) = DE(5) + SHP(3,J)*UL(2,J) + SHP(2,J)*UL(3,J)
               DE(6) = DE(6) + SHP(1,J)*UL(3,J) + SHP(3,J)*UL(1,J)
   40       CONTINUE
            CALL J2RET(DE,SIG(1,L,IE),EPSP(L,IE),G,BULK,SIGY,HARD,DW)
            WPLAS = WPLAS + DW*DET
            DO 50 J = 1, 8
               FL(1,J) = FL(1,J) + DET*(SHP(1,J)*SIG(1,L,IE)
     &                 + SHP(2,J)*SIG(4,L,IE) + SHP(3,J)*SIG(6,L,IE))
               FL(2,J) = FL(2,J) + DET*(SHP(1,J)*SIG(4,L,IE)
     &                 + SHP(2,J)*SIG(2,L,IE) + SHP(3,J)*SIG(5,L,IE))
               FL(3,J) = FL(3,J) + DET*(SHP(1,J)*SIG(6,L,IE)
     &                 + SHP(2,J)*SIG(5,L,IE) + SHP(3,J)*SIG(3,L,IE))
   50       CONTINUE
   60    CONTINUE
         DO 70 J = 1, 8
         DO 70 K = 1, 3
   70    FINT(K,IX(J,IE)) = FINT(K,IX(J,IE)) + FL(K,J)
  100 CONTINUE
      END

      DOUBLE PRECISION FUNCTION FEMSUM()
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (MXEL=40000, MXND=50000)
      COMMON /MESH/ X(3,MXND), DU(3,MXND), FINT(3,MXND), IX(8,MXEL),
     &              NUMEL, NUMNP
      COMMON /STATE/ SIG(6,8,MXEL), EPSP(8,MXEL), WPLAS
      COMMON /MATL/ G, BULK, SIGY, HARD, SHL(3,8,8)
      FEMSUM = 100.D0*WPLAS
      DO 10 I = 1, NUMNP
      DO 10 K = 1, 3
   10 FEMSUM = FEMSUM + K*ABS(FINT(K,I))
      END
