C     SOFT-SPHERE DEM: HERTZ CONTACTS, VISCOUS DAMPING, COULOMB
C     FRICTION.  LINKED CELLS, PERIODIC IN X AND Y, A FLOOR AT Z=0.
      SUBROUTINE DEMINI(NIN)
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (NMAX=200000,MC=64)
      COMMON /GRAIN/ X(3,NMAX),V(3,NMAX),W(3,NMAX),RAD(NMAX),AM(NMAX)
      COMMON /CELLS/ IHEAD(MC,MC,MC),LIST(NMAX),NC,N
      COMMON /MATER/ BOX,ESTAR,BETA,FRIC,GRAV
      N=NIN
      NS=INT(DBLE(N)**(1.D0/3.D0)+0.999D0)
      BOX=0.96D0*NS
      NC=INT(BOX/1.13D0)
      ESTAR=5.D4
      BETA=0.15D0
      FRIC=0.4D0
      GRAV=9.81D0
      ISEED=1234
      DO 20 I=1,N
         X(1,I)=MOD(I-1,NS)
         X(2,I)=MOD((I-1)/NS,NS)
         X(3,I)=(I-1)/(NS*NS)
         DO 10 K=1,3
            X(K,I)=0.96D0*(X(K,I)+0.4D0+0.2D0*RANU(ISEED))
            V(K,I)=RANU(ISEED)-0.5D0
            W(K,I)=RANU(ISEED)-0.5D0
   10    CONTINUE
         RAD(I)=0.44D0+0.12D0*RANU(ISEED)
         AM(I)=2.5D0*4.18879D0*RAD(I)**3
   20 CONTINUE
      DO 30 K=1,NC
      DO 30 J=1,NC
      DO 30 I=1,NC
   30 IHEAD(I,J,K)=0
      DO 40 I=1,N
         IX=1+INT(X(1,I)*NC/BOX)
         IY=1+INT(X(2,I)*NC/BOX)
         IZ=1+INT(X(3,I)*NC/BOX)
         LIST(I)=IHEAD(IX,IY,IZ)
         IHEAD(IX,IY,IZ)=I
   40 CONTINUE
      END

      DOUBLE PRECISION FUNCTION RANU(IS)
      K=IS/127773
      IS=16807*(IS-K*127773)-2836*K
      IF (IS.LT.0) IS=IS+2147483647
      RANU=IS/2147483647.D0
      END

      SUBROUTINE FORCES
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (NMAX=200000,MC=64)
      COMMON /GRAIN/ X(3,NMAX),V(3,NMAX),W(3,NMAX),RAD(NMAX),AM(NMAX)
      COMMON /CELLS/ IHEAD(MC,MC,MC),LIST(NMAX),NC,N
      COMMON /MATER/ BOX,ESTAR,BETA,FRIC,GRAV
      COMMON /FORCE/ F(3,NMAX),TQ(3,NMAX),EPOT,VIR,NCONT
      DIMENSION D(3),VR(3),WS(3),VT(3),C(3)
      EPOT=0.D0
      VIR=0.D0
      NCONT=0
      DO 100 I=1,N
         DO 10 K=1,3
            F(K,I)=0.D0
            TQ(K,I)=0.D0
   10    CONTINUE
         F(3,I)=-AM(I)*GRAV
         IX=1+INT(X(1,I)*NC/BOX)
         IY=1+INT(X(2,I)*NC/BOX)
         IZ=1+INT(X(3,I)*NC/BOX)
         DO 90 JZ=MAX(IZ-1,1),MIN(IZ+1,NC)
         DO 90 LY=IY-1,IY+1
         DO 90 LX=IX-1,IX+1
            J=IHEAD(MOD(LX-1+NC,NC)+1,MOD(LY-1+NC,NC)+1,JZ)
   20       IF (J.EQ.0) GO TO 90
            IF (J.EQ.I) GO TO 80
            DO 30 K=1,3
   30       D(K)=X(K,I)-X(K,J)
            IF (ABS(D(1)).GT.0.5D0*BOX) D(1)=D(1)-SIGN(BOX,D(1))
            IF (ABS(D(2)).GT.0.5D0*BOX) D(2)=D(2)-SIGN(BOX,D(2))
            R2=D(1)**2+D(2)**2+D(3)**2
            RS=RAD(I)+RAD(J)
            IF (R2.GE.RS*RS) GO TO 80
            R=SQRT(R2)
            DEL=RS-R
            DO 40 K=1,3
               D(K)=D(K)/R
               WS(K)=RAD(I)*W(K,I)+RAD(J)*W(K,J)
   40       CONTINUE
            CALL CROSS(WS,D,C)
            DO 50 K=1,3
   50       VR(K)=V(K,I)-V(K,J)-C(K)
            VN=VR(1)*D(1)+VR(2)*D(2)+VR(3)*D(3)
            SN=2.D0*ESTAR*SQRT(DEL*RAD(I)*RAD(J)/RS)
            GAM=1.8257D0*BETA*SQRT(SN*AM(I)*AM(J)/(AM(I)+AM(J)))
            FN=MAX(2.D0/3.D0*SN*DEL-GAM*VN,0.D0)
            DO 60 K=1,3
   60       VT(K)=VR(K)-VN*D(K)
            VTM=SQRT(VT(1)**2+VT(2)**2+VT(3)**2)
            FT=0.D0
            IF (VTM.GT.1.D-12) FT=MIN(GAM*VTM,FRIC*FN)/VTM
            CALL CROSS(D,VT,C)
            DO 70 K=1,3
               F(K,I)=F(K,I)+FN*D(K)-FT*VT(K)
               TQ(K,I)=TQ(K,I)+RAD(I)*FT*C(K)
   70       CONTINUE
            EPOT=EPOT+2.D0/15.D0*SN*DEL**2
            VIR=VIR+0.5D0*FN*R
            NCONT=NCONT+1
   80       J=LIST(J)
            GO TO 20
   90    CONTINUE
C        THE FLOOR
         DEL=RAD(I)-X(3,I)
         IF (DEL.GT.0.D0)
     &      F(3,I)=F(3,I)+4.D0/3.D0*ESTAR*SQRT(RAD(I))*DEL**1.5D0
  100 CONTINUE
      END

      SUBROUTINE CROSS(A,B,C)
      DOUBLE PRECISION A(3),B(3),C(3)
      C(1)=A(2)*B(3)-A(3)*B(2)
      C(2)=A(3)*B(1)-A(1)*B(3)
      C(3)=A(1)*B(2)-A(2)*B(1)
      END

      DOUBLE PRECISION FUNCTION DEMSUM()
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (NMAX=200000,MC=64)
      COMMON /CELLS/ IHEAD(MC,MC,MC),LIST(NMAX),NC,N
      COMMON /FORCE/ F(3,NMAX),TQ(3,NMAX),EPOT,VIR,NCONT
      DEMSUM=EPOT+VIR+NCONT
      DO 10 I=1,N
      DO 10 K=1,3
   10 DEMSUM=DEMSUM+ABS(F(K,I))+ABS(TQ(K,I))
      END
