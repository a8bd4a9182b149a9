C     NEUTRONS THROUGH A LAYERED SHIELD. CONTINUOUS ENERGY, ELASTIC
C     SCATTERING, IMPLICIT CAPTURE, ROULETTE. EACH HISTORY HAS A SEED.
      SUBROUTINE MCINIT(N)
      IMPLICIT REAL*8 (A-H,O-Z)
      PARAMETER (NE=200, NMAT=3, NZ=12)
      COMMON /XSEC/ EG(NE), SIGT(NE,NMAT), SIGA(NE,NMAT), AWR(NMAT)
      COMMON /GEOM/ ZB(0:NZ), MAT(NZ), NPS, NBATCH
      COMMON /TALY/ FLUX(NZ), EDEP(NZ), TRANS, REFL, NCOLL
      NPS = N
      NBATCH = 0
      AWR(1) = 1.D0
      AWR(2) = 11.9D0
      AWR(3) = 55.4D0
      DO 10 I = 1, NE
         U = DBLE(I-1)/(NE-1)
         EG(I) = 1.D-7*EXP(19.5D0*U)
         DO 10 M = 1, NMAT
            SIGA(I,M) = 2.D-3*M + 1.D-5*M**2/SQRT(EG(I))
            SIGT(I,M) = SIGA(I,M) + (1.2D0-U**3)/M*
     &                  (1.D0+0.25D0*(M-1)*SIN(90.D0*U))
   10 CONTINUE
      ZB(0) = 0.D0
      DO 20 K = 1, NZ
         MAT(K) = 3 - MOD(K-1,3)
         ZB(K) = ZB(K-1) + 0.8D0*MAT(K)
         FLUX(K) = 0.D0
         EDEP(K) = 0.D0
   20 CONTINUE
      TRANS = 0.D0
      REFL = 0.D0
      NCOLL = 0
      END

      REAL*8 FUNCTION RANG(IS)
C     L'ECUYER'S COMBINED GENERATOR, BY SCHRAGE'S METHOD
      INTEGER IS(2)
      K = IS(1)/53668
      IS(1) = 40014*(IS(1)-K*53668) - K*12211
      IF (IS(1).LT.0) IS(1) = IS(1) + 2147483563
      K = IS(2)/52774
      IS(2) = 40692*(IS(2)-K*52774) - K*3791
      IF (IS(2).LT.0) IS(2) = IS(2) + 2147483399
      IZ = IS(1) - IS(2)
      IF (IZ.LT.1) IZ = IZ + 2147483562
      RANG = IZ*4.656613057D-10
      END

      SUBROUTINE GETXS(E,M,ST,SA)
      IMPLICIT REAL*8 (A-H,O-Z)
      PARAMETER (NE=200, NMAT=3, NZ=12)
      COMMON /XSEC/ EG(NE), SIGT(NE,NMAT), SIGA(NE,NMAT), AWR(NMAT)
      COMMON /GEOM/ ZB(0:NZ), MAT(NZ), NPS, NBATCH
      COMMON /TALY/ FLUX(NZ), EDEP(NZ), TRANS, REFL, NCOLL
      LO = 1
      IHI = NE
   10 IF (IHI-LO.GT.1) THEN
         MID = (LO+IHI)/2
         IF (E.GT.EG(MID)) THEN
            LO = MID
         ELSE
            IHI = MID
         END IF
         GO TO 10
      END IF
      F = (E-EG(LO))/(EG(IHI)-EG(LO))
      ST = SIGT(LO,M) + F*(SIGT(IHI,M)-SIGT(LO,M))
      SA = SIGA(LO,M) + F*(SIGA(IHI,M)-SIGA(LO,M))
      END

      SUBROUTINE HISTRY
      IMPLICIT REAL*8 (A-H,O-Z)
      PARAMETER (NE=200, NMAT=3, NZ=12)
      COMMON /XSEC/ EG(NE), SIGT(NE,NMAT), SIGA(NE,NMAT), AWR(NMAT)
      COMMON /GEOM/ ZB(0:NZ), MAT(NZ), NPS, NBATCH
      COMMON /TALY/ FLUX(NZ), EDEP(NZ), TRANS, REFL, NCOLL
      PARAMETER (PI=3.141592653589793D0, ECUT=4.D-7, WCUT=0.25D0)
      INTEGER IS(2)
      NBATCH = NBATCH + 1
      DO 500 IH = 1, NPS
         IS(1) = 12345 + 7919*IH + NBATCH
         IS(2) = 67890 + 1009*IH + 104729*NBATCH
         R1 = RANG(IS)
C        MAXWELLIAN FISSION SOURCE, COSINE CURRENT
         R1 = RANG(IS)
         R2 = RANG(IS)
         R3 = RANG(IS)
         E = MIN(-1.29D0*(LOG(R1)+LOG(R2)*COS(0.5D0*PI*R3)**2),20.D0)
         W = SQRT(RANG(IS))
         Z = 0.D0
         WT = 1.D0
         K = 1
  100    M = MAT(K)
         CALL GETXS(E,M,ST,SA)
         D = -LOG(RANG(IS))/ST
         DB = 1.D30
         IF (W.GT.0.D0) DB = (ZB(K)-Z)/W
         IF (W.LT.0.D0) DB = (ZB(K-1)-Z)/W
         FLUX(K) = FLUX(K) + WT*MIN(D,DB)
         IF (D.LT.DB) GO TO 200
         Z = Z + W*DB
         K = K + NINT(SIGN(1.D0,W))
         IF (K.LT.1) GO TO 300
         IF (K.GT.NZ) GO TO 400
         GO TO 100
C        COLLISION
  200    Z = Z + W*D
         NCOLL = NCOLL + 1
         WT = WT*(1.D0-SA/ST)
         A = AWR(M)
         CM = 2.D0*RANG(IS) - 1.D0
         T = 1.D0 + A*(A+2.D0*CM)
         ENEW = E*T/(1.D0+A)**2
         EDEP(K) = EDEP(K) + WT*(E-ENEW)
         E = ENEW
         IF (E.LT.ECUT) GO TO 500
         CL = (1.D0+A*CM)/SQRT(T)
         PHI = 2.D0*PI*RANG(IS)
         W = W*CL + SQRT(MAX(0.D0,(1.D0-W*W)*(1.D0-CL*CL)))*COS(PHI)
         IF (WT.GT.WCUT) GO TO 100
         IF (RANG(IS).GT.0.5D0) GO TO 500
         WT = 2.D0*WT
         GO TO 100
  300    REFL = REFL + WT
         GO TO 500
  400    TRANS = TRANS + WT
  500 CONTINUE
      END

      REAL*8 FUNCTION TALLY()
      IMPLICIT REAL*8 (A-H,O-Z)
      PARAMETER (NE=200, NMAT=3, NZ=12)
      COMMON /XSEC/ EG(NE), SIGT(NE,NMAT), SIGA(NE,NMAT), AWR(NMAT)
      COMMON /GEOM/ ZB(0:NZ), MAT(NZ), NPS, NBATCH
      COMMON /TALY/ FLUX(NZ), EDEP(NZ), TRANS, REFL, NCOLL
      TALLY = REFL + 3.D0*TRANS + 0.1D0*NCOLL
      DO 10 K = 1, NZ
         TALLY = TALLY + 0.1D0*K*FLUX(K) + EDEP(K)
   10 CONTINUE
      END
