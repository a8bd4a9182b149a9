C     BARNES-HUT GRAVITY IN COMOVING COORDINATES, NEAREST IMAGE,
C     SPLINE SOFTENING.  NODES 1..N ARE BODIES, THE REST ARE CELLS.
      SUBROUTINE INICOS(NIN)
      IMPLICIT REAL*8 (A-H,O-Z)
      PARAMETER (MB=50000,MN=2*MB,TWOPI=6.283185307179586D0)
      COMMON /NODES/ POS(MN,3),AMASS(MN),SIZE(MN),ISUB(8,MN),N,IROOT
      COMMON /BODY/ VEL(MB,3),PHI(MB),EPOT,NTERMS
      COMMON /COSMO/ AEXP,HUBBLE,DT,EPS,THETA
      DIMENSION CEN(3,MN)
      SAVE CEN
      N=NIN
      AEXP=0.5D0
      HUBBLE=1.7D0
      DT=0.01D0
      EPS=0.012D0
      THETA=0.7D0
      S=4321.D0
C     A ZELDOVICH DISPLACEMENT OF RANDOM POINTS
      DO 10 I=1,N
         AMASS(I)=1.D0/N
         DO 10 K=1,3
            S=MOD(16807.D0*S,2147483647.D0)
            Q=S/2147483647.D0
            PSI=0.07D0*SIN(2.D0*TWOPI*Q)
            POS(I,K)=Q+PSI
            VEL(I,K)=HUBBLE*PSI
   10 CONTINUE
      IROOT=N+1
      LAST=IROOT
      DO 20 J=IROOT,MN
         DO 20 L=1,8
   20 ISUB(L,J)=0
      SIZE(IROOT)=1.D0
      DO 25 K=1,3
   25 CEN(K,IROOT)=0.5D0
      DO 60 I=1,N
         J=IROOT
   30    L=1
         DO 35 K=1,3
   35    IF (POS(I,K).GE.CEN(K,J)) L=L+2**(K-1)
         M=ISUB(L,J)
         IF (M.EQ.0) THEN
            ISUB(L,J)=I
            GO TO 60
         ELSE IF (M.LE.N) THEN
            LAST=LAST+1
            IF (LAST.GT.MN) STOP 'TREE OVERFLOW'
            SIZE(LAST)=0.5D0*SIZE(J)
            LL=1
            DO 40 K=1,3
               CEN(K,LAST)=CEN(K,J)
     &            +SIGN(0.25D0*SIZE(J),POS(I,K)-CEN(K,J))
               IF (POS(M,K).GE.CEN(K,LAST)) LL=LL+2**(K-1)
   40       CONTINUE
            ISUB(LL,LAST)=M
            ISUB(L,J)=LAST
         END IF
         J=ISUB(L,J)
         GO TO 30
   60 CONTINUE
C     CENTRES OF MASS, FROM THE LEAVES UP
      DO 90 J=LAST,IROOT,-1
         AMASS(J)=0.D0
         DO 65 K=1,3
   65    POS(J,K)=0.D0
         DO 80 L=1,8
            M=ISUB(L,J)
            IF (M.EQ.0) GO TO 80
            AMASS(J)=AMASS(J)+AMASS(M)
            DO 70 K=1,3
   70       POS(J,K)=POS(J,K)+AMASS(M)*POS(M,K)
   80    CONTINUE
         DO 85 K=1,3
   85    POS(J,K)=POS(J,K)/AMASS(J)
   90 CONTINUE
      END

      SUBROUTINE ACCEL
      IMPLICIT REAL*8 (A-H,O-Z)
      PARAMETER (MB=50000,MN=2*MB)
      COMMON /NODES/ POS(MN,3),AMASS(MN),SIZE(MN),ISUB(8,MN),N,IROOT
      COMMON /BODY/ VEL(MB,3),PHI(MB),EPOT,NTERMS
      COMMON /COSMO/ AEXP,HUBBLE,DT,EPS,THETA
      DIMENSION ISTACK(256),D(3),ACC(3)
      EPOT=0.D0
      NTERMS=0
      DO 100 I=1,N
         DO 10 K=1,3
   10    ACC(K)=0.D0
         POT=0.D0
         ISP=1
         ISTACK(1)=IROOT
   20    IF (ISP.EQ.0) GO TO 70
         J=ISTACK(ISP)
         ISP=ISP-1
         IF (J.EQ.I) GO TO 20
         R2=0.D0
         DO 30 K=1,3
            D(K)=POS(J,K)-POS(I,K)
            IF (D(K).GT.0.5D0) D(K)=D(K)-1.D0
            IF (D(K).LT.-0.5D0) D(K)=D(K)+1.D0
            R2=R2+D(K)**2
   30    CONTINUE
         IF (J.GT.N .AND. SIZE(J)**2.GT.THETA**2*R2) THEN
            DO 40 L=1,8
               IF (ISUB(L,J).NE.0) THEN
                  ISP=ISP+1
                  ISTACK(ISP)=ISUB(L,J)
               END IF
   40       CONTINUE
            GO TO 20
         END IF
         R=SQRT(R2)
         U=R/EPS
         IF (U.GE.2.D0) THEN
            F=1.D0/R
            G=F/R2
         ELSE IF (U.GE.1.D0) THEN
            F=-1.D0/(15.D0*R)
     &        +(1.6D0-U*U*(4.D0/3.D0-U+0.3D0*U*U-U**3/30.D0))/EPS
            G=(-1.D0/15.D0+U**3*(8.D0/3.D0-3.D0*U+1.2D0*U*U
     &        -U**3/6.D0))/R**3
         ELSE
            F=(1.4D0-2.D0*U*U*(1.D0/3.D0-0.15D0*U*U+0.05D0*U**3))/EPS
            G=(4.D0/3.D0-1.2D0*U*U+0.5D0*U**3)/EPS**3
         END IF
         POT=POT-AMASS(J)*F
         DO 50 K=1,3
   50    ACC(K)=ACC(K)+AMASS(J)*G*D(K)
         NTERMS=NTERMS+1
         GO TO 20
C        KICK, WITH HUBBLE DRAG
   70    DO 80 K=1,3
   80    VEL(I,K)=(VEL(I,K)*(1.D0-HUBBLE*DT)+DT*ACC(K)/AEXP**3)
     &            /(1.D0+HUBBLE*DT)
         PHI(I)=POT
         EPOT=EPOT+0.5D0*AMASS(I)*POT/AEXP
  100 CONTINUE
      END

      REAL*8 FUNCTION COSSUM()
      IMPLICIT REAL*8 (A-H,O-Z)
      PARAMETER (MB=50000,MN=2*MB)
      COMMON /NODES/ POS(MN,3),AMASS(MN),SIZE(MN),ISUB(8,MN),N,IROOT
      COMMON /BODY/ VEL(MB,3),PHI(MB),EPOT,NTERMS
      COSSUM=-EPOT+1.D-3*NTERMS
      DO 10 I=1,N
   10 COSSUM=COSSUM-PHI(I)+VEL(I,1)**2+VEL(I,2)**2+VEL(I,3)**2
      END
