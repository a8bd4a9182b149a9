C     SOLAR RADIATION: DELTA-EDDINGTON LAYERS COMBINED BY ADDING.
C     LEVEL 1 IS THE TOP.  ARRAYS ARE (LEVEL,COLUMN).
      BLOCK DATA SWDAT
      IMPLICIT REAL*8 (A-H,O-Z)
      PARAMETER (NB=8)
      COMMON /BANDS/ FSOL(NB),AH2O(NB),AO3(NB),RAY(NB),WCL(NB)
      DATA FSOL /.03D0,.14D0,.29D0,.27D0,.11D0,.07D0,.05D0,.04D0/
      DATA AH2O /0.D0,0.D0,1.D-4,2.D-4,3.5D-3,.04D0,.2D0,1.D0/
      DATA AO3  /2.D2,3.D0,4.D0,5*0.D0/
      DATA RAY  /1.4D0,.4D0,.1D0,.02D0,4*1.D-3/
      DATA WCL  /3*.99999D0,.9998D0,.998D0,.99D0,.97D0,.85D0/
      END

      SUBROUTINE RADINI(N)
      IMPLICIT REAL*8 (A-H,O-Z)
      PARAMETER (NL=48,MCOL=8000)
      COMMON /STATE/ P(NL+1,MCOL),T(NL,MCOL),Q(NL,MCOL),O3(NL,MCOL),
     &               CLW(NL,MCOL),CF(NL,MCOL),COSZ(MCOL),ALB(MCOL),NCOL
      NCOL=N
      DO 20 I=1,N
         PS=98000.D0+3000.D0*SIN(0.37D0*I)
         COSZ(I)=0.25D0+0.7D0*SIN(0.049D0*I)
         ALB(I)=0.06D0+0.5D0*SIN(0.11D0*I)**4
         P(1,I)=100.D0
         DO 10 K=1,NL
            S=DBLE(K)/NL
            P(K+1,I)=100.D0+PS*S**1.5D0
            T(K,I)=MAX(210.D0,175.D0+115.D0*S+8.D0*COS(0.02D0*I))
            Q(K,I)=3.D-6+0.012D0*S**5
            O3(K,I)=1.D-5*EXP(-((S-0.08D0)/0.09D0)**2)+3.D-8
            CF(K,I)=0.D0
            IF (S.GT.0.4D0) CF(K,I)=MAX(0.D0,
     &         2.D0*SIN(0.4D0*K+0.9D0*I)*COS(0.23D0*I)-1.D0)
            CLW(K,I)=1.5D-4*CF(K,I)
   10    CONTINUE
   20 CONTINUE
      END

      SUBROUTINE DEDD(TAU,OM,G,U0,RDIR,TDIR,RDIF,TDIF,EX)
      IMPLICIT REAL*8 (A-H,O-Z)
      F=G*G
      TS=(1.D0-OM*F)*TAU
      WS=(1.D0-F)*OM/(1.D0-OM*F)
      GS=(G-F)/(1.D0-F)
      EL=SQRT(3.D0*(1.D0-WS)*(1.D0-WS*GS))
      DEN=1.D0-(EL*U0)**2
      IF (ABS(DEN).LT.1.D-4) DEN=SIGN(1.D-4,DEN)
      AL=0.75D0*WS*U0*(1.D0+GS*(1.D0-WS))/DEN
      GA=0.5D0*WS*(1.D0+3.D0*GS*(1.D0-WS)*U0*U0)/DEN
      U=1.5D0*(1.D0-WS*GS)/EL
      E=EXP(-MIN(EL*TS,25.D0))
      EN=(U+1.D0)**2/E-(U-1.D0)**2*E
      RDIF=(U*U-1.D0)*(1.D0/E-E)/EN
      TDIF=4.D0*U/EN
      EX=EXP(-MIN(TS/U0,25.D0))
      RDIR=MAX(0.D0,(AL+GA)*RDIF+(AL-GA)*(TDIF*EX-1.D0))
      TDIR=MAX(0.D0,(AL+GA)*TDIF+((AL-GA)*RDIF-AL-GA+1.D0)*EX)
      END

      SUBROUTINE SWRAD
      IMPLICIT REAL*8 (A-H,O-Z)
      PARAMETER (NL=48,MCOL=8000,NB=8,GRAV=9.81D0,CP=1004.D0)
      COMMON /BANDS/ FSOL(NB),AH2O(NB),AO3(NB),RAY(NB),WCL(NB)
      COMMON /STATE/ P(NL+1,MCOL),T(NL,MCOL),Q(NL,MCOL),O3(NL,MCOL),
     &               CLW(NL,MCOL),CF(NL,MCOL),COSZ(MCOL),ALB(MCOL),NCOL
      COMMON /SWOUT/ HEAT(NL,MCOL),FSFC(MCOL),TOANET
      DIMENSION DM(NL),UW(NL),TC(NL),RDIR(NL),TDIR(NL),RDIF(NL),
     &   TDIF(NL),EX(NL),RUP(NL+1),RUPD(NL+1),FNET(NL+1)
      TOANET=0.D0
      DO 100 I=1,NCOL
         FSFC(I)=0.D0
         DO 10 K=1,NL
   10    HEAT(K,I)=0.D0
         IF (COSZ(I).LE.0.01D0) GO TO 100
         DO 20 K=1,NL
            DM(K)=(P(K+1,I)-P(K,I))/GRAV
            UW(K)=Q(K,I)*DM(K)*(0.5D-5*(P(K,I)+P(K+1,I)))**0.8D0
     &            *SQRT(273.D0/T(K,I))
            TC(K)=0.D0
            IF (CF(K,I).GT.0.D0) THEN
               RE=10.D0+20.D0*MIN(1.D0,MAX(0.D0,(263.D0-T(K,I))/20.D0))
               TC(K)=1.5D3*CLW(K,I)*DM(K)/RE*CF(K,I)**1.5D0
            END IF
            FNET(K)=0.D0
   20    CONTINUE
         FNET(NL+1)=0.D0
         DO 60 IB=1,NB
            DO 30 K=1,NL
               TR=RAY(IB)*DM(K)*1.D-4
               TAU=TR+TC(K)+AH2O(IB)*UW(K)+AO3(IB)*O3(K,I)*DM(K)
               SC=TR+WCL(IB)*TC(K)
               CALL DEDD(TAU,MIN(SC/TAU,0.999999D0),
     &            0.85D0*WCL(IB)*TC(K)/SC,COSZ(I),
     &            RDIR(K),TDIR(K),RDIF(K),TDIF(K),EX(K))
   30       CONTINUE
C           ADD LAYERS UPWARD FROM THE GROUND
            RUP(NL+1)=ALB(I)
            RUPD(NL+1)=ALB(I)
            DO 40 K=NL,1,-1
               D=TDIF(K)/(1.D0-RDIF(K)*RUPD(K+1))
               RUP(K)=RDIR(K)+D*(EX(K)*RUP(K+1)
     &                +(TDIR(K)-EX(K))*RUPD(K+1))
               RUPD(K)=RDIF(K)+D*TDIF(K)*RUPD(K+1)
   40       CONTINUE
C           THEN DOWNWARD, FORMING THE NET FLUX
            BEAM=1.D0
            TOT=1.D0
            RDN=0.D0
            DO 50 K=1,NL+1
               D=1.D0/(1.D0-RDN*RUPD(K))
               FU=(BEAM*RUP(K)+(TOT-BEAM)*RUPD(K))*D
               FD=BEAM+(TOT-BEAM+BEAM*RUP(K)*RDN)*D
               FNET(K)=FNET(K)+1361.D0*FSOL(IB)*COSZ(I)*(FD-FU)
               IF (K.GT.NL) GO TO 50
               D=TDIF(K)/(1.D0-RDN*RDIF(K))
               TOT=BEAM*TDIR(K)+D*(TOT-BEAM+BEAM*RDIR(K)*RDN)
               RDN=RDIF(K)+D*TDIF(K)*RDN
               BEAM=BEAM*EX(K)
   50       CONTINUE
   60    CONTINUE
         DO 70 K=1,NL
   70    HEAT(K,I)=86400.D0*(FNET(K)-FNET(K+1))/(CP*DM(K))
         FSFC(I)=FNET(NL+1)
         TOANET=TOANET+FNET(1)
  100 CONTINUE
      END

      REAL*8 FUNCTION RADSUM()
      IMPLICIT REAL*8 (A-H,O-Z)
      PARAMETER (NL=48,MCOL=8000)
      COMMON /STATE/ P(NL+1,MCOL),T(NL,MCOL),Q(NL,MCOL),O3(NL,MCOL),
     &               CLW(NL,MCOL),CF(NL,MCOL),COSZ(MCOL),ALB(MCOL),NCOL
      COMMON /SWOUT/ HEAT(NL,MCOL),FSFC(MCOL),TOANET
      RADSUM=TOANET
      DO 10 I=1,NCOL
         RADSUM=RADSUM+FSFC(I)
         DO 10 K=1,NL
   10 RADSUM=RADSUM+ABS(HEAT(K,I))
      END
