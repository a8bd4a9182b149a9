C     BOUNDARY LAYER MIXING IN SINGLE PRECISION: LOUIS SURFACE LAYER,
C     RICHARDSON NUMBER CLOSURE, IMPLICIT DIFFUSION IN EACH COLUMN.
      SUBROUTINE PBLINI(N)
      PARAMETER (MXCOL=60000, KX=32)
      COMMON /PROGN/ U(MXCOL,KX), V(MXCOL,KX), TH(MXCOL,KX), Q(MXCOL,KX)
      COMMON /SURF/ TSK(MXCOL), Z0(MXCOL), WET(MXCOL), HPBL(MXCOL)
      COMMON /VGRID/ ZF(KX), ZH(KX+1), DT, NCOL
      DOUBLE PRECISION X, Z, TS, ZI
      NCOL = MIN(N,MXCOL)
      DT = 60.
      DO 10 K = 1, KX+1
   10 ZH(K) = 40*(K-1) + 4*(K-1)**2
      DO 20 K = 1, KX
   20 ZF(K) = 0.5*(ZH(K)+ZH(K+1))
      DO 30 I = 1, NCOL
         X = I
         TS = 288.D0 + 10.D0*SIN(0.003D0*X)
         ZI = 900.D0 + 600.D0*SIN(0.021D0*X)
         TSK(I) = TS + 4.D0*SIN(0.021D0*X) + SIN(0.9D0*X)
         Z0(I) = 0.02D0*EXP(3.D0*SIN(0.13D0*X))
         WET(I) = 0.5D0 + 0.4D0*COS(0.047D0*X)
         DO 30 K = 1, KX
            Z = ZF(K)
            U(I,K) = (1.2D0+0.6D0*COS(0.011D0*X))*LOG(Z) + 2.D-3*Z
            V(I,K) = 3.D0*SIN(2.D-3*Z+0.017D0*X)
            TH(I,K) = TS + 5.D-3*MAX(Z-ZI,0.D0)
     &              - 5.D-4*SIN(0.021D0*X)*MIN(Z,ZI)
            Q(I,K) = 8.D-3*EXP(-Z/2.5D3)
   30 CONTINUE
      END

      SUBROUTINE TRIDI(N,A,B,C,R,W)
      DIMENSION A(N), B(N), C(N), R(N), W(N)
      BET = 1./B(1)
      R(1) = R(1)*BET
      DO 10 K = 2, N
         W(K) = C(K-1)*BET
         BET = 1./(B(K)-A(K)*W(K))
         R(K) = (R(K)-A(K)*R(K-1))*BET
   10 CONTINUE
      DO 20 K = N-1, 1, -1
   20 R(K) = R(K) - W(K+1)*R(K+1)
      END

      SUBROUTINE MIX(F,EK,CS,FS)
C     SOLVES FOR THE INCREMENT OF F. CS IS THE SURFACE EXCHANGE SPEED.
      PARAMETER (MXCOL=60000, KX=32)
      COMMON /PROGN/ U(MXCOL,KX), V(MXCOL,KX), TH(MXCOL,KX), Q(MXCOL,KX)
      COMMON /SURF/ TSK(MXCOL), Z0(MXCOL), WET(MXCOL), HPBL(MXCOL)
      COMMON /VGRID/ ZF(KX), ZH(KX+1), DT, NCOL
      DIMENSION F(MXCOL,*), EK(KX), A(KX), B(KX), C(KX), R(KX), W(KX)
      GLO = CS
      FLO = CS*(FS-F(1,1))
      DO 10 K = 1, KX
         GUP = 0.
         FUP = 0.
         IF (K.LT.KX) THEN
            GUP = EK(K)/(ZF(K+1)-ZF(K))
            FUP = GUP*(F(1,K)-F(1,K+1))
         END IF
         DTDZ = DT/(ZH(K+1)-ZH(K))
         A(K) = -DTDZ*GLO
         C(K) = -DTDZ*GUP
         B(K) = 1. - A(K) - C(K)
         R(K) = DTDZ*(FLO-FUP)
         GLO = GUP
         FLO = FUP
   10 CONTINUE
      CALL TRIDI(KX,A,B,C,R,W)
      DO 20 K = 1, KX
   20 F(1,K) = F(1,K) + R(K)
      END

      SUBROUTINE VDIFF
      PARAMETER (MXCOL=60000, KX=32)
      COMMON /PROGN/ U(MXCOL,KX), V(MXCOL,KX), TH(MXCOL,KX), Q(MXCOL,KX)
      COMMON /SURF/ TSK(MXCOL), Z0(MXCOL), WET(MXCOL), HPBL(MXCOL)
      COMMON /VGRID/ ZF(KX), ZH(KX+1), DT, NCOL
      PARAMETER (GRAV=9.81, VK=0.4, ALAM=150., RIC=0.25)
      DIMENSION EKM(KX), EKH(KX), THV(KX)
      ESAT(T) = 611.2*EXP(17.67*(T-273.15)/(T-29.65))
      DO 100 I = 1, NCOL
         DO 10 K = 1, KX
   10    THV(K) = TH(I,K)*(1.+0.608*Q(I,K))
         WS = SQRT(U(I,1)**2+V(I,1)**2+0.25)
         RIB = GRAV*ZF(1)*(TH(I,1)-TSK(I))/(THV(1)*WS**2)
         CN = (VK/ALOG(ZF(1)/Z0(I)))**2
         IF (RIB.LT.0.) THEN
            D = 1. + 75.*CN*SQRT(-RIB*ZF(1)/Z0(I))
            CM = CN*WS*(1.-10.*RIB/D)
            CH = CN*WS*(1.-15.*RIB/D)
         ELSE
            CM = CN*WS/(1.+10.*RIB/SQRT(1.+5.*RIB))
            CH = CN*WS/(1.+15.*RIB*SQRT(1.+5.*RIB))
         END IF
         DO 20 K = 2, KX
            RB = GRAV*(THV(K)-THV(1))*ZF(K)
     &         /(THV(1)*(U(I,K)**2+V(I,K)**2+1.))
            IF (RB.GT.RIC) GO TO 30
   20    CONTINUE
         K = KX
   30    HPBL(I) = ZF(K)
         DO 40 K = 1, KX-1
            DZ = ZF(K+1) - ZF(K)
            S2 = ((U(I,K+1)-U(I,K))**2+(V(I,K+1)-V(I,K))**2)/DZ**2+1.E-6
            RI = 2.*GRAV*(THV(K+1)-THV(K))/((THV(K+1)+THV(K))*DZ*S2)
            EK0 = (VK*ZH(K+1)/(1.+VK*ZH(K+1)/ALAM))**2*SQRT(S2)
            IF (RI.LT.0.) THEN
               EKM(K) = 0.1 + EK0*(1.-8.*RI/(1.+1.746*SQRT(-RI)))
               EKH(K) = 0.1 + EK0*(1.-8.*RI/(1.+1.286*SQRT(-RI)))
            ELSE
               EKH(K) = 0.1 + EK0/(1.+5.*RI)**2
               EKM(K) = EKH(K)*AMIN1(1.+2.1*RI,4.)
            END IF
   40    CONTINUE
         QS = 0.622*ESAT(TSK(I))/1.E5
         CALL MIX(U(I,1),EKM,CM,0.)
         CALL MIX(V(I,1),EKM,CM,0.)
         CALL MIX(TH(I,1),EKH,CH,TSK(I))
         CALL MIX(Q(I,1),EKH,CH*WET(I),QS)
  100 CONTINUE
      END

      DOUBLE PRECISION FUNCTION PBLSUM()
      PARAMETER (MXCOL=60000, KX=32)
      COMMON /PROGN/ U(MXCOL,KX), V(MXCOL,KX), TH(MXCOL,KX), Q(MXCOL,KX)
      COMMON /SURF/ TSK(MXCOL), Z0(MXCOL), WET(MXCOL), HPBL(MXCOL)
      COMMON /VGRID/ ZF(KX), ZH(KX+1), DT, NCOL
      PBLSUM = 0.D0
      DO 10 K = 1, KX
      DO 10 I = 1, NCOL
   10 PBLSUM = PBLSUM + (DBLE(TH(I,K)) + DBLE(U(I,K))**2
     &       + DBLE(V(I,K))**2 + 1.D3*Q(I,K))/K
      END
