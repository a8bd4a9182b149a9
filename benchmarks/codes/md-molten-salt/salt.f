C     MOLTEN SALT: BUCKINGHAM PAIRS AND THE REAL SPACE EWALD SUM OVER A
C     VERLET HALF LIST. UNITS ARE EV AND ANGSTROM.
      SUBROUTINE MDINIT(N)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (MXATM=32768, MXLST=160*MXATM)
      COMMON /COORD/ XXX(MXATM), YYY(MXATM), ZZZ(MXATM), CHGE(MXATM)
      COMMON /FORCE/ FXX(MXATM), FYY(MXATM), FZZ(MXATM), ENGSR, ENGCP,
     &               VIRIAL
      COMMON /PARMS/ BOX, RCUT, ALPHA, AIJ(2,2), RHOIJ(2,2), CIJ(2,2)
      COMMON /NLIST/ NATMS, LTYPE(MXATM), IPOINT(MXATM+1), LIST(MXLST)
      NATMS = MIN(N,MXATM)
      NS = NINT(DBLE(NATMS)**(1.D0/3.D0))
      IF (NS**3.LT.NATMS) NS = NS + 1
      A0 = 3.1D0
      BOX = NS*A0
      RCUT = 9.D0
      ALPHA = 0.32D0
      DO 10 K = 1, 2
      DO 10 L = 1, 2
         AIJ(K,L) = 424.D0*(K+L-1)**1.8D0
         RHOIJ(K,L) = 0.317D0
         CIJ(K,L) = 1.05D0*8.D0**(K+L-2)
   10 CONTINUE
      SEED = 31415.D0
      DO 20 I = 1, NATMS
         IX = MOD(I-1,NS)
         IY = MOD((I-1)/NS,NS)
         IZ = (I-1)/NS**2
         XXX(I) = A0*(IX + 0.35D0*DUNI(SEED)) - 0.5D0*BOX
         YYY(I) = A0*(IY + 0.35D0*DUNI(SEED)) - 0.5D0*BOX
         ZZZ(I) = A0*(IZ + 0.35D0*DUNI(SEED)) - 0.5D0*BOX
         LTYPE(I) = 1 + MOD(IX+IY+IZ,2)
         CHGE(I) = 3 - 2*LTYPE(I)
   20 CONTINUE
      NL = 0
      DO 40 I = 1, NATMS
         IPOINT(I) = NL + 1
         DO 30 J = I+1, NATMS
            DZ = ABS(ZZZ(I)-ZZZ(J))
            DZ = MIN(DZ,BOX-DZ)
            IF (DZ.GT.RCUT+1.D0) GO TO 30
            DX = ABS(XXX(I)-XXX(J))
            DY = ABS(YYY(I)-YYY(J))
            RSQ = MIN(DX,BOX-DX)**2 + MIN(DY,BOX-DY)**2 + DZ**2
            IF (RSQ.GT.(RCUT+1.D0)**2) GO TO 30
            NL = NL + 1
            LIST(NL) = J
   30    CONTINUE
   40 CONTINUE
      IPOINT(NATMS+1) = NL + 1
      END

      DOUBLE PRECISION FUNCTION DUNI(SEED)
      DOUBLE PRECISION SEED
      SEED = DBLE(MOD(16807*INT(SEED,8),2147483647_8))
      DUNI = SEED/2147483647.D0
      END

      SUBROUTINE FORCES
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (MXATM=32768, MXLST=160*MXATM)
      COMMON /COORD/ XXX(MXATM), YYY(MXATM), ZZZ(MXATM), CHGE(MXATM)
      COMMON /FORCE/ FXX(MXATM), FYY(MXATM), FZZ(MXATM), ENGSR, ENGCP,
     &               VIRIAL
      COMMON /PARMS/ BOX, RCUT, ALPHA, AIJ(2,2), RHOIJ(2,2), CIJ(2,2)
      COMMON /NLIST/ NATMS, LTYPE(MXATM), IPOINT(MXATM+1), LIST(MXLST)
      PARAMETER (R4PIE0=14.399645D0, SQRPI=1.7724538509055D0)
      DATA A1,A2,A3/0.254829592D0,-0.284496736D0,1.421413741D0/
      DATA A4,A5,PP/-1.453152027D0,1.061405429D0,0.3275911D0/
      DO 10 K = 1, NATMS
         FXX(K) = 0.D0
         FYY(K) = 0.D0
         FZZ(K) = 0.D0
   10 CONTINUE
      ENGSR = 0.D0
      ENGCP = 0.D0
      VIRIAL = 0.D0
      RCSQ = RCUT**2
      RBOX = 1.D0/BOX
      DO 200 I = 1, NATMS
         IT = LTYPE(I)
         QI = R4PIE0*CHGE(I)
         FXI = 0.D0
         FYI = 0.D0
         FZI = 0.D0
         DO 100 M = IPOINT(I), IPOINT(I+1)-1
            J = LIST(M)
            DX = XXX(I) - XXX(J)
            DY = YYY(I) - YYY(J)
            DZ = ZZZ(I) - ZZZ(J)
            DX = DX - BOX*ANINT(DX*RBOX)
            DY = DY - BOX*ANINT(DY*RBOX)
            DZ = DZ - BOX*ANINT(DZ*RBOX)
            RSQ = DX*DX + DY*DY + DZ*DZ
            IF (RSQ.GE.RCSQ) GO TO 100
            R = SQRT(RSQ)
            JT = LTYPE(J)
            REP = AIJ(IT,JT)*EXP(-R/RHOIJ(IT,JT))
            DSP = CIJ(IT,JT)/RSQ**3
            TT = 1.D0/(1.D0+PP*ALPHA*R)
            EX1 = EXP(-(ALPHA*R)**2)
            ERC = TT*(A1+TT*(A2+TT*(A3+TT*(A4+TT*A5))))*EX1/R
            QQ = QI*CHGE(J)
            GAM = (REP*R/RHOIJ(IT,JT) - 6.D0*DSP
     &            + QQ*(ERC+2.D0*ALPHA/SQRPI*EX1))/RSQ
            ENGSR = ENGSR + REP - DSP
            ENGCP = ENGCP + QQ*ERC
            VIRIAL = VIRIAL - GAM*RSQ
            FXI = FXI + GAM*DX
            FYI = FYI + GAM*DY
            FZI = FZI + GAM*DZ
            FXX(J) = FXX(J) - GAM*DX
            FYY(J) = FYY(J) - GAM*DY
            FZZ(J) = FZZ(J) - GAM*DZ
  100    CONTINUE
         FXX(I) = FXX(I) + FXI
         FYY(I) = FYY(I) + FYI
         FZZ(I) = FZZ(I) + FZI
  200 CONTINUE
      END

      DOUBLE PRECISION FUNCTION MDSUM()
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (MXATM=32768, MXLST=160*MXATM)
      COMMON /COORD/ XXX(MXATM), YYY(MXATM), ZZZ(MXATM), CHGE(MXATM)
      COMMON /FORCE/ FXX(MXATM), FYY(MXATM), FZZ(MXATM), ENGSR, ENGCP,
     &               VIRIAL
      COMMON /PARMS/ BOX, RCUT, ALPHA, AIJ(2,2), RHOIJ(2,2), CIJ(2,2)
      COMMON /NLIST/ NATMS, LTYPE(MXATM), IPOINT(MXATM+1), LIST(MXLST)
      MDSUM = ENGSR - ENGCP + ABS(VIRIAL)
      DO 10 I = 1, NATMS
         MDSUM = MDSUM + FXX(I)**2 + 2*FYY(I)**2 + 3*FZZ(I)**2
   10 CONTINUE
      END
